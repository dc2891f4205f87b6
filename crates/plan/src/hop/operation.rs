//! The tasks that are one piece of work for the executor: migration steps, hooks, health rules.

use jiff::SignedDuration;
use stanchion_api::{
    Action, DeletionPolicy, Fault, Reason, Retry,
    intent::Write,
    observation::Progress,
    snapshot::{Hook, Snapshot},
    state::{Purpose, Task},
};
use stanchion_model::{Digest, ObjectId};

use super::{At, Status, apply, describe};
use crate::{
    Operation, Step,
    deletion::{Cause, Evidence},
    observed::Slot,
    turn::Turn,
};

/// A watch wakes a wait for one of the component's own objects. These are for all other objects.
const POLL: SignedDuration = SignedDuration::from_secs(2);
const POLL_WHILE_HELD: SignedDuration = SignedDuration::from_secs(30);

pub(super) fn run(turn: &mut Turn, at: At) -> Status {
    let (again, launched) = (turn.seen.task.operation.is_some(), at.hop.launched);
    let operation = match at.task {
        Task::DropVersions(drop) => Operation::DropVersions(drop.clone()),
        Task::Migrate { key, action, job, .. } => {
            let round = at.record.ledger.get(key).map(|entry| entry.round);
            let run = Digest::of_json(&(&turn.me.owner, key, round)).short(16);
            match (action, job) {
                (Action::Job(job), Some(id)) => {
                    Operation::RunJob { id: id.clone(), spec: job.spec.0.clone(), run, launched }
                }
                _ => Operation::Act { action: action.clone(), run, again },
            }
        }
        Task::ScaleDown { action } => {
            Operation::Act { action: action.clone(), run: String::new(), again }
        }
        Task::ReleaseJobs { ids } => Operation::ReleaseJobs(ids.clone()),
        Task::Verify { rules } if turn.me.waits() => Operation::Verify(rules.clone()),
        Task::Hook { .. } if !is_orphaning(turn, at) => {
            let Some(snapshot) = turn.snapshot(at.hop.to.snapshot) else {
                return Status::Waiting(describe(at.task));
            };
            let Some(hook) = hook(at, &snapshot.content) else { return Status::DONE };
            // One object can be the hook of several events of one hop, and runs for each. A
            // rollback has the number of the revision that it restores, which has run hooks before.
            let run = match at.hop.purpose {
                Purpose::Rollback => {
                    format!("{}.rollback.{}", at.record.last_revision, at.hop.cursor)
                }
                _ => format!("{}.{}", at.hop.to.number, at.hop.cursor),
            };
            let write = Write { run: Some(run), ..apply::describe(turn, at, None, &hook.manifest) };
            let evidence = Evidence::new(turn.scope, turn.index);
            let replace = hook.delete_before
                && evidence.decide(hook.manifest.id(), Cause::HookPolicy).is_ok();
            Operation::Hook { write, replace, launched }
        }
        _ => return Status::DONE,
    };
    drive(turn, at, operation)
}

/// The hook that the task runs.
pub(super) fn hook<'a>(at: At, snapshot: &'a Snapshot) -> Option<&'a Hook> {
    let Task::Hook { event, id } = at.task else { return None };
    at.hop.hooks(snapshot, *event).into_iter().find(|hook| hook.manifest.id() == id)
}

fn is_orphaning(turn: &Turn, at: At) -> bool {
    at.hop.purpose == Purpose::Uninstall && turn.me.resolved.policy == DeletionPolicy::Orphan
}

/// The Job or Pod that the task runs, which must be stopped before the hop can be left.
pub(super) fn running(at: At<'_>) -> Option<&ObjectId> {
    match at.task {
        Task::Migrate { job, .. } => job.as_ref(),
        Task::Hook { id, .. } => {
            Some(id).filter(|id| id.kind.is_job() || id.kind.pair() == ("", "Pod"))
        }
        _ => None,
    }
}

pub(super) fn stop(turn: &mut Turn, at: At, id: &ObjectId, force: bool) -> Status {
    drive(turn, at, Operation::Stop { id: id.clone(), force, launched: at.hop.launched })
}

pub(super) fn drive(turn: &mut Turn, at: At, operation: Operation) -> Status {
    // The executor clears a Job's log of the Secrets in the renders that are loaded.
    if running(at).is_some()
        && !at.record.snapshots_in_use().all(|digest| turn.snapshot(digest).is_some())
    {
        return Status::Waiting(describe(at.task));
    }
    let status = match (turn.fault(&Slot::Operation), &turn.seen.task.operation) {
        // Neither can be mended by failing the hop: the one is cleaning up, the other is held already.
        (Some(fault), _) if matches!(at.task, Task::ReleaseJobs { .. }) || at.hop.halted => {
            Status::Waiting(fault.message.clone())
        }
        // A refusal says nothing of a Job that runs on. Taken for its failure, it would run twice.
        (Some(fault), _) if at.hop.launched && is_refusal(fault) => {
            Status::Waiting(fault.message.clone())
        }
        (Some(fault), _) => Status::of(fault),
        (None, Some(Progress::Done { output, backup })) => {
            Status::Done { output: output.clone(), backup: *backup }
        }
        (None, Some(Progress::Withdrawn)) => Status::Withdrawn,
        (None, Some(Progress::Pending(what))) => Status::Waiting(what.clone()),
        (None, Some(Progress::Launched)) if !at.hop.launched => Status::Launched,
        (None, None | Some(Progress::Launched)) => Status::Waiting(describe(at.task)),
    };
    if matches!(status, Status::Waiting(_)) && is_time_to_ask(turn, at) {
        turn.offer(
            Step::Run {
                operation: Box::new(operation),
                namespace: at.record.placement.namespace.clone(),
            },
            Vec::new(),
        );
    }
    status
}

fn is_refusal(fault: &Fault) -> bool {
    fault.retry == Retry::Later && fault.reason != Reason::MigrationFailed
}

pub(super) fn is_time_to_ask(turn: &mut Turn, at: At) -> bool {
    let interval = if at.hop.halted { POLL_WHILE_HELD } else { POLL };
    turn.seen.task.quiet_since.is_none_or(|since| turn.reached(since + interval))
}
