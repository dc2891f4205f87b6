//! A plan as it is printed, whether as text or as data.

use std::collections::BTreeMap;

use serde::Serialize;
use stanchion_api::{PlanStep, Reason, state::Task};
use stanchion_model::{ObjectId, enumerate};
use stanchion_operator::preview::PlanPreview;
use stanchion_plan::simulate::{Difference, SimulatedHop};

use crate::output::count;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub namespace: String,
    pub name: String,
    /// `None` with no steps, or with inputs that are not applied yet.
    pub hash: Option<String>,
    pub unapplied_inputs: Vec<String>,
    pub steps: Vec<Step>,
    pub waits: Vec<Remark>,
    pub warnings: Vec<String>,
    pub errors: Vec<Remark>,
}

#[derive(Serialize)]
pub struct Step {
    #[serde(flatten)]
    pub outline: PlanStep,
    /// Whether it could start.
    pub reached: bool,
    /// What runs before the objects are applied or removed, and what runs after.
    pub before: Vec<String>,
    pub objects: Vec<Difference>,
    pub after: Vec<String>,
}

#[derive(Serialize)]
pub struct Remark {
    pub component: String,
    pub reason: Reason,
    pub message: String,
}

impl From<PlanPreview> for Report {
    fn from(PlanPreview { key, forecast, differences, unapplied }: PlanPreview) -> Self {
        let remark = |(component, report): (String, stanchion_plan::ComponentReport)| Remark {
            component,
            reason: report.reason,
            message: report.message,
        };
        let all = forecast.waits.into_iter().chain(forecast.obstacles).map(remark);
        let (waits, mut errors): (Vec<_>, Vec<_>) = all.partition(|remark| {
            matches!(
                remark.reason,
                Reason::AwaitingApproval | Reason::OutsideWindow | Reason::Suspended
            )
        });
        // The cause comes before those that wait for it.
        errors.sort_by_key(|remark| remark.reason == Reason::DependencyNotReady);
        let warnings = forecast.warnings.iter().map(|(name, warning)| format!("{name}: {warning}"));
        Self {
            namespace: key.namespace,
            name: key.name,
            hash: forecast.hash.filter(|_| unapplied.is_empty()),
            unapplied_inputs: unapplied.iter().map(ToString::to_string).collect(),
            warnings: warnings.collect(),
            steps: forecast.steps.into_iter().zip(differences).map(step).collect(),
            waits,
            errors,
        }
    }
}

fn step(
    ((mut outline, simulated_hop), objects): ((PlanStep, Option<SimulatedHop>), Vec<Difference>),
) -> Step {
    let tasks = simulated_hop.as_ref().map_or(&[][..], |simulated_hop| &simulated_hop.tasks);
    let apply = tasks.iter().position(|task| matches!(task, Task::Apply { .. } | Task::Remove));
    let (before, after) = tasks.split_at(apply.map_or(0, |apply| apply + 1));
    let [before, after] = [before, after].map(|tasks| tasks.iter().filter_map(describe).collect());
    outline.unchecked = simulated_hop.iter().flat_map(unchecked).collect();
    Step { outline, reached: simulated_hop.is_some(), before, objects, after }
}

fn unchecked(simulated_hop: &SimulatedHop) -> Vec<String> {
    let mut by_cause: BTreeMap<&str, Vec<&ObjectId>> = BTreeMap::new();
    simulated_hop.unchecked.iter().for_each(|(id, why)| by_cause.entry(why).or_default().push(id));
    let notes = by_cause.into_iter().map(|(why, ids)| format!("{}: {why}", enumerate(ids)));
    let untried = "its preflight runs once the hop before it is done".to_owned();
    notes.chain(simulated_hop.untried.then_some(untried)).collect()
}

/// `None` for what every hop does.
fn describe(task: &Task) -> Option<String> {
    Some(match task {
        Task::Migrate { key, action, reversible, job, .. } => {
            let target = action.target().map(ToString::to_string);
            let what = target.or(job.as_ref().map(|job| job.name.clone())).unwrap_or_default();
            let what = format!("{} {what}", action.verb());
            let way = if action.has_effect() && !reversible { " (irreversible)" } else { "" };
            format!("migration {}, step {}: {}{way}", key.migration, key.step, what.trim_end())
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
        Task::Verify { rules } => {
            format!("the Bundle's {}", count(rules.len(), "health rule"))
        }
        _ => return None,
    })
}
