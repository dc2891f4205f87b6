//! What this process has learned about one component. All of it can be learned again.

mod candidate;
mod fight;
mod news;
mod setback;
mod view;
mod work;

use std::{collections::BTreeMap, sync::Arc};

pub use candidate::PreparationKey;
pub(crate) use candidate::{Candidate, Stage};
pub(crate) use fight::Fight;
use jiff::{SignedDuration, Timestamp};
pub(crate) use setback::{Setback, Slot, slots};
use stanchion_api::{
    observation::{ExistingInstall, Progress, Removal},
    state::Record,
};
use stanchion_model::{Digest, Manifest, ObjectId};
pub(crate) use view::View;

use crate::{Step, StoredSnapshot};

#[derive(Debug, Default)]
pub struct ObservedState {
    /// Whether `record` is known to be what is stored.
    pub(crate) recalled: bool,
    pub(crate) record: Option<Arc<Record>>,
    pub(crate) snapshots: BTreeMap<Digest, StoredSnapshot>,
    pub(crate) predecessor: Option<ExistingInstall>,
    /// Preflight found none of its objects, so there is nothing to adopt, whatever the spec says.
    pub(crate) vacant: bool,
    pub(crate) view: Option<View>,
    pub(crate) candidates: Vec<Candidate>,
    /// The step under way.
    pub(crate) step: Option<Step>,
    pub(crate) setbacks: BTreeMap<Slot, Setback>,
    pub(crate) fights: BTreeMap<ObjectId, Fight>,
    /// What this hop has applied, and the one before it if that ended only to render again.
    applied: BTreeMap<ObjectId, Manifest>,
    pub(crate) task: TaskProgress,
    /// Whether time now counts toward the timeout.
    pub(crate) timed: bool,
    /// Time that counts toward the timeout.
    pub(crate) spent: SignedDuration,
}

/// How far the task at the hop's cursor has got.
#[derive(Debug, Default)]
pub(crate) struct TaskProgress {
    pub operation: Option<Progress>,
    pub removals: BTreeMap<ObjectId, Removal>,
    /// What it last waited for.
    pub waiting_for: Option<String>,
    /// When it last reported, unless one of the component's objects has changed since.
    pub quiet_since: Option<Timestamp>,
    poked: bool,
}

impl ObservedState {
    pub fn record(&self) -> Option<&Record> {
        self.record.as_deref()
    }

    pub fn snapshots(&self) -> impl Iterator<Item = &StoredSnapshot> {
        self.snapshots.values()
    }

    /// The renders that are being prepared, and are not stored yet.
    pub fn pending_snapshots(&self) -> impl Iterator<Item = &StoredSnapshot> {
        self.candidates.iter().filter_map(|candidate| Some(&candidate.rendered.as_ref()?.snapshot))
    }

    pub(crate) fn candidate(&self, preparation_key: &PreparationKey) -> Option<&Candidate> {
        self.candidates.iter().find(|candidate| candidate.preparation_key == *preparation_key)
    }

    /// The record as it will be once the step under way has ended.
    pub(crate) fn next_record(&self) -> Option<&Record> {
        self.step.as_ref().and_then(Step::record).or(self.record.as_ref()).map(|record| &**record)
    }

    /// Whether the result of a preparation is still wanted.
    pub fn is_preparing(&self, preparation_key: &PreparationKey) -> bool {
        self.candidate(preparation_key).is_some()
    }

    pub(crate) fn has_applied(&self, manifest: &Manifest) -> bool {
        self.applied.get(manifest.id()) == Some(manifest)
    }

    /// Something that the user controls has changed: what failed is worth a try now.
    pub(crate) fn hurry(&mut self) {
        self.setbacks.values_mut().for_each(Setback::hurry);
        for candidate in &mut self.candidates {
            candidate.setback.iter_mut().for_each(Setback::hurry);
            candidate.findings.iter_mut().for_each(|(_, made)| *made = Timestamp::UNIX_EPOCH);
        }
    }
}
