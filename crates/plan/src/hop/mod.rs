//! Carries a recorded hop through its tasks, one commit after each.

mod apply;
mod failure;
mod interruption;
mod operation;
mod progress;
mod removal;
mod rollback;

use stanchion_api::{
    Fault, Phase, Reason, Retry,
    observation::{Progress, VersionDrop},
    state::{Hop, Purpose, Record, Task},
};
use stanchion_model::{Digest, Duration, ObjectId};

pub(crate) use self::{
    failure::rollback_barrier,
    progress::note_intent,
    removal::{can_prune_now, delete_failed_hook, look_again_at},
};
use self::{
    interruption::{cut_short, is_superseded},
    progress::complete,
};
use crate::{ComponentReport, EventReason, rename, turn::Turn};

/// Where the task at the cursor stands.
enum Status {
    Done {
        output: String,
        backup: Option<Digest>,
    },
    /// What it is doing or waiting for.
    Waiting(String),
    /// Finalizers or a refusal hold up a removal, which no timeout can mend.
    Blocked(String),
    /// It was stopped before it had any effect.
    Withdrawn,
    /// Its Job or Pod exists, and the record does not say so yet.
    Launched,
    /// A rollback is done with all but these objects, each with why.
    DoneExcept(Vec<(ObjectId, String)>),
    Failed(String),
}

impl Status {
    const DONE: Self = Self::Done { output: String::new(), backup: None };

    /// A transient fault is waited out, until the timeout. Any other fails the task.
    fn of(fault: &Fault) -> Self {
        match fault.retry {
            Retry::Soon => Self::Waiting(fault.message.clone()),
            Retry::Later | Retry::Never => Self::Failed(fault.message.clone()),
        }
    }
}

/// A hop, at one of its tasks.
#[derive(Clone, Copy)]
struct At<'a> {
    record: &'a Record,
    hop: &'a Hop,
    task: &'a Task,
}

pub(crate) fn advance(turn: &mut Turn, record: &Record, hop: &Hop) -> ComponentReport {
    let (phase, doing) = match hop.purpose {
        Purpose::Advance if hop.from.is_none() => {
            (Phase::Installing, format!("installing {}", hop.to.version))
        }
        Purpose::Advance => (Phase::Upgrading, format!("moving to {}", hop.to.version)),
        Purpose::Rollback => (Phase::RollingBack, format!("rolling back to {}", hop.to.version)),
        Purpose::DeferredPrune => {
            (Phase::Upgrading, format!("finishing the move to {}", hop.to.version))
        }
        Purpose::Uninstall => (Phase::Uninstalling, "uninstalling".to_owned()),
    };
    let report =
        |reason, what: &str| ComponentReport::unready(phase, reason, format!("{doing}: {what}"));
    let Some(task) = hop.task() else {
        return ComponentReport::unready(
            Phase::Failed,
            Reason::StateUnreadable,
            "the recorded hop has no task left; restore the state Secrets",
        );
    };
    if !record.former_names.is_empty() {
        rename::relabel(turn, record);
        return report(Reason::Progressing, "marking its objects with its new name");
    }
    let at = At { record, hop, task };
    let limit = time_limit(turn, task);
    let overdue = (turn.seen.spent > limit.get()).then_some(limit);
    turn.decision.timed = overdue.is_none();
    let superseded = is_superseded(turn, hop);

    let status = match operation::running(at).filter(|_| superseded || overdue.is_some()) {
        Some(id) => operation::stop(turn, at, id, overdue.is_some()),
        None if superseded && !matches!(turn.seen.task.operation, Some(Progress::Done { .. })) => {
            cut_short(turn, at, false);
            return report(Reason::Progressing, "stopping, as something else is now asked for");
        }
        None => pursue(turn, at),
    };
    let timed_out = |limit: Duration, what: &str| format!("timed out after {limit}: {what}");
    match (status, overdue) {
        (Status::Done { output, backup }, _) => complete(turn, at, output, backup, None),
        (Status::Failed(cause), _) => failure::fail(turn, at, &cause, true),
        (Status::DoneExcept(objects), _) => rollback::leave_behind(turn, at, objects),
        (Status::Launched, _) => {
            let hop = Some(Hop { launched: true, ..hop.clone() });
            turn.commit(Record { hop, ..record.clone() }, None, Vec::new());
        }
        // The new version is in place by now, and a rollback would not help. A Job that cannot be
        // given its time to live is pruned by a later hop.
        (Status::Waiting(_), Some(_)) if matches!(task, Task::ReleaseJobs { .. }) => {
            complete(turn, at, String::new(), None, None);
        }
        (Status::Waiting(what), Some(limit))
            if matches!(task, Task::Prune | Task::Remove | Task::RemoveRemaining) =>
        {
            return report(Reason::DeletionBlocked, &format!("after {limit}, still {what}"));
        }
        (Status::Withdrawn, None) => cut_short(turn, at, true),
        (Status::Withdrawn, Some(limit)) => {
            let what = turn.seen.task.waiting_for.as_deref().unwrap_or("it never started");
            failure::fail(turn, at, &timed_out(limit, what), false);
        }
        (Status::Waiting(what), Some(limit))
            if operation::running(at).is_none() && turn.seen.step.is_none() =>
        {
            turn.decision.step = None;
            failure::fail(turn, at, &timed_out(limit, &what), true);
        }
        (Status::Waiting(what), _) => return report(Reason::Progressing, &what),
        (Status::Blocked(what), _) => {
            turn.decision.timed = false;
            return report(Reason::DeletionBlocked, &what);
        }
    }
    report(Reason::Progressing, &describe(task))
}

fn pursue(turn: &mut Turn, at: At) -> Status {
    match at.task {
        Task::ApplyPrerequisites { .. } => apply::foundations(turn, at),
        Task::Recheck { .. } if at.hop.purpose == Purpose::Rollback => rollback::check(turn, at),
        Task::Recheck { crds_only } => apply::recheck(turn, at, *crds_only),
        Task::Apply { .. } => apply::everything(turn, at),
        Task::AwaitHealth => apply::health(turn, at),
        Task::RenderAgain => Status::Withdrawn,
        Task::ClearHooks { .. } | Task::Prune | Task::Remove | Task::RemoveRemaining => {
            removal::run(turn, at)
        }
        _ => operation::run(turn, at),
    }
}

/// Lets a hop that is held for want of health carry on once it is healthy.
pub(crate) fn recover(turn: &mut Turn, record: &Record, hop: &Hop) {
    let Some(task @ (Task::AwaitHealth | Task::Verify { .. })) = hop.task() else { return };
    if matches!(pursue(turn, At { record, hop, task }), Status::Done { .. }) {
        let resumed = Record {
            hop: Some(Hop { halted: false, ..hop.clone() }),
            // What was rolled back stays failed, and is not tried again.
            failure: record.failure.clone().filter(|_| hop.purpose == Purpose::Rollback),
            ..record.clone()
        };
        let notice =
            EventReason::Recovered.with(format!("{} became healthy after all", hop.to.version));
        turn.commit(resumed, None, vec![notice]);
    }
}

pub(crate) fn is_between_renders(hop: &Hop) -> bool {
    hop.task() == Some(&Task::RenderAgain)
}

/// Whether a hop only brings a chart's CRDs, and another with a new render is to follow.
pub(crate) fn renders_again(hop: &Hop) -> bool {
    hop.tasks.last() == Some(&Task::RenderAgain)
}

/// Fails a hop whose second render, or the preflight of that, has failed.
pub(crate) fn fail_between_renders(turn: &mut Turn, record: &Record, hop: &Hop, cause: &str) {
    failure::fail(turn, At { record, hop, task: &Task::RenderAgain }, cause, true);
}

fn describe(task: &Task) -> String {
    match task {
        Task::DropVersions(VersionDrop { crd, .. }) => {
            format!("migrating the stored objects of {crd}")
        }
        Task::Migrate { key, .. } => format!("running {key}"),
        Task::Hook { id, .. } => format!("running the hook {id}"),
        Task::ScaleDown { .. } => "stopping the old pods".to_owned(),
        Task::Recheck { .. } => "running preflight again".to_owned(),
        Task::ApplyPrerequisites { .. } | Task::RenderAgain | Task::Apply { .. } => {
            "applying".to_owned()
        }
        Task::AwaitHealth | Task::Verify { .. } => "checking health".to_owned(),
        Task::ReleaseJobs { .. } | Task::ClearHooks { .. } | Task::Prune => {
            "cleaning up".to_owned()
        }
        Task::Remove | Task::RemoveRemaining => "removing objects".to_owned(),
        Task::Unknown(_) => "waiting for a newer Stanchion".to_owned(),
    }
}

fn time_limit(turn: &Turn, task: &Task) -> Duration {
    let me = turn.me;
    match task {
        Task::Migrate { timeout: Some(own), .. } => *own,
        // A short timeout should fail a bad upgrade of the operator, not its rollback.
        _ if me.is_operator()
            && me.active_hop().is_some_and(|it| it.purpose == Purpose::Rollback) =>
        {
            stanchion_api::Component::default().time_limit()
        }
        _ => me.time_limit(),
    }
}
