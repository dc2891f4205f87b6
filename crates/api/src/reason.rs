//! The reasons, and the errors that carry them.

use std::fmt;

use arrayvec::ArrayString;
use serde::{Deserialize, Serialize};

use crate::{meta::Owner, refusal::Refusal};

/// Why a component is as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Reason {
    // All is as asked.
    Ready,
    DriftDetected,
    DriftContested,
    // Under way, or waiting for something that is expected to come.
    Progressing,
    DependencyNotReady,
    AwaitingApproval,
    OutsideWindow,
    AwaitingWave,
    Suspended,
    SourceUnavailable,
    TargetUnreachable,
    Unhealthy,
    DeletionBlocked,
    StateUnavailable,
    // Someone must act.
    InvalidSpec,
    BundleNotFound,
    StackNotFound,
    ReferenceNotFound,
    DependencyNotFound,
    DependencyCycle,
    VersionNotFound,
    DigestMismatch,
    SignatureInvalid,
    SourceRefused,
    RenderFailed,
    NoUpgradeRoute,
    PreflightFailed,
    OwnershipConflict,
    Forbidden,
    ApplyFailed,
    HookFailed,
    MigrationFailed,
    HealthCheckFailed,
    RolledBack,
    RollbackFailed,
    RolloutHalted,
    DepartureHeld,
    StateMissing,
    StateUnreadable,
    InternalError,
    /// One that a later release wrote. It is shown as it is, and counts as stalled.
    #[serde(untagged)]
    #[cfg_attr(test, schemars(with = "bool"))]
    Unknown(ArrayString<64>),
}

impl Reason {
    /// Whether nothing will change until someone acts.
    pub fn is_stalled(self) -> bool {
        !matches!(
            self,
            Self::Ready
                | Self::DriftDetected
                | Self::DriftContested
                | Self::Progressing
                | Self::DependencyNotReady
                | Self::AwaitingApproval
                | Self::OutsideWindow
                | Self::AwaitingWave
                | Self::Suspended
                | Self::SourceUnavailable
                | Self::TargetUnreachable
                | Self::Unhealthy
                | Self::DeletionBlocked
                | Self::StateUnavailable
        )
    }

    /// A fault that the same inputs would meet again.
    pub fn terminal(self, message: impl Into<String>) -> Fault {
        Fault { reason: self, message: message.into(), retry: Retry::Never, blocker: None }
    }

    /// A fault that a change elsewhere can clear, such as a granted right or a published file.
    pub fn persistent(self, message: impl Into<String>) -> Fault {
        Fault { reason: self, message: message.into(), retry: Retry::Later, blocker: None }
    }

    /// A fault that should pass by itself: the network, a 5xx or 429, a webhook not up yet.
    pub fn transient(self, message: impl Into<String>) -> Fault {
        Fault { reason: self, message: message.into(), retry: Retry::Soon, blocker: None }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown(text) => f.write_str(text),
            known => fmt::Debug::fmt(known, f),
        }
    }
}

/// An error as the user will read it, and whether to try again.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{reason}: {message}")]
pub struct Fault {
    pub reason: Reason,
    /// Names the object, the cause and the next action.
    pub message: String,
    pub retry: Retry,
    /// What is in the way, where a decision depends on that. No code reads `message`.
    pub blocker: Option<Blocker>,
}

impl Fault {
    pub fn blocked_by(self, blocker: Blocker) -> Self {
        Self { blocker: Some(blocker), ..self }
    }

    pub fn refusal(&self) -> Option<&Refusal> {
        if let Some(Blocker::Refused(refusal)) = &self.blocker { Some(refusal) } else { None }
    }
}

/// A cause of a [`Fault`] that code acts on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Blocker {
    /// The API server could not call a webhook, which applying another object may bring back.
    WebhookDown,
    /// The object's Namespace does not exist.
    MissingNamespace,
    /// Validation or admission refused the object.
    Refused(Box<Refusal>),
    /// This component's cluster stores objects in a CRD version that the hop would drop.
    StoredVersion { spoke: Box<Owner> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    /// With a short back-off; within a hop, until its timeout.
    Soon,
    /// With a long back-off; it fails a hop that is under way.
    Later,
    /// Not until the inputs change.
    Never,
}

#[cfg(test)]
mod tests {
    use std::{collections::BTreeMap, fs, path::Path};

    use super::Reason;

    #[test]
    fn the_troubleshooting_page_has_every_reason_under_the_right_heading() {
        // The schema names every variant, so no second list can fall behind.
        let schema = schemars::schema_for!(Reason).to_value().to_string();
        let parse = |name: &str| serde_json::from_value::<Reason>(name.into()).ok();
        let all = schema.split('"').filter_map(parse);
        let all = all.filter(|reason| !matches!(reason, Reason::Unknown(_)));
        let all: BTreeMap<_, _> = all.map(|it| (it.to_string(), it.is_stalled())).collect();
        assert!(all.contains_key("Ready"));

        let page = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/troubleshooting.md");
        let mut listed = BTreeMap::new();
        for section in fs::read_to_string(page).unwrap().split("\n## ") {
            let names = section.lines().filter_map(|row| row.strip_prefix("| `")?.split_once('`'));
            listed.extend(names.map(|(name, _)| (name.to_owned(), section.starts_with("Stalled"))));
        }
        assert_eq!(listed, all);
    }
}
