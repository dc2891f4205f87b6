//! What becomes of a hop that fails: one rollback, or a hold.

use stanchion_api::{
    OnFailure, Reason, RollbackRule,
    observation::VersionDrop,
    state::{Failure, Hop, Purpose, Record, Revision, StepState, Task},
};

use super::{At, interruption::has_other_goal, operation, progress::entry_of, rollback};
use crate::turn::Turn;

/// `effect`: whether the task at the cursor may have changed something.
pub(super) fn fail(turn: &mut Turn, at: At, cause: &str, effect: bool) {
    turn.decision.step = None;
    if !turn.is_free() {
        return;
    }
    let At { hop, task, .. } = at;
    let mut record = at.record.clone();
    if let Some(entry) = entry_of(&mut record, task) {
        entry.state = StepState::Failed;
        entry.at = turn.now;
        entry.effect &= effect || entry.tainted;
        entry.output = cause.to_owned();
    }
    let to = turn.seen.snapshots.get(&hop.to.snapshot);
    let hook = to.and_then(|to| operation::hook(at, &to.content)).filter(|it| it.delete_on_failure);
    record.failed_hook = hook.and(operation::running(at)).cloned();
    // The spec changed during this hop. No failure is recorded, so the new spec is planned at once.
    if hop.purpose != Purpose::Uninstall && has_other_goal(turn, hop) {
        record.hop = Some(Hop { halted: true, ..hop.clone() });
        record.failure = None;
        return turn.commit(record, None, Vec::new());
    }
    let (reason, message) = explain(at, cause);
    let failure = |reason, message| {
        Some(Failure {
            retry_digest: turn.me.retry_digest().unwrap_or(hop.target_digest),
            retry: turn.me.retry(),
            reason,
            message,
        })
    };
    let holds = turn.me.listed.is_some_and(|listed| listed.spec.on_failure == OnFailure::Hold);
    let rule = turn.me.asked().map(|asked| asked.bundle.upgrade.rollback);

    let held = match at.record.healthy.as_ref().filter(|_| hop.purpose == Purpose::Advance) {
        None => String::new(),
        Some(healthy) if is_untouched(&record, hop, healthy) => {
            record.hop = None;
            record.ledger.reopen(|entry| entry.key.version > healthy.version);
            record.inventory.retain(|id| is_still_listed(turn, at, healthy, id));
            record.failure = failure(reason, format!("{message}. Nothing was changed"));
            return turn.commit(record, None, Vec::new());
        }
        Some(_) if holds => ". It is held, as onFailure is Hold".to_owned(),
        Some(_) if hop.never_rolls_back || rule == Some(RollbackRule::Never) => {
            ". It is held, as its Bundle says rollback: Never".to_owned()
        }
        Some(healthy) => match rollback_barrier(&record, hop) {
            Some(why) => format!(". It is held, not rolled back: {why}"),
            None => {
                record.failure = failure(reason, message);
                return rollback::begin(turn, record, hop, healthy);
            }
        },
    };
    record.hop = Some(Hop { halted: true, ..hop.clone() });
    record.failure = failure(reason, message + &held);
    turn.commit(record, None, Vec::new());
}

fn explain(at: At, cause: &str) -> (Reason, String) {
    let version = &at.hop.to.version;
    if at.hop.purpose == Purpose::Rollback {
        let what = format!("the rollback to {version} failed: {cause}");
        return (Reason::RollbackFailed, rollback::with_cause(at.hop, what));
    }
    let (reason, what) = match at.task {
        Task::Migrate { key, action, .. } => {
            (Reason::MigrationFailed, format!("{key}, `{}`, failed", action.verb()))
        }
        Task::DropVersions(VersionDrop { crd, .. }) => {
            (Reason::MigrationFailed, format!("the storage migration of {crd} failed"))
        }
        Task::Hook { id, .. } => (Reason::HookFailed, format!("the hook {id} of {version} failed")),
        Task::ClearHooks { .. } => {
            (Reason::HookFailed, format!("the hooks of {version} could not be deleted"))
        }
        Task::Recheck { .. } => (
            Reason::PreflightFailed,
            format!("{version} failed preflight after its migrations and hooks"),
        ),
        Task::RenderAgain => {
            (Reason::PreflightFailed, format!("{version} was refused once its CRDs were in place"))
        }
        Task::AwaitHealth | Task::Verify { .. } => {
            (Reason::HealthCheckFailed, format!("{version} did not become healthy"))
        }
        _ => (Reason::ApplyFailed, format!("{version} could not be applied")),
    };
    (reason, format!("{what}: {cause}"))
}

/// Whether the cluster is still as the healthy revision left it.
fn is_untouched(record: &Record, hop: &Hop, healthy: &Revision) -> bool {
    hop.baseline == Some(healthy.snapshot)
        && hop.started().all(|task| matches!(task, Task::Migrate { .. }))
        && record.ledger.effects_above(&healthy.version).next().is_none()
        && hop.rollback_barrier.is_none()
}

/// Drops the intents of a hop that made nothing, so that they block no other component.
fn is_still_listed(
    turn: &Turn,
    at: At,
    healthy: &Revision,
    id: &stanchion_model::ObjectId,
) -> bool {
    let has = |digest| turn.seen.snapshots.get(&digest).map(|stored| stored.content.has(id));
    at.hop.leftovers.contains(id)
        || has(at.hop.to.snapshot) != Some(true)
        || has(healthy.snapshot) != Some(false)
}

/// Why the healthy revision can no longer be restored, if it cannot.
pub(crate) fn rollback_barrier(record: &Record, hop: &Hop) -> Option<String> {
    let mut effects = record.ledger.effects_above(record.installed()?);
    let migration = effects
        .find(|entry| !entry.reversible)
        .map(|entry| format!("{} is irreversible", entry.key));
    let storage = hop.started().find_map(|task| match task {
        Task::DropVersions(VersionDrop { crd, stored: true, .. }) => {
            Some(format!("the stored objects of {crd} were migrated"))
        }
        Task::ApplyPrerequisites { irreversible, .. } | Task::Apply { irreversible } => {
            irreversible.clone()
        }
        _ => None,
    });
    migration.or(storage).or_else(|| hop.rollback_barrier.clone())
}
