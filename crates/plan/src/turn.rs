//! The making of one component's decision.

use std::sync::Arc;

use jiff::Timestamp;
use stanchion_api::{Blocker, ComponentHealth, Fault, Phase, Reason, Retry, state::Record};
use stanchion_model::{Digest, ObjectId};

use crate::{
    DiffTarget, Event, ObservedState, Preparation, PreparationKey, Step, StoredSnapshot,
    member::Member,
    observed::{Candidate, Slot, View, slots},
    scope::Scope,
};

/// What to do next for one component, and what to say about it.
#[derive(Debug, Default)]
pub(crate) struct Decision {
    pub step: Option<Step>,
    /// To publish once `step` has succeeded.
    pub events: Vec<Event>,
    /// What is being prepared, each with the work to start for it. Any other preparation is dropped.
    pub preparations: Vec<(PreparationKey, Option<Preparation>)>,
    /// It needs to know which objects the other components of its cluster are to have.
    pub awaits_claims: bool,
    /// When to plan again, if nothing happens before.
    pub wake: Option<Timestamp>,
    /// Whether time now counts toward the component's timeout.
    pub timed: bool,
    /// `None` until enough has been read to say anything true.
    pub report: Option<ComponentReport>,
    /// For the status, beside the report.
    pub warning: Option<String>,
    /// With why it is not healthy; `None` until its objects have been read.
    pub health: Option<(ComponentHealth, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ComponentReport {
    pub phase: Phase,
    pub reason: Reason,
    pub message: String,
    pub ready: bool,
    pub blocker: Option<Blocker>,
}

impl ComponentReport {
    pub(crate) fn ready(reason: Reason, message: String) -> Self {
        Self { phase: Phase::Ready, reason, message, ready: true, blocker: None }
    }

    pub(crate) fn unready(phase: Phase, reason: Reason, message: impl Into<String>) -> Self {
        Self { phase, reason, message: message.into(), ready: false, blocker: None }
    }

    /// A fault met in `phase`, which becomes `Failed` if someone must act.
    pub(crate) fn of(fault: &Fault, phase: Phase) -> Self {
        let phase = if fault.reason.is_stalled() { Phase::Failed } else { phase };
        Self {
            blocker: fault.blocker.clone(),
            ..Self::unready(phase, fault.reason, &fault.message)
        }
    }
}

pub(crate) struct Turn<'a> {
    pub scope: &'a Scope<'a>,
    pub index: usize,
    pub me: &'a Member<'a>,
    pub seen: &'a ObservedState,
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
    pub fn offer(&mut self, step: Step, events: Vec<Event>) {
        if self.is_free() && slots(&step).iter().all(|slot| self.is_due(slot)) {
            self.decision.step = Some(step);
            self.decision.events = events;
        }
    }

    pub fn commit(&mut self, record: Record, save: Option<StoredSnapshot>, events: Vec<Event>) {
        let save = Vec::from_iter(save);
        self.offer(Step::Commit { record: Arc::new(record), save }, events);
    }

    /// A stored snapshot, once it has been read.
    pub fn snapshot(&mut self, digest: Digest) -> Option<&'a StoredSnapshot> {
        let loaded = self.seen.snapshots.get(&digest);
        if loaded.is_none() {
            self.offer(Step::ReadSnapshot(digest), Vec::new());
        }
        loaded
    }

    pub fn diff_target(&self, snapshot: &StoredSnapshot) -> DiffTarget {
        let ignore = self.me.listed.map(|listed| listed.spec.drift.ignore.clone());
        DiffTarget { snapshot: snapshot.clone(), ignore: ignore.unwrap_or_default() }
    }

    /// What has been seen through a lens so far.
    pub fn view(&self, diff_target: &DiffTarget) -> Option<&'a View> {
        self.seen.view.as_ref().filter(|view| view.is_through(diff_target))
    }

    /// Reads whatever is unread or out of date. Gives the view once all has been read once.
    pub fn look(&mut self, diff_target: &DiffTarget) -> Option<&'a View> {
        self.read(diff_target, |_| true);
        self.view(diff_target).filter(|view| view.is_complete())
    }

    /// Reads those of the `wanted` objects that are unread or out of date.
    pub fn read(&mut self, diff_target: &DiffTarget, wanted: impl Fn(&ObjectId) -> bool) {
        if self.is_free() {
            let mut ids: Vec<ObjectId> = match self.view(diff_target) {
                Some(view) => {
                    let mut lagging = view.lagging.clone();
                    lagging
                        .retain(|id, until| !view.stale.contains_key(id) && self.reached(*until));
                    view.stale.keys().cloned().chain(lagging.into_keys()).collect()
                }
                None => diff_target
                    .snapshot
                    .content
                    .objects()
                    .iter()
                    .map(|manifest| manifest.id().clone())
                    .collect(),
            };
            ids.retain(|id| wanted(id) && self.is_due(&Slot::Read(id.clone())));
            if !ids.is_empty() {
                self.offer(Step::Observe { diff_target: diff_target.clone(), ids }, Vec::new());
            }
        }
    }

    /// Declares what is being prepared, and gives what has been found for it so far.
    pub fn aim_at(&mut self, preparation_key: PreparationKey) -> Option<&'a Candidate> {
        let candidate = self.seen.candidate(&preparation_key);
        self.decision.preparations.push((preparation_key, None));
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
            if let Some((_, preparation)) = self.decision.preparations.last_mut() {
                *preparation = Some(work);
            }
        }
        setback.map(|setback| setback.fault.clone())
    }
}
