//! The making of one component's decision.

use std::sync::Arc;

use jiff::Timestamp;
use stanchion_api::{Fault, Phase, Reason, state::Record};
use stanchion_model::{Digest, ObjectId};

use crate::{
    Aim, Lens, Notice, Observed, Preparation, Step, Stored,
    member::Member,
    observed::{Candidate, Slot, View, slots},
    scope::Scope,
};

/// What to do next for one component, and what to say about it.
#[derive(Debug, Default)]
pub(crate) struct Decision {
    pub step: Option<Step>,
    /// To publish once `step` has succeeded.
    pub notices: Vec<Notice>,
    /// What is being prepared. A preparation under way for anything else is to be dropped.
    pub aim: Option<Aim>,
    pub preparation: Option<Preparation>,
    /// When to plan again, if nothing happens before.
    pub wake: Option<Timestamp>,
    /// Whether time now counts toward the component's timeout.
    pub timed: bool,
    /// `None` until enough has been read to say anything true.
    pub report: Option<Report>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub phase: Phase,
    pub reason: Reason,
    pub message: String,
    pub ready: bool,
}

impl Report {
    pub(crate) fn ready(reason: Reason, message: String) -> Self {
        Self { phase: Phase::Ready, reason, message, ready: true }
    }

    pub(crate) fn unready(phase: Phase, reason: Reason, message: impl Into<String>) -> Self {
        Self { phase, reason, message: message.into(), ready: false }
    }

    /// A fault met in `phase`, which becomes `Failed` if someone must act.
    pub(crate) fn of(fault: &Fault, phase: Phase) -> Self {
        let phase = if fault.reason.is_stalled() { Phase::Failed } else { phase };
        Self::unready(phase, fault.reason, &fault.message)
    }
}

pub(crate) struct Turn<'a> {
    pub scope: &'a Scope<'a>,
    pub index: usize,
    pub me: &'a Member<'a>,
    pub seen: &'a Observed,
    /// The hash of its Installation's plan.
    pub plan_hash: Option<&'a str>,
    /// The decisions of the members before it.
    pub earlier: &'a [Decision],
    pub now: Timestamp,
    pub decision: Decision,
}

impl<'a> Turn<'a> {
    /// Whether a step can be started.
    pub fn is_free(&self) -> bool {
        self.seen.step.is_none() && self.decision.step.is_none()
    }

    /// Whether `time` has come. If not, asks to be woken then.
    pub fn reached(&mut self, time: Timestamp) -> bool {
        if time > self.now {
            self.decision.wake = Some(self.decision.wake.map_or(time, |wake| wake.min(time)));
        }
        time <= self.now
    }

    /// Whether something may be tried now, given how it last went.
    pub fn is_due(&mut self, slot: &Slot) -> bool {
        self.seen.setbacks.get(slot).is_none_or(|setback| self.reached(setback.due))
    }

    pub fn fault(&self, slot: &Slot) -> Option<&'a Fault> {
        self.seen.setbacks.get(slot).map(|setback| &setback.fault)
    }

    /// Asks for a step, unless another comes first or its last failure is too fresh.
    pub fn offer(&mut self, step: Step, notices: Vec<Notice>) {
        if self.is_free() && slots(&step).iter().all(|slot| self.is_due(slot)) {
            self.decision.step = Some(step);
            self.decision.notices = notices;
        }
    }

    pub fn commit(&mut self, record: Record, save: Option<Stored>, notices: Vec<Notice>) {
        self.offer(Step::Commit { record: Arc::new(record), save }, notices);
    }

    /// A stored snapshot, once it has been read.
    pub fn snapshot(&mut self, digest: Digest) -> Option<&'a Stored> {
        let loaded = self.seen.snapshots.get(&digest);
        if loaded.is_none() {
            self.offer(Step::Load(digest), Vec::new());
        }
        loaded
    }

    pub fn lens(&self, snapshot: &Stored) -> Lens {
        let ignore = self.me.listed.map(|listed| listed.spec.drift.ignore.clone());
        Lens { snapshot: snapshot.clone(), ignore: ignore.unwrap_or_default() }
    }

    /// What has been seen through a lens so far.
    pub fn view(&self, lens: &Lens) -> Option<&'a View> {
        self.seen.view.as_ref().filter(|view| view.is_through(lens))
    }

    /// Reads whatever is unread or out of date. Gives the view once all has been read once.
    pub fn look(&mut self, lens: &Lens) -> Option<&'a View> {
        self.read(lens, |_| true);
        self.view(lens).filter(|view| view.is_complete())
    }

    /// Reads those of the `wanted` objects that are unread or out of date.
    pub fn read(&mut self, lens: &Lens, wanted: impl Fn(&ObjectId) -> bool) {
        if self.is_free() {
            let mut ids: Vec<ObjectId> = match self.view(lens) {
                Some(view) => view.stale.keys().cloned().collect(),
                None => lens
                    .snapshot
                    .content
                    .objects()
                    .iter()
                    .map(|manifest| manifest.id().clone())
                    .collect(),
            };
            ids.retain(|id| wanted(id) && self.is_due(&Slot::Read(id.clone())));
            if !ids.is_empty() {
                self.offer(Step::Inspect { lens: lens.clone(), ids }, Vec::new());
            }
        }
    }

    /// Declares what is being prepared, and gives what has been found for it so far.
    pub fn aim_at(&mut self, aim: Aim) -> Option<&'a Candidate> {
        let candidate = self.seen.candidate.as_ref().filter(|candidate| candidate.aim == aim);
        self.decision.aim = Some(aim);
        candidate
    }
}
