//! The engine's state, and how it starts to resolve or finalize an Installation.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    io,
    sync::Arc,
};

use jiff::Timestamp;
use stanchion_api::{Fault, Reason, Retry};
use stanchion_cluster::store::Store;
use stanchion_model::Object;
use stanchion_plan::{Freshness, InstallationKey, World};
use stanchion_runtime::{
    EventSink,
    clusters::{ClusterCache, ConnectionId},
    concurrency::catch_panic,
    deletion::{self, DeletionCause},
    execute::PackageTools,
    reader::ClusterReader,
    resolve::{self, Resolution, generation},
};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::{
    inbox::Inbox,
    message::{TaskResult, WatchScope},
    tracked::{RETRY_LATER, RETRY_SOON, ResolveState, TrackedInstallation},
    watches::TargetWatches,
};
use crate::{finalizer, metrics::Metrics, status};

/// The Installations, as the planner and as the engine know them, with the work in progress.
pub(crate) struct Engine {
    pub(super) clusters: Arc<ClusterCache>,
    pub(super) store: Arc<Store>,
    pub(super) tools: Arc<PackageTools>,
    pub(super) events: Arc<dyn EventSink>,
    pub(super) metrics: Arc<Metrics>,
    /// Until this is true the operator's own Deployment cannot be healthy, so no timeout runs.
    pub(super) passed_probation: watch::Receiver<bool>,
    pub(super) inbox: Inbox,

    /// What the planner knows of each Installation.
    pub(super) world: World,
    /// What only the engine knows of each.
    pub(super) tracked: BTreeMap<InstallationKey, TrackedInstallation>,
    /// The namespaces to plan now.
    pub(super) dirty: BTreeSet<String>,
    /// The namespaces to plan later.
    pub(super) wakes: BTreeMap<String, Timestamp>,
    pub(super) watches: TargetWatches,
    /// The clusters whose uptime is being measured, for timeouts.
    pub(super) uptime_samplers: HashMap<ConnectionId, AbortOnDropHandle<()>>,
    /// The latest check of the references, for each watch that has relisted.
    pub(super) reference_checks: HashMap<WatchScope, AbortOnDropHandle<()>>,
}

impl Engine {
    pub fn new(
        clusters: Arc<ClusterCache>,
        store: Arc<Store>,
        events: Arc<dyn EventSink>,
        metrics: Arc<Metrics>,
        passed_probation: watch::Receiver<bool>,
    ) -> io::Result<Self> {
        let inbox = Inbox::default();
        Ok(Self {
            clusters,
            store,
            tools: Arc::new(PackageTools::new()?),
            events,
            metrics,
            passed_probation,
            watches: TargetWatches::new(inbox.clone()),
            inbox,
            world: World::new(),
            tracked: BTreeMap::new(),
            dirty: BTreeSet::new(),
            wakes: BTreeMap::new(),
            uptime_samplers: HashMap::new(),
            reference_checks: HashMap::new(),
        })
    }

    /// Starts to resolve an Installation, and cancels any attempt in progress.
    pub(super) fn resolve(&mut self, key: &InstallationKey) {
        let Some(tracked) = self.tracked.get_mut(key) else { return };
        let Some(state) = self.world.get_mut(key) else { return };
        let (clusters, store, object) =
            (self.clusters.clone(), self.store.clone(), tracked.object.clone());
        let task = tracked.spawn(async move {
            let resolution = catch_panic(async {
                finalizer::add(clusters.hub(), &object).await?;
                let reader = Arc::new(ClusterReader::for_installation(&clusters, &object));
                Ok(resolve::resolve(&clusters, &*store, reader, &object).await)
            });
            let failed = |fault| Resolution { outcome: Err(fault), references: BTreeMap::new() };
            TaskResult::Resolved(Box::new(resolution.await.unwrap_or_else(failed)))
        });
        tracked.resolving = ResolveState::Running { _task: task, changed: BTreeSet::new() };
        if state.freshness == Freshness::Current {
            state.freshness = Freshness::Reading;
        }
    }

    pub(super) fn resolve_where(&mut self, is_affected: impl Fn(&TrackedInstallation) -> bool) {
        let affected = self.tracked.iter().filter(|(_, tracked)| is_affected(tracked));
        for key in affected.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.resolve(&key);
        }
    }

    /// Stops planning an Installation, shows why, and resolves it again later if that may help.
    pub(super) fn mark_unreadable(&mut self, key: &InstallationKey, fault: &Fault) {
        let Some(tracked) = self.tracked.get_mut(key) else { return };
        let Some(state) = self.world.get_mut(key) else { return };
        tracing::debug!(installation = %key, %fault, "cannot be read");
        match fault.retry {
            Retry::Soon => tracked.resolve_later(RETRY_SOON),
            Retry::Later => tracked.resolve_later(RETRY_LATER),
            Retry::Never => {}
        }
        // A status that says the hub is down could only be written once that is no longer true.
        if state.target.is_none() && fault.reason == Reason::TargetUnreachable {
            state.freshness = Freshness::Reading;
            return;
        }
        state.freshness = Freshness::Unreadable;
        let (before, generation) = (status::stored(&tracked.object), generation(&tracked.object));
        tracked.status.set(stanchion_plan::status::unreadable(
            before.as_ref(),
            fault,
            generation,
            Timestamp::now(),
        ));
    }

    /// Starts to delete what state is left of an Installation, and then to remove its finalizer.
    pub(super) fn finalize(&mut self, key: &InstallationKey) {
        let Some(tracked) = self.tracked.get_mut(key) else { return };
        if tracked.finalizing.is_some() || !finalizer::is_on(&tracked.object) {
            return;
        }
        let (clusters, store, object) =
            (self.clusters.clone(), self.store.clone(), tracked.object.clone());
        let work = async move { TaskResult::Finalized(cleanup(&clusters, &store, &object).await) };
        tracked.finalizing = Some(tracked.spawn(work));
    }
}

async fn cleanup(
    clusters: &ClusterCache,
    store: &Store,
    installation: &Object,
) -> Result<(), Fault> {
    let cause = deletion::cause_for_installation(clusters, installation).await?;
    if cause != Some(DeletionCause::Recreated) {
        let key = InstallationKey::of(installation);
        for component in store.components(&key.namespace, &key.name).await? {
            let owner = key.owner(&component);
            // The store deletes only a record that it has read.
            store.get(&owner).await?;
            store.delete(&owner).await?;
        }
        store.delete_leftover_chunks(&key.namespace, &key.name).await?;
    }
    finalizer::remove(clusters.hub(), installation).await
}
