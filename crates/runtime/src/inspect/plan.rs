//! What the operator would do to Installations, step by step and object by object.

use std::collections::BTreeMap;

use serde::Serialize;
use stanchion_api::{Fault, PlanStep, Reason, state::Task};
use stanchion_model::{Object, ObjectId, enumerate};
use stanchion_plan::simulate::{Difference, SimulatedHop};

use super::text::count;
use crate::preview::{PlanPreview, Preview};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanReport {
    pub namespace: String,
    pub name: String,
    /// `None` with no steps, or with inputs that are not applied yet.
    pub hash: Option<String>,
    pub unapplied_inputs: Vec<String>,
    pub steps: Vec<StepReport>,
    /// The approvals, windows and suspensions that the steps would wait for.
    pub waits: Vec<ComponentMessage>,
    pub warnings: Vec<String>,
    pub errors: Vec<ComponentMessage>,
}

#[derive(Serialize)]
pub struct StepReport {
    #[serde(flatten)]
    pub step: PlanStep,
    /// Whether the step could start.
    pub reached: bool,
    /// The migrations that only rewrite values, and so appear in neither `before` nor `after`.
    #[serde(skip)]
    pub migrations_without_tasks: Vec<String>,
    /// What runs before the objects are applied or removed.
    pub before: Vec<String>,
    pub objects: Vec<Difference>,
    /// What runs afterwards.
    pub after: Vec<String>,
}

#[derive(Serialize)]
pub struct ComponentMessage {
    pub component: String,
    pub reason: Reason,
    pub message: String,
}

/// Simulates the Installations, which need not be applied yet. Writes nothing to the cluster.
pub async fn simulate(
    preview: &Preview,
    installations: Vec<Object>,
) -> Result<Vec<PlanReport>, Fault> {
    let mut by_namespace: BTreeMap<Option<String>, Vec<Object>> = BTreeMap::new();
    for installation in installations {
        by_namespace.entry(installation.id().namespace).or_default().push(installation);
    }
    let mut reports = Vec::new();
    for installations in by_namespace.values() {
        reports.extend(preview.forecast(installations).await?.into_iter().map(PlanReport::new));
    }
    Ok(reports)
}

impl PlanReport {
    fn new(PlanPreview { key, forecast: plan, differences, unapplied }: PlanPreview) -> Self {
        let (mut waits, mut errors) = (Vec::new(), Vec::new());
        for (component, report) in plan.waits.into_iter().chain(plan.obstacles) {
            let list = match report.reason {
                Reason::AwaitingApproval | Reason::OutsideWindow | Reason::Suspended => &mut waits,
                _ => &mut errors,
            };
            list.push(ComponentMessage {
                component,
                reason: report.reason,
                message: report.message,
            });
        }
        // A failed component comes before the components that wait for it.
        errors.sort_by_key(|error| error.reason == Reason::DependencyNotReady);

        let warnings = plan.warnings.iter().map(|(name, warning)| format!("{name}: {warning}"));
        let steps = plan.steps.into_iter().zip(differences);
        let steps =
            steps.map(|((step, hop), objects)| StepReport::new(step, hop.as_ref(), objects));
        Self {
            namespace: key.namespace,
            name: key.name,
            hash: if unapplied.is_empty() { plan.hash } else { None },
            unapplied_inputs: unapplied.iter().map(ToString::to_string).collect(),
            warnings: warnings.collect(),
            steps: steps.collect(),
            waits,
            errors,
        }
    }
}

impl StepReport {
    /// `hop` is `None` if the step could not start.
    fn new(mut step: PlanStep, hop: Option<&SimulatedHop>, objects: Vec<Difference>) -> Self {
        let tasks = hop.map_or(&[][..], |hop| &hop.tasks);
        let apply = tasks.iter().position(|task| matches!(task, Task::Apply { .. } | Task::Remove));
        let (before, after) = tasks.split_at(apply.map_or(0, |apply| apply + 1));
        let mut migrations_without_tasks = step.migrations.clone();
        for task in tasks {
            if let Task::Migrate { key, .. } = task {
                migrations_without_tasks.retain(|name| *name != key.migration);
            }
        }
        step.unchecked = hop.map(unchecked_notes).unwrap_or_default();
        Self {
            step,
            reached: hop.is_some(),
            migrations_without_tasks,
            before: before.iter().filter_map(describe_task).collect(),
            objects,
            after: after.iter().filter_map(describe_task).collect(),
        }
    }
}

/// What preflight could not check, with one note for each cause.
fn unchecked_notes(hop: &SimulatedHop) -> Vec<String> {
    let mut by_cause: BTreeMap<&str, Vec<&ObjectId>> = BTreeMap::new();
    for (id, cause) in &hop.unchecked {
        by_cause.entry(cause).or_default().push(id);
    }
    let mut notes: Vec<_> =
        by_cause.into_iter().map(|(cause, ids)| format!("{}: {cause}", enumerate(ids))).collect();
    if hop.untried {
        notes.push("its preflight runs once the hop before it is done".to_owned());
    }
    notes
}

/// `None` for the tasks that every hop has.
fn describe_task(task: &Task) -> Option<String> {
    Some(match task {
        Task::Migrate { key, action, reversible, job, .. } => {
            let object = match (action.target(), job) {
                (Some(target), _) => target.to_string(),
                (None, Some(job)) => job.name.clone(),
                (None, None) => String::new(),
            };
            let what = format!("{} {object}", action.verb());
            let note = if action.has_effect() && !reversible { " (irreversible)" } else { "" };
            format!("migration {}, step {}: {}{note}", key.migration, key.step, what.trim_end())
        }
        Task::DropVersions(drop) => {
            let versions = drop.versions.join(", ");
            format!("storage migration: {} drops {versions} for {}", drop.crd, drop.successor)
        }
        Task::Hook { event, id } => {
            format!("{} hook: {id}", serde_json::to_value(event).ok()?.as_str()?)
        }
        Task::RenderAgain => "the chart's CRDs go in first, and it is rendered again".to_owned(),
        Task::ScaleDown { .. } => "the provider's old pods are stopped".to_owned(),
        Task::Apply { irreversible: Some(why), .. } => format!("no rollback from here on: {why}"),
        Task::Verify { rules } => format!("the Bundle's {}", count(rules.len(), "health rule")),
        Task::Recheck { .. }
        | Task::ApplyPrerequisites { .. }
        | Task::ClearHooks { .. }
        | Task::Apply { irreversible: None }
        | Task::AwaitHealth
        | Task::ReleaseJobs { .. }
        | Task::Prune
        | Task::Remove
        | Task::RemoveRemaining
        | Task::Unknown(_) => return None,
    })
}
