//! Asks the executor's own rules what a simulated hop would do to the live objects.

use stanchion_api::{
    Risk,
    intent::{Overwrite, RemovalAction, Write, ignored_paths},
    meta::Owner,
};
use stanchion_cluster::{Cluster, DryRun, ResourceManager};
use stanchion_plan::simulate::{DiffContext, SimulatedHop, Simulation};

use crate::concurrency::fan_out;

/// What fails is left out, since the plan is valid without it.
pub(super) async fn read(
    cluster: &Cluster,
    owner: &Owner,
    hop: &SimulatedHop,
    simulation: &Simulation,
    diff: &mut DiffContext,
) {
    let ignore = simulation.drift_ignore(owner);
    let manager = ResourceManager {
        cluster,
        owner,
        former_names: &[],
        ignore: &ignore,
        health_rules: None,
        render: None,
    };
    let manifests = hop.objects_to_read().into_iter();
    let live = fan_out(manifests.map(|it| cluster.get(it.api_version(), it.id()))).await;
    diff.live.extend(live.into_iter().flatten().flatten().map(|live| (live.id(), live)));
    read_adoptions(&manager, hop, diff).await;
    read_ignored(&manager, hop, diff).await;
    if hop.render_request.is_none() && simulation.allows(owner, Risk::Recreate) {
        read_replacements(&manager, hop, diff).await;
    }
    read_removals(&manager, hop, simulation, diff).await;
}

async fn read_adoptions(manager: &ResourceManager<'_>, hop: &SimulatedHop, diff: &mut DiffContext) {
    let objects = &diff.live;
    let dropped = hop.taken_over.iter().map(async |id| {
        let desired = hop.after.as_ref()?.content.get(id)?.unpack();
        Some((id.clone(), manager.dropped_by_adoption(&desired, objects.get(id)?).await.ok()?))
    });
    diff.dropped = fan_out(dropped).await.into_iter().flatten().collect();
}

async fn read_removals(
    manager: &ResourceManager<'_>,
    hop: &SimulatedHop,
    simulation: &Simulation,
    diff: &mut DiffContext,
) {
    let mut removals = hop.removed.clone();
    removals.retain(|(_, action)| matches!(action, RemovalAction::Delete | RemovalAction::Purge));
    let found = removals.iter().map(async |it| (it, manager.cluster.find(&it.0).await));
    for ((id, action), found) in fan_out(found).await {
        match found {
            Ok(Some(mut live)) => {
                simulation.correct_for_remover(manager.owner, &mut live);
                diff.deleted.insert(id.clone(), manager.would_delete(&live, *action));
                // Its values are hidden wherever else they appear.
                if id.kind.is_secret() {
                    diff.live.insert(id.clone(), live);
                }
            }
            // A Namespace that the component may not read was not created by it.
            Err(error) if id.kind.is_namespace() && error.is_unauthorized_by_rbac() => {
                diff.deleted.insert(id.clone(), None);
            }
            _ => {}
        }
    }
}

async fn read_ignored(manager: &ResourceManager<'_>, hop: &SimulatedHop, diff: &mut DiffContext) {
    let adopted = hop.objects_to_read().into_iter().map(|new| (None, new));
    let written = adopted.chain(hop.changed_objects().map(|(old, new)| (Some(old), new)));
    let planned = written.map(async |(old, new)| {
        let (id, desired) = (new.id(), new.unpack());
        if ignored_paths(manager.ignore, &desired).is_empty() {
            return None;
        }
        let live = manager.cluster.get(new.api_version(), id).await.ok()??;
        let body = manager.planned_body(&desired, old, &live, hop.taken_over.contains(id)).await;
        Some((live, body.ok()?))
    });
    for (live, body) in fan_out(planned).await.into_iter().flatten() {
        diff.bodies.insert(live.id(), body);
        diff.live.insert(live.id(), live);
    }
}

/// Repeats the dry runs of a hop that the operator has begun.
async fn read_replacements(
    manager: &ResourceManager<'_>,
    hop: &SimulatedHop,
    diff: &mut DiffContext,
) {
    let replaced = hop.changed_objects().map(async |(old, new)| {
        let live = manager.cluster.get(new.api_version(), new.id()).await.ok()??;
        let write = Write {
            manifest: new.clone(),
            previous: Some(old.clone()),
            overwrite: Overwrite::Unmarked,
            recreate: false,
            run: None,
        };
        let is_replaced = live.is_terminating()
            || matches!(
                manager.dry_run(&write, Some(&live)).await,
                DryRun::UpdateRejected { replacement: None, .. }
            );
        is_replaced.then(|| live.id())
    });
    diff.replaced = fan_out(replaced).await.into_iter().flatten().collect();
}
