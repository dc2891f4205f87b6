//! Server-side apply, of one object that the component may write.

use std::time::Duration;

use serde_json::json;
use stanchion_api::{
    Fault, Reason,
    intent::{Overwrite, Write},
    meta,
    observation::LiveStatus,
};
use stanchion_model::{Object, ObjectId, Redactor};
use tokio::time::{Instant, sleep};

use crate::{
    Error, Patch, Rejection, ResourceManager,
    decide::{self, WriteDecision},
    drift, orphan,
    rejection::Irreplaceable,
    replacement::may_be_immutable,
};

/// Annotation: a Job's `ttlSecondsAfterFinished`, held back so that it cannot vanish unread.
pub const HELD_TTL: &str = "stanchion.dev/ttl-seconds-after-finished";

/// A write races with status updates when it must name a `resourceVersion`.
pub(crate) const TRIES: usize = 4;

/// A later step cannot read what a replacement carries over, so this one waits for a finalizer, such
/// as the one that orphans a StatefulSet's claims.
const FINALIZER_WAIT: Duration = Duration::from_secs(10);

enum ApplyError {
    Api(Error),
    Rejected(Rejection),
    Fault(Fault),
}

impl From<Error> for ApplyError {
    fn from(error: Error) -> Self {
        Self::Api(error)
    }
}

impl ResourceManager<'_> {
    /// `namespace` is the component's own, which is created again if it was deleted.
    pub async fn apply(&self, write: &Write, namespace: &str) -> Result<LiveStatus, Fault> {
        let desired = body(write);
        let applied = self.write(write, &desired, namespace).await?;
        self.observation(&desired, &applied).await.map_err(|error| fault(error.into(), &desired))
    }

    /// Like [`Self::apply`], and gives the live object.
    pub async fn put(&self, write: &Write, namespace: &str) -> Result<Object, Fault> {
        self.write(write, &body(write), namespace).await
    }

    async fn write(
        &self,
        write: &Write,
        desired: &Object,
        namespace: &str,
    ) -> Result<Object, Fault> {
        let mut result = self.try_write(write, desired).await;
        for _ in 1..TRIES {
            match &result {
                Err(ApplyError::Api(error)) if error.is_conflict() => {}
                Err(ApplyError::Api(error))
                    if error.lacks_namespace() && desired.namespace() == Some(namespace) =>
                {
                    self.ensure_namespace(namespace)
                        .await
                        .map_err(|error| fault(error.into(), desired))?;
                }
                _ => break,
            }
            result = self.try_write(write, desired).await;
        }
        match result {
            Ok(applied) => Ok(applied),
            Err(ApplyError::Api(error)) => Err(fault(self.diagnose(error, desired).await, desired)),
            Err(ApplyError::Rejected(rejection)) => Err(fault(rejection, desired)),
            Err(ApplyError::Fault(fault)) => Err(fault),
        }
    }

    async fn try_write(&self, write: &Write, desired: &Object) -> Result<Object, ApplyError> {
        let id = write.manifest.id();
        let Some(live) = self.cluster.get(desired.api_version(), id).await? else {
            return Ok(self.create_by_apply(desired).await?);
        };
        if live.is_terminating() {
            return Err(retry_soon(id, "is being deleted, and is made again once it has gone"));
        }
        match decide::write(self.name_on(&live), &live, write.overwrite) {
            WriteDecision::Write => {}
            WriteDecision::UseAsItIs => return Ok(live),
            WriteDecision::Refuse(owner) => {
                let whose = owner.map_or("someone else".to_owned(), |owner| owner.to_string());
                let message = format!("{id} belongs to {whose}");
                return Err(ApplyError::Fault(Reason::OwnershipConflict.persistent(message)));
            }
        }

        // A new record counts its runs from the start, so a hook that was let go may have this one's name.
        let was_let_go = live.annotation("helm.sh/hook").is_some()
            && !matches!(meta::OwnerLabels::of(&live), meta::OwnerLabels::Managed(_));
        let runs_again = write.run.is_some()
            && (live.annotation(meta::RUN) != write.run.as_deref() || was_let_go);
        if runs_again
            && id.kind.is_job()
            && live["status"]["ready"].as_i64().is_some_and(|ready| ready > 0)
        {
            return Err(retry_soon(
                id,
                "is still running from before, and runs again once it has ended",
            ));
        }
        // Nothing is deleted until a dry run has admitted what takes its place.
        if runs_again && !id.kind.holds_data() {
            self.try_replacement(desired, &live).await.map_err(ApplyError::Rejected)?;
            return self.replace_with(desired, &live, Duration::ZERO).await;
        }
        let (previous, adopt) = (write.previous.as_ref(), write.overwrite == Overwrite::Any);
        let plan = self.plan_apply(desired, previous, &live, adopt).await?;
        let error = match self.run_apply_plan(plan, &live).await {
            Err(error) if may_be_immutable(&error) => error,
            result => return Ok(result?),
        };
        if !Self::may_replace(&live) {
            let rejection = self.diagnose_irreplaceable(error, desired, &live).await;
            return Err(ApplyError::Rejected(rejection));
        }
        let mut update = self.diagnose(error, desired).await;
        let replacement = self.plan_replacement(desired, previous, &live, adopt).await?;
        if let Err(rejection) = self.try_replacement(&replacement.object, &live).await {
            return Err(ApplyError::Rejected(update.nor(rejection)));
        }
        if !write.recreate {
            update.mark_immutable();
            return Err(ApplyError::Rejected(update));
        }
        let patience = if replacement.object == *desired { Duration::ZERO } else { FINALIZER_WAIT };
        let created = self.replace_with(&replacement.object, &live, patience).await?;
        let Some(entries) = replacement.managed_fields(&created) else { return Ok(created) };
        // It names no `resourceVersion`: after a conflict, nothing would know the holders any more.
        let patch = Patch::merge(json!({"metadata": {"managedFields": entries}}));
        Ok(self.cluster.patch_object(&created, patch).await?)
    }

    /// `patience` is how long to wait for the old object to go.
    async fn replace_with(
        &self,
        object: &Object,
        live: &Object,
        patience: Duration,
    ) -> Result<Object, ApplyError> {
        let id = object.id();
        self.discard(live).await?;
        let deadline = Instant::now() + patience;
        while self.cluster.get(object.api_version(), &id).await?.is_some() {
            if Instant::now() >= deadline {
                return Err(retry_soon(&id, "is being replaced"));
            }
            sleep(Duration::from_millis(200)).await;
        }
        Ok(self.create_by_apply(object).await?)
    }

    async fn create_by_apply(&self, object: &Object) -> Result<Object, Error> {
        let patch = Patch::apply(object.json().clone(), true);
        self.cluster.patch(object.api_version(), &object.id(), patch).await
    }

    /// Whether Stanchion has applied an object, and Helm has not taken it over since.
    pub fn has_applied(live: &Object) -> bool {
        drift::fields::entries(live).any(|entry| entry.is_ours()) || orphan::awaits_helm(live)
    }

    /// Whether `Recreate` may delete an object.
    pub fn may_replace(live: &Object) -> bool {
        Irreplaceable::of(live).is_none()
    }
}

pub(crate) fn body(write: &Write) -> Object {
    let mut object = write.manifest.unpack();
    if let Some(run) = &write.run {
        object.set_annotation(meta::RUN, run);
    }
    if write.manifest.id().kind.is_job()
        && let Some(ttl) = object.remove("/spec/ttlSecondsAfterFinished")
    {
        object.set_annotation(HELD_TTL, &ttl.to_string());
    }
    object
}

fn retry_soon(id: &ObjectId, why: &str) -> ApplyError {
    ApplyError::Fault(Reason::ApplyFailed.transient(format!("{id} {why}")))
}

fn fault(rejection: Rejection, desired: &Object) -> Fault {
    let mut fault = rejection.fault(Reason::ApplyFailed, format_args!("applying {}", desired.id()));
    let mut redactor = Redactor::default();
    redactor.add_object(desired);
    fault.message = redactor.redact(&fault.message);
    fault
}
