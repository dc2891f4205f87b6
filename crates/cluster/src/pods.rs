//! Why pods do not run. A workload's own status only counts them.

use serde_json::Value;
use stanchion_api::observation::{Health, StuckPod};
use stanchion_model::Object;

use crate::{Cluster, Error, Propagation, health};

/// The statuses of a pod's containers, init containers first.
pub fn containers(pod: &Object) -> impl Iterator<Item = &Value> {
    pod.list("/status/initContainerStatuses").iter().chain(pod.list("/status/containerStatuses"))
}

/// What keeps a pod from being scheduled, or one of its containers from starting.
pub fn obstacle(pod: &Object) -> Option<String> {
    let mut waiting = containers(pod).map(|status| &status["state"]["waiting"]);
    let mut conditions = pod.list("/status/conditions").iter();
    let state = waiting.find(|state| state["message"].is_string()).or_else(|| {
        conditions.find(|each| each["type"] == "PodScheduled" && each["status"] == "False")
    })?;
    let [reason, message] =
        ["reason", "message"].map(|key| state[key].as_str().unwrap_or_default());
    Some(format!("{reason}: {message}"))
}

pub(crate) fn first_obstacle(pods: &[Object]) -> Option<String> {
    pods.iter().find_map(|pod| Some(format!("{} cannot start: {}", pod.id(), obstacle(pod)?)))
}

/// The pods that a StatefulSet is to replace, but never will: it waits for them to be ready first.
pub(crate) fn stuck(workload: &Object, pods: &[Object]) -> Vec<StuckPod> {
    let strategy = &workload["spec"]["updateStrategy"];
    let is_current = workload["status"]["observedGeneration"] == workload["metadata"]["generation"];
    if workload.kind() != "StatefulSet" || !is_current || strategy["type"] == "OnDelete" {
        return Vec::new();
    }
    let Some(revision) = workload.text("/status/updateRevision") else { return Vec::new() };
    let first_updated = strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0)
        + workload["spec"]["ordinals"]["start"].as_i64().unwrap_or(0);
    let is_stuck = |pod: &&Object| {
        let ordinal = pod.name().rsplit('-').next().and_then(|text| text.parse::<i64>().ok());
        let mut conditions = pod.list("/status/conditions").iter();
        pod.list("/metadata/ownerReferences").iter().any(|owner| owner["uid"] == workload.uid())
            && ordinal >= Some(first_updated)
            && pod.label("controller-revision-hash") != Some(revision)
            && !conditions.any(|each| each["type"] == "Ready" && each["status"] == "True")
    };
    let describe = |pod: &Object| StuckPod {
        id: pod.id(),
        uid: pod.uid().to_owned(),
        cannot_start: obstacle(pod).is_some(),
    };
    pods.iter().filter(is_stuck).map(describe).collect()
}

impl Cluster {
    /// A workload's pods, but for those being deleted. They only explain its health, so one page is
    /// enough, and a failure to read them is no fault.
    pub(crate) async fn pods_of(&self, workload: &Object) -> Option<Vec<Object>> {
        let labels = workload["spec"]["selector"]["matchLabels"].as_object()?.iter();
        let terms = labels.map(|(key, value)| Some(format!("{key}={}", value.as_str()?)));
        let selector =
            Some(terms.collect::<Option<Vec<_>>>()?.join(",")).filter(|all| !all.is_empty())?;
        let resource = self.resource("v1", "Pod").await.ok()?;
        let mut pods =
            self.list(resource, workload.namespace(), Some(&selector)).next_page().await.ok()??;
        pods.retain(|pod| !pod.is_terminating());
        Some(pods)
    }

    /// Deletes a pod, unless it has been replaced or has changed for the better since it was seen.
    pub async fn delete_stuck(&self, stuck: &StuckPod) -> Result<(), Error> {
        match self.get("v1", &stuck.id).await? {
            Some(pod) if pod.uid() == stuck.uid && health::of(&pod) != Health::Current => {
                self.delete(&pod, Propagation::Background).await
            }
            _ => Ok(()),
        }
    }
}
