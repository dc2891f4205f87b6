//! The `InstallationSet` resource.

use std::collections::BTreeMap;

use kube::{CustomResource, KubeSchema};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use stanchion_model::{Duration, Version};

use crate::{Component, InstallationSpec, Reason, StatusCondition, schema::is_default};

/// One Installation for each of many clusters, changed in waves.
#[derive(CustomResource, KubeSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "stanchion.dev",
    version = "v1alpha1",
    kind = "InstallationSet",
    namespaced,
    shortname = "stset",
    category = "stanchion",
    status = "InstallationSetStatus",
    doc = "One Installation for each of many clusters, changed in waves.",
    validation = Rule::new("size(self.metadata.name) <= 63").message("the name goes into a label, and may have 63 characters at most"),
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name": "Clusters", "type": "string", "jsonPath": ".status.ready"}"#,
    printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name": "Message", "type": "string", "priority": 1, "jsonPath": ".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[x_kube(validation = Rule::new("(has(self.clusterSelector.matchLabels) && size(self.clusterSelector.matchLabels) > 0) || (has(self.clusterSelector.matchExpressions) && size(self.clusterSelector.matchExpressions) > 0)")
    .message("clusterSelector must name at least one label"))]
#[serde(rename_all = "camelCase")]
pub struct InstallationSetSpec {
    /// The labels of the kubeconfig Secrets of this namespace, one for each cluster. A cluster whose
    /// Secret vanishes or stops matching is orphaned, never uninstalled. That waits for consent if
    /// an edit of this field is the cause, or if several clusters and over a quarter leave at once.
    pub cluster_selector: LabelSelector,
    /// The spec of each cluster's Installation, without `target`.
    #[schemars(schema_with = "template")]
    pub template: Value,
    /// Changes to the template for some clusters, applied in order.
    #[schemars(length(max = 128))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub overrides: Vec<Override>,
    /// The order and pace in which clusters are changed. Default: all at once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rollout: Rollout,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LabelSelector {
    /// Labels that must all have these values.
    #[serde(default, skip_serializing_if = "is_default")]
    pub match_labels: BTreeMap<String, String>,
    /// Tests that must all pass.
    #[serde(default, skip_serializing_if = "is_default")]
    pub match_expressions: Vec<LabelSelectorRequirement>,
}

/// A test of one label.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LabelSelectorRequirement {
    /// The label.
    pub key: String,
    /// `In`, `NotIn`, `Exists` or `DoesNotExist`.
    pub operator: LabelOperator,
    /// For `In` and `NotIn`, the values.
    #[serde(default, skip_serializing_if = "is_default")]
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum LabelOperator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

/// What differs from the template on some clusters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Override {
    /// The labels of those clusters' Secrets.
    pub selector: LabelSelector,
    /// Merged into the template's components by name; a new name adds a component. `values` and
    /// `variables` merge key by key, and any other field replaces the template's.
    #[schemars(schema_with = "partial_components")]
    pub components: Vec<Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rollout {
    /// A cluster is in the first wave that selects it. Those in none come last, all at once.
    #[schemars(length(max = 64))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub waves: Vec<RolloutWave>,
}

/// Clusters that are changed before those of the next wave.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutWave {
    /// The labels of its clusters' Secrets. Default: all that are in no earlier wave.
    #[serde(default, skip_serializing_if = "is_default")]
    pub selector: LabelSelector,
    /// How many of its clusters change at a time. Default: all.
    #[schemars(range(min = 1, max = 100_000))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_concurrent: Option<i32>,
    /// How long each of its clusters must have been ready before the next wave starts: `30m`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub soak: Option<Duration>,
}

/// What runs where, and how far the rollout has got.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InstallationSetStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// `Ready`, `Reconciling` and `Stalled`.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub conditions: Vec<StatusCondition>,
    /// How many clusters are ready with the spec now asked of them, of how many: `7/9`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ready: String,
    /// Which versions run on how many clusters.
    #[serde(default, skip_serializing_if = "is_default")]
    pub versions: Vec<VersionCount>,
    /// The first 50 of the other clusters, failures first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lagging: Vec<LaggingCluster>,
    /// The first 50 clusters that are no longer selected, and still have their Installations.
    #[serde(default, skip_serializing_if = "is_default")]
    pub departing: Vec<DepartingCluster>,
}

/// A cluster whose Secret is gone, or no longer matches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DepartingCluster {
    /// The name of its kubeconfig Secret.
    pub cluster: String,
    /// The name of its Installation.
    pub installation: String,
    /// When it will be orphaned. Absent while that waits for consent, or the set is suspended.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub leaves_at: Option<jiff::Timestamp>,
}

/// One version of one component.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct VersionCount {
    /// The component's name.
    pub component: String,
    /// The version that last became healthy.
    pub version: Version,
    /// On how many clusters.
    pub clusters: i64,
}

/// A cluster that is not ready with the spec now asked of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LaggingCluster {
    /// The name of its kubeconfig Secret.
    pub cluster: String,
    /// The name of its Installation.
    pub installation: String,
    /// Its wave, from 1.
    pub wave: i64,
    /// Why, in one word.
    #[schemars(with = "String")]
    pub reason: Reason,
    /// Why, in full.
    pub message: String,
}

/// The schema of an Installation's spec, without `target` and the CEL rules about it.
fn template(generator: &mut SchemaGenerator) -> Schema {
    let mut schema = InstallationSpec::json_schema(generator);
    if let Some(fields) = schema.get_mut("properties").and_then(Value::as_object_mut) {
        fields.remove("target");
    }
    if let Some(rules) = schema.get_mut(VALIDATIONS).and_then(Value::as_array_mut) {
        rules.retain(|rule| rule["rule"].as_str().is_some_and(|rule| !rule.contains("target")));
    }
    schema
}

/// The schema of an override's components. It has no CEL rules, since those are written for whole
/// components. The API server checks them on the Installation that results.
fn partial_components(generator: &mut SchemaGenerator) -> Schema {
    let mut component = Component::json_schema(generator);
    let mut strip = schemars::transform::RecursiveTransform(|schema: &mut Schema| {
        drop(schema.remove(VALIDATIONS))
    });
    schemars::transform::Transform::transform(&mut strip, &mut component);
    schemars::json_schema!({
        "type": "array",
        "items": component,
        "maxItems": 500,
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["name"],
    })
}

const VALIDATIONS: &str = "x-kubernetes-validations";
