//! Why pods do not run. A workload's own status only counts them.

use k8s_openapi::{
    api::core::v1::{ContainerStatus, PodStatus},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use serde::Deserialize;
use stanchion_api::observation::{Health, StuckPod};
use stanchion_model::{Object, ObjectId};

use crate::{Cluster, Error, Propagation, health};

/// A Pod without its spec, which is large and says nothing about health.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct PodSummary {
    metadata: ObjectMeta,
    status: PodStatus,
}

impl PodSummary {
    fn id(&self) -> ObjectId {
        let name = self.metadata.name.as_deref().unwrap_or_default();
        ObjectId::new("v1", "Pod", self.metadata.namespace.as_deref(), name)
    }

    fn is_owned_by(&self, workload: &Object) -> bool {
        self.metadata.owner_references.iter().flatten().any(|owner| owner.uid == workload.uid())
    }

    fn ordinal(&self) -> Option<i64> {
        self.metadata.name.as_ref()?.rsplit('-').next()?.parse().ok()
    }

    fn revision(&self) -> Option<&str> {
        self.metadata.labels.as_ref()?.get("controller-revision-hash").map(String::as_str)
    }

    fn is_ready(&self) -> bool {
        self.status
            .conditions
            .iter()
            .flatten()
            .any(|each| each.type_ == "Ready" && each.status == "True")
    }
}

/// The statuses of a pod's containers, init containers first.
pub fn container_statuses(pod: &PodStatus) -> impl Iterator<Item = &ContainerStatus> {
    pod.init_container_statuses.iter().chain(&pod.container_statuses).flatten()
}

/// What keeps one of a pod's containers from starting, or else the pod from being scheduled.
pub fn start_failure(pod: &PodStatus) -> Option<String> {
    let describe = |reason: &Option<String>, message: &Option<String>| {
        format!(
            "{}: {}",
            reason.as_deref().unwrap_or_default(),
            message.as_deref().unwrap_or_default()
        )
    };
    let mut waiting =
        container_statuses(pod).filter_map(|each| each.state.as_ref()?.waiting.as_ref());
    if let Some(state) = waiting.find(|state| state.message.is_some()) {
        return Some(describe(&state.reason, &state.message));
    }
    let mut conditions = pod.conditions.iter().flatten();
    let unscheduled =
        conditions.find(|each| each.type_ == "PodScheduled" && each.status == "False")?;
    Some(describe(&unscheduled.reason, &unscheduled.message))
}

pub(crate) fn first_start_failure(pods: &[PodSummary]) -> Option<String> {
    pods.iter()
        .find_map(|pod| Some(format!("{} cannot start: {}", pod.id(), start_failure(&pod.status)?)))
}

/// The pods that a StatefulSet is to replace, but never will: it waits for them to be ready first.
pub(crate) fn stuck(workload: &Object, pods: &[PodSummary]) -> Vec<StuckPod> {
    let strategy = &workload["spec"]["updateStrategy"];
    let is_current = workload["status"]["observedGeneration"] == workload["metadata"]["generation"];
    if workload.kind() != "StatefulSet" || !is_current || strategy["type"] == "OnDelete" {
        return Vec::new();
    }
    let Some(revision) = workload.text("/status/updateRevision") else { return Vec::new() };
    let first_updated = strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0)
        + workload["spec"]["ordinals"]["start"].as_i64().unwrap_or(0);
    let is_stuck = |pod: &&PodSummary| {
        pod.is_owned_by(workload)
            && pod.ordinal() >= Some(first_updated)
            && pod.revision() != Some(revision)
            && !pod.is_ready()
    };
    let describe = |pod: &PodSummary| StuckPod {
        id: pod.id(),
        uid: pod.metadata.uid.clone().unwrap_or_default(),
        cannot_start: start_failure(&pod.status).is_some(),
    };
    pods.iter().filter(is_stuck).map(describe).collect()
}

impl Cluster {
    /// A workload's pods, but for those being deleted. They only explain its health, so one page is
    /// enough, and a failure to read them is no fault.
    pub(crate) async fn pods_of(&self, workload: &Object) -> Option<Vec<PodSummary>> {
        let labels = workload["spec"]["selector"]["matchLabels"].as_object()?.iter();
        let terms = labels.map(|(key, value)| Some(format!("{key}={}", value.as_str()?)));
        let selector = terms.collect::<Option<Vec<_>>>()?.join(",");
        if selector.is_empty() {
            return None;
        }
        let resource = self.resource("v1", "Pod").await.ok()?;
        let mut pods: Vec<PodSummary> =
            self.list(resource, workload.namespace(), Some(&selector)).next_as().await.ok()??;
        pods.retain(|pod| pod.metadata.deletion_timestamp.is_none());
        Some(pods)
    }

    /// Deletes a pod, unless it has been replaced or has become healthy since it was seen.
    pub async fn delete_stuck(&self, stuck: &StuckPod) -> Result<(), Error> {
        match self.get("v1", &stuck.id).await? {
            Some(pod) if pod.uid() == stuck.uid && health::of(&pod) != Health::Current => {
                self.delete(&pod, Propagation::Background).await
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pod(name: &str, revision: &str, status: Value) -> PodSummary {
        let metadata = json!({
            "name": name,
            "labels": {"controller-revision-hash": revision},
            "ownerReferences": [{"uid": "set"}],
        });
        serde_json::from_value(json!({"metadata": metadata, "status": status})).unwrap()
    }

    #[test]
    fn a_waiting_container_with_a_message_comes_before_scheduling() {
        let unscheduled = json!({"type": "PodScheduled", "status": "False", "reason": "Full"});
        let failure = |waiting: Value| {
            let containers = json!([{"state": {"waiting": waiting}}]);
            let status = json!({"conditions": [unscheduled], "containerStatuses": containers});
            first_start_failure(&[pod("a", "", status)]).unwrap()
        };
        assert_eq!(
            failure(json!({"reason": "Pull", "message": "no"})),
            "Pod a cannot start: Pull: no"
        );
        assert_eq!(failure(json!({"reason": "Creating"})), "Pod a cannot start: Full: ");
    }

    #[test]
    fn only_an_unready_outdated_pod_within_the_partition_is_stuck() {
        let set = Object::new("apps/v1", "StatefulSet", json!({"name": "a", "uid": "set"}))
            .with("spec", json!({"updateStrategy": {"rollingUpdate": {"partition": 1}}}))
            .with("status", json!({"updateRevision": "new"}));
        let pods = [
            pod("a-0", "old", json!({})),
            pod("a-1", "old", json!({})),
            pod("a-2", "old", json!({"conditions": [{"type": "Ready", "status": "True"}]})),
            pod("a-3", "new", json!({})),
        ];
        assert_eq!(Vec::from_iter(stuck(&set, &pods).into_iter().map(|pod| pod.id.name)), ["a-1"]);
    }
}
