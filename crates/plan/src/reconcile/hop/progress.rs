//! Records a hop's progress: the start of a migration step, the end of a task, and the end of the hop.

use jiff::Timestamp;
use stanchion_api::{
    observation::Removal,
    state::{Hop, LedgerEntry, Purpose, Record, StepState, Task},
};
use stanchion_model::{Digest, enumerate};

use super::{
    removal, rollback_message,
    task::{HopCursor, TaskEffect},
};
use crate::{
    event::{Event, EventReason},
    reconcile::planner::ComponentPlanner,
    rules::interruption::has_spec_changed,
    step::{Step, StoredSnapshot},
};

/// How many earlier revisions are kept.
const HISTORY: usize = 3;

/// What a task that is done adds to the record.
#[derive(Default)]
pub(super) struct TaskOutput {
    pub output: String,
    pub backup: Option<Digest>,
    /// A snapshot that the record names and that is not stored yet.
    pub save: Option<StoredSnapshot>,
}

pub(super) fn ledger_entry<'a>(record: &'a mut Record, task: &Task) -> Option<&'a mut LedgerEntry> {
    if let Task::Migrate { key, .. } = task { record.ledger.get_mut(key) } else { None }
}

/// If the task at the cursor is a migration step, writes it into the ledger before it runs.
pub(crate) fn record_migration_start(record: &mut Record, now: Timestamp) {
    let Some(Task::Migrate { key, action, reversible, .. }) =
        record.hop.as_ref().and_then(Hop::task)
    else {
        return;
    };
    let previous = record.ledger.get(key);
    let earlier_try = previous.filter(|entry| entry.state != StepState::Reopened);
    let tainted = earlier_try.is_some_and(|entry| entry.effect);
    let entry = LedgerEntry {
        key: key.clone(),
        state: StepState::Started,
        at: now,
        round: earlier_try.map_or(record.last_revision, |entry| entry.round),
        effect: action.has_effect() || tainted,
        tainted,
        reversible: *reversible,
        output: String::new(),
        backup: previous.and_then(|entry| entry.backup),
        later_backups: previous.map(|entry| entry.later_backups.clone()).unwrap_or_default(),
    };
    record.ledger.0.retain(|entry| entry.key != *key);
    record.ledger.0.push(entry);
}

/// Records that the task at the cursor is done, and moves on to the next task or ends the hop.
pub(super) fn complete(planner: &mut ComponentPlanner, at: HopCursor, result: TaskOutput) {
    if planner.is_busy() {
        return;
    }
    let mut record = at.record.clone();
    let mut events = Vec::new();
    if let Some(entry) = ledger_entry(&mut record, at.task) {
        events.push(
            EventReason::MigrationStepDone
                .with(format!("{} is done: {}", entry.key, result.output)),
        );
        entry.state = StepState::Done;
        entry.at = planner.now;
        entry.output = result.output;
        if let Some(backup) = result.backup {
            entry.add_backup(backup);
        }
    }
    if matches!(at.task, Task::Prune | Task::Remove | Task::RemoveRemaining) {
        events.extend(record_removals(planner, &mut record));
    }

    let next = Hop { cursor: at.hop.cursor + 1, launched: false, ..at.hop.clone() };
    match next.task() {
        // The spec has changed. The next step must not enter the ledger: a started irreversible
        // step bars a rollback even if it never ran.
        Some(Task::Migrate { .. }) if has_spec_changed(planner.component, at.hop) => {
            record.hop = Some(Hop { halted: true, ..at.hop.clone() });
        }
        Some(task) => {
            // Applying an older version undoes the reversible steps above it, which are due again.
            if matches!(task, Task::Apply { .. }) {
                record.ledger.reopen(|it| it.reversible && it.key.version > next.to.version);
            }
            record.hop = Some(next);
            record_migration_start(&mut record, planner.now);
        }
        None if at.hop.purpose == Purpose::Uninstall => {
            events.push(EventReason::Uninstalled.with("uninstalled"));
            return planner.request_with(Step::DeleteRecord, events);
        }
        None => {
            events.extend(end_hop(&mut record, at.hop));
            // A prune leaves the objects that must stay for now to a later one.
            if *at.task == Task::Prune
                && let Some(to) = planner.observed.snapshots.get(&at.hop.to.snapshot)
            {
                record.unpruned = !removal::dropped(&record, Some(at.hop), to).is_empty();
            }
        }
    }
    planner.commit_with(record, result.save, events);
}

fn record_removals(planner: &ComponentPlanner, record: &mut Record) -> Option<Event> {
    let removals = &planner.observed.task.removals;
    record.inventory.retain(|id| !removals.contains_key(id));
    record.kept.retain(|id| !removals.contains_key(id));

    let kept = removals.iter().filter(|(_, removal)| **removal == Removal::Kept);
    let kept = Vec::from_iter(kept.map(|(id, _)| id.clone()));
    if kept.is_empty() {
        return None;
    }
    let event = EventReason::Kept.with(format!("kept, not deleted: {}", enumerate(&kept)));
    record.kept.extend(kept);
    Some(event)
}

/// Halts a hop that has not failed.
pub(super) fn interrupt(planner: &mut ComponentPlanner, at: HopCursor, effect: TaskEffect) {
    let mut record = at.record.clone();
    // With only the cleaning up left, the revision is healthy. What it dropped stays in the inventory.
    if at.hop.purpose != Purpose::Uninstall
        && matches!(at.task, Task::ReleaseJobs { .. } | Task::Prune)
    {
        let events = Vec::from_iter(end_hop(&mut record, at.hop));
        record.unpruned = at.hop.tasks.contains(&Task::Prune);
        return planner.commit_with(record, None, events);
    }
    if effect == TaskEffect::None
        && let Some(entry) = ledger_entry(&mut record, at.task)
    {
        entry.state = if entry.tainted { StepState::Failed } else { StepState::Reopened };
        entry.effect = entry.tainted;
    }
    record.hop = Some(Hop { halted: true, ..at.hop.clone() });
    record.failure = None;
    planner.commit(record);
}

/// Makes the hop's revision the healthy one.
fn end_hop(record: &mut Record, hop: &Hop) -> Option<Event> {
    let before = record.healthy.replace(hop.to.clone());
    record.hop = None;
    record.unpruned = false;
    let version = &hop.to.version;
    match hop.purpose {
        Purpose::Rollback => {
            rollback_message::set_outcome(record, hop);
            Some(EventReason::RollbackDone.with(format!("back at {version}")))
        }
        Purpose::DeferredPrune => None,
        Purpose::Advance | Purpose::Uninstall => {
            record.adopted = None;
            record.history.splice(..0, before);
            record.history.truncate(HISTORY);
            Some(match &hop.from {
                Some(from) => EventReason::Upgraded.with(format!("went from {from} to {version}")),
                None => EventReason::Installed.with(format!("installed {version}")),
            })
        }
    }
}
