//! Asks the executor's own rules what a simulated hop would do to the live objects.

use stanchion_api::meta::Owner;
use stanchion_cluster::{Cluster, ResourceManager};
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
}

async fn read_adoptions(manager: &ResourceManager<'_>, hop: &SimulatedHop, diff: &mut DiffContext) {
    let objects = &diff.live;
    let dropped = hop.taken_over.iter().map(async |id| {
        let desired = hop.after.as_ref()?.content.get(id)?.unpack();
        Some((id.clone(), manager.dropped_by_adoption(&desired, objects.get(id)?).await.ok()?))
    });
    diff.dropped = fan_out(dropped).await.into_iter().flatten().collect();
}
