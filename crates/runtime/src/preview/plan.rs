//! Simulates a plan, with the operator's own executor doing the reads, renders and preflights.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use stanchion_api::{API_VERSION, DeletionPolicy, Fault, Reason, state::Record};
use stanchion_model::{Object, ObjectId};
use stanchion_plan::{
    Freshness, InstallationKey, InstallationState, World,
    driver::Work,
    simulate::{DiffContext, Difference, SimulatedHop, SimulatedPlan, Simulation},
};

use super::{
    live,
    resolved::Resolved,
    setup::{Preview, PreviewHub},
};
use crate::{
    concurrency::fan_out,
    execute::{self, ExecutionContext},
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
        let (Some(hub), Some(first)) = (&self.hub, wanted.first()) else {
            return Ok(Vec::new());
        };
        let namespace = InstallationKey::of(first).namespace;
        let mut all = list_installations(hub, &namespace).await?;
        for from_file in wanted {
            let merged = as_applied(from_file, all.get(&InstallationKey::of(from_file)));
            all.insert(InstallationKey::of(from_file), merged);
        }
        let keys: BTreeSet<InstallationKey> = wanted.iter().map(InstallationKey::of).collect();
        let mut purges = false;
        for (key, installation) in all.iter().filter(|(key, _)| key.namespace == namespace) {
            purges |= may_purge(hub, key, installation).await;
        }

        let (mut world, mut resolved) = (World::new(), BTreeMap::new());
        for (key, installation) in all {
            let mut state = InstallationState::unresolved(&installation);
            state.freshness = Freshness::Unreadable;
            // For an Installation of another namespace, only its existence matters, and to a
            // purge also what its records list.
            if key.namespace != namespace {
                if purges && state.target.is_none() {
                    state = InstallationState::from_records(None, records(hub, &key).await?);
                }
            } else {
                match self.resolve(&installation).await {
                    Ok(read) => {
                        state.set_resolved(read.resolved.clone(), read.recorded.clone());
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
            world.insert(key, state);
        }

        let mut simulation = Simulation::new(world, &namespace, Timestamp::now());
        loop {
            let work = simulation.advance();
            if work.is_empty() {
                break;
            }
            carry_out(self, hub, &resolved, &mut simulation, work).await;
        }

        let mut previews = Vec::new();
        for read in keys.iter().filter_map(|key| resolved.get(key)) {
            let forecast = simulation.result(&read.key);
            let differences = forecast.steps.iter().map(async |(step, simulated_hop)| {
                let Some(simulated_hop) = simulated_hop else { return Vec::new() };
                simulated_hop.differences(
                    &diff_context(read, &step.component, simulated_hop, &simulation).await,
                )
            });
            let differences = fan_out(differences).await;
            let unapplied = inputs(read).filter(|id| self.files.contains(id));
            let unapplied = Vec::from_iter(unapplied.collect::<BTreeSet<_>>());
            previews.push(PlanPreview { key: read.key.clone(), forecast, differences, unapplied });
        }
        Ok(previews)
    }
}

/// The Installations of all namespaces, or only of `namespace` if the user may list no more.
async fn list_installations(
    hub: &PreviewHub,
    namespace: &str,
) -> Result<BTreeMap<InstallationKey, Object>, Fault> {
    let list = |within| hub.clusters.hub().list_all(API_VERSION, "Installation", within, None);
    let listed = match list(None).await {
        Err(error) if error.is_unauthorized_by_rbac() => list(Some(namespace)).await,
        listed => listed,
    };
    match listed {
        Ok(all) => Ok(all.into_iter().map(|each| (InstallationKey::of(&each), each)).collect()),
        // Stanchion is not installed yet.
        Err(error) if error.is_absence() => Ok(BTreeMap::new()),
        Err(error) => Err(error.fault(Reason::TargetUnreachable, "listing the Installations")),
    }
}

/// Records that cannot be read are reported when their Installation is resolved.
async fn may_purge(hub: &PreviewHub, key: &InstallationKey, installation: &Object) -> bool {
    let mut specs = installation.list("/spec/components").iter().chain([&installation["spec"]]);
    if specs.any(|spec| spec["deletionPolicy"] == "Purge") {
        return true;
    }
    let recorded = records(hub, key).await.unwrap_or_default();
    recorded.iter().any(|(_, record)| record.deletion_policy == Some(DeletionPolicy::Purge))
}

async fn records(hub: &PreviewHub, key: &InstallationKey) -> Result<Vec<(String, Record)>, Fault> {
    let mut records = Vec::new();
    for name in hub.store.components(&key.namespace, &key.name).await? {
        records.extend(hub.store.get(&key.owner(&name)).await?.map(|record| (name, record)));
    }
    Ok(records)
}

/// An Installation from a file as it would be once applied: an approval or a retry that was given stays.
fn as_applied(from_file: &Object, live: Option<&Object>) -> Object {
    let mut merged = from_file.clone();
    let annotations = live.and_then(|live| live["metadata"]["annotations"].as_object());
    for (key, value) in annotations.into_iter().flatten() {
        if key.contains("stanchion.dev/") && from_file.annotation(key).is_none() {
            merged.set_annotation(key, value.as_str().unwrap_or_default());
        }
    }
    merged
}

async fn carry_out(
    preview: &Preview,
    hub: &PreviewHub,
    resolved: &BTreeMap<InstallationKey, Resolved<'_>>,
    simulation: &mut Simulation,
    work: Vec<Work>,
) {
    let mut results = Vec::new();
    for Work { owner, request } in work {
        let Some(read) = resolved.get(&InstallationKey::from(&owner)) else { continue };
        let Some(connected) = read.connected.clone() else { continue };
        let Some(observed) = simulation.observed(&owner) else { continue };
        let context = ExecutionContext::new(
            hub.store.clone(),
            preview.tools.clone(),
            connected,
            &owner.component,
            observed,
        )
        .with_pending_crds(simulation.applied_crds());
        results.push(async move { (owner, execute::run(context, request).await.result) });
    }
    for (owner, answer) in fan_out(results).await {
        simulation.deliver(&owner, answer);
    }
}

/// Reads what makes a diff more exact. What fails is left out, since the plan is valid without it.
async fn diff_context(
    read: &Resolved<'_>,
    component: &str,
    simulated_hop: &SimulatedHop,
    simulation: &Simulation,
) -> DiffContext {
    let mut diff = DiffContext::default();
    if let Some(request) = &simulated_hop.render_request
        && simulated_hop.changes_a_secret()
    {
        let second = read.render(component, request.clone(), simulation.applied_crds()).await;
        diff.second = second.ok().map(|rendered| rendered.snapshot.content);
    }
    if let Some(connected) = &read.connected {
        let owner = read.key.owner(component);
        live::read(&connected.target, &owner, simulated_hop, simulation, &mut diff).await;
    }
    diff
}

fn inputs<'a>(read: &'a Resolved) -> impl Iterator<Item = ObjectId> + 'a {
    let components = read.resolved.spec.components.iter();
    components.flat_map(|component| component.inputs(&read.key.namespace))
}
