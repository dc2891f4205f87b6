//! The controller of VirtualClusters: for each one it observes, lets the planner decide, and acts.

mod act;
pub(crate) mod news;
mod observe;
mod silence;
pub(crate) mod surroundings;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use serde::Deserialize;
use stanchion_api::{API_VERSION, Fault, Reason, VirtualClusterStatus};
use stanchion_fleet::virtual_cluster::{self, Family};
use stanchion_model::Object;
use tokio::time::{sleep, timeout};

use self::observe::Memory;
use crate::{
    context::Context,
    controller::{self, Latest},
    read::finalizer,
    task::{Task, contained},
};

const KIND: &str = "VirtualCluster";
/// The least time between two passes.
const PACE: Duration = Duration::from_millis(100);
/// No watch tells whether an API answers, so it is asked: soon at first, then this often.
const SOON: Duration = Duration::from_millis(500);
const AT_REST: Duration = Duration::from_secs(20);

/// Runs until the result is dropped.
pub(crate) fn start(context: &Arc<Context>, watched: &[String]) -> Vec<Task> {
    let mut tasks = news::watch(context, watched);
    tasks.extend(controller::start(context, watched, KIND, attend));
    tasks
}

async fn attend(context: Arc<Context>, mut latest: Latest) {
    let mut news = context.virtual_clusters.subscribe();
    let mut memory = Memory::default();
    let mut pause = SOON;
    loop {
        let cluster = latest.borrow_and_update().clone();
        if pass(&context, &cluster, &mut memory).await {
            pause = AT_REST;
        }
        sleep(PACE).await;
        let change = async {
            tokio::select! {
                Ok(()) = latest.changed() => {}
                () = news::about(&cluster, &mut news) => {}
            }
        };
        pause = match timeout(pause, change).await {
            Ok(()) => SOON,
            Err(_) => AT_REST.min(pause * 2),
        };
    }
}

/// Tells whether the cluster is ready.
async fn pass(context: &Context, cluster: &Object, memory: &mut Memory) -> bool {
    // Listed, as relatives that a cache had not heard of yet would change its values.
    let all = match context.hub.list_all(API_VERSION, KIND, cluster.namespace(), None).await {
        Ok(all) => all,
        Err(error) => {
            tracing::debug!(cluster = %cluster.id(), %error, "cannot list its relatives");
            return false;
        }
    };
    let Some(cluster) = all.iter().find(|listed| listed.uid() == cluster.uid()).cloned() else {
        return false;
    };
    let family = Family::new(all, cluster.namespace() != Some(&context.namespace));
    let status = match contained(reconcile(context, &cluster, &family, memory)).await {
        Ok(Some(status)) => status,
        Ok(None) => return false,
        Err(fault) => failed(&cluster, &fault),
    };
    match controller::publish(&context.hub, &cluster, &status).await {
        Err(error) if !error.is_absence() => {
            tracing::warn!(cluster = %cluster.id(), %error, "cannot write the status");
            false
        }
        _ => status.conditions.iter().any(|condition| condition.reason == Reason::Ready),
    }
}

/// `None` if something changed under it, which the next pass will see.
async fn reconcile(
    context: &Context,
    cluster: &Object,
    family: &Family,
    memory: &mut Memory,
) -> Result<Option<VirtualClusterStatus>, Fault> {
    let me = family.member(cluster.name())?;
    let (seen, hands) = observe::observe(context, me, memory).await?;
    // Not sooner: one whose account may read nothing has made nothing, and must be free to go.
    finalizer::add(&context.hub, cluster).await?;
    let plan = virtual_cluster::plan(me, &seen, Timestamp::now());
    for action in &plan.actions {
        if !hands.carry_out(context, cluster, action).await? {
            return Ok(None);
        }
    }
    Ok(Some(plan.status))
}

/// What was said of the cluster stays, beside the fault.
fn failed(cluster: &Object, fault: &Fault) -> VirtualClusterStatus {
    let generation = cluster["metadata"]["generation"].as_i64().unwrap_or_default();
    let now = Timestamp::now();
    VirtualClusterStatus {
        observed_generation: generation,
        conditions: stanchion_api::conditions(false, fault.reason, &fault.message, generation, now),
        ..VirtualClusterStatus::deserialize(&cluster["status"]).unwrap_or_default()
    }
}
