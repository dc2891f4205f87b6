//! What runs pods to their end: migration Jobs and hooks.

use serde_json::{Value, json};
use stanchion_api::{
    Fault, Reason, images,
    intent::{Overwrite, Write},
    meta::{self, OwnerLabels},
    observation::{Health, Progress},
};
use stanchion_cluster::{
    Error, HELD_TTL, Patch, Propagation, health, normalize,
    pods::{containers, obstacle},
};
use stanchion_model::{Manifest, Object, ObjectId, abridge, values};

use super::failed;
use crate::execute::Executor;

/// Of a container's log.
const LOG_BYTES: usize = 900;
/// Annotation on a Job that was suspended for good: why that is a failure, or empty if none of its
/// containers ever started. The Job keeps the verdict until the record has it.
const STOPPED: &str = "stanchion.dev/stopped";
/// Annotation on a migration Job that stays suspended until the record says that it exists. So a
/// Job that is gone has either never run, or is known to the record.
const UNRECORDED: &str = "stanchion.dev/unrecorded";

impl Executor {
    pub(super) async fn migration_job(
        &self,
        id: &ObjectId,
        spec: &Value,
        run: &str,
        launched: bool,
    ) -> Result<Progress, Fault> {
        if launched {
            let live = self.launched(id).await?;
            if live.annotation(UNRECORDED).is_some() && live.annotation(STOPPED).is_none() {
                let metadata = json!({"uid": live.uid(), "annotations": {UNRECORDED: null}});
                let start = Patch::merge(json!({"metadata": metadata, "spec": {"suspend": false}}));
                self.cluster()
                    .patch_object(&live, start)
                    .await
                    .map_err(|error| failed(&error, id))?;
            }
            return self.progress(&live).await;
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
        self.owner.stamp(&mut job);
        let mut manifest = Manifest::from(&job);
        images::mirror(
            std::slice::from_mut(&mut manifest),
            &self.session.resolved.spec.mirrors.images,
        );
        let write = Write {
            manifest,
            overwrite: Overwrite::Own,
            recreate: false,
            run: Some(run.to_owned()),
        };
        self.launch(&write, id.namespace.as_deref().unwrap_or_default()).await?;
        Ok(Progress::Launched)
    }

    pub(super) async fn hook(
        &self,
        mut write: Write,
        replace: bool,
        launched: bool,
        namespace: &str,
    ) -> Result<Progress, Fault> {
        let kind = &write.manifest.id().kind;
        if !kind.is_job() && kind.pair() != ("", "Pod") {
            write.run = write.run.filter(|_| replace);
            let live = self.launch(&write, namespace).await?;
            return Ok(match health::of(&live) {
                Health::InProgress(why) if live.id().kind.is_crd() => {
                    Progress::Pending(format!("{}: {why}", live.id()))
                }
                _ => Progress::done(""),
            });
        }
        if launched {
            return self.progress(&self.launched(write.manifest.id()).await?).await;
        }
        self.launch(&write, namespace).await?;
        Ok(Progress::Launched)
    }

    /// The Job or Pod that the record says was created. It is never made again.
    async fn launched(&self, id: &ObjectId) -> Result<Object, Fault> {
        self.session.site.watch(&id.kind);
        let found = self.mine(id).await?;
        found
            .filter(|live| !live.is_terminating() || ending(live).is_some())
            .ok_or_else(|| deleted(id))
    }

    /// Picks up the object of this run, or else makes it.
    async fn launch(&self, write: &Write, namespace: &str) -> Result<Object, Fault> {
        let id = write.manifest.id();
        let found = self.mine(id).await?.filter(|live| {
            write.run.is_some() && live.annotation(meta::RUN) == write.run.as_deref()
        });
        let live = match found {
            Some(live) => live,
            None => self.resource_manager(&[]).put(write, namespace).await?,
        };
        self.session.site.watch(&id.kind);
        Ok(live)
    }

    async fn mine(&self, id: &ObjectId) -> Result<Option<Object>, Fault> {
        let found = self.cluster().find(id).await.map_err(|error| failed(&error, id))?;
        Ok(found.filter(|live| OwnerLabels::of(live) == OwnerLabels::Managed(self.owner.clone())))
    }

    /// The pods of a Job, oldest first, or a Pod itself. `None` if they may not be seen.
    async fn pods(&self, live: &Object) -> Result<Option<Vec<Object>>, Error> {
        if !live.id().kind.is_job() {
            return Ok(Some(vec![live.clone()]));
        }
        let selector = format!("batch.kubernetes.io/controller-uid={}", live.uid());
        let mut pods =
            match self.cluster().list_all("v1", "Pod", live.namespace(), Some(&selector)).await {
                Err(error) if error.is_unauthorized_by_rbac() => return Ok(None),
                listed => listed?,
            };
        pods.sort_by(|a, b| {
            a.text("/metadata/creationTimestamp").cmp(&b.text("/metadata/creationTimestamp"))
        });
        Ok(Some(pods))
    }

    async fn progress(&self, live: &Object) -> Result<Progress, Fault> {
        if let Some(verdict) = live.annotation(STOPPED) {
            return stopped(verdict);
        }
        let id = live.id();
        // Here the pods only add to the message.
        let pods = self.pods(live).await.ok().flatten().unwrap_or_default();
        match (ending(live), pods.last()) {
            (Some(Ok(())), pod) => {
                Ok(Progress::done(format!("{id} succeeded{}", self.last_words(pod).await)))
            }
            (Some(Err(why)), pod) => Err(Reason::MigrationFailed
                .terminal(format!("{id} failed ({why}){}", self.last_words(pod).await))),
            (None, Some(pod)) => Ok(Progress::Pending(match obstacle(pod) {
                Some(why) => format!("{id} cannot start: {why}"),
                None => format!("{id} is running"),
            })),
            (None, None) => {
                Ok(Progress::Pending(format!("{id} has no pod to show yet; its Events say why")))
            }
        }
    }

    /// The exit code and the end of the log, of the container that failed or else of the last one.
    async fn last_words(&self, pod: Option<&Object>) -> String {
        let Some(pod) = pod else { return String::new() };
        let ended = containers(pod).filter_map(|status| {
            let code = status["state"]["terminated"]["exitCode"]
                .as_i64()
                .or(status["lastState"]["terminated"]["exitCode"].as_i64())?;
            Some((status["name"].as_str()?, code))
        });
        let Some((container, code)) = ended.max_by_key(|(_, code)| *code != 0) else {
            return String::new();
        };
        let log = match self.cluster().log_tail(pod, container).await {
            Ok(log) if log.is_empty() => "it printed nothing".to_owned(),
            Ok(log) => format!("its last lines: {}", abridge(&self.scrub_log(&log), LOG_BYTES)),
            Err(error) => format!("its log cannot be read: {error}"),
        };
        format!(": container {container} ended with exit code {code}; {log}")
    }

    pub(super) async fn stop(
        &self,
        id: &ObjectId,
        force: bool,
        launched: bool,
    ) -> Result<Progress, Fault> {
        let Some(live) = self.mine(id).await? else {
            return if launched { Err(deleted(id)) } else { Ok(Progress::Withdrawn) };
        };
        if ending(&live).is_some() || live.annotation(STOPPED).is_some() {
            return self.progress(&live).await;
        }
        let pods = self.pods(&live).await.map_err(|error| failed(&error, id))?;
        let any = |test: fn(&Value) -> bool| {
            pods.as_ref().map(|pods| pods.iter().flat_map(containers).any(test))
        };
        let running = any(|status| status["state"]["running"].is_object());
        let finishing = pods.iter().flatten().any(is_between_containers);
        if !force && (finishing || running.unwrap_or(live["status"]["active"].as_i64() > Some(0))) {
            return Ok(Progress::Pending(format!("{id} is running, and is left to finish")));
        }
        let started = any(|status| {
            !status["state"]["waiting"].is_object() || status["restartCount"].as_i64() > Some(0)
        });
        let words = self.last_words(pods.iter().flatten().last()).await;
        let verdict = match started {
            _ if live.annotation(UNRECORDED).is_some() => String::new(),
            Some(false) if live["status"]["failed"].is_null() => String::new(),
            _ if force => format!("{id} timed out, and was stopped{words}"),
            _ => format!("{id} was stopped before it succeeded{words}"),
        };
        let suspend = Patch::merge(
            json!({"metadata": {"uid": live.uid(), "annotations": {STOPPED: verdict}}, "spec": {"suspend": true}}),
        );
        match id.kind.is_job() {
            true => self.cluster().patch_object(&live, suspend).await.map(drop),
            false => self.cluster().delete(&live, Propagation::Background).await,
        }
        .map_err(|error| failed(&error, id))?;
        stopped(&verdict)
    }

    pub(super) async fn release_jobs(&self, ids: &[ObjectId]) -> Result<Progress, Error> {
        for id in ids {
            let Some(job) = self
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
            self.cluster()
                .patch_object(&job, Patch::merge(json!({"spec": {"ttlSecondsAfterFinished": ttl}})))
                .await?;
        }
        Ok(Progress::done(""))
    }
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
fn ending(live: &Object) -> Option<Result<(), String>> {
    let succeeded = live.text("/status/phase") == Some("Succeeded")
        || live.text("/status/completionTime").is_some();
    match health::of(live) {
        Health::Failed(why) => Some(Err(why)),
        _ => succeeded.then_some(Ok(())),
    }
}

/// Whether all that has run of a pod has just succeeded, and nothing keeps the rest from running.
/// The pod's phase and the Job's conditions lag behind that, and it must not be thrown away meanwhile.
fn is_between_containers(pod: &Object) -> bool {
    let succeeded = |status: &Value| status["state"]["terminated"]["exitCode"] == 0;
    containers(pod).any(succeeded)
        && containers(pod).all(|status| {
            succeeded(status) || status["state"]["waiting"]["reason"] == "PodInitializing"
        })
}
