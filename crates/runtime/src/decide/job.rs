//! Whether a Job or hook Pod may be stopped, and whether it may have had an effect by then.

use k8s_openapi::api::{
    batch::v1::JobStatus,
    core::v1::{ContainerState, ContainerStatus, PodStatus},
};

/// What is known of a Job or hook Pod that has not ended.
#[derive(Default)]
pub(crate) struct UnfinishedJob {
    /// Empty for a Pod.
    pub status: JobStatus,
    /// `None` if the ServiceAccount may not list pods.
    pub pods: Option<Vec<PodStatus>>,
    /// The Job was created suspended, and has not been started since.
    pub never_resumed: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) enum StopDecision {
    LetFinish,
    /// No container ever started, so the step counts as not run.
    StopWithoutEffect,
    /// Part of the work may be done, so the step counts as failed.
    StopAsFailed,
}

/// `force`: the step has timed out.
pub(crate) fn stop(job: &UnfinishedJob, force: bool) -> StopDecision {
    if !force && is_running(job) {
        StopDecision::LetFinish
    } else if may_have_had_effect(job) {
        StopDecision::StopAsFailed
    } else {
        StopDecision::StopWithoutEffect
    }
}

fn is_running(job: &UnfinishedJob) -> bool {
    let Some(pods) = &job.pods else { return job.status.active > Some(0) };
    let runs = |container| state(container).is_some_and(|state| state.running.is_some());
    pods.iter().any(|pod| containers(pod).any(runs) || is_between_containers(pod))
}

fn may_have_had_effect(job: &UnfinishedJob) -> bool {
    if job.never_resumed {
        return false;
    }
    let Some(pods) = &job.pods else { return true };
    let has_started = |container: &ContainerStatus| {
        container.restart_count > 0 || state(container).is_none_or(|state| state.waiting.is_none())
    };
    // A pod that failed may have been deleted since.
    job.status.failed.is_some() || pods.iter().flat_map(containers).any(has_started)
}

/// Whether all that has run of a pod has just succeeded, and nothing keeps the rest from running.
/// The pod's phase and the Job's conditions lag behind that, and the work must not be thrown away.
fn is_between_containers(pod: &PodStatus) -> bool {
    let succeeded = |container| state(container).and_then(exit_code) == Some(0);
    let is_next = |container| {
        let waiting = state(container).and_then(|state| state.waiting.as_ref());
        waiting.is_some_and(|waiting| waiting.reason.as_deref() == Some("PodInitializing"))
    };
    containers(pod).any(succeeded) && containers(pod).all(|it| succeeded(it) || is_next(it))
}

/// The container whose log to quote, with its exit code: the last that failed, else the last that ended.
pub(crate) fn container_to_quote(pod: &PodStatus) -> Option<(&str, i32)> {
    let ended = containers(pod).filter_map(|container| {
        let code =
            [&container.state, &container.last_state].into_iter().flatten().find_map(exit_code)?;
        Some((container.name.as_str(), code))
    });
    ended.max_by_key(|(_, code)| *code != 0)
}

fn containers(pod: &PodStatus) -> impl Iterator<Item = &ContainerStatus> {
    pod.init_container_statuses.iter().chain(&pod.container_statuses).flatten()
}

fn state(container: &ContainerStatus) -> Option<&ContainerState> {
    container.state.as_ref()
}

fn exit_code(state: &ContainerState) -> Option<i32> {
    Some(state.terminated.as_ref()?.exit_code)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{StopDecision::*, *};

    fn job_with(containers: Value) -> UnfinishedJob {
        let pod = serde_json::from_value(json!({"containerStatuses": containers})).unwrap();
        UnfinishedJob { pods: Some(vec![pod]), ..UnfinishedJob::default() }
    }

    #[test]
    fn a_job_had_no_effect_only_if_no_container_is_known_to_have_started() {
        let waiting =
            |restarts| job_with(json!([{"state": {"waiting": {}}, "restartCount": restarts}]));
        assert_eq!(stop(&waiting(0), false), StopWithoutEffect);
        assert_eq!(stop(&waiting(1), false), StopAsFailed);

        let mut retried = waiting(0);
        retried.status.failed = Some(1);
        assert_eq!(stop(&retried, false), StopAsFailed);
    }

    #[test]
    fn work_in_progress_is_stopped_only_by_force() {
        let running = job_with(json!([{"state": {"running": {}}}]));
        let between = job_with(json!([
            {"state": {"terminated": {"exitCode": 0}}},
            {"state": {"waiting": {"reason": "PodInitializing"}}},
        ]));
        for job in [running, between] {
            assert_eq!([stop(&job, false), stop(&job, true)], [LetFinish, StopAsFailed]);
        }
    }

    #[test]
    fn pods_that_cannot_be_listed_may_have_run_unless_the_job_was_never_resumed() {
        let mut job = UnfinishedJob::default();
        assert_eq!(stop(&job, false), StopAsFailed);
        job.never_resumed = true;
        assert_eq!(stop(&job, true), StopWithoutEffect);
        job.status.active = Some(1);
        assert_eq!(stop(&job, false), LetFinish);
    }

    #[test]
    fn the_container_that_failed_is_quoted() {
        let job = job_with(json!([
            {"name": "a", "lastState": {"terminated": {"exitCode": 3}}},
            {"name": "b", "state": {"terminated": {"exitCode": 0}}},
        ]));
        assert_eq!(container_to_quote(&job.pods.unwrap()[0]), Some(("a", 3)));
    }
}
