//! The `VirtualCluster` resource.

use std::collections::BTreeMap;

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stanchion_model::{Digest, Version};

use crate::{
    ClusterTarget, Component, DeletionPolicy, Json, Mirrors, Name, StatusCondition,
    schema::is_default,
};

/// A virtual cluster, and the components inside it.
#[derive(CustomResource, KubeSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "stanchion.dev",
    version = "v1alpha1",
    kind = "VirtualCluster",
    namespaced,
    shortname = "stvc",
    category = "stanchion",
    status = "VirtualClusterStatus",
    doc = "A virtual cluster that Stanchion installs, upgrades and fills with components.",
    // The chart's longest use of the name is the StatefulSet NAME-etcd, which may have 52 characters.
    validation = Rule::new("self.metadata.name.matches('^[a-z]([-a-z0-9]{0,45}[a-z0-9])?$')")
        .message("the name also names a Service: start with a letter, and use at most 47 letters, digits and dashes"),
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name": "Version", "type": "string", "jsonPath": ".status.version"}"#,
    printcolumn = r#"{"name": "Parent", "type": "string", "jsonPath": ".spec.parent"}"#,
    printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name": "Endpoint", "type": "string", "priority": 1, "jsonPath": ".status.endpoint"}"#,
    printcolumn = r#"{"name": "Message", "type": "string", "priority": 1, "jsonPath": ".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[x_kube(
    validation = Rule::new("!(has(self.parent) && has(self.target))").message("give parent or target, not both"),
    validation = Rule::new("!has(self.components) || self.components.all(c, has(c.version))")
        .message("every component needs a version"),
    validation = Rule::new("has(self.parent) == has(oldSelf.parent) && (!has(self.parent) || self.parent == oldSelf.parent)")
        .message("parent cannot be added, changed or removed"),
    validation = Rule::new("has(self.target) == has(oldSelf.target) && (!has(self.target) || self.target == oldSelf.target)")
        .message("target cannot be added, changed or removed"),
    validation = Rule::new("has(self.__namespace__) == has(oldSelf.__namespace__) && (!has(self.__namespace__) || self.__namespace__ == oldSelf.__namespace__)")
        .message("namespace cannot be added, changed or removed")
)]
#[serde(rename_all = "camelCase")]
pub struct VirtualClusterSpec {
    /// The exact version of the vcluster chart.
    pub version: Version,
    /// The Bundle that describes the chart: in this namespace, else the operator's, else the
    /// built-in catalog. Default: `vcluster`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bundle: Option<String>,
    /// The SHA-256 of the chart at this version. Without one here or in the Bundle, the first one
    /// seen is recorded, and other bytes are refused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub digest: Option<Digest>,
    /// Chart values, laid over the Bundle's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub values: Option<Json>,
    /// Labels of the nodes that run its control plane and its pods. They add to its parent's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node_selector: BTreeMap<String, String>,
    /// Run inside this VirtualCluster of the same namespace. It cannot be added, changed or removed
    /// later.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parent: Option<Name>,
    /// Run on another cluster. It cannot be added, changed or removed later.
    #[serde(default, skip_serializing_if = "is_default")]
    pub target: Option<ClusterTarget>,
    /// The namespace that it runs in, on its host. Default: `vc-NAME`, but this namespace for one
    /// that runs on this cluster and is declared outside the operator's namespace. It cannot be
    /// added, changed or removed later.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: Option<Name>,
    /// What to install inside. A component that is removed from this list is uninstalled.
    #[schemars(length(max = 500), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub components: Vec<Component>,
    /// Prefix rewrites for an air gap, of its own chart and of its components.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mirrors: Mirrors,
    /// The ServiceAccount of this namespace to act as. Default: `default`, except in the operator's
    /// namespace, where the default is the operator's own rights. Whoever may write a VirtualCluster
    /// may name any ServiceAccount of its namespace.
    #[schemars(length(max = 253), pattern("^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub service_account_name: Option<String>,
    /// Touch nothing: no install, upgrade, repair or deletion.
    #[serde(default, skip_serializing_if = "is_default")]
    pub suspend: bool,
    /// What deleting it does. `Delete` (default) keeps its volumes and its namespace; `Orphan` leaves
    /// it running; `Purge` deletes its data too. It waits while a child's policy forbids that. A
    /// component that is removed from the list is uninstalled by this policy as well.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deletion_policy: DeletionPolicy,
}

/// What Stanchion last saw of the virtual cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VirtualClusterStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// `Ready`, `Reconciling` and `Stalled`.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub conditions: Vec<StatusCondition>,
    /// The version of the chart that last became healthy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: Option<Version>,
    /// The version of its API server, while that answers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kubernetes_version: Option<Version>,
    /// The address at which its API server answers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub endpoint: Option<String>,
    /// Its own `nodeSelector` together with those of its ancestors.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node_selector: BTreeMap<String, String>,
}
