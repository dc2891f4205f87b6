//! What is seen in a cluster: the facts that the cluster crate reports and the planner judges.

use stanchion_model::{Digest, ObjectId, Version, enumerate};

use crate::{
    Fault,
    meta::{Owner, OwnerLabels},
};

/// One rendered object, as found.
#[derive(Clone, Debug, PartialEq)]
pub enum Observation {
    Absent,
    Present(LiveStatus),
    Unreadable(Fault),
}

#[derive(Clone, Debug, PartialEq)]
pub struct LiveStatus {
    pub resource_version: String,
    pub ownership: Ownership,
    pub health: Health,
    /// The object would be healthy, but its `observedGeneration` is behind.
    pub lagging: bool,
    /// For a StatefulSet, the unready pods of an earlier revision, which stop its rollout.
    pub stuck_pods: Vec<StuckPod>,
    pub drift: Option<Box<Drift>>,
    /// Its replicas were left to an autoscaler, whose removal no watch would report.
    pub autoscaled: bool,
    /// For a CRD, the versions in which its objects may be stored.
    pub stored_versions: Vec<String>,
    /// For a CRD that someone else has upgraded, how it says that it is newer than its render.
    pub newer_crd: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StuckPod {
    pub id: ObjectId,
    pub uid: String,
    /// It is not merely slow: it cannot be scheduled, or a container of it cannot start.
    pub cannot_start: bool,
}

/// Who manages an object, from one component's point of view.
#[derive(Clone, Debug, PartialEq)]
pub enum Ownership {
    This,
    Nobody,
    Other(Box<Owner>),
}

/// An object's state by its health rule. `Failed` ends a hop at once; `InProgress` is waited for.
#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    Current,
    InProgress(String),
    Failed(String),
}

/// How an object differs from its render. It holds no values.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Drift {
    pub paths: Vec<String>,
    /// The field managers that made the changes, as far as they are known.
    pub managers: Vec<String>,
}

impl std::fmt::Display for Drift {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} changed", enumerate(&self.paths))?;
        if !self.managers.is_empty() {
            write!(f, " by {}", enumerate(&self.managers))?;
        }
        Ok(())
    }
}

/// What preflight found out about one object.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub id: ObjectId,
    pub kind: FindingKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FindingKind {
    /// It exists. `applied_before`: Stanchion's field manager has fields in it.
    Exists {
        owner_labels: OwnerLabels,
        applied_before: bool,
    },
    /// The update was refused, and a replacement would be admitted.
    Immutable(Fault),
    /// The dry run was refused.
    Rejected(Fault),
    /// No dry run can tell yet, and why.
    Unchecked(String),
    /// The new CRD would invalidate or drop live data.
    UnsafeCrdChange(String),
    /// Someone else's CRD says that it is newer than the one to apply, and how.
    NewerCrd(String),
    DropsVersions(VersionDrop),
    /// The new CRD stores its objects in another version, this one.
    ChangesStorage(String),
}

/// The versions that a CRD is about to lose.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct VersionDrop {
    pub crd: String,
    pub versions: Vec<String>,
    /// Some of them are in `storedVersions`.
    pub stored: bool,
    /// The storage version of the new CRD.
    pub successor: String,
}

/// What became of an object that was to be removed.
#[derive(Clone, Debug, PartialEq)]
pub enum Removal {
    /// It is gone, or is no longer this component's.
    Gone,
    Kept,
    /// It is being deleted, and these finalizers hold it.
    Blocked(Vec<String>),
}

/// How far an operation has got. Polling it again carries it on.
#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    Done {
        output: String,
        backup: Option<Digest>,
    },
    /// Its Job or Pod has been created, which must be recorded before it is asked for again.
    Launched,
    /// What it is waiting for.
    Pending(String),
    /// It was stopped before it had any effect.
    Withdrawn,
}

impl Progress {
    pub fn done(output: impl Into<String>) -> Self {
        Self::Done { output: output.into(), backup: None }
    }
}

/// What another installer left behind.
#[derive(Clone, Default, PartialEq)]
pub struct ExistingInstall {
    pub version: Option<Version>,
    /// The values of a Helm release, if there is one.
    pub helm_values: Option<serde_json::Value>,
}

impl std::fmt::Debug for ExistingInstall {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Predecessor").field("version", &self.version).finish_non_exhaustive()
    }
}
