//! Takes the start and the result of each step and preparation into the observed state.

use std::{collections::BTreeSet, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use stanchion_api::{
    Fault,
    observation::{Finding, FindingKind, LiveStatus, Observation, Progress},
    state::{Hop, Purpose, Record, Task},
};
use stanchion_model::ObjectId;

use super::{
    cache::LiveCache,
    drift_backoff::DriftBackoff,
    observed::{ObservedState, TaskProgress},
    preparation::{PreparationKey, PreparationState},
    retry::{RetryKey, RetryState},
};
use crate::step::{Preparation, PreparationResult, Step, StepOutcome};

impl ObservedState {
    /// Keeps only the preparations that are `wanted`, and marks those with new work as running.
    pub(crate) fn start_preparations(&mut self, wanted: &[(PreparationKey, Option<Preparation>)]) {
        let mut before = std::mem::take(&mut self.preparations);
        for (key, work) in wanted {
            let known = before.extract_if(.., |preparation| preparation.key == *key).next();
            let mut preparation = known.unwrap_or_else(|| PreparationState::new(key.clone()));
            preparation.is_running |= work.is_some();
            self.preparations.push(preparation);
        }
    }

    pub(crate) fn start_step(&mut self, step: &Step) {
        self.task.changed_during_step = false;
        self.step = Some(step.clone());

        let (diff_target, ids): (_, Vec<_>) = match step {
            Step::Observe { diff_target, ids } => (diff_target, ids.iter().collect()),
            Step::Apply { diff_target, writes, .. } => {
                (diff_target, writes.iter().map(|write| write.manifest.id()).collect())
            }
            _ => return,
        };
        self.cache.take_if(|cache| !cache.is_for(diff_target));
        let cache = self.cache.get_or_insert_with(|| LiveCache::new(diff_target.clone()));
        for id in ids {
            cache.stale.remove(id);
        }
    }

    /// Drops the failures that the status shows and that were not retried when they were due: their
    /// step is no longer wanted. Gives when to plan again for the others.
    pub(crate) fn expire_retries(&mut self, now: Timestamp) -> Option<Timestamp> {
        if self.step.is_some() {
            return None;
        }
        let is_shown = |key: &RetryKey| {
            matches!(key, RetryKey::Commit | RetryKey::ReadSnapshot | RetryKey::Observe(_))
        };
        let shown = self.retries.iter().filter(|(key, _)| is_shown(key));
        let next = shown.map(|(_, retry)| retry.due.max(now)).min();
        self.retries.retain(|key, retry| !is_shown(key) || retry.due > now);
        next
    }

    /// Takes in the result of a preparation, unless that is no longer wanted.
    pub(crate) fn finish_preparation(
        &mut self,
        key: &PreparationKey,
        result: Result<PreparationResult, Fault>,
        now: Timestamp,
    ) {
        let Some(index) = self.preparations.iter().position(|it| it.key == *key) else { return };
        if let Ok(PreparationResult::Preflighted(findings)) = &result {
            self.note_what_exists(findings);
        }
        self.preparations[index].finish(result, now);
    }

    fn note_what_exists(&mut self, findings: &[Finding]) {
        self.nothing_to_adopt = !findings.iter().any(|Finding { id, kind }| {
            !id.kind.is_namespace()
                && matches!(kind, FindingKind::Exists { .. } | FindingKind::Rejected(_))
        });
        let existing = findings.iter().filter(|it| matches!(it.kind, FindingKind::Exists { .. }));
        let existing: BTreeSet<_> = existing.map(|finding| &finding.id).collect();
        self.applied.retain(|id, _| existing.contains(id));
    }

    /// Takes in the result of the running step.
    pub(crate) fn finish_step(&mut self, result: Result<StepOutcome, Fault>, now: Timestamp) {
        let Some(step) = self.step.take() else { return };
        match result {
            Ok(outcome) => self.step_succeeded(&step, outcome, now),
            Err(fault) => self.step_failed(&step, &fault, now),
        }
    }

    fn step_failed(&mut self, step: &Step, fault: &Fault, now: Timestamp) {
        for key in RetryKey::of(step) {
            match &key {
                // The write may have gone through, or another process's may have.
                RetryKey::Commit => self.record_is_fresh = false,
                RetryKey::Observe(id) | RetryKey::Apply(id) => self.mark_stale(id, None),
                _ => {}
            }
            self.back_off(key, fault.clone(), now);
        }
    }

    fn step_succeeded(&mut self, step: &Step, outcome: StepOutcome, now: Timestamp) {
        for key in RetryKey::of(step) {
            // Each object has its own result in the outcome.
            if !matches!(key, RetryKey::Observe(_) | RetryKey::Apply(_) | RetryKey::Remove(_)) {
                self.retries.remove(&key);
            }
        }
        match outcome {
            StepOutcome::Committed => {
                self.snapshots.extend(step.saves().iter().map(|it| (it.digest, it.clone())));
                if matches!(step, Step::Relabel { .. }) {
                    // The objects' owner labels have changed since they were read.
                    self.cache = None;
                }
                self.set_record(step.record().cloned());
            }
            StepOutcome::RecordRead(record) => self.set_record(record),
            StepOutcome::SnapshotRead(stored) => {
                self.snapshots.insert(stored.digest, stored);
            }
            StepOutcome::Detected(existing) => self.existing = Some(existing),
            StepOutcome::Observed(observations) => {
                for (id, observation) in observations {
                    self.object_observed(id, observation, now);
                }
            }
            StepOutcome::Applied(results) => {
                for (id, result) in results {
                    self.object_applied(id, result, now);
                }
            }
            StepOutcome::Removed(results) => {
                for (id, result) in results {
                    let key = RetryKey::Remove(id.clone());
                    match result {
                        Ok(removal) => {
                            self.retries.remove(&key);
                            self.task.removals.insert(id, removal);
                        }
                        Err(fault) => self.back_off(key, fault, now),
                    }
                }
                self.task.last_poll = (!self.task.changed_during_step).then_some(now);
            }
            StepOutcome::Progressed(progress) => {
                if let Progress::Pending(what) = &progress {
                    self.task.waiting_for = Some(what.clone());
                }
                let polls_at_once = self.task.changed_during_step || progress == Progress::Launched;
                self.task.last_poll = (!polls_at_once).then_some(now);
                self.task.operation = Some(progress);
            }
        }
    }

    fn object_observed(&mut self, id: ObjectId, mut observation: Observation, now: Timestamp) {
        let key = RetryKey::Observe(id.clone());
        if let Observation::Unreadable(fault) = &observation {
            self.back_off(key, fault.clone(), now);
            self.mark_stale(&id, None);
        } else {
            self.retries.remove(&key);
        }
        let is_in_hop = self.record().and_then(Record::active_hop).is_some();
        if let Some(cache) = &mut self.cache {
            if !is_in_hop {
                cache.tolerate_lag(&id, &mut observation, now);
            }
            cache.insert(id, observation);
        }
    }

    fn object_applied(&mut self, id: ObjectId, result: Result<LiveStatus, Fault>, now: Timestamp) {
        let key = RetryKey::Apply(id.clone());
        let live = match result {
            Ok(live) => live,
            Err(fault) => {
                self.back_off(key, fault, now);
                return self.mark_stale(&id, None);
            }
        };
        self.retries.remove(&key);

        let cache = self.cache.as_ref();
        if self.record().and_then(Record::active_hop).is_some() {
            if let Some(manifest) = cache.and_then(|it| it.diff_target.snapshot.content.get(&id)) {
                self.applied.insert(id.clone(), manifest.clone());
            }
        } else {
            let drift = match cache.and_then(|cache| cache.observations.get(&id)) {
                Some(Observation::Present(before)) => before.drift.clone(),
                _ => None,
            };
            let backoff = DriftBackoff::after(self.drift_backoffs.get(&id), drift, now);
            self.drift_backoffs.retain(|_, backoff| now < backoff.expires());
            self.drift_backoffs.insert(id.clone(), backoff);
        }
        self.object_observed(id, Observation::Present(live), now);
    }

    fn back_off(&mut self, key: RetryKey, fault: Fault, now: Timestamp) {
        let previous = self.retries.get(&key);
        let is_in_hop = self.record().and_then(Record::active_hop).is_some();
        let retry = if is_in_hop && fault.refusal().is_some() {
            RetryState::after_refusal(previous, fault, now)
        } else {
            RetryState::after(previous, fault, now)
        };
        self.retries.insert(key, retry);
    }

    /// Takes the record as it now is, and drops what was learned for a task or a hop that is over.
    fn set_record(&mut self, record: Option<Arc<Record>>) {
        let previous = std::mem::replace(&mut self.record, record.clone());
        self.record_is_fresh = true;
        let before = previous.as_ref().and_then(|record| record.hop.as_ref());
        let after = record.as_ref().and_then(|record| record.hop.as_ref());

        let identity = |hop: &Hop| (hop.purpose, hop.to.number);
        let position = |hop: &Hop| (identity(hop), hop.cursor, hop.halted);
        if before.map(position) != after.map(position) {
            self.reset_for_next_task(before, after.filter(|hop| !hop.halted));
        }
        if before.map(identity) != after.map(identity) {
            let is_second_render = before.is_some_and(Hop::is_between_renders)
                && after.is_some_and(|hop| hop.purpose == Purpose::Advance);
            if !is_second_render {
                self.applied.clear();
            }
            self.existing = None;
        }

        let in_use: BTreeSet<_> = record.iter().flat_map(|it| it.snapshots_in_use()).collect();
        self.snapshots.retain(|digest, _| in_use.contains(digest));
        self.cache.take_if(|cache| !in_use.contains(&cache.diff_target.snapshot.digest));
    }

    fn reset_for_next_task(&mut self, before: Option<&Hop>, active: Option<&Hop>) {
        self.task = TaskProgress::default();
        self.retries.retain(|key, _| matches!(key, RetryKey::Observe(_)));

        // The wait for health shares one timeout with the apply before it.
        let task = active.and_then(Hop::task);
        let was_halted = before.is_some_and(|hop| hop.halted);
        if was_halted || !matches!(task, Some(Task::AwaitHealth | Task::Verify { .. })) {
            self.elapsed = SignedDuration::ZERO;
        }
        // Migrations and hooks have just changed objects, and the watches may not have said so yet.
        if matches!(task, Some(Task::Apply { .. })) && !active.is_some_and(has_only_applied) {
            self.cache = None;
        }
    }
}

/// Whether a hop has so far run no migration, hook or other operation.
fn has_only_applied(hop: &Hop) -> bool {
    hop.purpose == Purpose::Advance
        && hop
            .started()
            .all(|it| matches!(it, Task::ApplyPrerequisites { .. } | Task::Apply { .. }))
}
