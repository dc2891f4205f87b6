//! Carries a recorded hop through its tasks, one commit after each.

mod apply;
mod chore;
mod failure;
mod interruption;
mod progress;
mod removal;

use stanchion_api::{
    Fault, Phase, Reason, Retry,
    sight::{Progress, VersionDrop},
    state::{Hop, Purpose, Record, Task},
};
use stanchion_model::{Digest, Duration};

pub(crate) use self::{failure::crossed, progress::note_intent};
use self::{
    interruption::{cut_short, is_superseded},
    progress::{arrive_unpruned, complete},
};
use crate::{Notice, Report, turn::Turn};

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
    /// A prune that must wait for a sibling to be mended, and need not hold up the hop.
    PutOff,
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

pub(crate) fn advance(turn: &mut Turn, record: &Record, hop: &Hop) -> Report {
    let (phase, doing) = match hop.purpose {
        Purpose::Advance if hop.from.is_none() => {
            (Phase::Installing, format!("installing {}", hop.to.version))
        }
        Purpose::Advance => (Phase::Upgrading, format!("moving to {}", hop.to.version)),
        Purpose::Rollback => (Phase::RollingBack, format!("rolling back to {}", hop.to.version)),
        Purpose::Tidy => (Phase::Upgrading, format!("finishing the move to {}", hop.to.version)),
        Purpose::Uninstall => (Phase::Uninstalling, "uninstalling".to_owned()),
    };
    let report = |reason, what: &str| Report::unready(phase, reason, format!("{doing}: {what}"));
    let Some(task) = hop.task() else {
        return Report::unready(
            Phase::Failed,
            Reason::StateUnreadable,
            "the recorded hop has no task left; restore the state Secrets",
        );
    };
    let at = At { record, hop, task };
    let limit = time_limit(turn, task);
    turn.decision.timed = limit.is_some();
    let overdue = limit.filter(|limit| turn.seen.spent > limit.get());
    let superseded = is_superseded(turn, hop);

    let status = match chore::running(at).filter(|_| superseded || overdue.is_some()) {
        Some(id) => chore::stop(turn, at, id, overdue.is_some()),
        None if superseded && !matches!(turn.seen.task.chore, Some(Progress::Done { .. })) => {
            cut_short(turn, at, false);
            return report(Reason::Progressing, "stopping, as something else is now asked for");
        }
        None => pursue(turn, at),
    };
    let timed_out = |limit: Duration, what: &str| format!("timed out after {limit}: {what}");
    match (status, overdue) {
        (Status::Done { output, backup }, _) => complete(turn, at, output, backup),
        (Status::Failed(cause), _) => failure::fail(turn, at, &cause, true),
        (Status::PutOff, _) => arrive_unpruned(turn, at),
        (Status::Withdrawn, None) => cut_short(turn, at, true),
        (Status::Withdrawn, Some(limit)) => {
            let what = turn.seen.task.waiting_for.as_deref().unwrap_or("it never started");
            failure::fail(turn, at, &timed_out(limit, what), false);
        }
        (Status::Waiting(what), Some(limit))
            if chore::running(at).is_none() && turn.seen.step.is_none() =>
        {
            turn.decision.step = None;
            failure::fail(turn, at, &timed_out(limit, &what), true);
        }
        (Status::Waiting(what), _) => return report(Reason::Progressing, &what),
        (Status::Blocked(what), _) => return report(Reason::DeletionBlocked, &what),
    }
    report(Reason::Progressing, &describe(task))
}

fn pursue(turn: &mut Turn, at: At) -> Status {
    match at.task {
        Task::LayFoundations { .. } => apply::foundations(turn, at),
        Task::Recheck { crds_only } => apply::recheck(turn, at, *crds_only),
        Task::Apply { .. } => apply::everything(turn, at),
        Task::AwaitHealth => apply::health(turn, at),
        Task::RenderAgain => Status::Withdrawn,
        Task::ClearHooks { .. } | Task::Prune | Task::Remove | Task::Vacate => {
            removal::run(turn, at)
        }
        _ => chore::run(turn, at),
    }
}

/// Lets a hop that is held for want of health carry on once it is healthy.
pub(crate) fn recover(turn: &mut Turn, record: &Record, hop: &Hop) {
    let Some(task @ (Task::AwaitHealth | Task::Verify { .. })) = hop.task() else { return };
    if matches!(pursue(turn, At { record, hop, task }), Status::Done { .. }) {
        let resumed = Record {
            hop: Some(Hop { halted: false, ..hop.clone() }),
            failure: None,
            ..record.clone()
        };
        let notice =
            Notice::new("Recovered", format!("{} became healthy after all", hop.to.version));
        turn.commit(resumed, None, vec![notice]);
    }
}

pub(crate) fn is_between_renders(hop: &Hop) -> bool {
    hop.task() == Some(&Task::RenderAgain)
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
        Task::LayFoundations { .. } | Task::RenderAgain | Task::Apply { .. } => {
            "applying".to_owned()
        }
        Task::AwaitHealth | Task::Verify { .. } => "checking health".to_owned(),
        Task::ReleaseJobs { .. } | Task::ClearHooks { .. } | Task::Prune => {
            "cleaning up".to_owned()
        }
        Task::Remove | Task::Vacate => "removing objects".to_owned(),
        Task::Unknown(_) => "waiting for a newer Stanchion".to_owned(),
    }
}

/// Cleaning up has no timeout: the new version is in place by then, and a rollback would not help.
fn time_limit(turn: &Turn, task: &Task) -> Option<Duration> {
    match task {
        Task::ReleaseJobs { .. } | Task::Prune | Task::Remove | Task::Vacate => None,
        Task::Migrate { timeout: Some(own), .. } => Some(*own),
        _ => {
            // A short timeout is for giving up on a bad operator, not on getting rid of it.
            let rescues = turn.me.is_operator()
                && turn.me.active_hop().is_some_and(|hop| hop.purpose == Purpose::Rollback);
            let listed =
                turn.me.declared.components.get(&turn.me.owner.component).filter(|_| !rescues);
            Some(listed.map_or_else(
                || stanchion_api::Component::default().time_limit(),
                |listed| listed.spec.time_limit(),
            ))
        }
    }
}
