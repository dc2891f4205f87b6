//! What an Installation reports. The engine decides nothing from it.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stanchion_model::{Digest, Object, Version, abridge};

use crate::{DeletionPolicy, Reason, schema::is_default};

/// Keeps the status of 500 failing components within what etcd stores.
pub const MESSAGE_BYTES: usize = 1500;

/// What Stanchion last saw and what it will do next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InstallationStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// `Ready`, `Reconciling`, `Stalled` and `Healthy`.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub conditions: Vec<StatusCondition>,
    /// How many components are ready, of how many: `2/3`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ready: String,
    /// The changes still to be made.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan: Option<PlanStatus>,
    /// Each component, including those that are being uninstalled.
    #[serde(default, skip_serializing_if = "is_default")]
    pub components: Vec<ComponentStatus>,
}

impl InstallationStatus {
    /// The condition `Ready`, unless it is about an earlier spec than the Installation's.
    pub fn readiness(&self, installation: &Object) -> Option<&StatusCondition> {
        self.conditions.iter().find(|condition| {
            condition.type_ == "Ready"
                && installation["metadata"]["generation"] == condition.observed_generation
        })
    }
}

/// One aspect of the Installation's state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StatusCondition {
    /// `Ready`, `Reconciling`, `Stalled` or, on an Installation, `Healthy`.
    #[serde(rename = "type")]
    pub type_: String,
    /// `True` or `False`; for `Healthy`, also `Unknown`.
    pub status: String,
    /// Why, in one word.
    #[schemars(with = "String")]
    pub reason: Reason,
    /// Why, in full.
    pub message: String,
    /// The generation of the spec that this condition describes.
    pub observed_generation: i64,
    /// When `status` last changed.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub last_transition_time: Timestamp,
}

/// `Ready`, `Reconciling` and `Stalled`, for any of Stanchion's resources.
pub fn conditions(
    ready: bool,
    reason: Reason,
    message: &str,
    generation: i64,
    now: Timestamp,
) -> Vec<StatusCondition> {
    let stalled = !ready && reason.is_stalled();
    let reconciling = !ready && !stalled && reason != Reason::Suspended;
    let condition = |(type_, holds): (&str, bool)| StatusCondition {
        type_: type_.to_owned(),
        status: if holds { "True" } else { "False" }.to_owned(),
        reason,
        message: abridge(message, MESSAGE_BYTES),
        observed_generation: generation,
        last_transition_time: Timestamp::from_second(now.as_second()).unwrap_or(now),
    };
    [("Ready", ready), ("Reconciling", reconciling), ("Stalled", stalled)].map(condition).into()
}

/// Gives each condition whose status has not changed its previous `lastTransitionTime`.
pub fn keep_transition_times(previous: &[StatusCondition], next: &mut [StatusCondition]) {
    for new in next {
        if let Some(old) =
            previous.iter().find(|old| old.type_ == new.type_ && old.status == new.status)
        {
            new.last_transition_time = old.last_transition_time;
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlanStatus {
    /// What the annotation `stanchion.dev/approved-plan` must be set to, to approve this plan.
    pub hash: String,
    /// The hops and uninstalls still to come, in an order in which they can run.
    pub steps: Vec<PlanStep>,
}

/// One hop or uninstall.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlanStep {
    /// The component's name.
    pub component: String,
    /// `Install`, `Upgrade`, `Downgrade`, `Update` (same version) or `Uninstall`.
    pub action: PlanAction,
    /// The version before.
    #[serde(default, skip_serializing_if = "is_default")]
    pub from: Option<Version>,
    /// The version after.
    #[serde(default, skip_serializing_if = "is_default")]
    pub to: Option<Version>,
    /// The migrations that are due.
    #[serde(default, skip_serializing_if = "is_default")]
    pub migrations: Vec<String>,
    /// What preflight could not check yet, and why. Known only for a component's next hop.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unchecked: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PlanAction {
    Install,
    Upgrade,
    Downgrade,
    Update,
    Uninstall,
}

/// The state of one component.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComponentStatus {
    /// The component's name.
    pub name: String,
    /// The version that last became healthy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: Option<Version>,
    /// The version asked for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub target_version: Option<Version>,
    /// The digest of the source of `version`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub digest: Option<Digest>,
    /// Where it stands.
    pub phase: Phase,
    /// Why, in one word.
    #[schemars(with = "String")]
    pub reason: Reason,
    /// The object, the cause and the next action.
    pub message: String,
    /// While it waits to drop a CRD version: an Installation whose cluster still stores that version.
    #[serde(default, skip_serializing_if = "is_default")]
    pub blocked_by: Option<String>,
    /// The state of what runs now, whatever waits: `Healthy`, `Progressing`, `Degraded` or `Unknown`.
    #[serde(default)]
    pub health: ComponentHealth,
    /// Why it is not healthy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub health_message: String,
    /// Its own `deletionPolicy`, once that is recorded and its entry can be removed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deletion_policy: Option<DeletionPolicy>,
    /// Objects that it no longer has, but which were not deleted because they may hold data.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kept: Vec<String>,
    /// What deserves a look, though it stops nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    Pending,
    Installing,
    Upgrading,
    RollingBack,
    Ready,
    Degraded,
    Failed,
    Suspended,
    Uninstalling,
    Unknown,
}

// From best to worst.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum ComponentHealth {
    Healthy,
    #[default]
    Unknown,
    Progressing,
    Degraded,
}
