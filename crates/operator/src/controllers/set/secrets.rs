//! Finds a set's clusters.

use serde_json::{Value, json};
use stanchion_api::{Fault, KubeconfigReference, Reason};
use stanchion_cluster::{Cluster, Error};
use stanchion_fleet::rollout::ClusterSecret;
use stanchion_model::{Object, yaml};
use stanchion_runtime::reader::data;

/// Reads the selected Secrets a page at a time, and keeps nothing of their contents.
pub(super) async fn list(
    tenant: &Cluster,
    namespace: Option<&str>,
    selector: &str,
) -> Result<Vec<ClusterSecret>, Fault> {
    let read = async {
        let mut listing =
            tenant.list(tenant.resource("v1", "Secret").await?, namespace, Some(selector));
        let mut found = Vec::new();
        while let Some(page) = listing.next_page().await? {
            found.extend(page.iter().map(cluster_secret));
        }
        Ok(found)
    };
    read.await.map_err(|error: Error| {
        error.fault(Reason::InvalidSpec, "listing the Secrets of clusterSelector")
    })
}

fn cluster_secret(secret: &Object) -> ClusterSecret {
    let contents = data(secret);
    let file = KubeconfigReference::DEFAULT_KEYS.iter().find_map(|key| contents.get(*key));
    let tree = file.and_then(|bytes| yaml::from_str(&yaml::decode(bytes).ok()?).ok());
    let metadata = json!({"name": secret.name(), "labels": secret["metadata"]["labels"]});
    ClusterSecret {
        secret: Object::new("v1", "Secret", metadata),
        holds_kubeconfig: tree.is_some_and(|tree: Value| tree["clusters"].is_array()),
    }
}
