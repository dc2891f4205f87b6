//! Answers a rehearsal's questions with the operator's own executor.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Deserialize;
use stanchion_api::{API_VERSION, Fault, Reason, state::Record};
use stanchion_model::{Object, ObjectId};
use stanchion_plan::{
    Freshness, InstallationKey, InstallationState, World,
    driver::Work,
    simulate::{DiffContext, Difference, SimulatedHop, SimulatedPlan, Simulation},
};

use super::{Preview, Resolved, Setting};
use crate::{
    context::Context,
    execute::Executor,
    read::{crd_providers, key_of},
    task::fan_out,
};

/// What would become of one Installation.
pub struct PlanPreview {
    pub key: InstallationKey,
    pub forecast: SimulatedPlan,
    /// For each step of the forecast.
    pub differences: Vec<Vec<Difference>>,
    /// The Secrets and ConfigMaps that must be applied before the hash can be known.
    pub unapplied: Vec<ObjectId>,
}

impl Preview {
    /// Plans Installations of one namespace, together with the others that the cluster has there.
    pub async fn forecast(&self, wanted: &[Object]) -> Result<Vec<PlanPreview>, Fault> {
        let (Setting::Cluster(context), Some(first)) = (&self.0, wanted.first()) else {
            return Ok(Vec::new());
        };
        let namespace = key_of(first).namespace;
        let mut all = live(context, &namespace).await?;
        for draft in wanted {
            let merged = over(draft, all.get(&key_of(draft)));
            all.insert(key_of(draft), merged);
        }
        let keys: BTreeSet<InstallationKey> = wanted.iter().map(key_of).collect();
        let is_purging = |it: &Object| it["spec"]["deletionPolicy"] == "Purge";
        let purges = all.iter().any(|(key, it)| key.namespace == namespace && is_purging(it));

        let (mut world, mut resolved) = (World::new(), BTreeMap::new());
        for (key, installation) in all {
            let (freshness, crd_providers) = (Freshness::Unreadable, crd_providers(&installation));
            let target =
                Deserialize::deserialize(&installation["spec"]["target"]).unwrap_or_default();
            let mut subject = InstallationState {
                freshness,
                crd_providers,
                target,
                ..InstallationState::default()
            };
            // Of another namespace's, it matters that they exist, and to a purge what they use.
            if key.namespace != namespace {
                if purges && subject.target.is_none() {
                    subject = InstallationState::from_records(None, records(context, &key).await?);
                }
            } else {
                match self.resolve(&installation).await {
                    Ok(read) => {
                        subject.set_resolved(read.resolved.clone(), read.recorded.clone());
                        resolved.insert(key.clone(), read);
                    }
                    Err(fault) if keys.contains(&key) => {
                        return Err(Fault {
                            message: format!("{key}: {}", fault.message),
                            ..fault
                        });
                    }
                    Err(_) => {}
                }
            }
            world.insert(key, subject);
        }

        let mut simulation = Simulation::new(world, &namespace, Timestamp::now());
        loop {
            let questions = simulation.advance();
            if questions.is_empty() {
                break;
            }
            answer(context, &resolved, &mut simulation, questions).await;
        }

        let mut outlooks = Vec::new();
        for read in keys.iter().filter_map(|key| resolved.get(key)) {
            let forecast = simulation.forecast(&read.key);
            let differences = forecast.steps.iter().map(async |(step, simulated_hop)| {
                let Some(simulated_hop) = simulated_hop else { return Vec::new() };
                simulated_hop
                    .differences(&evidence(read, &step.component, simulated_hop, &simulation).await)
            });
            let differences = fan_out(differences).await;
            let unapplied = inputs(read).filter(|id| context.drafts.contains_key(id));
            let unapplied = Vec::from_iter(unapplied.collect::<BTreeSet<_>>());
            outlooks.push(PlanPreview { key: read.key.clone(), forecast, differences, unapplied });
        }
        Ok(outlooks)
    }
}

/// Those of all namespaces, for whoever may list them.
async fn live(
    context: &Context,
    namespace: &str,
) -> Result<BTreeMap<InstallationKey, Object>, Fault> {
    let list = |within| context.hub.list_all(API_VERSION, "Installation", within, None);
    let listed = match list(None).await {
        Err(error) if error.is_unauthorized_by_rbac() => list(Some(namespace)).await,
        listed => listed,
    };
    match listed {
        Ok(all) => Ok(all.into_iter().map(|each| (key_of(&each), each)).collect()),
        // Stanchion is not installed yet.
        Err(error) if error.is_absence() => Ok(BTreeMap::new()),
        Err(error) => Err(error.fault(Reason::TargetUnreachable, "listing the Installations")),
    }
}

async fn records(context: &Context, key: &InstallationKey) -> Result<Vec<(String, Record)>, Fault> {
    let mut records = Vec::new();
    for name in context.store.components(&key.namespace, &key.name).await? {
        records.extend(context.store.get(&key.owner(&name)).await?.map(|record| (name, record)));
    }
    Ok(records)
}

/// A draft as it would be once applied: an approval or a retry that was given stays.
fn over(draft: &Object, live: Option<&Object>) -> Object {
    let mut merged = draft.clone();
    let annotations = live.and_then(|live| live["metadata"]["annotations"].as_object());
    for (key, value) in annotations.into_iter().flatten() {
        if key.contains("stanchion.dev/") && draft.annotation(key).is_none() {
            merged.set_annotation(key, value.as_str().unwrap_or_default());
        }
    }
    merged
}

async fn answer(
    context: &std::sync::Arc<Context>,
    resolved: &BTreeMap<InstallationKey, Resolved<'_>>,
    simulation: &mut Simulation,
    questions: Vec<Work>,
) {
    let mut answers = Vec::new();
    for Work { owner, request } in questions {
        let session =
            resolved.get(&InstallationKey::from(&owner)).and_then(|read| read.session.clone());
        let Some((session, seen)) = session.zip(simulation.observed(&owner)) else { continue };
        let executor = Executor::new(context.clone(), session, &owner.component, seen)
            .foreseeing(simulation.definitions());
        answers.push(async move { (owner, executor.answer(request).await) });
    }
    for (owner, answer) in fan_out(answers).await {
        simulation.answer(&owner, answer);
    }
}

/// What cannot be had is left out: the plan stands without it.
async fn evidence(
    read: &Resolved<'_>,
    component: &str,
    simulated_hop: &SimulatedHop,
    simulation: &Simulation,
) -> DiffContext {
    let mut evidence = DiffContext::default();
    if let Some(recipe) = simulated_hop.recipe.clone().filter(|_| simulated_hop.changes_a_secret())
    {
        let second = read.render(component, recipe, simulation.definitions()).await;
        evidence.second = second.ok().map(|rendered| rendered.snapshot.content);
    }
    if let Some((session, after)) = read.session.as_ref().zip(simulated_hop.after.as_ref()) {
        let taken = simulated_hop.taken.iter().filter_map(|id| after.content.get(id));
        let live = fan_out(taken.map(|new| session.target.get(new.api_version(), new.id()))).await;
        evidence.live.extend(live.into_iter().flatten().flatten().map(|live| (live.id(), live)));
    }
    evidence
}

fn inputs<'a>(read: &'a Resolved) -> impl Iterator<Item = ObjectId> + 'a {
    let components = read.resolved.spec.components.iter();
    components.flat_map(|component| component.inputs(&read.key.namespace))
}
