//! What the operator is to write for one InstallationSet.

use jiff::Timestamp;
use serde_json::Value;
use stanchion_api::InstallationSetStatus;
use stanchion_model::Object;

#[derive(Debug)]
pub struct RolloutPlan<'a> {
    pub actions: Vec<RolloutAction<'a>>,
    /// When to plan again, if no watch event comes first.
    pub requeue_at: Option<Timestamp>,
    pub status: InstallationSetStatus,
}

/// A write to one of the set's Installations.
#[derive(Debug, PartialEq)]
pub enum RolloutAction<'a> {
    Create(Object),
    /// Replace the whole spec.
    Update {
        member: &'a Object,
        spec: Value,
    },
    /// Set an annotation, or remove it if there is no value.
    Annotate {
        member: &'a Object,
        key: &'static str,
        value: Option<String>,
    },
    /// Delete the Installation with `deletionPolicy: Orphan` and
    /// [`RELEASED`](super::annotations::RELEASED).
    Orphan(&'a Object),
}

impl<'a> RolloutAction<'a> {
    /// `None` if the annotation is as wanted already.
    pub(super) fn annotate(
        member: &'a Object,
        key: &'static str,
        value: Option<String>,
    ) -> Option<Self> {
        if member.annotation(key) == value.as_deref() {
            return None;
        }
        Some(Self::Annotate { member, key, value })
    }
}
