//! The `Installation` resource.

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stanchion_model::Duration;

use crate::{Component, DeletionPolicy, InstallationStatus, Reference, schema::is_default};

/// Pinned components that Stanchion installs, upgrades and keeps as declared.
#[derive(CustomResource, KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "stanchion.dev",
    version = "v1alpha1",
    kind = "Installation",
    namespaced,
    shortname = "stinst",
    category = "stanchion",
    status = "InstallationStatus",
    doc = "Pinned components that Stanchion installs, upgrades and keeps as declared.",
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name": "Components", "type": "string", "jsonPath": ".status.ready"}"#,
    printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name": "Plan", "type": "string", "priority": 1, "jsonPath": ".status.plan.hash"}"#,
    printcolumn = r#"{"name": "Message", "type": "string", "priority": 1, "jsonPath": ".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[x_kube(validation = Rule::new("has(self.stack) || self.components.all(c, has(c.version))")
    .message("every component needs a version, unless spec.stack supplies it"))]
#[x_kube(validation = Rule::new("has(self.target) == has(oldSelf.target) && (!has(self.target) || self.target == oldSelf.target)")
    .message("target cannot be added, changed or removed"))]
#[serde(rename_all = "camelCase")]
pub struct InstallationSpec {
    /// What to install. A component that is removed from this list is uninstalled.
    #[schemars(length(max = 500), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub components: Vec<Component>,
    /// A Stack, in this namespace or else the operator's. It supplies bundle, version and digest to
    /// the components that give no version.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stack: Option<String>,
    /// Install on another cluster. It cannot be added, changed or removed later.
    #[serde(default, skip_serializing_if = "is_default")]
    pub target: Option<ClusterTarget>,
    /// The ServiceAccount of this namespace to act as. Default: `default`, except in the operator's
    /// namespace, where the default is the operator's own rights. Whoever may write an Installation
    /// may name any ServiceAccount of its namespace.
    #[schemars(length(max = 253), pattern("^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub service_account_name: Option<String>,
    /// `Automatic` (default), or `Manual`: changes wait until the annotation
    /// `stanchion.dev/approved-plan` equals `status.plan.hash`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approval: Approval,
    /// Changes to installed components start only inside one of these windows. First installs and
    /// drift repair do not wait.
    #[schemars(length(max = 32))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub windows: Vec<Window>,
    /// Prefix rewrites of sources and images, for air gaps.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mirrors: Mirrors,
    /// Touch nothing: no install, upgrade, repair or uninstall.
    #[serde(default, skip_serializing_if = "is_default")]
    pub suspend: bool,
    /// What uninstalling does. `Delete` (default) keeps CRDs, Namespaces, volumes and objects marked
    /// to keep; `Orphan` deletes nothing; `Purge` keeps only what another component still uses.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deletion_policy: DeletionPolicy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Approval {
    #[default]
    Automatic,
    Manual,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterTarget {
    /// A Secret of this namespace with that cluster's kubeconfig, whose rights are the ones used there.
    pub kubeconfig_secret_ref: KubeconfigReference,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct KubeconfigReference {
    /// The Secret's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// The key. Default: `value`, else `config`, else `kubeconfig`.
    #[schemars(length(max = 253))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: Option<String>,
}

impl KubeconfigReference {
    pub const DEFAULT_KEYS: [&str; 3] = ["value", "config", "kubeconfig"];
}

/// A recurring time in which changes may start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    /// When the window opens, as five cron fields: `0 2 * * SAT`.
    #[schemars(length(max = 128))]
    pub schedule: String,
    /// How long it stays open: `4h`.
    pub duration: Duration,
    /// The IANA time zone of the schedule. Default: UTC.
    #[serde(default, skip_serializing_if = "is_default")]
    pub time_zone: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Mirrors {
    /// Rewrites of the URLs that sources are fetched from. The longest matching prefix wins.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sources: Vec<Mirror>,
    /// Rewrites of the images in pod templates. The longest matching prefix wins.
    #[serde(default, skip_serializing_if = "is_default")]
    pub images: Vec<Mirror>,
    /// A Secret of this namespace whose `ca.crt` is trusted for the mirrors of sources, and for them alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ca_secret_ref: Option<Reference>,
}

/// One prefix rewrite.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Mirror {
    /// The prefix to replace.
    #[schemars(length(min = 1))]
    pub from: String,
    /// What replaces it.
    #[schemars(length(min = 1))]
    pub to: String,
}

impl Mirror {
    /// `to`, and then `rest`, which followed `from`. A slash on only one of the two neither joins
    /// two names nor doubles.
    pub fn followed_by(&self, rest: &str) -> String {
        if self.from.ends_with('/') || rest.starts_with('/') {
            format!("{}/{}", self.to.trim_end_matches('/'), rest.trim_start_matches('/'))
        } else {
            format!("{}{rest}", self.to)
        }
    }
}
