//! What a user can tell the operator to do: approve, retry, suspend and resume.
//!
//! Each action is one patch of an Installation, sent through the `Cluster` that the caller passes.
//! The API server therefore authorizes and audits the action under that identity.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stanchion_api::{API_VERSION, PlanStatus, PlanStep, meta};
use stanchion_cluster::{Cluster, Patch};
use stanchion_model::{Object, ObjectId};

use crate::inspect::{self, InstallationRef, SpecManager, is_observed, text::list_steps};

/// Does not start with `kubectl`, because a GitOps controller may remove such a manager's fields.
const FIELD_MANAGER: &str = "stanchion-cli";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Read(#[from] inspect::Error),
    #[error("the operator has not yet planned for the current spec of {0}; try again in a moment")]
    NotPlannedYet(String),
    #[error("{0} has no change to approve")]
    NothingToApprove(InstallationRef),
    #[error(
        "the plan of {} is now {}, not {reviewed}; nothing was approved. Its steps:{}",
        plan.target, plan.hash, list_steps(&plan.steps)
    )]
    PlanChanged { plan: Box<PendingPlan>, reviewed: String },
    #[error("{0} is being uninstalled; only the whole Installation can be suspended")]
    BeingUninstalled(String),
    #[error("changing {id}")]
    Patch { id: Box<ObjectId>, source: stanchion_cluster::Error },
}

/// The plan in an Installation's status, for a user to review before [`approve`].
#[derive(Clone, Debug, Serialize)]
pub struct PendingPlan {
    #[serde(skip)]
    target: InstallationRef,
    pub hash: String,
    /// The steps that an approval would cover. There is at least one.
    pub steps: Vec<PlanStep>,
}

/// The result of [`suspend`] or [`resume`].
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SuspendOutcome {
    /// False if the spec was already as asked.
    pub changed: bool,
    /// The resource that writes this spec, and may undo the change.
    pub managed_by: Option<SpecManager>,
    /// A component was resumed, but the whole Installation is suspended.
    pub still_suspended: bool,
}

pub async fn pending_plan(
    cluster: &Cluster,
    target: &InstallationRef,
) -> Result<PendingPlan, Error> {
    plan_in_status(&target.get(cluster).await?, target)
}

/// Approves `plan`, if that is the plan whose hash the user reviewed.
///
/// The approval names the hash, so the operator ignores it if the plan has changed since.
pub async fn approve(cluster: &Cluster, plan: &PendingPlan, reviewed: &str) -> Result<(), Error> {
    if plan.hash != reviewed {
        return Err(Error::PlanChanged { plan: Box::new(plan.clone()), reviewed: reviewed.into() });
    }
    patch(cluster, &plan.target, instruction(&plan.target, "approved-plan", &plan.hash)).await
}

/// Makes the operator try a failed change again.
pub async fn retry(cluster: &Cluster, target: &InstallationRef) -> Result<(), Error> {
    target.get(cluster).await?;
    patch(cluster, target, instruction(target, "retry", &Timestamp::now().to_string())).await
}

pub async fn suspend(cluster: &Cluster, target: &InstallationRef) -> Result<SuspendOutcome, Error> {
    set_suspend(cluster, target, true).await
}

pub async fn resume(cluster: &Cluster, target: &InstallationRef) -> Result<SuspendOutcome, Error> {
    set_suspend(cluster, target, false).await
}

fn plan_in_status(installation: &Object, target: &InstallationRef) -> Result<PendingPlan, Error> {
    if !is_observed(installation) {
        return Err(Error::NotPlannedYet(target.name.clone()));
    }
    let Ok(PlanStatus { hash, mut steps }) =
        PlanStatus::deserialize(&installation["status"]["plan"])
    else {
        return Err(Error::NothingToApprove(target.clone()));
    };
    if let Some(component) = &target.component {
        steps.retain(|step| step.component == *component);
    }
    if steps.is_empty() {
        return Err(Error::NothingToApprove(target.clone()));
    }
    Ok(PendingPlan { target: target.clone(), hash, steps })
}

async fn set_suspend(
    cluster: &Cluster,
    target: &InstallationRef,
    suspend: bool,
) -> Result<SuspendOutcome, Error> {
    let installation = target.get(cluster).await?;
    let operations = suspend_operations(&installation, target.component.as_deref(), suspend)?;
    let changed = !operations.is_empty();
    if changed {
        patch(cluster, target, Patch::json(operations.into())).await?;
    }
    let resumes_component = !suspend && target.component.is_some();
    Ok(SuspendOutcome {
        changed,
        managed_by: SpecManager::of(&installation),
        still_suspended: resumes_component && installation["spec"]["suspend"] == true,
    })
}

/// The JSON Patch that sets or removes `suspend`. Empty if the spec is already as asked.
fn suspend_operations(
    installation: &Object,
    component: Option<&str>,
    suspend: bool,
) -> Result<Vec<Value>, Error> {
    let mut operations = Vec::new();
    let mut path = "/spec/suspend".to_owned();
    if let Some(name) = component {
        let components = installation.list("/spec/components");
        let Some(index) = components.iter().position(|each| each["name"] == name) else {
            return Err(Error::BeingUninstalled(name.to_owned()));
        };
        path = format!("/spec/components/{index}/suspend");
        // If the list has been edited since it was read, the index may be another component's.
        let name_path = format!("/spec/components/{index}/name");
        operations.push(json!({"op": "test", "path": name_path, "value": name}));
    }
    let is_suspended = installation.json().pointer(&path) == Some(&Value::Bool(true));
    if is_suspended == suspend {
        return Ok(Vec::new());
    }
    if suspend {
        operations.push(json!({"op": "add", "path": path, "value": true}));
    } else {
        // Removing the field, not setting it to false, leaves the spec as its author wrote it.
        operations.push(json!({"op": "remove", "path": path}));
    }
    Ok(operations)
}

/// Sets the annotation of an instruction such as `retry`, for the Installation or one component.
fn instruction(target: &InstallationRef, name: &str, value: &str) -> Patch {
    let component = target.component.as_deref();
    let [for_all, for_one] = meta::instruction_keys(name, component.unwrap_or_default());
    let key = if component.is_some() { for_one } else { for_all };
    Patch::merge(json!({"metadata": {"annotations": {key: value}}}))
}

async fn patch(cluster: &Cluster, target: &InstallationRef, patch: Patch) -> Result<(), Error> {
    let id = target.id();
    match cluster.patch(API_VERSION, &id, patch.by(FIELD_MANAGER)).await {
        Ok(_) => Ok(()),
        Err(source) => Err(Error::Patch { id: Box::new(id), source }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn installation() -> Object {
        let steps = json!([{"component": "a", "action": "Install"}]);
        Object::new(API_VERSION, "Installation", json!({"name": "x", "generation": 2}))
            .with("spec", json!({"components": [{"name": "a"}, {"name": "b", "suspend": true}]}))
            .with("status", json!({"observedGeneration": 2, "plan": {"hash": "h", "steps": steps}}))
    }

    #[test]
    fn resuming_a_component_tests_its_name_and_removes_the_field() {
        let expected = [
            json!({"op": "test", "path": "/spec/components/1/name", "value": "b"}),
            json!({"op": "remove", "path": "/spec/components/1/suspend"}),
        ];
        assert_eq!(suspend_operations(&installation(), Some("b"), false).unwrap(), expected);
        assert!(suspend_operations(&installation(), Some("b"), true).unwrap().is_empty());
    }

    #[test]
    fn only_a_current_plan_with_a_step_for_the_component_can_be_approved() {
        let plan = |installation: &Object, component: &str| {
            let target = InstallationRef::from(&meta::Owner::new("ns", "x", component));
            plan_in_status(installation, &target)
        };
        let mut installation = installation();
        assert_eq!(plan(&installation, "a").unwrap().hash, "h");
        assert!(matches!(plan(&installation, "b"), Err(Error::NothingToApprove(_))));
        installation.json_mut()["metadata"]["generation"] = 3.into();
        assert!(matches!(plan(&installation, "a"), Err(Error::NotPlannedYet(_))));
    }
}
