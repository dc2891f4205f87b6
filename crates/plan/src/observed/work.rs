//! What is learned from the steps and preparations that are carried out.

use std::{collections::BTreeSet, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use stanchion_api::{
    Fault,
    observation::{Finding, FindingKind, LiveStatus, Observation, Progress},
    state::{Hop, Purpose, Record, Task},
};
use stanchion_model::ObjectId;

use super::{
    Candidate, Fight, ObservedState, PreparationKey, Setback, Slot, TaskProgress, View, slots,
};
use crate::{Decision, PreparationResult, Step, StepOutcome, hop};

impl ObservedState {
    /// Notes that a decision is being carried out.
    pub(crate) fn start(&mut self, decision: &Decision) {
        self.timed = decision.timed;
        let mut before = std::mem::take(&mut self.candidates);
        for (preparation_key, preparation) in &decision.preparations {
            let known = before
                .extract_if(.., |candidate| candidate.preparation_key == *preparation_key)
                .next();
            let mut candidate = known.unwrap_or_else(|| Candidate::new(preparation_key.clone()));
            candidate.busy |= preparation.is_some();
            self.candidates.push(candidate);
        }
        let Some(step) = &decision.step else { return };
        let (diff_target, ids): (_, Vec<_>) = match step {
            Step::Observe { diff_target, ids } => (Some(diff_target), ids.iter().collect()),
            Step::Apply { diff_target, writes, .. } => {
                (Some(diff_target), writes.iter().map(|write| write.manifest.id()).collect())
            }
            _ => (None, Vec::new()),
        };
        if let Some(diff_target) = diff_target {
            self.view.take_if(|view| !view.is_through(diff_target));
            let view = self.view.get_or_insert_with(|| View::new(diff_target.clone()));
            for id in ids {
                view.stale.remove(id);
            }
        }
        self.task.poked = false;
        self.step = Some(step.clone());
    }

    /// Drops the failures that the status shows and that were not tried again when they were due,
    /// as their step is no longer wanted. Gives when to plan again for them.
    pub(crate) fn expire_setbacks(&mut self, now: Timestamp) -> Option<Timestamp> {
        if self.step.is_some() {
            return None;
        }
        let is_shown =
            |slot: &Slot| matches!(slot, Slot::Commit | Slot::ReadSnapshot | Slot::Read(_));
        let shown = self.setbacks.iter().filter(|(slot, _)| is_shown(slot));
        let next = shown.map(|(_, setback)| setback.due.max(now)).min();
        self.setbacks.retain(|slot, setback| !is_shown(slot) || setback.due > now);
        next
    }

    /// Takes in the result of a preparation, unless it is for something no longer wanted.
    pub(crate) fn prepared(
        &mut self,
        preparation_key: &PreparationKey,
        result: Result<PreparationResult, Fault>,
        now: Timestamp,
    ) {
        if let Some(candidate) =
            self.candidates.iter_mut().find(|it| it.preparation_key == *preparation_key)
        {
            if let Ok(PreparationResult::Preflighted(findings)) = &result {
                let mut running = findings.iter().filter(|finding| !finding.id.kind.is_namespace());
                self.vacant = !running.any(|finding| {
                    matches!(finding.kind, FindingKind::Exists { .. } | FindingKind::Rejected(_))
                });
                let exists =
                    |finding: &&Finding| matches!(finding.kind, FindingKind::Exists { .. });
                let existing: BTreeSet<_> =
                    findings.iter().filter(exists).map(|finding| &finding.id).collect();
                self.applied.retain(|id, _| existing.contains(id));
            }
            candidate.absorb(result, now);
        }
    }

    /// Takes in the result of the step under way.
    pub(crate) fn finished(&mut self, result: Result<StepOutcome, Fault>, now: Timestamp) {
        let Some(step) = self.step.take() else { return };
        for slot in slots(&step) {
            match &result {
                Err(fault) => self.set_back(slot, fault.clone(), now),
                Ok(_) if matches!(slot, Slot::Read(_) | Slot::Write(_) | Slot::Remove(_)) => {}
                Ok(_) => drop(self.setbacks.remove(&slot)),
            }
        }
        if step.record().is_some() || matches!(step, Step::DeleteRecord) {
            if result.is_err() {
                // The write may have gone through, or someone else's may have.
                self.recalled = false;
                return;
            }
            self.snapshots
                .extend(step.saves().iter().map(|stored| (stored.digest, stored.clone())));
            // The marks of the objects have changed since they were read.
            self.view.take_if(|_| matches!(step, Step::Relabel { .. }));
            return self.remember(step.record().cloned());
        }
        match (step, result) {
            (Step::Observe { ids, .. }, Err(_)) => ids.iter().for_each(|id| self.hear(id, None)),
            (Step::Apply { writes, .. }, Err(_)) => {
                writes.iter().for_each(|write| self.hear(write.manifest.id(), None));
            }
            (_, Ok(outcome)) => self.absorb(outcome, now),
            (_, Err(_)) => {}
        }
    }

    fn absorb(&mut self, outcome: StepOutcome, now: Timestamp) {
        match outcome {
            StepOutcome::RecordRead(record) => self.remember(record),
            StepOutcome::SnapshotRead(stored) => drop(self.snapshots.insert(stored.digest, stored)),
            StepOutcome::Detected(predecessor) => self.predecessor = Some(predecessor),
            StepOutcome::Observed(observations) => observations
                .into_iter()
                .for_each(|(id, observation)| self.see(id, observation, now)),
            StepOutcome::Applied(results) => {
                results.into_iter().for_each(|(id, result)| self.wrote(id, result, now))
            }
            StepOutcome::Removed(results) => {
                for (id, result) in results {
                    if let Some(removal) = self.settle(Slot::Remove(id.clone()), result, now) {
                        self.task.removals.insert(id, removal);
                    }
                }
                self.task.quiet_since = (!self.task.poked).then_some(now);
            }
            StepOutcome::Progressed(progress) => {
                if let Progress::Pending(what) = &progress {
                    self.task.waiting_for = Some(what.clone());
                }
                let is_quiet = !self.task.poked && progress != Progress::Launched;
                self.task.quiet_since = is_quiet.then_some(now);
                self.task.operation = Some(progress);
            }
            StepOutcome::Committed => {}
        }
    }

    fn see(&mut self, id: ObjectId, mut observation: Observation, now: Timestamp) {
        let result = if let Observation::Unreadable(fault) = &observation {
            Err(fault.clone())
        } else {
            Ok(())
        };
        if self.settle(Slot::Read(id.clone()), result, now).is_none() {
            self.hear(&id, None);
        }
        let rests =
            self.record().and_then(|record| record.hop.as_ref()).is_none_or(|hop| hop.halted);
        if let Some(view) = &mut self.view {
            if rests {
                view.excuse_lag(&id, &mut observation, now);
            }
            view.see(id, observation);
        }
    }

    fn wrote(&mut self, id: ObjectId, result: Result<LiveStatus, Fault>, now: Timestamp) {
        let Some(live_status) = self.settle(Slot::Write(id.clone()), result, now) else {
            return self.hear(&id, None);
        };
        if self.record().and_then(|record| record.hop.as_ref()).is_some_and(|hop| !hop.halted) {
            let manifest =
                self.view.as_ref().and_then(|view| view.diff_target.snapshot.content.get(&id));
            self.applied.extend(manifest.map(|manifest| (id.clone(), manifest.clone())));
        } else {
            let over = match self.view.as_ref().and_then(|view| view.observations.get(&id)) {
                Some(Observation::Present(before)) => before.drift.clone(),
                _ => None,
            };
            let fight = Fight::after(self.fights.get(&id), over, now);
            self.fights.retain(|_, fight| now < fight.ends());
            self.fights.insert(id.clone(), fight);
        }
        self.see(id, Observation::Present(live_status), now);
    }

    fn settle<T>(&mut self, slot: Slot, result: Result<T, Fault>, now: Timestamp) -> Option<T> {
        if result.is_ok() {
            self.setbacks.remove(&slot);
        }
        result.map_err(|fault| self.set_back(slot, fault, now)).ok()
    }

    fn set_back(&mut self, slot: Slot, fault: Fault, now: Timestamp) {
        let setback = Setback::after(self.setbacks.get(&slot), fault, now);
        self.setbacks.insert(slot, setback);
    }

    /// Takes the record as it now is, and drops what was learned for a task that is over.
    fn remember(&mut self, record: Option<Arc<Record>>) {
        let position = |record: Option<&Record>| {
            let hop = record?.hop.as_ref()?;
            Some(((hop.purpose, hop.to.number), hop.cursor, hop.halted))
        };
        let (before, after) = (position(self.record()), position(record.as_deref()));
        if before != after {
            self.task = TaskProgress::default();
            self.setbacks.retain(|slot, _| matches!(slot, Slot::Read(_)));
            let active =
                record.as_ref().and_then(|record| record.hop.as_ref()).filter(|hop| !hop.halted);
            let task = active.and_then(Hop::task);
            let resumed = before.is_some_and(|(_, _, halted)| halted);
            if resumed || !matches!(task, Some(Task::AwaitHealth | Task::Verify { .. })) {
                self.spent = SignedDuration::ZERO;
            }
            // Migrations and hooks have just changed things, and their news may still be on its way.
            if matches!(task, Some(Task::Apply { .. })) && !active.is_some_and(only_applies) {
                self.view = None;
            }
        }
        if before.map(|(hop, ..)| hop) != after.map(|(hop, ..)| hop) {
            let rendered_again = self
                .record()
                .and_then(|record| record.hop.as_ref())
                .is_some_and(hop::is_between_renders);
            if !(rendered_again && matches!(after, Some(((Purpose::Advance, _), ..)))) {
                self.applied.clear();
            }
            self.predecessor = None;
        }
        let in_use: BTreeSet<_> =
            record.iter().flat_map(|record| record.snapshots_in_use()).collect();
        self.snapshots.retain(|digest, _| in_use.contains(digest));
        self.view.take_if(|view| !in_use.contains(&view.diff_target.snapshot.digest));
        self.record = record;
        self.recalled = true;
    }
}

/// Whether a hop has so far done nothing but lay its foundations.
fn only_applies(hop: &Hop) -> bool {
    hop.purpose == Purpose::Advance
        && hop
            .started()
            .all(|task| matches!(task, Task::ApplyPrerequisites { .. } | Task::Apply { .. }))
}
