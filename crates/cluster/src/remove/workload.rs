//! Deletes a workload so that it outlasts its pods.
//!
//! Its ServiceAccount and bindings are removed after it, and a pod needs them until it has stopped.
//! The workload itself is the record of that wait, so a restart of the operator changes nothing.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use stanchion_model::Object;

use crate::{
    Error, MIGRATION_MANAGER, Patch, Propagation, ResourceManager, objects::absent_as_none,
};

const FOREGROUND: &str = "foregroundDeletion";
const ORPHAN: &str = "orphan";
/// The finalizers that the API server adds for the garbage collector.
pub(super) const COLLECTOR_FINALIZERS: [&str; 2] = [FOREGROUND, ORPHAN];

/// How long the garbage collector has to start on a workload's pods, and a kubelet to report the
/// end of a pod whose grace period is over. After that, neither is taken to be there.
const CLEANUP_TIMEOUT: SignedDuration = SignedDuration::from_secs(30);

pub(super) fn runs_pods(live: &Object) -> bool {
    matches!(
        live.id().kind.pair(),
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
            | ("batch", "Job" | "CronJob")
            | ("", "ReplicationController")
    )
}

pub(super) fn owns_claims(live: &Object) -> bool {
    live.id().kind.pair() == ("apps", "StatefulSet")
        && live.text("/spec/persistentVolumeClaimRetentionPolicy/whenDeleted") == Some("Delete")
}

impl ResourceManager<'_> {
    /// Takes the deletion as far as it can go now. The caller repeats this until the workload is gone.
    pub(super) async fn delete_workload(
        &self,
        live: &Object,
        with_claims: bool,
    ) -> Result<(), Error> {
        let pods = self.running_pods(live).await?;
        let has_pods = pods.as_ref().map_or_else(|| counts_pods(live), |pods| !pods.is_empty());
        if live.is_terminating() {
            return match pods {
                Some(pods) => self.finish_deletion(live, &pods).await,
                None => Ok(()),
            };
        }
        match (owns_claims(live) && !with_claims, has_pods) {
            (true, true) => self.scale_to_zero(live, &pods.unwrap_or_default()).await,
            (true, false) => self.cluster.delete(live, Propagation::Orphan).await,
            (false, true) => self.cluster.delete(live, Propagation::Foreground).await,
            (false, false) => self.cluster.delete(live, Propagation::Background).await,
        }
    }

    /// Stops a StatefulSet's pods and keeps its claims, which a cascading deletion would take too.
    async fn scale_to_zero(&self, live: &Object, pods: &[Object]) -> Result<(), Error> {
        let retention = json!({"whenScaled": "Retain"});
        let spec = json!({"replicas": 0, "persistentVolumeClaimRetentionPolicy": retention});
        if live["spec"]["replicas"] != 0 {
            let patch = json!({"metadata": {"uid": live.uid()}, "spec": spec});
            self.cluster.patch_object(live, Patch::merge(patch).by(MIGRATION_MANAGER)).await?;
        }
        // The controller would stop them one by one, and not at all while another is unready.
        for pod in pods.iter().filter(|pod| !pod.is_terminating()) {
            match self.cluster.delete(pod, Propagation::Background).await {
                Err(error) if error.is_unauthorized_by_rbac() => break,
                result => result?,
            }
        }
        Ok(())
    }

    /// Does the garbage collector's last step, since a control plane may run without one.
    async fn finish_deletion(&self, live: &Object, pods: &[Object]) -> Result<(), Error> {
        let is_uncollected = is_overdue(live) && !pods.iter().any(Object::is_terminating);
        if !pods.is_empty() && !is_uncollected {
            return Ok(());
        }
        let finish = async {
            let finalizers = live.list("/metadata/finalizers");
            if owns_claims(live) && finalizers.contains(&ORPHAN.into()) {
                self.orphan_claims(live).await?;
            }
            let is_collectors = |name: &Value| {
                *name == FOREGROUND || (*name == ORPHAN && owns_claims(live) && pods.is_empty())
            };
            self.drop_entries(live, "finalizers", is_collectors).await
        };
        match finish.await {
            // The next call tries again; without the permission, the finalizer is left to the garbage collector.
            Err(error) if error.is_conflict() || error.is_unauthorized_by_rbac() => Ok(()),
            result => result,
        }
    }

    async fn orphan_claims(&self, live: &Object) -> Result<(), Error> {
        let claims = self.cluster.list_all("v1", "PersistentVolumeClaim", live.namespace(), None);
        for claim in claims.await? {
            self.drop_entries(&claim, "ownerReferences", |owner| owner["uid"] == live.uid())
                .await?;
        }
        Ok(())
    }

    /// Removes entries from a list in an object's metadata, unless the object has changed.
    async fn drop_entries(
        &self,
        live: &Object,
        field: &str,
        is_dropped: impl Fn(&Value) -> bool,
    ) -> Result<(), Error> {
        let entries = live.list(&format!("/metadata/{field}"));
        let rest: Vec<_> = entries.iter().filter(|entry| !is_dropped(entry)).collect();
        if rest.len() == entries.len() {
            return Ok(());
        }
        let patch = json!({"metadata": {"resourceVersion": live.resource_version(), field: rest}});
        absent_as_none(self.cluster.patch_object(live, Patch::merge(patch)).await).map(drop)
    }

    /// The workload's pods that may still run; `None` if they may not be listed.
    async fn running_pods(&self, live: &Object) -> Result<Option<Vec<Object>>, Error> {
        let labels = live["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
        let terms = labels.filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?)));
        let selector = Vec::from_iter(terms).join(",");
        let resource = self.cluster.resource("v1", "Pod").await?;
        let mut listing = self
            .cluster
            .list(resource, live.namespace(), Some(&selector))
            .having("status.phase!=Succeeded,status.phase!=Failed");
        let mut pods = Vec::new();
        loop {
            let page = match listing.next_page().await {
                Ok(Some(page)) => page,
                Ok(None) => return Ok(Some(pods)),
                Err(error) if error.is_unauthorized_by_rbac() => return Ok(None),
                Err(error) => return Err(error),
            };
            pods.extend(page.into_iter().filter(|pod| owns(live, pod) && !is_overdue(pod)));
        }
    }
}

fn owns(workload: &Object, pod: &Object) -> bool {
    pod.list("/metadata/ownerReferences").iter().any(|owner| match workload.kind() {
        "Deployment" => {
            let hash = pod.label("pod-template-hash").unwrap_or_default();
            owner["kind"] == "ReplicaSet" && owner["name"] == format!("{}-{hash}", workload.name())
        }
        "CronJob" => workload.list("/status/active").iter().any(|job| job["uid"] == owner["uid"]),
        _ => owner["uid"] == workload.uid(),
    })
}

/// Whether a workload's own status says that it has pods.
fn counts_pods(live: &Object) -> bool {
    let count = |field: &str| live["status"][field].as_u64().unwrap_or(0);
    count("replicas") + count("currentNumberScheduled") + count("active") > 0
        || !live.list("/status/active").is_empty()
}

/// A pod's `deletionTimestamp` is the end of its grace period.
fn is_overdue(live: &Object) -> bool {
    let due = live.text("/metadata/deletionTimestamp").and_then(|text| text.parse().ok());
    due.is_some_and(|due: Timestamp| Timestamp::now().duration_since(due) > CLEANUP_TIMEOUT)
}
