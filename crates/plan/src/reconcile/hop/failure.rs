//! Records the failure of a hop, and carries out the remediation that `rules::rollback` decides.

use stanchion_api::{
    Reason,
    observation::VersionDrop,
    snapshot::Snapshot,
    state::{Failure, Hop, Record, Revision, StepState, Task},
};
use stanchion_model::ObjectId;

use super::{
    progress::ledger_entry,
    rollback, rollback_message,
    task::{HopCursor, TaskEffect},
};
use crate::{
    reconcile::planner::ComponentPlanner,
    rules::rollback::{Remediation, remediation},
};

pub(super) fn fail(planner: &mut ComponentPlanner, at: HopCursor, cause: &str, effect: TaskEffect) {
    if planner.is_busy() {
        return;
    }
    let (component, hop) = (planner.component, at.hop);
    let mut record = at.record.clone();
    if let Some(entry) = ledger_entry(&mut record, at.task) {
        entry.state = StepState::Failed;
        entry.at = planner.now;
        entry.effect &= effect == TaskEffect::Possible || entry.tainted;
        entry.output = cause.to_owned();
    }
    let to = planner.observed.snapshots.get(&hop.to.snapshot);
    let deletes_hook =
        to.and_then(|to| at.hook(&to.content)).is_some_and(|it| it.delete_on_failure);
    record.failed_hook = if deletes_hook { at.job_or_pod().cloned() } else { None };
    if let Some(to) = to {
        record.succeeded_hooks = succeeded_hooks(at, &to.content);
    }

    let (reason, message) = explain(at, cause);
    let failure = |message| Failure {
        retry_digest: component.retry_digest().unwrap_or(hop.target_digest),
        retry: component.retry_annotations(),
        reason,
        message,
    };
    let halted = Hop { halted: true, ..hop.clone() };
    (record.hop, record.failure) = match remediation(component, &record, hop) {
        Remediation::Replan => (Some(halted), None),
        Remediation::Halt => (Some(halted), Some(failure(message))),
        Remediation::Hold(why) => {
            (Some(halted), Some(failure(format!("{message}. It is held, {why}"))))
        }
        Remediation::Discard(healthy) => {
            discard(planner, &mut record, hop, healthy);
            (None, Some(failure(format!("{message}. Nothing was changed"))))
        }
        Remediation::RollBack(healthy) => {
            record.failure = Some(failure(message));
            return rollback::begin(planner, record, hop, healthy);
        }
    };
    planner.commit(record);
}

/// The hooks with the policy `hook-succeeded` that ran before the task's own, at the same event.
/// They often hold the rights of the Job that failed.
fn succeeded_hooks(at: HopCursor, snapshot: &Snapshot) -> Vec<ObjectId> {
    let (Task::Hook { event, id }, Some(_)) = (at.task, at.job_or_pod()) else { return Vec::new() };
    let earlier =
        at.hop.hooks(snapshot, *event).into_iter().take_while(|it| it.manifest.id() != id);
    earlier.filter(|hook| hook.delete_on_success).map(|hook| hook.manifest.id().clone()).collect()
}

/// Takes back what a hop that changed nothing has recorded. Objects that it never made would
/// otherwise stay in the inventory, and block another component that renders them.
fn discard(planner: &ComponentPlanner, record: &mut Record, hop: &Hop, healthy: &Revision) {
    record.ledger.reopen(|entry| entry.key.version > healthy.version);
    let snapshots = &planner.observed.snapshots;
    if let (Some(new), Some(old)) =
        (snapshots.get(&hop.to.snapshot), snapshots.get(&healthy.snapshot))
    {
        record
            .inventory
            .retain(|id| hop.leftovers.contains(id) || !new.content.has(id) || old.content.has(id));
    }
}

fn explain(at: HopCursor, cause: &str) -> (Reason, String) {
    let version = &at.hop.to.version;
    if at.is_rollback() {
        return (Reason::RollbackFailed, rollback_message::failed(at.hop, cause));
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
