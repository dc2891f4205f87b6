//! The controller of VirtualClusters: for each one it observes, lets the planner decide, and acts.

mod act;
mod downtime;
mod observe;
mod triggers;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use jiff::Timestamp;
use stanchion_api::{API_VERSION, Fault, Reason, VirtualClusterStatus};
use stanchion_fleet::virtual_cluster::{self, VirtualClusterTree};
use stanchion_model::{Backoff, Object};
use stanchion_runtime::{StateStore, clusters::ClusterCache, resolve::generation};
use tokio_util::task::AbortOnDropHandle;

use self::{downtime::PROBE_INTERVAL, observe::VirtualClusterObserver, triggers::Subscriptions};
use super::reconciler::{self, OnUpdate, Reconciler, Requeue, Trigger};
use crate::{finalizer, status};

/// No watch tells when an API server starts to answer, so it is probed.
const UNTIL_READY: Requeue =
    Requeue::WithBackoff(Backoff { first: Duration::from_millis(500), longest: PROBE_INTERVAL });

/// Runs until the result is dropped.
pub(super) fn start(
    clusters: &Arc<ClusterCache>,
    store: Arc<dyn StateStore>,
    namespaces: &BTreeSet<Option<String>>,
) -> Vec<AbortOnDropHandle<()>> {
    let (shared, subscriptions) = (clusters.clone(), Subscriptions::default());
    let mut tasks = subscriptions.watch(clusters.hub(), namespaces);
    tasks.extend(reconciler::start(clusters.hub(), namespaces, move |_, trigger| {
        VirtualClusterReconciler {
            clusters: shared.clone(),
            observer: VirtualClusterObserver::new(shared.clone(), store.clone()),
            subscriptions: subscriptions.clone(),
            trigger,
            listed: None,
        }
    }));
    tasks
}

struct VirtualClusterReconciler {
    clusters: Arc<ClusterCache>,
    observer: VirtualClusterObserver,
    subscriptions: Subscriptions,
    trigger: Trigger,
    /// The VirtualCluster as the latest reconcile listed it. The watch may be behind that.
    listed: Option<Object>,
}

impl VirtualClusterReconciler {
    async fn write_status(
        &self,
        cluster: &Object,
        status: &mut VirtualClusterStatus,
    ) -> Result<(), Fault> {
        match status::write(self.clusters.hub(), cluster, status).await {
            Err(error) if !error.is_absence() => {
                tracing::warn!(cluster = %cluster.id(), %error, "cannot write the status");
                Err(error.fault(Reason::InternalError, "writing the status"))
            }
            _ => Ok(()),
        }
    }
}

impl Reconciler for VirtualClusterReconciler {
    const KIND: &str = "VirtualCluster";
    const MIN_INTERVAL: Duration = Duration::from_millis(100);

    fn on_update(_: &Object, _: &Object) -> OnUpdate {
        OnUpdate::Reconcile
    }

    async fn reconcile(&mut self, cluster: &Object) -> Result<Requeue, Fault> {
        self.subscriptions.subscribe(cluster, &self.trigger);
        let hub = self.clusters.hub();
        // Not from a cache: a parent or child that the cache lacked would change this one's values.
        let all = match hub.list_all(API_VERSION, Self::KIND, cluster.namespace(), None).await {
            Ok(all) => all,
            Err(error) => {
                tracing::debug!(cluster = %cluster.id(), %error, "cannot list the VirtualClusters");
                return Ok(UNTIL_READY);
            }
        };
        self.listed = all.iter().find(|listed| listed.uid() == cluster.uid()).cloned();
        let Some(cluster) = &self.listed else { return Ok(UNTIL_READY) };
        let is_tenant = cluster.namespace() != Some(self.clusters.operator_namespace());
        let tree = VirtualClusterTree::new(all, is_tenant);
        let view = tree.get(cluster.name())?;
        let (observed, clients) = self.observer.observe(view).await?;
        // Not sooner: if its ServiceAccount may read nothing, nothing was created, and the
        // VirtualCluster must be free to go.
        finalizer::add(hub, cluster).await?;

        let mut plan = virtual_cluster::plan(view, &observed, Timestamp::now());
        for action in &plan.actions {
            if !clients.carry_out(hub, cluster, action).await? {
                return Ok(UNTIL_READY);
            }
        }
        let is_written = self.write_status(cluster, &mut plan.status).await.is_ok();
        let is_ready =
            plan.status.conditions.iter().any(|condition| condition.reason == Reason::Ready);
        Ok(if is_written && is_ready { Requeue::After(PROBE_INTERVAL) } else { UNTIL_READY })
    }

    /// The same planner decides the teardown, and when to remove the finalizer.
    async fn cleanup(&mut self, cluster: &Object) -> Result<Requeue, Fault> {
        self.reconcile(cluster).await
    }

    async fn report(&mut self, cluster: &Object, fault: &Fault) -> Result<(), Fault> {
        let cluster = self.listed.as_ref().unwrap_or(cluster);
        let mut status = VirtualClusterStatus {
            observed_generation: generation(cluster),
            conditions: status::failed_conditions(cluster, fault),
            ..status::stored(cluster).unwrap_or_default()
        };
        self.write_status(cluster, &mut status).await
    }
}
