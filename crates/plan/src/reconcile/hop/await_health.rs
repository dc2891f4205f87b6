//! The task that waits until every applied object is healthy.

use stanchion_api::observation::{Observation, Ownership};

use super::{
    apply,
    task::{HopCursor, TaskStatus, describe},
    write,
};
use crate::{
    event::EventReason, reconcile::planner::ComponentPlanner, rules::deletion::RemovalCause,
    state::LiveCache, step::Step,
};

pub(super) fn run(planner: &mut ComponentPlanner, at: HopCursor) -> TaskStatus {
    if !planner.component.policy.wait {
        return TaskStatus::DONE;
    }
    let checking = || TaskStatus::Waiting(describe(at.task));
    let Some(to) = planner.load_snapshot(at.hop.to.snapshot) else { return checking() };
    let diff_target = planner.diff_target(to);

    // A hop that is held only observes.
    if !at.hop.halted
        && let Some(cache) = planner.cache(&diff_target)
    {
        // An object that was deleted since the apply would be waited for in vain.
        let deleted = cache
            .abnormal_objects()
            .filter(|(id, it)| **it == Observation::Absent && at.covers(id));
        let deleted = Vec::from_iter(deleted.filter_map(|(id, _)| to.content.get(id)));
        if !deleted.is_empty() {
            return write::request(planner, at, diff_target, None, deleted);
        }
        replace_stuck_pod(planner, cache);
    }

    let Some(cache) = planner.observe_all(&diff_target) else { return checking() };
    let abnormal = cache.abnormal.iter().filter(|id| at.covers(id));
    let unhealthy = abnormal.filter_map(|id| apply::unless_healthy(id, Some(cache)));
    match unhealthy.min_by_key(|status| !status.is_failed()) {
        // The object's status may still be that of the version that failed.
        Some(TaskStatus::Failed(why)) if at.is_rollback() => TaskStatus::Waiting(why),
        Some(worst) => worst,
        None => TaskStatus::DONE,
    }
}

/// A StatefulSet does not replace a pod that never became ready, even with one that would.
fn replace_stuck_pod(planner: &mut ComponentPlanner, cache: &LiveCache) {
    let evidence = planner.evidence();
    for (_, observation) in cache.abnormal_objects() {
        let Observation::Present(workload) = observation else { continue };
        if workload.ownership != Ownership::This {
            continue;
        }
        for pod in &workload.stuck_pods {
            let cause = RemovalCause::StuckPod { cannot_start: pod.cannot_start };
            let was_replaced = planner.observed.task.removals.contains_key(&pod.id);
            if !was_replaced && evidence.decide(&pod.id, cause).is_ok() {
                let message =
                    format!("deleted {}, which was not ready and stopped its StatefulSet", pod.id);
                let event = EventReason::PodReplaced.with(message);
                planner.request_with(Step::DeletePod(pod.clone()), vec![event]);
            }
        }
    }
}
