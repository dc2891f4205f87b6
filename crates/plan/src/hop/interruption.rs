//! When a change of the spec stops a hop, and where it is left.

use stanchion_api::state::{Hop, Purpose, StepState, Task};

use super::{
    At,
    progress::{arrive_unpruned, entry_of},
};
use crate::turn::Turn;

/// Whether something else is now asked for. A wish that cannot be had does not count.
pub(super) fn has_other_goal(turn: &Turn, hop: &Hop) -> bool {
    turn.me.is_leaving()
        || turn.me.desired().is_some_and(|desired| desired.target_digest != hop.target_digest)
}

pub(super) fn is_superseded(turn: &Turn, hop: &Hop) -> bool {
    let me = turn.me;
    let other_goal = has_other_goal(turn, hop);
    match hop.purpose {
        // Half an apply or half a rollback is a bad place to stop, so they go on while they can.
        Purpose::Advance
            if !matches!(hop.task(), Some(Task::ScaleDown { .. } | Task::Apply { .. })) =>
        {
            other_goal
        }
        Purpose::DeferredPrune => other_goal,
        // Only the wait is left, which goes on if the old version is what is asked for again.
        Purpose::Rollback if hop.is_applied() => other_goal && !me.asks_for(&hop.to),
        Purpose::Advance | Purpose::Rollback => {
            me.is_leaving() || (other_goal && !turn.seen.setbacks.is_empty())
        }
        Purpose::Uninstall => {
            !me.is_leaving() || turn.scope.renames.iter().any(|rename| rename.old == turn.index)
        }
    }
}

/// Halts a hop that has not failed. `withdrawn`: the task at the cursor is known to have done nothing.
pub(super) fn cut_short(turn: &mut Turn, at: At, withdrawn: bool) {
    if at.hop.purpose != Purpose::Uninstall
        && matches!(at.task, Task::ReleaseJobs { .. } | Task::Prune)
    {
        return arrive_unpruned(turn, at);
    }
    let mut record = at.record.clone();
    if let Some(entry) = entry_of(&mut record, at.task).filter(|_| withdrawn) {
        entry.state = if entry.tainted { StepState::Failed } else { StepState::Reopened };
        entry.effect = entry.tainted;
    }
    record.hop = Some(Hop { halted: true, ..at.hop.clone() });
    record.failure = None;
    turn.commit(record, None, Vec::new());
}
