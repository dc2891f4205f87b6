//! The kubeconfig of a virtual cluster.

use k8s_openapi::api::core::v1::Secret;
use serde::Deserialize;
use stanchion_api::API_VERSION;
use stanchion_cluster::Cluster;
use stanchion_fleet::virtual_cluster::secret_name;
use stanchion_model::ObjectId;

use super::error::Error;

/// The kubeconfig of the VirtualCluster `name`, credentials included.
pub async fn kubeconfig(cluster: &Cluster, namespace: &str, name: &str) -> Result<Vec<u8>, Error> {
    let id = ObjectId::new("v1", "Secret", Some(namespace), &secret_name(name));
    let Some(secret) = cluster.get("v1", &id).await? else {
        let virtual_cluster = ObjectId::new(API_VERSION, "VirtualCluster", Some(namespace), name);
        return Err(match cluster.get(API_VERSION, &virtual_cluster).await? {
            Some(_) => Error::NoKubeconfig { name: name.into() },
            None => Error::NoVirtualCluster { namespace: namespace.into(), name: name.into() },
        });
    };
    let secret = Secret::deserialize(secret.json()).unwrap_or_default();
    match secret.data.unwrap_or_default().remove("value") {
        Some(value) => Ok(value.0),
        None => Err(Error::EmptyKubeconfigSecret(id)),
    }
}
