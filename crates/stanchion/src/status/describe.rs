//! What `status` says of each resource and component.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stanchion_api::{PlanStep, Reason};
use stanchion_model::Object;

use super::{advice::Advisor, survey::Survey};
use crate::{approve, globals::Globals, subject::is_observed};

/// How many of an Installation's repairs are shown.
const REPAIRS: usize = 5;

#[derive(Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    pub kind: String,
    pub name: String,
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
    /// Empty where all is well, or where a child says it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Of a component.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub health: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub health_message: String,
    /// The hops still to come, where they say more than the two versions.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Commands to type.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub next: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub repairs: Vec<Repair>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Node>,
}

impl Node {
    /// A nested cluster is no part of its parent, though it may be stuck in the same way.
    fn explains(&self, parent: &Self) -> bool {
        self.reason == parent.reason && self.kind != parent.kind
    }
}

#[derive(PartialEq, Serialize)]
pub struct Repair {
    pub at: String,
    pub message: String,
}

pub fn forest(survey: &Survey, name: Option<&str>, globals: &Globals) -> Vec<Node> {
    let mut forest = Forest { survey, globals, unplaced: BTreeMap::new() };
    let mut wanted = Vec::new();
    for resource in &survey.resources {
        let parent = survey.parent(resource).map(Object::uid);
        forest.unplaced.entry(parent).or_default().push(resource);
        wanted
            .extend(name.iter().all(|name| resource.name() == *name).then_some((parent, resource)));
    }
    // Roots go first. What is left after them has a parent that was not asked for, or is in a cycle.
    wanted.sort_by_key(|(parent, it)| {
        (parent.is_some(), it.kind() == "Installation" && name.is_some())
    });
    wanted.into_iter().filter_map(|(parent, resource)| forest.plant(parent, resource)).collect()
}

struct Forest<'a> {
    survey: &'a Survey,
    globals: &'a Globals,
    /// By the UID of their parent.
    unplaced: BTreeMap<Option<&'a str>, Vec<&'a Object>>,
}

impl<'a> Forest<'a> {
    /// `None` if it is in a tree already.
    fn plant(&mut self, parent: Option<&'a str>, resource: &'a Object) -> Option<Node> {
        let siblings = self.unplaced.get_mut(&parent)?;
        siblings.remove(siblings.iter().position(|other| other.uid() == resource.uid())?);
        Some(self.node(resource))
    }

    fn node(&mut self, resource: &'a Object) -> Node {
        let advisor = Advisor { resource, globals: self.globals };
        let mut conditions = resource.list("/status/conditions").iter();
        let ready = conditions.find(|it| it["type"] == "Ready").unwrap_or(&Value::Null);
        let mut node = Node {
            kind: resource.kind().to_owned(),
            name: resource.name().to_owned(),
            namespace: resource.namespace().map(String::from),
            version: resource.text("/status/version").map(String::from),
            target_version: resource.text("/spec/version").map(String::from),
            ready: ready["status"] == "True",
            repairs: self.repairs(resource),
            ..report(ready)
        };
        let listed = resource.list("/status/components").iter();
        node.children.extend(listed.map(|status| component(status, &advisor)));
        let inner = self.unplaced.remove(&Some(resource.uid())).unwrap_or_default();
        node.children.extend(inner.into_iter().map(|child| self.node(child)));

        if !is_observed(resource) {
            (node.ready, node.stalled, node.reason) = (false, false, "Pending".to_owned());
            node.message = "the operator has not yet reported on the current spec".to_owned();
            node.next = vec![advisor.operator("get pods")];
        } else if node.children.iter().any(|child| child.explains(&node)) {
            node.message.clear();
        } else if let Ok(reason) = Reason::deserialize(&ready["reason"]) {
            node.next = advisor.next(reason, None);
        }
        node
    }

    fn repairs(&self, resource: &Object) -> Vec<Repair> {
        let events = self.survey.repairs.iter().rev();
        let own = events.filter(|event| event["involvedObject"]["uid"] == resource.uid());
        let repair = |event: &Object| Repair {
            at: text(&event["lastTimestamp"]),
            message: text(&event["message"]),
        };
        own.take(REPAIRS).map(repair).collect()
    }
}

fn component(status: &Value, advisor: &Advisor) -> Node {
    let name = text(&status["name"]);
    let reason = Reason::deserialize(&status["reason"]).ok();
    let steps = advisor.resource.list("/status/plan/steps").iter();
    let steps = steps.filter_map(|step| PlanStep::deserialize(step).ok());
    let steps: Vec<_> = steps.filter(|step| step.component == name).collect();
    let telling = steps.len() > 1 || steps.iter().any(|step| !step.migrations.is_empty());
    Node {
        kind: "Component".to_owned(),
        version: status["version"].as_str().map(String::from),
        target_version: status["targetVersion"].as_str().map(String::from),
        ready: status["phase"] == "Ready",
        health: status["health"].as_str().map(String::from),
        health_message: text(&status["healthMessage"]),
        steps: steps.iter().filter(|_| telling).map(approve::describe).collect(),
        warnings: status["warnings"].as_array().into_iter().flatten().map(text).collect(),
        next: reason.map(|reason| advisor.next(reason, Some(&name))).unwrap_or_default(),
        name,
        ..report(status)
    }
}

/// What a condition and a component's status have in common.
fn report(status: &Value) -> Node {
    let reason = Reason::deserialize(&status["reason"]).ok();
    Node {
        stalled: reason.is_some_and(Reason::is_stalled),
        reason: text(&status["reason"]),
        message: if reason == Some(Reason::Ready) {
            String::new()
        } else {
            text(&status["message"])
        },
        ..Node::default()
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
