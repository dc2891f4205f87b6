//! What this process has learned about one component. All of it can be learned again.

mod candidate;
mod fight;
mod news;
mod setback;
mod view;
mod work;

use std::{collections::BTreeMap, sync::Arc};

pub use candidate::Aim;
pub(crate) use candidate::{Candidate, Stage};
pub(crate) use fight::Fight;
use jiff::{SignedDuration, Timestamp};
pub(crate) use setback::{Setback, Slot, slots};
use stanchion_api::{
    sight::{Predecessor, Progress, Removal},
    state::Record,
};
use stanchion_model::{Digest, Manifest, ObjectId};
pub(crate) use view::View;

use crate::{Step, Stored};

#[derive(Debug, Default)]
pub struct Observed {
    /// Whether `record` is known to be what is stored.
    pub(crate) recalled: bool,
    pub(crate) record: Option<Arc<Record>>,
    pub(crate) snapshots: BTreeMap<Digest, Stored>,
    pub(crate) predecessor: Option<Predecessor>,
    /// Preflight found none of its objects, so there is nothing to adopt, whatever the spec says.
    pub(crate) vacant: bool,
    pub(crate) view: Option<View>,
    pub(crate) candidate: Option<Candidate>,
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
    /// The generation of the Installation that last added, changed or removed it, as far as this process saw.
    pub(crate) since: i64,
}

/// How far the task at the hop's cursor has got.
#[derive(Debug, Default)]
pub(crate) struct TaskProgress {
    pub chore: Option<Progress>,
    pub removals: BTreeMap<ObjectId, Removal>,
    /// What it last waited for.
    pub waiting_for: Option<String>,
    /// When it last reported, unless one of the component's objects has changed since.
    pub quiet_since: Option<Timestamp>,
    poked: bool,
}

impl Observed {
    pub fn record(&self) -> Option<&Record> {
        self.record.as_deref()
    }

    pub fn snapshots(&self) -> impl Iterator<Item = &Stored> {
        self.snapshots.values()
    }

    /// The render that is being prepared, and is not stored yet.
    pub fn draft(&self) -> Option<&Stored> {
        Some(&self.candidate.as_ref()?.rendered.as_ref()?.snapshot)
    }

    /// Whether the result of a preparation is still wanted.
    pub fn is_preparing(&self, aim: &Aim) -> bool {
        self.candidate.as_ref().is_some_and(|candidate| candidate.aim == *aim)
    }

    pub(crate) fn has_applied(&self, manifest: &Manifest) -> bool {
        self.applied.get(manifest.id()) == Some(manifest)
    }

    /// Something that the user controls has changed: what failed is worth a try now.
    pub(crate) fn hurry(&mut self) {
        self.setbacks.values_mut().for_each(Setback::hurry);
        if let Some(candidate) = &mut self.candidate {
            candidate.setback.iter_mut().for_each(Setback::hurry);
            candidate.findings.iter_mut().for_each(|(_, made)| *made = Timestamp::UNIX_EPOCH);
        }
    }
}
