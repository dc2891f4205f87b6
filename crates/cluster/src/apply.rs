//! Server-side apply, of one object that the component may write.

use stanchion_api::{
    Fault, Reason,
    intent::{Overwrite, Write},
    meta::{self, OwnerLabels},
    observation::LiveStatus,
};
use stanchion_model::{Object, Redactor};

use crate::{
    Error, Patch, ResourceManager,
    decide::{self, WriteDecision},
    drift, orphan,
};

/// Annotation: a Job's `ttlSecondsAfterFinished`, held back so that it cannot vanish unread.
pub const HELD_TTL: &str = "stanchion.dev/ttl-seconds-after-finished";

/// A write races with status updates when it must name a `resourceVersion`.
pub(crate) const TRIES: usize = 4;

enum ApplyError {
    Api(Error),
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
        self.observation(&desired, &applied).await.map_err(|error| fault(&error, &desired))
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
                        .map_err(|error| fault(&error, desired))?;
                }
                _ => break,
            }
            result = self.try_write(write, desired).await;
        }
        result.map_err(|error| match error {
            ApplyError::Api(error) => fault(&error, desired),
            ApplyError::Fault(fault) => fault,
        })
    }

    async fn try_write(&self, write: &Write, desired: &Object) -> Result<Object, ApplyError> {
        let id = write.manifest.id();
        let create = || {
            self.cluster.patch(
                desired.api_version(),
                id,
                Patch::apply(desired.json().clone(), true),
            )
        };
        let Some(live) = self.cluster.get(desired.api_version(), id).await? else {
            return Ok(create().await?);
        };
        let retry_soon =
            |why: &str| ApplyError::Fault(Reason::ApplyFailed.transient(format!("{id} {why}")));
        if live.is_terminating() {
            return Err(retry_soon("is being deleted, and is made again once it has gone"));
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

        let runs_again = write.run.is_some() && live.annotation(meta::RUN) != write.run.as_deref();
        if runs_again
            && id.kind.is_job()
            && live["status"]["ready"].as_i64().is_some_and(|ready| ready > 0)
        {
            return Err(retry_soon(
                "is still running from before, and runs again once it has ended",
            ));
        }
        if !runs_again || id.kind.holds_data() {
            let adopt = write.overwrite == Overwrite::Any;
            let plan = self.plan_apply(desired, write.previous.as_ref(), &live, adopt).await?;
            match self.run_apply_plan(plan, &live).await {
                Err(error)
                    if error.is_immutable() && write.recreate && Self::may_replace(&live) => {}
                result => return Ok(result?),
            }
        }
        self.discard(&live).await?;
        match self.cluster.get(desired.api_version(), id).await? {
            Some(_) => Err(retry_soon("is being replaced")),
            None => Ok(create().await?),
        }
    }

    /// Asks the API server whether it would accept the write. `live` is the current object.
    ///
    /// `Ok(false)`: the apply alone is refused, but the patch that precedes it may fix that.
    pub async fn dry_run(&self, write: &Write, live: Option<&Object>) -> Result<bool, Error> {
        let mut desired = body(write);
        let mut has_pre_patch = false;
        if let Some(live) = live {
            let plan = self
                .plan_apply(
                    &desired,
                    write.previous.as_ref(),
                    live,
                    OwnerLabels::of(live).owner() != Some(self.owner),
                )
                .await?;
            (desired, has_pre_patch) = (plan.body, plan.pre_patch.is_some());
        }
        let patch = Patch::apply(desired.into_json(), true);
        match self.cluster.try_patch(write.manifest.api_version(), write.manifest.id(), patch).await
        {
            Err(error) if has_pre_patch && error.code() == Some(422) && !error.is_immutable() => {
                Ok(false)
            }
            result => result.map(|()| true),
        }
    }

    /// Whether Stanchion has applied an object, and Helm has not taken it over since.
    pub fn has_applied(live: &Object) -> bool {
        drift::fields::entries(live).any(|entry| entry.is_ours()) || orphan::awaits_helm(live)
    }

    /// Whether `Recreate` may delete an object.
    pub fn may_replace(live: &Object) -> bool {
        !live.id().kind.holds_data() && !meta::is_kept(live)
    }
}

fn body(write: &Write) -> Object {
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

fn fault(error: &Error, desired: &Object) -> Fault {
    let mut fault = error.fault(Reason::ApplyFailed, format_args!("applying {}", desired.id()));
    let mut redactor = Redactor::default();
    redactor.add_object(desired);
    fault.message = redactor.redact(&fault.message);
    fault
}
