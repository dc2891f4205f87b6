//! Why pods do not run. A workload's own status only counts them.

use serde_json::Value;
use stanchion_model::Object;

use crate::Cluster;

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

impl Cluster {
    /// The obstacle of one of a workload's pods. It only adds to a message, so one page of pods is
    /// enough, and a failure to read them is no fault.
    pub(crate) async fn obstacle_of(&self, workload: &Object) -> Option<String> {
        let labels = workload["spec"]["selector"]["matchLabels"].as_object()?.iter();
        let terms = labels.map(|(key, value)| Some(format!("{key}={}", value.as_str()?)));
        let selector =
            Some(terms.collect::<Option<Vec<_>>>()?.join(",")).filter(|all| !all.is_empty())?;
        let resource = self.resource("v1", "Pod").await.ok()?;
        let pods =
            self.list(resource, workload.namespace(), Some(&selector)).next_page().await.ok()??;
        let mut current = pods.iter().filter(|pod| !pod.is_terminating());
        current.find_map(|pod| Some(format!("{} cannot start: {}", pod.id(), obstacle(pod)?)))
    }
}
