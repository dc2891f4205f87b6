//! The Kubernetes Events that the planner asks for.

use std::fmt;

/// An Event to publish once a step has succeeded.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub reason: EventReason,
    pub message: String,
}

/// The names of the variants are published as the Event's `reason`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventReason {
    InstallStarted,
    Installed,
    UpgradeStarted,
    Upgraded,
    MigrationStepDone,
    RollbackStarted,
    RollbackDone,
    Recovered,
    UninstallStarted,
    Uninstalled,
    Kept,
    PodReplaced,
    DriftCorrected,
    Renamed,
    Restored,
    NewCluster,
}

impl EventReason {
    pub(crate) fn with(self, message: impl Into<String>) -> Event {
        Event { reason: self, message: message.into() }
    }
}

impl fmt::Display for EventReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
