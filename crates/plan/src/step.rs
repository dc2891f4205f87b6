//! What the planner asks the executor to do, and what comes back.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use stanchion_api::{
    Action, Fault, HealthRule, Ignore, Provider, Source,
    intent::{Fate, Write},
    mark::Owner,
    sight::{Finding, Predecessor, Progress, Removal, Sight, Sighting, StuckPod, VersionDrop},
    snapshot::{Inputs, Snapshot},
    state::{Place, Placement, Record},
};
use stanchion_model::{Digest, ObjectId, Version};

/// A step that reads or changes a component. A component has one under way at most.
#[derive(Clone, Debug)]
pub enum Step {
    /// Read the record.
    Recall,
    /// Read a stored snapshot.
    Load(Digest),
    /// Look for what another installer left.
    Survey {
        placement: Placement,
        provider: Option<Provider>,
    },
    Inspect {
        lens: Lens,
        ids: Vec<ObjectId>,
    },
    Apply {
        lens: Lens,
        writes: Vec<Write>,
        namespace: String,
    },
    Remove(Vec<(ObjectId, Fate)>),
    Do {
        chore: Box<Chore>,
        namespace: String,
    },
    /// Delete a pod that stops the rollout of its StatefulSet.
    DeletePod(StuckPod),
    /// Store the snapshots, then the record.
    Commit {
        record: Arc<Record>,
        save: Vec<Stored>,
    },
    /// Copy from another component what else the record names, then commit.
    Inherit {
        from: Owner,
        record: Arc<Record>,
        save: Vec<Stored>,
    },
    /// Mark the objects that have a former name of the component with its own, then commit.
    Relabel {
        former: BTreeSet<Owner>,
        ids: Vec<ObjectId>,
        record: Arc<Record>,
    },
    /// Retire the record.
    Forget,
}

impl Step {
    /// The record that it stores.
    pub fn record(&self) -> Option<&Arc<Record>> {
        match self {
            Self::Commit { record, .. }
            | Self::Inherit { record, .. }
            | Self::Relabel { record, .. } => Some(record),
            _ => None,
        }
    }

    /// The snapshots that it stores.
    pub fn saves(&self) -> &[Stored] {
        match self {
            Self::Commit { save, .. } | Self::Inherit { save, .. } => save,
            _ => &[],
        }
    }
}

/// What live objects are compared with.
#[derive(Clone, Debug)]
pub struct Lens {
    pub snapshot: Stored,
    pub ignore: Vec<Ignore>,
}

/// A snapshot and the digest that it is stored under.
#[derive(Clone, Debug)]
pub struct Stored {
    pub digest: Digest,
    pub content: Arc<Snapshot>,
}

impl From<Snapshot> for Stored {
    fn from(snapshot: Snapshot) -> Self {
        Self { digest: Digest::of_json(&snapshot), content: Arc::new(snapshot) }
    }
}

/// Work that can be asked for again and again until it is done.
#[derive(Clone, Debug)]
pub enum Chore {
    EnsureNamespace,
    /// A migration step.
    Act {
        action: Action,
        /// Tells this run of the step from an earlier one that was undone.
        run: String,
        /// It has been asked for before, and only its end is awaited.
        again: bool,
    },
    /// A migration's `job` step. `launched`, here and below: the record says that the Job exists.
    RunJob {
        id: ObjectId,
        spec: serde_json::Value,
        run: String,
        launched: bool,
    },
    DropVersions(VersionDrop),
    Hook {
        write: Write,
        replace: bool,
        launched: bool,
    },
    /// Delete an unfinished Job or Pod; while a container of it runs, only if forced.
    Stop {
        id: ObjectId,
        force: bool,
        launched: bool,
    },
    Verify(Vec<HealthRule>),
    ReleaseJobs(Vec<ObjectId>),
}

#[derive(Debug)]
pub enum Outcome {
    Recalled(Option<Arc<Record>>),
    Loaded(Stored),
    Surveyed(Predecessor),
    Inspected(Vec<(ObjectId, Sight)>),
    Applied(Vec<(ObjectId, Result<Sighting, Fault>)>),
    Removed(Vec<(ObjectId, Result<Removal, Fault>)>),
    Progressed(Progress),
    Committed,
}

impl Outcome {
    /// Whether all of the step succeeded.
    pub fn is_success(&self) -> bool {
        match self {
            Self::Applied(results) => results.iter().all(|(_, result)| result.is_ok()),
            Self::Removed(results) => results.iter().all(|(_, result)| result.is_ok()),
            _ => true,
        }
    }
}

/// A step that prepares a hop. It changes nothing, so it runs beside a [`Step`] and can be dropped
/// at any moment.
#[derive(Clone, Debug)]
pub enum Preparation {
    /// Fetch and verify the stops of a route.
    Fetch(Vec<Recipe>),
    /// Fetch, verify and render.
    Render(Box<Recipe>),
    Preflight(Box<Trial>),
}

#[derive(Clone, Debug)]
pub struct Recipe {
    /// With `{version}` filled in.
    pub source: Source,
    /// Where the Bundle was found, and so where the source's references resolve.
    pub place: Place,
    pub version: Version,
    pub digest: Option<Digest>,
    pub metadata_digest: Option<Digest>,
    pub placement: Placement,
    pub provider: Option<Provider>,
    pub inputs: Inputs,
    pub is_upgrade: bool,
    /// The renders whose objects may be live: the healthy one, then that of a halted hop.
    pub previous: Vec<Stored>,
    /// The names that those objects may still be marked with.
    pub former_names: BTreeSet<Owner>,
}

#[derive(Clone, Debug)]
pub struct Trial {
    pub lens: Lens,
    pub namespace: String,
    /// The objects to dry-run. Of the others, only the owner is looked at.
    pub changed: BTreeSet<ObjectId>,
    /// Those of `changed` that were applied before rendering again, and need no dry run.
    pub applied: BTreeSet<ObjectId>,
    /// The component has a webhook configuration, or is to have one.
    pub has_webhooks: bool,
    /// What the hop will back up, by migration. It must not be too much.
    pub backups: Vec<(String, stanchion_api::Target)>,
}

#[derive(Debug)]
pub enum Prepared {
    Fetched(BTreeMap<Version, Digest>),
    Rendered(Rendered),
    Tried(Vec<Finding>),
}

#[derive(Clone, Debug)]
pub struct Rendered {
    pub snapshot: Stored,
    pub digest: Digest,
    pub metadata_digest: Option<Digest>,
}

/// An Event to publish once a step has succeeded.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub reason: &'static str,
    pub message: String,
}

impl Notice {
    pub(crate) fn new(reason: &'static str, message: String) -> Self {
        Self { reason, message }
    }
}
