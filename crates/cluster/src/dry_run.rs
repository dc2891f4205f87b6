//! Asks the API server what would become of a write, and changes nothing.

use serde_json::{Value, json};
use stanchion_api::{RefusalStage, intent::Write, meta::OwnerLabels};
use stanchion_model::Object;

use crate::{Error, Patch, Rejection, ResourceManager, apply::body, replacement::may_be_immutable};

#[derive(Debug)]
pub enum DryRun {
    Admitted,
    /// The apply alone is refused, but the patch that precedes it may fix that.
    NeedsPatch,
    Rejected(Rejection),
    /// The object may not be updated like this. `replacement` is why it may not be made anew
    /// either; with `None`, the change is to an immutable field.
    UpdateRejected {
        update: Rejection,
        replacement: Option<Rejection>,
    },
}

impl ResourceManager<'_> {
    /// `live` is the current object. A Job that exists is replaced, not updated.
    pub async fn dry_run(&self, write: &Write, live: Option<&Object>) -> DryRun {
        let desired = body(write);
        let result = match live {
            Some(live) if live.id().kind.is_job() => {
                let result = self.try_replacement(&desired, live).await;
                return result.map_or_else(DryRun::Rejected, |()| DryRun::Admitted);
            }
            Some(live) => self.try_update(write, &desired, live).await,
            None => self.try_apply(&desired).await.map(|()| DryRun::Admitted),
        };
        let error = match result {
            Ok(outcome) => return outcome,
            Err(error) => error,
        };
        let Some(live) = live.filter(|_| may_be_immutable(&error)) else {
            return DryRun::Rejected(self.diagnose(error, &desired).await);
        };
        if !Self::may_replace(live) {
            return DryRun::Rejected(self.diagnose_irreplaceable(error, &desired, live).await);
        }
        let update = self.diagnose(error, &desired).await;
        let (previous, adopts) = (write.previous.as_ref(), self.adopts(live));
        let replacement = match self.plan_replacement(&desired, previous, live, adopts).await {
            Ok(replacement) => self.try_replacement(&replacement.object, live).await.err(),
            Err(error) => return DryRun::Rejected(error.into()),
        };
        DryRun::UpdateRejected { update, replacement }
    }

    /// Why a hook is invalid, if it is. What admission will say of it depends on all that runs before.
    pub async fn validate_hook(&self, write: &Write) -> Option<Rejection> {
        let desired = body(write);
        let error = self.cluster.try_create_anew(&desired).await.err()?;
        let rejection = self.diagnose(error, &desired).await;
        let is_invalid = rejection.error.refusal_stage() == Some(RefusalStage::Validation);
        let lacks_a_port = rejection.error.causes().iter().any(|it| it.field.ends_with("nodePort"));
        (is_invalid && !lacks_a_port).then_some(rejection)
    }

    fn adopts(&self, live: &Object) -> bool {
        OwnerLabels::of(live).owner() != Some(self.owner)
    }

    async fn try_apply(&self, object: &Object) -> Result<(), Error> {
        let patch = Patch::apply(object.json().clone(), true);
        self.cluster.try_patch(object.api_version(), &object.id(), patch).await
    }

    async fn try_update(
        &self,
        write: &Write,
        desired: &Object,
        live: &Object,
    ) -> Result<DryRun, Error> {
        let adopts = self.adopts(live);
        let plan = self.plan_apply(desired, write.previous.as_ref(), live, adopts).await?;
        let error = match self.try_apply(&plan.body).await {
            Ok(()) => return Ok(DryRun::Admitted),
            Err(error) if plan.pre_patch.is_some() && may_be_immutable(&error) => error,
            Err(error) => return Err(error),
        };
        // The patch lets the apply remove fields of others. Two dry runs do not add up, so the
        // refusal stands only if it also meets the render with no such field left beside it.
        let overwrite = Patch::json(overwrite_with(&plan.body));
        match self.cluster.try_patch(desired.api_version(), &desired.id(), overwrite).await {
            Err(again) if again.refusal_stage().is_none() => Err(again),
            Err(again) if share_a_cause(&error, &again) => Err(error),
            _ => Ok(DryRun::NeedsPatch),
        }
    }
}

/// A JSON patch that sets an object's content, such as its whole `spec`, and its labels and annotations.
fn overwrite_with(object: &Object) -> Value {
    let fields = object.json().as_object().into_iter().flatten();
    let content = fields.filter(|(key, _)| !matches!(key.as_str(), "metadata" | "status"));
    let mut paths = Vec::from_iter(content.map(|(key, value)| (format!("/{key}"), value)));
    for key in ["labels", "annotations"] {
        paths.push((format!("/metadata/{key}"), &object["metadata"][key]));
    }
    paths.retain(|(_, value)| !value.is_null());
    paths.iter().map(|(path, value)| json!({"op": "add", "path": path, "value": value})).collect()
}

fn share_a_cause(first: &Error, second: &Error) -> bool {
    if first.refusal_stage() != Some(RefusalStage::Validation) || first.causes().is_empty() {
        return first.refusal_stage() == second.refusal_stage();
    }
    let mut causes = first.causes().iter();
    causes.any(|a| second.causes().iter().any(|b| (&a.field, &a.reason) == (&b.field, &b.reason)))
}
