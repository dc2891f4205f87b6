//! What this process has learned about one component.
//!
//! A new process can read all of it again, except for the clocks: after a restart, timeouts and
//! backoffs start afresh.

use std::{collections::BTreeMap, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use stanchion_api::{
    Fault,
    observation::{ExistingInstall, Progress, Removal},
    state::Record,
};
use stanchion_model::{Digest, Manifest, ObjectId};

use super::{
    cache::LiveCache,
    drift_backoff::DriftBackoff,
    preparation::{PreparationKey, PreparationState},
    retry::{RetryKey, RetryState},
};
use crate::step::{Step, StoredSnapshot};

#[derive(Debug, Default)]
pub struct ObservedState {
    /// Whether `record` is known to be what is stored.
    pub(crate) record_is_fresh: bool,
    pub(crate) record: Option<Arc<Record>>,
    pub(crate) snapshots: BTreeMap<Digest, StoredSnapshot>,
    /// What Helm or clusterctl installed, for a component that adopts it.
    pub(crate) existing: Option<ExistingInstall>,
    /// Preflight found none of the component's objects, whatever `adoptedVersion` says.
    pub(crate) nothing_to_adopt: bool,
    pub(crate) cache: Option<LiveCache>,
    pub(crate) preparations: Vec<PreparationState>,
    /// The step that is running.
    pub(crate) step: Option<Step>,
    pub(crate) retries: BTreeMap<RetryKey, RetryState>,
    pub(crate) drift_backoffs: BTreeMap<ObjectId, DriftBackoff>,
    /// What this hop has applied, and the hop before if that ended only to render again.
    pub(super) applied: BTreeMap<ObjectId, Manifest>,
    pub(crate) task: TaskProgress,
    /// Whether time now counts toward the timeout.
    pub(crate) timed: bool,
    /// The time that has counted toward the timeout.
    pub(crate) elapsed: SignedDuration,
    /// A hash of the decision that was last logged, so that one which stands is logged once.
    pub(crate) last_logged: u64,
}

/// How far the task at the hop's cursor has got.
#[derive(Debug, Default)]
pub(crate) struct TaskProgress {
    pub operation: Option<Progress>,
    pub removals: BTreeMap<ObjectId, Removal>,
    /// What the task last waited for.
    pub waiting_for: Option<String>,
    /// When the task was last polled, unless one of the component's objects has changed since.
    pub last_poll: Option<Timestamp>,
    /// One of the component's objects has changed since the last step started.
    pub(super) changed_during_step: bool,
}

impl ObservedState {
    /// A component whose record has just been read.
    pub(crate) fn with_record(record: Option<Record>) -> Self {
        Self { record_is_fresh: true, record: record.map(Arc::new), ..Self::default() }
    }

    pub fn record(&self) -> Option<&Record> {
        self.record.as_deref()
    }

    pub fn snapshots(&self) -> impl Iterator<Item = &StoredSnapshot> {
        self.snapshots.values()
    }

    /// The renders that are being prepared, and are not stored yet.
    pub fn pending_snapshots(&self) -> impl Iterator<Item = &StoredSnapshot> {
        self.preparations.iter().filter_map(|each| Some(&each.rendered.as_ref()?.snapshot))
    }

    pub(crate) fn preparation(&self, key: &PreparationKey) -> Option<&PreparationState> {
        self.preparations.iter().find(|preparation| preparation.key == *key)
    }

    /// Whether the result of a preparation is still wanted.
    pub fn is_preparing(&self, key: &PreparationKey) -> bool {
        self.preparation(key).is_some()
    }

    /// The record as it will be once the running step has ended.
    pub(crate) fn next_record(&self) -> Option<&Record> {
        match self.step.as_ref().and_then(Step::record) {
            Some(being_written) => Some(being_written),
            None => self.record(),
        }
    }

    /// Why the last try of something failed, if it did.
    pub(crate) fn fault(&self, key: &RetryKey) -> Option<&Fault> {
        self.retries.get(key).map(|retry| &retry.fault)
    }

    pub(crate) fn has_applied(&self, manifest: &Manifest) -> bool {
        self.applied.get(manifest.id()) == Some(manifest)
    }

    /// Ends every backoff, because the user has changed something that may fix its cause.
    pub(super) fn retry_now(&mut self) {
        for retry in self.retries.values_mut() {
            retry.due = Timestamp::MIN;
        }
        for preparation in &mut self.preparations {
            preparation.retry_now();
        }
    }
}
