//! Deleting a set orphans its clusters.

use stanchion_api::{Fault, Reason, meta};
use stanchion_cluster::Cluster;
use stanchion_fleet::rollout::{self, RolloutAction};
use stanchion_model::{Object, enumerate};
use stanchion_runtime::{
    EventSink,
    clusters::ClusterCache,
    deletion::{is_namespace_terminating, is_released},
};

use super::members;
use crate::finalizer;

/// Removes the set's finalizer once its Installations are gone. Until then, the fault names them.
pub(super) async fn orphan_members(
    clusters: &ClusterCache,
    tenant: &Cluster,
    events: &dyn EventSink,
    set: &Object,
) -> Result<(), Fault> {
    let hub = clusters.hub();
    // Kubernetes empties a deleted namespace itself, and the account's rights go too. And a set
    // whose account never had any must not be held for the lack of them.
    let has_work = !meta::is_kept(set)
        && !is_namespace_terminating(clusters, set).await?
        && !list_owned(hub, set).await?.is_empty();
    if !has_work {
        return finalizer::remove(hub, set).await;
    }
    let release = async {
        let left = list_owned(tenant, set).await?;
        for member in left.iter().filter(|it| !(it.is_terminating() && is_released(it))) {
            members::carry_out(tenant, events, set, RolloutAction::Orphan(member)).await?;
        }
        let names = enumerate(left.iter().map(Object::name));
        Err(Reason::DeletionBlocked
            .persistent(format!("waiting for its Installations to go: {names}")))
    };
    release.await.map_err(|mut fault: Fault| {
        if fault.reason == Reason::Forbidden {
            let keep = meta::KEEP[0];
            fault.message += &format!(", or leave them by annotating the set with {keep}=keep");
        }
        fault
    })
}

async fn list_owned(reader: &Cluster, set: &Object) -> Result<Vec<Object>, Fault> {
    let mut listed = members::list(reader, set).await?;
    listed.retain(|member| rollout::cluster_of(set.name(), member).is_some());
    Ok(listed)
}
