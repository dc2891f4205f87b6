//! Records a hop's progress: the intent of a step, the end of a task, and the arrival.

use jiff::Timestamp;
use stanchion_api::{
    observation::Removal,
    state::{Hop, LedgerEntry, Purpose, Record, StepState, Task},
};
use stanchion_model::{Digest, enumerate};

use super::{At, interruption::has_other_goal, removal, rollback};
use crate::{Event, EventReason, Step, StoredSnapshot, turn::Turn};

/// How many earlier revisions are kept.
const HISTORY: usize = 3;

/// With only cleaning up left, the hop has arrived. The leftovers wait in the inventory.
pub(super) fn arrive_unpruned(turn: &mut Turn, at: At) {
    let mut record = at.record.clone();
    let events = arrive(&mut record, at.hop);
    record.unpruned = at.hop.tasks.contains(&Task::Prune);
    turn.commit(record, None, events);
}

pub(super) fn entry_of<'a>(record: &'a mut Record, task: &Task) -> Option<&'a mut LedgerEntry> {
    if let Task::Migrate { key, .. } = task { record.ledger.get_mut(key) } else { None }
}

/// Writes the migration step at the cursor into the ledger, before it starts.
pub(crate) fn note_intent(record: &mut Record, now: Timestamp) {
    let Some(Task::Migrate { key, action, reversible, .. }) =
        record.hop.as_ref().and_then(Hop::task)
    else {
        return;
    };
    let backups = record.ledger.get(key).map(|entry| (entry.backup, entry.later_backups.clone()));
    let (backup, later_backups) = backups.unwrap_or_default();
    let earlier = record.ledger.get(key).filter(|entry| entry.state != StepState::Reopened);
    let round = earlier.map_or(record.last_revision, |entry| entry.round);
    let tainted = earlier.is_some_and(|entry| entry.effect);
    record.ledger.0.retain(|entry| entry.key != *key);
    record.ledger.0.push(LedgerEntry {
        key: key.clone(),
        state: StepState::Started,
        at: now,
        round,
        effect: action.has_effect() || tainted,
        tainted,
        reversible: *reversible,
        output: String::new(),
        backup,
        later_backups,
    });
}

/// `save` is a snapshot that the record names and that is not stored yet.
pub(super) fn complete(
    turn: &mut Turn,
    at: At,
    output: String,
    backup: Option<Digest>,
    save: Option<StoredSnapshot>,
) {
    // A read that was asked for on the way to this verdict would only delay it.
    turn.decision.step = None;
    if !turn.is_free() {
        return;
    }
    let mut record = at.record.clone();
    let mut events = Vec::new();
    if let Some(entry) = entry_of(&mut record, at.task) {
        events
            .push(EventReason::MigrationStepDone.with(format!("{} is done: {output}", entry.key)));
        (entry.state, entry.at, entry.output) = (StepState::Done, turn.now, output);
        backup.into_iter().for_each(|digest| entry.add_backup(digest));
    }
    if matches!(at.task, Task::Prune | Task::Remove | Task::RemoveRemaining) {
        let removals = &turn.seen.task.removals;
        let kept: Vec<_> = removals
            .iter()
            .filter(|(_, removal)| **removal == Removal::Kept)
            .map(|(id, _)| id)
            .collect();
        record.inventory.retain(|id| !removals.contains_key(id));
        record.kept.retain(|id| !removals.contains_key(id));
        record.kept.extend(kept.iter().copied().cloned());
        if !kept.is_empty() {
            events.push(EventReason::Kept.with(format!("kept, not deleted: {}", enumerate(kept))));
        }
    }

    let next = Hop { cursor: at.hop.cursor + 1, launched: false, ..at.hop.clone() };
    if matches!(next.task(), Some(Task::Migrate { .. })) && has_other_goal(turn, at.hop) {
        // Not even the intent of the next step is recorded: that alone could bar the way back.
        record.hop = Some(Hop { halted: true, ..at.hop.clone() });
    } else if next.task().is_some() {
        // Applying an older version is what undoes a reversible step, which is then due again.
        if matches!(next.task(), Some(Task::Apply { .. })) {
            record.ledger.reopen(|entry| entry.reversible && entry.key.version > next.to.version);
        }
        record.hop = Some(next);
        note_intent(&mut record, turn.now);
    } else if at.hop.purpose == Purpose::Uninstall {
        events.push(EventReason::Uninstalled.with("uninstalled".to_owned()));
        return turn.offer(Step::DeleteRecord, events);
    } else {
        events.extend(arrive(&mut record, at.hop));
        let to = turn.seen.snapshots.get(&at.hop.to.snapshot).filter(|_| *at.task == Task::Prune);
        record.unpruned =
            to.is_some_and(|to| !removal::dropped(&record, Some(at.hop), to).is_empty());
    }
    turn.commit(record, save, events);
}

fn arrive(record: &mut Record, hop: &Hop) -> Vec<Event> {
    let before = record.healthy.replace(hop.to.clone());
    record.hop = None;
    let version = &hop.to.version;
    record.unpruned = false;
    match hop.purpose {
        Purpose::Rollback => {
            rollback::conclude(record, hop);
            return vec![EventReason::RollbackDone.with(format!("back at {version}"))];
        }
        Purpose::DeferredPrune => return Vec::new(),
        Purpose::Advance | Purpose::Uninstall => {}
    }
    record.adopted = None;
    record.history.splice(..0, before);
    record.history.truncate(HISTORY);
    vec![match &hop.from {
        Some(from) => EventReason::Upgraded.with(format!("went from {from} to {version}")),
        None => EventReason::Installed.with(format!("installed {version}")),
    }]
}
