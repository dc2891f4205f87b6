//! The making of one component's decision.

use std::sync::Arc;

use jiff::Timestamp;
use stanchion_api::{ComponentHealth, Fault, Phase, Reason, Retry, state::Record};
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
    /// What is being prepared, each with the work to start for it. Any other preparation is dropped.
    pub aims: Vec<(Aim, Option<Preparation>)>,
    /// It needs to know which objects the other components of its cluster are to have.
    pub awaits_claims: bool,
    /// When to plan again, if nothing happens before.
    pub wake: Option<Timestamp>,
    /// Whether time now counts toward the component's timeout.
    pub timed: bool,
    /// `None` until enough has been read to say anything true.
    pub report: Option<Report>,
    /// For the status, beside the report.
    pub warning: Option<String>,
    /// With why it is not healthy; `None` until its objects have been read.
    pub health: Option<(ComponentHealth, String)>,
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
        let save = Vec::from_iter(save);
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
                Some(view) => {
                    let mut lagging = view.lagging.clone();
                    lagging
                        .retain(|id, until| !view.stale.contains_key(id) && self.reached(*until));
                    view.stale.keys().cloned().chain(lagging.into_keys()).collect()
                }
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
        let candidate = self.seen.candidate(&aim);
        self.decision.aims.push((aim, None));
        candidate
    }

    /// Starts work for the aim that was declared last, unless some is under way, or has failed too
    /// recently or for good. Gives the fault of the last try.
    pub fn prepare(
        &mut self,
        candidate: Option<&Candidate>,
        work: impl FnOnce(&Self) -> Preparation,
    ) -> Option<Fault> {
        let setback = candidate.and_then(|candidate| candidate.setback.as_ref());
        let is_busy = candidate.is_some_and(|candidate| candidate.busy);
        if !is_busy
            && setback.is_none_or(|it| it.fault.retry != Retry::Never && self.reached(it.due))
        {
            let work = work(self);
            if let Some((_, preparation)) = self.decision.aims.last_mut() {
                *preparation = Some(work);
            }
        }
        setback.map(|setback| setback.fault.clone())
    }
}
