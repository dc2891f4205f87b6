//! Runs, follows and stops migration Jobs and Helm hooks.

use k8s_openapi::api::{batch::v1::JobStatus, core::v1::PodStatus};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use stanchion_api::{
    Fault, Reason, images,
    intent::{Overwrite, Write},
    meta::{self, OwnerLabels},
    observation::{Health, Progress},
};
use stanchion_cluster::{
    Error, HELD_TTL, Patch, Propagation, health, normalize, pods::start_failure,
};
use stanchion_model::{Manifest, Object, ObjectId, abridge, values};

use super::selection::failed;
use crate::{
    decide::job::{self as decide, StopDecision, UnfinishedJob},
    execute::{context::ExecutionContext, scrub},
};

/// Of a container's log.
const LOG_BYTES: usize = 900;
/// Annotation on a Job that was suspended for good: why that is a failure, or empty if none of its
/// containers ever started. The Job keeps the verdict until the record has it.
const STOPPED: &str = "stanchion.dev/stopped";
/// Annotation on a migration Job that stays suspended until the record says that it exists. So a
/// Job that is gone has either never run, or is known to the record.
const UNRECORDED: &str = "stanchion.dev/unrecorded";

pub(super) async fn run_migration(
    context: &ExecutionContext,
    id: &ObjectId,
    spec: &Value,
    run: &str,
    launched: bool,
) -> Result<Progress, Fault> {
    if launched {
        let live = get_launched(context, id).await?;
        if live.annotation(UNRECORDED).is_some() && live.annotation(STOPPED).is_none() {
            let metadata = json!({"uid": live.uid(), "annotations": {UNRECORDED: null}});
            let start = Patch::merge(json!({"metadata": metadata, "spec": {"suspend": false}}));
            context
                .cluster()
                .patch_object(&live, start)
                .await
                .map_err(|error| failed(&error, id))?;
        }
        return progress(context, &live).await;
    }
    // Whether a failed migration may simply be run again is for its author to say.
    let mut full = json!({"backoffLimit": 0, "template": {"spec": {"restartPolicy": "Never"}}});
    values::merge(&mut full, spec.clone());
    let mut job =
        Object::new("batch/v1", "Job", json!({"name": id.name, "namespace": id.namespace}))
            .with("spec", full);

    if job["spec"]["suspend"] != true {
        job.json_mut()["spec"]["suspend"] = true.into();
        job.set_annotation(UNRECORDED, "true");
    }
    normalize(&mut job);
    context.owner.stamp(&mut job);
    let mut manifest = Manifest::from(&job);
    images::mirror(
        std::slice::from_mut(&mut manifest),
        &context.installation.resolved.spec.mirrors.images,
    );
    let write = Write {
        manifest,
        previous: None,
        overwrite: Overwrite::Own,
        recreate: false,
        run: Some(run.to_owned()),
    };
    launch(context, &write, id.namespace.as_deref().unwrap_or_default()).await?;
    Ok(Progress::Launched)
}

pub(super) async fn run_hook(
    context: &ExecutionContext,
    mut write: Write,
    replace: bool,
    launched: bool,
    namespace: &str,
) -> Result<Progress, Fault> {
    let kind = &write.manifest.id().kind;
    if !kind.is_job() && kind.pair() != ("", "Pod") {
        if !replace {
            write.run = None;
        }
        let live = launch(context, &write, namespace).await?;
        return Ok(match health::of(&live) {
            Health::InProgress(why) if live.id().kind.is_crd() => {
                Progress::Pending(format!("{}: {why}", live.id()))
            }
            _ => Progress::done(""),
        });
    }
    if launched {
        return progress(context, &get_launched(context, write.manifest.id()).await?).await;
    }
    launch(context, &write, namespace).await?;
    Ok(Progress::Launched)
}

/// The Job or Pod that the record says was created. A deleted one is never created again.
async fn get_launched(context: &ExecutionContext, id: &ObjectId) -> Result<Object, Fault> {
    let found = find_owned(context, id).await?;
    context.mark_accessed(&id.kind);
    found
        .filter(|live| !live.is_terminating() || completion(live).is_some())
        .ok_or_else(|| deleted(id))
}

/// Picks up the object of this run, or else creates it.
async fn launch(
    context: &ExecutionContext,
    write: &Write,
    namespace: &str,
) -> Result<Object, Fault> {
    let id = write.manifest.id();
    let found = find_owned(context, id)
        .await?
        .filter(|live| write.run.is_some() && live.annotation(meta::RUN) == write.run.as_deref());
    let live = match found {
        Some(live) => live,
        None => context.resource_manager(&[]).put(write, namespace).await?,
    };
    context.mark_accessed(&id.kind);
    Ok(live)
}

async fn find_owned(context: &ExecutionContext, id: &ObjectId) -> Result<Option<Object>, Fault> {
    let found = context.cluster().find(id).await.map_err(|error| failed(&error, id))?;
    Ok(found.filter(|live| OwnerLabels::of(live) == OwnerLabels::Managed(context.owner.clone())))
}

/// The pods of a Job, oldest first, or a Pod itself. `None` if they may not be seen.
async fn list_pods(
    context: &ExecutionContext,
    live: &Object,
) -> Result<Option<Vec<Object>>, Error> {
    if !live.id().kind.is_job() {
        return Ok(Some(vec![live.clone()]));
    }
    let selector = format!("batch.kubernetes.io/controller-uid={}", live.uid());
    let mut pods =
        match context.cluster().list_all("v1", "Pod", live.namespace(), Some(&selector)).await {
            Err(error) if error.is_unauthorized_by_rbac() => return Ok(None),
            listed => listed?,
        };
    pods.sort_by(|a, b| {
        a.text("/metadata/creationTimestamp").cmp(&b.text("/metadata/creationTimestamp"))
    });
    Ok(Some(pods))
}

async fn progress(context: &ExecutionContext, live: &Object) -> Result<Progress, Fault> {
    if let Some(verdict) = live.annotation(STOPPED) {
        return stopped(verdict);
    }
    let id = live.id();
    // Here the pods only add to the message.
    let pods = list_pods(context, live).await.ok().flatten().unwrap_or_default();
    match (completion(live), pods.last()) {
        (Some(Ok(())), pod) => {
            Ok(Progress::done(format!("{id} succeeded{}", exit_report(context, pod).await)))
        }
        (Some(Err(why)), pod) => Err(Reason::MigrationFailed
            .terminal(format!("{id} failed ({why}){}", exit_report(context, pod).await))),
        (None, Some(pod)) => {
            Ok(Progress::Pending(match start_failure(&typed_status(pod).unwrap_or_default()) {
                Some(why) => format!("{id} cannot start: {why}"),
                None => format!("{id} is running"),
            }))
        }
        (None, None) => {
            Ok(Progress::Pending(format!("{id} has no pod to show yet; its Events say why")))
        }
    }
}

/// The exit code and the end of the log, of the container that failed or else of the last one.
async fn exit_report(context: &ExecutionContext, pod: Option<&Object>) -> String {
    let Some(pod) = pod else { return String::new() };
    let status: PodStatus = typed_status(pod).unwrap_or_default();
    let Some((container, code)) = decide::container_to_quote(&status) else { return String::new() };
    let log = match context.cluster().log_tail(pod, container).await {
        Ok(log) if log.is_empty() => "it printed nothing".to_owned(),
        Ok(log) => {
            let log = scrub::job_log(context.redactor(), &context.snapshots, &log);
            format!("its last lines: {}", abridge(&log, LOG_BYTES))
        }
        Err(error) => format!("its log cannot be read: {error}"),
    };
    format!(": container {container} ended with exit code {code}; {log}")
}

pub(super) async fn stop(
    context: &ExecutionContext,
    id: &ObjectId,
    force: bool,
    launched: bool,
) -> Result<Progress, Fault> {
    let Some(live) = find_owned(context, id).await? else {
        return if launched { Err(deleted(id)) } else { Ok(Progress::Withdrawn) };
    };
    if completion(&live).is_some() || live.annotation(STOPPED).is_some() {
        return progress(context, &live).await;
    }
    let pods = list_pods(context, &live).await.map_err(|error| failed(&error, id))?;
    let job = unfinished(&live, pods.as_deref()).map_err(|error| failed(&error, id))?;
    let decision = decide::stop(&job, force);
    tracing::debug!(job = %id, force, ?decision, "asked to stop a Job");
    let verdict = match decision {
        StopDecision::LetFinish => {
            return Ok(Progress::Pending(format!("{id} is running, and is left to finish")));
        }
        StopDecision::StopWithoutEffect => String::new(),
        StopDecision::StopAsFailed => {
            let report = exit_report(context, pods.iter().flatten().last()).await;
            if force {
                format!("{id} timed out, and was stopped{report}")
            } else {
                format!("{id} was stopped before it succeeded{report}")
            }
        }
    };
    let suspend = Patch::merge(
        json!({"metadata": {"uid": live.uid(), "annotations": {STOPPED: verdict}}, "spec": {"suspend": true}}),
    );
    let result = if id.kind.is_job() {
        context.cluster().patch_object(&live, suspend).await.map(drop)
    } else {
        context.cluster().delete(&live, Propagation::Background).await
    };
    result.map_err(|error| failed(&error, id))?;
    stopped(&verdict)
}

/// Gives Jobs the `ttlSecondsAfterFinished` that was held back until their end had been seen.
pub(super) async fn restore_ttls(
    context: &ExecutionContext,
    ids: &[ObjectId],
) -> Result<Progress, Error> {
    for id in ids {
        let Some(job) = context
            .cluster()
            .find(id)
            .await?
            .filter(|job| job["spec"]["ttlSecondsAfterFinished"].is_null())
        else {
            continue;
        };
        let Some(ttl) = job.annotation(HELD_TTL).and_then(|ttl| ttl.parse::<i64>().ok()) else {
            continue;
        };
        context
            .cluster()
            .patch_object(&job, Patch::merge(json!({"spec": {"ttlSecondsAfterFinished": ttl}})))
            .await?;
    }
    Ok(Progress::done(""))
}

fn deleted(id: &ObjectId) -> Fault {
    Reason::MigrationFailed.terminal(format!(
        "{id} was deleted before its end was seen, and may have done part of its work"
    ))
}

fn stopped(verdict: &str) -> Result<Progress, Fault> {
    if verdict.is_empty() {
        Ok(Progress::Withdrawn)
    } else {
        Err(Reason::MigrationFailed.terminal(verdict))
    }
}

/// How a Job or Pod ended, if it has.
fn completion(live: &Object) -> Option<Result<(), String>> {
    let succeeded = live.text("/status/phase") == Some("Succeeded")
        || live.text("/status/completionTime").is_some();
    match health::of(live) {
        Health::Failed(why) => Some(Err(why)),
        _ => succeeded.then_some(Ok(())),
    }
}

fn unfinished(live: &Object, pods: Option<&[Object]>) -> Result<UnfinishedJob, Error> {
    let status = if live.id().kind.is_job() { typed_status(live)? } else { JobStatus::default() };
    let pods = pods.map(|pods| pods.iter().map(typed_status).collect()).transpose()?;
    Ok(UnfinishedJob { status, pods, never_resumed: live.annotation(UNRECORDED).is_some() })
}

/// Only the status is typed. A spec is the user's, and may have fields of a newer Kubernetes.
fn typed_status<T: DeserializeOwned + Default>(object: &Object) -> Result<T, Error> {
    let status = Option::<T>::deserialize(&object["status"]);
    let garbled = |_| Error::Garbled(format!("unexpected status of {}", object.id()));
    Ok(status.map_err(garbled)?.unwrap_or_default())
}
