//! The status tree: InstallationSets and VirtualClusters, their Installations, and the components.
//!
//! A status is read field by field, not as its Rust type. The operator may be a newer release,
//! and a phase or a health that this release does not know must not hide the rest.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stanchion_api::{PlanStep, Reason};
use stanchion_cluster::Cluster;
use stanchion_model::Object;

use super::{
    advice::{SuggestedAction, suggest},
    error::Error,
    installation::is_observed,
    resources::StatusResources,
    text::describe_step,
};

/// How many of an Installation's drift corrections are shown.
const RECENT_CORRECTIONS: usize = 5;

/// A resource or a component. `Action` is how the front end presents a [`SuggestedAction`].
#[derive(PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusNode<Action> {
    pub kind: String,
    pub name: String,
    /// `None` for a component.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_version: Option<String>,
    pub ready: bool,
    pub stalled: bool,
    /// As the operator wrote it, which may be a newer release with more reasons.
    pub reason: String,
    /// Empty if the node is ready, or if a child gives the cause.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Only a component has a health.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub health: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub health_message: String,
    /// The hops still to come, if they say more than the two versions do.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// What the user can do next.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub next: Vec<Action>,
    /// Newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub repairs: Vec<DriftCorrectionSummary>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<StatusNode<Action>>,
}

#[derive(PartialEq, Serialize)]
pub struct DriftCorrectionSummary {
    pub at: String,
    pub message: String,
}

/// The trees of one namespace or of all. With a `name`, only those under resources of that name.
///
/// `present` turns an action on a resource into what the front end shows for it.
pub async fn read<Action>(
    cluster: &Cluster,
    namespace: Option<&str>,
    name: Option<&str>,
    present: impl Fn(&Object, SuggestedAction) -> Action,
) -> Result<Vec<StatusNode<Action>>, Error> {
    Ok(build_trees(&StatusResources::list(cluster, namespace).await?, name, &present))
}

fn build_trees<Action>(
    resources: &StatusResources,
    name: Option<&str>,
    present: &dyn Fn(&Object, SuggestedAction) -> Action,
) -> Vec<StatusNode<Action>> {
    let mut builder = StatusTreeBuilder { resources, present, pending: BTreeMap::new() };
    let mut wanted = Vec::new();
    for resource in &resources.objects {
        let parent_uid = resources.parent(resource).map(Object::uid);
        builder.pending.entry(parent_uid).or_default().push(resource);
        if name.is_none_or(|name| name == resource.name()) {
            wanted.push((parent_uid, resource));
        }
    }
    // Resources without a parent go first. Any that is still pending after them has a parent that
    // was not asked for, or is in a cycle of parents, and becomes a root itself.
    wanted.sort_by_key(|(parent_uid, resource)| {
        (parent_uid.is_some(), resource.kind() == "Installation" && name.is_some())
    });
    let mut roots = Vec::new();
    for (parent_uid, resource) in wanted {
        if builder.take_pending(parent_uid, resource) {
            roots.push(builder.resource_node(resource));
        }
    }
    roots
}

struct StatusTreeBuilder<'a, Action> {
    resources: &'a StatusResources,
    present: &'a dyn Fn(&Object, SuggestedAction) -> Action,
    /// The resources that are in no tree yet, by the UID of their parent.
    pending: BTreeMap<Option<&'a str>, Vec<&'a Object>>,
}

impl<'a, Action> StatusTreeBuilder<'a, Action> {
    /// False if the resource is in a tree already.
    fn take_pending(&mut self, parent_uid: Option<&'a str>, resource: &Object) -> bool {
        let Some(siblings) = self.pending.get_mut(&parent_uid) else { return false };
        let Some(index) = siblings.iter().position(|other| other.uid() == resource.uid()) else {
            return false;
        };
        siblings.remove(index);
        true
    }

    fn resource_node(&mut self, resource: &'a Object) -> StatusNode<Action> {
        let mut conditions = resource.list("/status/conditions").iter();
        let ready = conditions.find(|each| each["type"] == "Ready").unwrap_or(&Value::Null);
        let mut node = StatusNode {
            namespace: resource.namespace().map(String::from),
            version: resource.text("/status/version").map(String::from),
            target_version: resource.text("/spec/version").map(String::from),
            ready: ready["status"] == "True",
            repairs: self.drift_corrections(resource),
            ..StatusNode::new(resource.kind(), resource.name(), ready)
        };
        for status in resource.list("/status/components") {
            node.children.push(self.component_node(resource, status));
        }
        for child in self.pending.remove(&Some(resource.uid())).unwrap_or_default() {
            node.children.push(self.resource_node(child));
        }

        if !is_observed(resource) {
            node.ready = false;
            node.stalled = false;
            node.reason = "Pending".to_owned();
            node.message = "the operator has not yet reported on the current spec".to_owned();
            node.next = vec![(self.present)(resource, SuggestedAction::ListOperatorPods)];
        } else if node.children.iter().any(|child| child.explains(&node)) {
            node.message.clear();
        } else {
            node.next = self.actions(resource, None, ready);
        }
        node
    }

    fn component_node(&self, installation: &Object, status: &Value) -> StatusNode<Action> {
        let name = status["name"].as_str().unwrap_or_default();
        StatusNode {
            version: status["version"].as_str().map(String::from),
            target_version: status["targetVersion"].as_str().map(String::from),
            ready: status["phase"] == "Ready",
            health: status["health"].as_str().map(String::from),
            health_message: text(&status["healthMessage"]),
            steps: notable_steps(installation, name),
            warnings: status["warnings"].as_array().into_iter().flatten().map(text).collect(),
            next: self.actions(installation, Some(name), status),
            ..StatusNode::new("Component", name, status)
        }
    }

    fn actions(&self, resource: &Object, component: Option<&str>, status: &Value) -> Vec<Action> {
        let Some(reason) = reason_of(status) else { return Vec::new() };
        let actions = suggest(resource, component, reason).into_iter();
        actions.map(|action| (self.present)(resource, action)).collect()
    }

    fn drift_corrections(&self, resource: &Object) -> Vec<DriftCorrectionSummary> {
        let events = self.resources.drift_events.iter().rev();
        events
            .filter(|event| event.involved_object.uid.as_deref() == Some(resource.uid()))
            .take(RECENT_CORRECTIONS)
            .map(|event| DriftCorrectionSummary {
                at: event.last_timestamp.as_ref().map(|at| at.0.to_string()).unwrap_or_default(),
                message: event.message.clone().unwrap_or_default(),
            })
            .collect()
    }
}

impl<Action> StatusNode<Action> {
    /// `status` is a condition or a component's status. Both have a reason and a message.
    fn new(kind: &str, name: &str, status: &Value) -> Self {
        let reason = reason_of(status);
        let is_ready = reason == Some(Reason::Ready);
        Self {
            kind: kind.to_owned(),
            name: name.to_owned(),
            namespace: None,
            version: None,
            target_version: None,
            ready: false,
            stalled: reason.is_some_and(Reason::is_stalled),
            reason: text(&status["reason"]),
            message: if is_ready { String::new() } else { text(&status["message"]) },
            health: None,
            health_message: String::new(),
            steps: Vec::new(),
            warnings: Vec::new(),
            next: Vec::new(),
            repairs: Vec::new(),
            children: Vec::new(),
        }
    }

    /// Whether this child is the cause of its parent's reason. A nested VirtualCluster never is,
    /// though it may be stuck for the same reason.
    fn explains(&self, parent: &Self) -> bool {
        self.reason == parent.reason && self.kind != parent.kind
    }
}

/// A component's planned steps, unless they are a single hop without migrations.
fn notable_steps(installation: &Object, component: &str) -> Vec<String> {
    let steps = installation.list("/status/plan/steps").iter();
    let steps = steps.filter_map(|step| PlanStep::deserialize(step).ok());
    let steps: Vec<_> = steps.filter(|step| step.component == component).collect();
    if steps.len() <= 1 && steps.iter().all(|step| step.migrations.is_empty()) {
        return Vec::new();
    }
    steps.iter().map(describe_step).collect()
}

fn reason_of(status: &Value) -> Option<Reason> {
    Reason::deserialize(&status["reason"]).ok()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use stanchion_api::API_VERSION;

    use super::*;

    fn resource(kind: &str, name: &str, spec: Value, status: Value) -> Object {
        let metadata = json!({"name": name, "namespace": "ns", "uid": name});
        Object::new(API_VERSION, kind, metadata).with("spec", spec).with("status", status)
    }

    fn trees(objects: Vec<Object>) -> Vec<StatusNode<SuggestedAction>> {
        build_trees(&StatusResources { objects, drift_events: Vec::new() }, None, &|_, it| it)
    }

    #[test]
    fn the_failed_component_carries_the_message_and_the_advice() {
        let status = json!({
            "conditions": [{"type": "Ready", "reason": "ApplyFailed", "message": "shop: no"}],
            "components": [{"name": "shop", "phase": "New", "reason": "ApplyFailed", "message": "no"}],
        });
        let roots = trees(vec![resource("Installation", "platform", json!({}), status)]);
        assert_eq!((&*roots[0].message, &*roots[0].next), ("", &[][..]));
        let shop = &roots[0].children[0];
        assert_eq!(shop.message, "no");
        assert_eq!(shop.next, [SuggestedAction::Retry { component: Some("shop".into()) }]);
    }

    #[test]
    fn virtual_clusters_in_a_cycle_of_parents_appear_once_each() {
        let nested =
            |name, parent| resource("VirtualCluster", name, json!({"parent": parent}), json!({}));
        let roots = trees(vec![nested("a", "b"), nested("b", "a")]);
        assert_eq!((roots.len(), &*roots[0].name), (1, "a"));
        let children = &roots[0].children;
        assert_eq!((children.len(), &*children[0].name, children[0].children.len()), (1, "b", 0));
    }
}
