//! Carries a recorded hop through its tasks, with one commit after each.

mod apply;
mod await_health;
mod failure;
mod operation;
mod progress;
mod recheck;
mod refusal;
mod removal;
mod rollback;
mod rollback_message;
mod task;
mod write;

use stanchion_api::{
    Phase, Reason,
    observation::Progress,
    state::{Hop, Purpose, Record, Task},
};
use stanchion_model::Duration;

use self::{
    progress::TaskOutput,
    task::{HopCursor, TaskEffect, TaskStatus, describe},
};
pub(super) use self::{
    progress::record_migration_start,
    removal::{can_prune_now, delete_failed_hook, poll_other_namespace},
};
use super::{planner::ComponentPlanner, rename};
use crate::{
    decision::ComponentReport, event::EventReason, rules::interruption, step::Operation,
    view::ComponentView,
};

pub(super) fn advance(
    planner: &mut ComponentPlanner,
    record: &Record,
    hop: &Hop,
) -> ComponentReport {
    let report = |reason, what: &str| {
        let (phase, doing) = phase(hop);
        ComponentReport::unready(phase, reason, format!("{doing}: {what}"))
    };
    let Some(task) = hop.task() else {
        let message = "the recorded hop has no task left; restore the state Secrets";
        return ComponentReport::unready(Phase::Failed, Reason::StateUnreadable, message);
    };
    if !record.former_names.is_empty() {
        rename::relabel(planner, record);
        return report(Reason::Progressing, "marking its objects with its new name");
    }

    let at = HopCursor { record, hop, task };
    let limit = timeout(planner.component, at);
    let has_timed_out = planner.observed.elapsed > limit.get();
    planner.decision.timed = !has_timed_out;
    let is_superseded = interruption::is_superseded(planner.namespace, planner.component, hop);
    let is_done = matches!(planner.observed.task.operation, Some(Progress::Done { .. }));

    let status = match at.job_or_pod() {
        // A Job or Pod must be stopped before the hop can be left.
        Some(id) if is_superseded || has_timed_out => {
            operation::stop(planner, at, id, has_timed_out)
        }
        _ if is_superseded && !is_done => {
            progress::interrupt(planner, at, TaskEffect::Possible);
            return report(Reason::Progressing, "stopping, as something else is now asked for");
        }
        _ => run_task(planner, at),
    };

    let timed_out = |what: &str| format!("timed out after {limit}: {what}");
    match status {
        TaskStatus::Done { output, backup } => {
            progress::complete(planner, at, TaskOutput { output, backup, save: None })
        }
        TaskStatus::DoneExcept(objects) => rollback::complete_without(planner, at, objects),
        TaskStatus::Failed(cause) => failure::fail(planner, at, &cause, TaskEffect::Possible),
        TaskStatus::Launched => {
            let hop = Some(Hop { launched: true, ..hop.clone() });
            planner.commit(Record { hop, ..record.clone() });
        }
        TaskStatus::Withdrawn if has_timed_out => {
            let what = planner.observed.task.waiting_for.as_deref().unwrap_or("it never started");
            failure::fail(planner, at, &timed_out(what), TaskEffect::None);
        }
        TaskStatus::Withdrawn => progress::interrupt(planner, at, TaskEffect::None),
        TaskStatus::Blocked(what) => {
            planner.decision.timed = false;
            return report(Reason::DeletionBlocked, &what);
        }
        TaskStatus::Waiting(what) if !has_timed_out => return report(Reason::Progressing, &what),
        TaskStatus::Waiting(what) => match task {
            // The new version is in place by now, and a rollback would not help. A later hop prunes
            // a Job that could not be given its time to live.
            Task::ReleaseJobs { .. } => progress::complete(planner, at, TaskOutput::default()),
            Task::Prune | Task::Remove | Task::RemoveRemaining => {
                return report(Reason::DeletionBlocked, &format!("after {limit}, still {what}"));
            }
            // The Job is being stopped, or the running step may yet complete the task.
            _ if at.job_or_pod().is_some() || planner.is_busy() => {
                return report(Reason::Progressing, &what);
            }
            _ => failure::fail(planner, at, &timed_out(&what), TaskEffect::Possible),
        },
    }
    report(Reason::Progressing, &describe(task))
}

fn run_task(planner: &mut ComponentPlanner, at: HopCursor) -> TaskStatus {
    match at.task {
        Task::Recheck { .. } if at.hop.purpose == Purpose::Rollback => rollback::check(planner, at),
        Task::Recheck { crds_only } => recheck::run(planner, at, *crds_only),
        Task::ApplyPrerequisites { .. } => apply::prerequisites(planner, at),
        // The hop halts here, and `prepare` starts another with a new render.
        Task::RenderAgain => TaskStatus::Withdrawn,
        Task::Apply { .. } => apply::all(planner, at),
        Task::AwaitHealth => await_health::run(planner, at),
        Task::ClearHooks { .. } | Task::Prune | Task::Remove | Task::RemoveRemaining => {
            removal::run(planner, at)
        }
        Task::DropVersions(drop) => {
            operation::poll(planner, at, Operation::DropVersions(drop.clone()))
        }
        Task::Migrate { key, action, job, .. } => {
            operation::migrate(planner, at, key, action, job.as_ref())
        }
        Task::Hook { .. } => operation::run_hook(planner, at),
        Task::ScaleDown { action } => operation::act(planner, at, action, String::new()),
        Task::Verify { .. } if !planner.component.policy.wait => TaskStatus::DONE,
        Task::Verify { rules } => operation::poll(planner, at, Operation::Verify(rules.clone())),
        Task::ReleaseJobs { ids } => {
            operation::poll(planner, at, Operation::ReleaseJobs(ids.clone()))
        }
        // `ComponentState::UnknownTask` comes before any state that runs a task.
        Task::Unknown(_) => TaskStatus::Waiting(describe(at.task)),
    }
}

/// Lets a hop that was held for lack of health go on once the component is healthy.
pub(super) fn resume_if_healthy(planner: &mut ComponentPlanner, record: &Record, hop: &Hop) {
    let Some(task @ (Task::AwaitHealth | Task::Verify { .. })) = hop.task() else { return };
    if !matches!(run_task(planner, HopCursor { record, hop, task }), TaskStatus::Done { .. }) {
        return;
    }
    let mut resumed = Record { hop: Some(Hop { halted: false, ..hop.clone() }), ..record.clone() };
    // An upgrade that was rolled back stays failed, and is not tried again.
    if hop.purpose != Purpose::Rollback {
        resumed.failure = None;
    }
    let event = EventReason::Recovered.with(format!("{} became healthy after all", hop.to.version));
    planner.commit_with(resumed, None, vec![event]);
}

/// Fails a hop whose second render, or the preflight of that, has failed.
pub(super) fn fail_between_renders(
    planner: &mut ComponentPlanner,
    record: &Record,
    hop: &Hop,
    cause: &str,
) {
    let at = HopCursor { record, hop, task: &Task::RenderAgain };
    failure::fail(planner, at, cause, TaskEffect::Possible);
}

fn phase(hop: &Hop) -> (Phase, String) {
    let version = &hop.to.version;
    match hop.purpose {
        Purpose::Advance if hop.from.is_none() => {
            (Phase::Installing, format!("installing {version}"))
        }
        Purpose::Advance => (Phase::Upgrading, format!("moving to {version}")),
        Purpose::Rollback => (Phase::RollingBack, format!("rolling back to {version}")),
        Purpose::DeferredPrune => (Phase::Upgrading, format!("finishing the move to {version}")),
        Purpose::Uninstall => (Phase::Uninstalling, "uninstalling".to_owned()),
    }
}

fn timeout(component: &ComponentView, at: HopCursor) -> Duration {
    match at.task {
        Task::Migrate { timeout: Some(own), .. } => *own,
        _ if at.hop.purpose == Purpose::Rollback => component.policy.rollback_timeout,
        _ => component.policy.timeout,
    }
}
