//! What the planner asks the executor to do, and what comes back.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use stanchion_api::{
    Action, Fault, HealthRule, Ignore, Provider, Source,
    health::CompiledHealthRules,
    intent::{RemovalAction, Write},
    meta::Owner,
    observation::{
        ExistingInstall, Finding, LiveStatus, Observation, Progress, Removal, StuckPod, VersionDrop,
    },
    snapshot::{HookEvent, Inputs, Snapshot},
    state::{BundleLocation, Placement, Record},
};
use stanchion_model::{Digest, ObjectId, Version};

/// One request to the executor that reads or changes a component. A component runs one at a time.
///
/// A hop's `Task` takes several of these, and a step of a migration is one `Task`.
#[derive(Clone, Debug)]
pub enum Step {
    ReadRecord,
    /// Read a stored snapshot.
    ReadSnapshot(Digest),
    /// Look for what Helm or clusterctl installed.
    DetectExisting {
        placement: Placement,
        provider: Option<Provider>,
    },
    Observe {
        diff_target: DiffTarget,
        ids: Vec<ObjectId>,
    },
    Apply {
        diff_target: DiffTarget,
        writes: Vec<Write>,
        namespace: String,
    },
    Remove(Vec<(ObjectId, RemovalAction)>),
    Run {
        operation: Box<Operation>,
        namespace: String,
    },
    /// Delete a pod that stops the rollout of its StatefulSet.
    DeletePod(StuckPod),
    /// Store the snapshots, then the record.
    Commit {
        record: Arc<Record>,
        save: Vec<StoredSnapshot>,
    },
    /// Copy from another component what else the record names, then commit.
    CopyRecord {
        from: Owner,
        record: Arc<Record>,
        save: Vec<StoredSnapshot>,
    },
    /// Give the objects whose owner labels have a former name the component's own, then commit.
    Relabel {
        former: BTreeSet<Owner>,
        ids: Vec<ObjectId>,
        record: Arc<Record>,
    },
    /// Delete the record, with its snapshots and backups.
    DeleteRecord,
}

impl Step {
    /// The record that it stores.
    pub fn record(&self) -> Option<&Arc<Record>> {
        match self {
            Self::Commit { record, .. }
            | Self::CopyRecord { record, .. }
            | Self::Relabel { record, .. } => Some(record),
            _ => None,
        }
    }

    /// The snapshots that it stores.
    pub fn saves(&self) -> &[StoredSnapshot] {
        match self {
            Self::Commit { save, .. } | Self::CopyRecord { save, .. } => save,
            _ => &[],
        }
    }
}

/// What live objects are compared with, and judged by.
#[derive(Clone, Debug)]
pub struct DiffTarget {
    pub snapshot: StoredSnapshot,
    pub ignore: Vec<Ignore>,
    /// The names under which the component's objects may still be marked.
    pub former_names: Vec<Owner>,
    pub health_rules: CompiledHealthRules,
}

/// A snapshot and the digest that it is stored under.
#[derive(Clone, Debug)]
pub struct StoredSnapshot {
    pub digest: Digest,
    pub content: Arc<Snapshot>,
}

impl From<Snapshot> for StoredSnapshot {
    fn from(snapshot: Snapshot) -> Self {
        Self { digest: Digest::of_json(&snapshot), content: Arc::new(snapshot) }
    }
}

/// An idempotent operation, which is polled until it is done.
#[derive(Clone, Debug)]
pub enum Operation {
    EnsureNamespace,
    /// A migration step.
    Act {
        action: Action,
        /// Tells this run of the step from an earlier one that was undone.
        run: String,
        /// The step has been requested before, and only its end is awaited.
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
pub enum StepOutcome {
    RecordRead(Option<Arc<Record>>),
    SnapshotRead(StoredSnapshot),
    Detected(ExistingInstall),
    Observed(Vec<(ObjectId, Observation)>),
    Applied(Vec<(ObjectId, Result<LiveStatus, Fault>)>),
    Removed(Vec<(ObjectId, Result<Removal, Fault>)>),
    Progressed(Progress),
    Committed,
}

impl StepOutcome {
    /// Whether all of the step succeeded.
    pub fn is_success(&self) -> bool {
        match self {
            Self::Applied(results) => results.iter().all(|(_, result)| result.is_ok()),
            Self::Removed(results) => results.iter().all(|(_, result)| result.is_ok()),
            _ => true,
        }
    }
}

/// Work that prepares a hop. It changes nothing, so it runs beside a [`Step`] and can be dropped
/// at any moment.
#[derive(Clone, Debug)]
pub enum Preparation {
    /// Fetch and verify the stops of a route.
    Fetch(Vec<RenderRequest>),
    /// Fetch, verify and render.
    Render(Box<RenderRequest>),
    Preflight(Box<PreflightRequest>),
}

#[derive(Clone, Debug)]
pub struct RenderRequest {
    /// With `{version}` filled in.
    pub source: Source,
    /// Where the Bundle was found, and so where the source's references resolve.
    pub place: BundleLocation,
    pub version: Version,
    pub digest: Option<Digest>,
    pub metadata_digest: Option<Digest>,
    pub placement: Placement,
    pub provider: Option<Provider>,
    pub inputs: Inputs,
    pub is_upgrade: bool,
    /// The renders whose objects may be live: the healthy one, then that of a halted hop.
    pub previous: Vec<StoredSnapshot>,
    /// The names that those objects may still be marked with.
    pub former_names: BTreeSet<Owner>,
}

#[derive(Clone, Debug)]
pub struct PreflightRequest {
    pub diff_target: DiffTarget,
    pub baseline: Option<StoredSnapshot>,
    pub namespace: String,
    /// The objects that differ from the baseline. Of the others, those that have drifted are dry-run too.
    pub changed: BTreeSet<ObjectId>,
    /// Those of `changed` that were applied before rendering again, and need no dry run.
    pub applied: BTreeSet<ObjectId>,
    /// What the hop will delete, if need be ahead of the object that it is in the way of.
    pub dropped: BTreeSet<ObjectId>,
    /// The events whose hooks will run before and after the apply. `None` within a hop.
    pub hook_events: Option<(HookEvent, HookEvent)>,
    /// The component has a webhook configuration, or is to have one.
    pub has_webhooks: bool,
    /// The hop also sets back a CRD that someone else has upgraded.
    pub may_downgrade_crds: bool,
    /// What the hop will back up, by migration. It must not be too much.
    pub backups: Vec<(String, stanchion_api::ObjectSelector)>,
}

#[derive(Debug)]
pub enum PreparationResult {
    Fetched(BTreeMap<Version, Digest>),
    Rendered(RenderResult),
    Preflighted(Vec<Finding>),
}

#[derive(Clone, Debug)]
pub struct RenderResult {
    pub snapshot: StoredSnapshot,
    pub digest: Digest,
    pub metadata_digest: Option<Digest>,
}
