//! The tasks that are one [`Operation`] for the executor: migration steps, hooks, health rules.

use jiff::SignedDuration;
use stanchion_api::{
    Action, DeletionPolicy, Fault, Reason, Retry,
    intent::Write,
    observation::Progress,
    state::{Purpose, StepKey, Task},
};
use stanchion_model::{Digest, ObjectId};

use super::{
    refusal,
    task::{HopCursor, TaskStatus, describe},
    write,
};
use crate::{
    reconcile::planner::ComponentPlanner,
    rules::deletion::RemovalCause,
    state::RetryKey,
    step::{Operation, Step},
};

/// A watch reports changes of the component's own objects. These are for all other objects.
const POLL: SignedDuration = SignedDuration::from_secs(2);
const POLL_WHILE_HELD: SignedDuration = SignedDuration::from_secs(30);

/// `job` is the Job of a step that runs one.
pub(super) fn migrate(
    planner: &mut ComponentPlanner,
    at: HopCursor,
    key: &StepKey,
    action: &Action,
    job: Option<&ObjectId>,
) -> TaskStatus {
    let round = at.record.ledger.get(key).map(|entry| entry.round);
    let run = Digest::of_json(&(&planner.component.owner, key, round)).short(16);
    let (Action::Job(job), Some(id)) = (action, job) else { return act(planner, at, action, run) };
    let (spec, launched) = (job.spec.0.clone(), at.hop.launched);
    poll(planner, at, Operation::RunJob { id: id.clone(), spec, run, launched })
}

pub(super) fn act(
    planner: &mut ComponentPlanner,
    at: HopCursor,
    action: &Action,
    run: String,
) -> TaskStatus {
    let again = planner.observed.task.operation.is_some();
    poll(planner, at, Operation::Act { action: action.clone(), run, again })
}

pub(super) fn run_hook(planner: &mut ComponentPlanner, at: HopCursor) -> TaskStatus {
    // The policy may have become `Orphan` since the uninstall's tasks were recorded.
    if at.hop.purpose == Purpose::Uninstall
        && planner.component.policy.deletion == DeletionPolicy::Orphan
    {
        return TaskStatus::DONE;
    }
    let Some(snapshot) = planner.load_snapshot(at.hop.to.snapshot) else {
        return TaskStatus::Waiting(describe(at.task));
    };
    let Some(hook) = at.hook(&snapshot.content) else { return TaskStatus::DONE };

    // One object can be the hook of several events of one hop, and runs for each. A rollback has
    // the number of the revision that it restores, which has run hooks before.
    let run = match at.hop.purpose {
        Purpose::Rollback => format!("{}.rollback.{}", at.record.last_revision, at.hop.cursor),
        _ => format!("{}.{}", at.hop.to.number, at.hop.cursor),
    };
    let recreate = planner.evidence().decide(hook.manifest.id(), RemovalCause::Recreate).is_ok();
    let write = Write { run: Some(run), recreate, ..write::of(planner, at, None, &hook.manifest) };
    let replace = hook.delete_before
        && planner.evidence().decide(hook.manifest.id(), RemovalCause::HookPolicy).is_ok();
    poll(planner, at, Operation::Hook { write, replace, launched: at.hop.launched })
}

pub(super) fn stop(
    planner: &mut ComponentPlanner,
    at: HopCursor,
    id: &ObjectId,
    force: bool,
) -> TaskStatus {
    poll(planner, at, Operation::Stop { id: id.clone(), force, launched: at.hop.launched })
}

/// Gives where an operation stands, and requests it again while it is not over.
pub(super) fn poll(
    planner: &mut ComponentPlanner,
    at: HopCursor,
    operation: Operation,
) -> TaskStatus {
    // The executor redacts a Job's log by the Secrets in the snapshots that are loaded.
    if at.job_or_pod().is_some()
        && !at.record.snapshots_in_use().all(|digest| planner.load_snapshot(digest).is_some())
    {
        return TaskStatus::Waiting(describe(at.task));
    }
    let status =
        match (planner.observed.fault(&RetryKey::Operation), &planner.observed.task.operation) {
            (Some(fault), _) if never_fails_the_hop(at, fault) || refusal_may_pass(planner, at) => {
                TaskStatus::Waiting(fault.message.clone())
            }
            (Some(fault), _) => TaskStatus::of(fault),
            (None, Some(Progress::Done { output, backup })) => {
                TaskStatus::Done { output: output.clone(), backup: *backup }
            }
            (None, Some(Progress::Withdrawn)) => TaskStatus::Withdrawn,
            (None, Some(Progress::Pending(what))) => TaskStatus::Waiting(what.clone()),
            (None, Some(Progress::Launched)) if !at.hop.launched => TaskStatus::Launched,
            (None, None | Some(Progress::Launched)) => TaskStatus::Waiting(describe(at.task)),
        };
    if matches!(status, TaskStatus::Waiting(_)) && is_time_to_poll(planner, at) {
        let namespace = at.record.placement.namespace.clone();
        planner.request(Step::Run { operation: Box::new(operation), namespace });
    }
    status
}

/// Whether the API server refused to create the task's hook or Job, and may only be lagging behind.
fn refusal_may_pass(planner: &ComponentPlanner, at: HopCursor) -> bool {
    let (Task::Hook { id, .. } | Task::Migrate { job: Some(id), .. }) = at.task else {
        return false;
    };
    let retry = planner.observed.retries.get(&RetryKey::Operation);
    retry.is_some_and(|retry| refusal::may_pass(planner, at, id, retry))
}

fn never_fails_the_hop(at: HopCursor, fault: &Fault) -> bool {
    let only_cleans_up = matches!(at.task, Task::ReleaseJobs { .. });
    // A refused read says nothing of a Job that runs on. Taken for a failure, the Job would run twice.
    let is_refusal = fault.retry == Retry::Later && fault.reason != Reason::MigrationFailed;
    only_cleans_up || at.hop.halted || (at.hop.launched && is_refusal)
}

pub(super) fn is_time_to_poll(planner: &mut ComponentPlanner, at: HopCursor) -> bool {
    let interval = if at.hop.halted { POLL_WHILE_HELD } else { POLL };
    planner.observed.task.last_poll.is_none_or(|last| planner.wait_until(last + interval))
}
