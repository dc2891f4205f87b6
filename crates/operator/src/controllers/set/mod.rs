//! The controller of InstallationSets. It only writes Installations; the engine does the rest.

mod cleanup;
mod members;
mod secrets;
mod status;

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use jiff::Timestamp;
use serde::Deserialize;
use stanchion_api::{API_VERSION, Fault, InstallationSetSpec, Reason, Retry, meta};
use stanchion_cluster::{
    Cluster,
    watch::{MetadataStub, Watch, WatchDepth, WatchEvent},
};
use stanchion_fleet::rollout::{
    self, ClusterSecret, RolloutInput, annotations::APPROVED_DEPARTURE,
};
use stanchion_model::{GroupKind, Object};
use stanchion_runtime::{EventSink, clusters::ClusterCache, resolve::generation};
use tokio_util::task::AbortOnDropHandle;

use super::reconciler::{self, OnUpdate, Reconciler, Requeue, Trigger};
use crate::{finalizer, task};

/// How often the Installations that the members depend on are read. No watch covers them.
const DEPENDENCY_POLL: Duration = Duration::from_secs(10);

/// Runs until the result is dropped.
pub(super) fn start(
    clusters: &Arc<ClusterCache>,
    events: &Arc<dyn EventSink>,
    namespaces: &BTreeSet<Option<String>>,
) -> Vec<AbortOnDropHandle<()>> {
    let (shared, events) = (clusters.clone(), events.clone());
    reconciler::start(clusters.hub(), namespaces, move |set, trigger| {
        SetReconciler::new(shared.clone(), events.clone(), set, &trigger)
    })
}

/// Lasts for as long as the set's [`intent`] stays the same.
struct SetReconciler {
    clusters: Arc<ClusterCache>,
    events: Arc<dyn EventSink>,
    /// The hub, as the template's ServiceAccount.
    tenant: Cluster,
    /// With the `clusterSelector` as the API server takes it.
    spec: Result<(InstallationSetSpec, String), Fault>,
    secrets: Vec<ClusterSecret>,
    secrets_changed: Arc<AtomicBool>,
    _watches: Vec<AbortOnDropHandle<()>>,
}

impl SetReconciler {
    fn new(
        clusters: Arc<ClusterCache>,
        events: Arc<dyn EventSink>,
        set: &Object,
        trigger: &Trigger,
    ) -> Self {
        // The watches use the operator's rights, but only to learn that it is time to read. The API
        // server does the selecting, so no other Secret triggers a reconcile.
        let watch = |api_version, kind, selector: &str, changed: Arc<AtomicBool>| {
            let watch = Watch {
                kind: GroupKind::new(api_version, kind),
                namespace: set.namespace().map(str::to_owned),
                selector: Some(selector.to_owned()),
                depth: WatchDepth::Changes,
            };
            let trigger = trigger.clone();
            task::spawn(watch.run(clusters.hub().clone(), move |_: WatchEvent<MetadataStub>| {
                changed.store(true, Ordering::Release);
                trigger.notify_one();
            }))
        };
        let (spec, secrets_changed) = (parse_spec(set), Arc::new(AtomicBool::new(true)));
        let mut watches =
            vec![watch(API_VERSION, "Installation", &members::selector(set), Arc::default())];
        if let Ok((_, selector)) = &spec {
            watches.push(watch("v1", "Secret", selector, secrets_changed.clone()));
        }
        let namespace = set.namespace().unwrap_or_default();
        let tenant = clusters.hub_as(namespace, set.text("/spec/template/serviceAccountName"));
        Self {
            clusters,
            events,
            tenant,
            spec,
            secrets: Vec::new(),
            secrets_changed,
            _watches: watches,
        }
    }

    /// The set as it is stored. `None` if its intent has changed, in which case a restart follows.
    async fn read_again(&self, set: &Object) -> Result<Option<Object>, Fault> {
        let found = self.clusters.hub().get(API_VERSION, &set.id()).await;
        let found = found.map_err(|error| error.fault(Reason::InternalError, "reading the set"))?;
        Ok(found.filter(|stored| stored.uid() == set.uid() && intent(stored) == intent(set)))
    }
}

impl Reconciler for SetReconciler {
    const KIND: &str = "InstallationSet";
    const MIN_INTERVAL: Duration = Duration::from_millis(300);

    fn on_update(old: &Object, new: &Object) -> OnUpdate {
        if intent(old) == intent(new) { OnUpdate::Ignore } else { OnUpdate::Restart }
    }

    async fn reconcile(&mut self, set: &Object) -> Result<Requeue, Fault> {
        let (spec, selector) = self.spec.as_ref().map_err(Fault::clone)?;
        if self.secrets_changed.swap(false, Ordering::Acquire) {
            let listed = secrets::list(&self.tenant, set.namespace(), selector).await;
            self.secrets =
                listed.inspect_err(|_| self.secrets_changed.store(true, Ordering::Release))?;
        }
        let members = members::list(&self.tenant, set).await?;
        let dependencies = members::dependencies(&self.tenant, set, &members).await;
        let Some(set) = self.read_again(set).await? else { return Ok(Requeue::AwaitChange) };
        let hub = self.clusters.hub();
        finalizer::add(hub, &set).await?;

        let input = RolloutInput {
            set: &set,
            spec,
            secrets: &self.secrets,
            members: &members,
            dependencies: &dependencies,
        };
        let plan = rollout::plan(&input, Timestamp::now())?;
        for action in plan.actions {
            members::carry_out(&self.tenant, &*self.events, &set, action).await?;
        }
        status::publish(hub, &*self.events, &set, plan.status).await?;

        let until = |wake| Timestamp::now().duration_until(wake).try_into().unwrap_or_default();
        let poll = (!dependencies.is_empty()).then_some(DEPENDENCY_POLL);
        let delay = plan.requeue_at.map(until).into_iter().chain(poll).min();
        Ok(delay.map_or(Requeue::AwaitChange, Requeue::After))
    }

    async fn cleanup(&mut self, set: &Object) -> Result<Requeue, Fault> {
        let Some(set) = self.read_again(set).await? else { return Ok(Requeue::AwaitChange) };
        cleanup::orphan_members(&self.clusters, &self.tenant, &*self.events, &set).await?;
        Ok(Requeue::AwaitChange)
    }

    async fn report(&mut self, set: &Object, fault: &Fault) -> Result<(), Fault> {
        // A write that lost a race is not worth showing: the next reconcile follows at once.
        if fault.retry == Retry::Soon && fault.reason == Reason::Progressing {
            return Ok(());
        }
        let Some(set) = self.read_again(set).await? else { return Ok(()) };
        status::publish(self.clusters.hub(), &*self.events, &set, status::failed(&set, fault)).await
    }
}

/// All that the user asks of a set.
fn intent(set: &Object) -> impl PartialEq {
    let annotations = (set.annotation(APPROVED_DEPARTURE), meta::is_kept(set));
    (generation(set), set.is_terminating(), annotations)
}

fn parse_spec(set: &Object) -> Result<(InstallationSetSpec, String), Fault> {
    let spec = InstallationSetSpec::deserialize(&set["spec"]).map_err(|error| {
        Reason::InvalidSpec.terminal(format!("the spec cannot be read: {error}"))
    })?;
    let selector = rollout::selector_query("clusterSelector", &spec.cluster_selector)?;
    Ok((spec, selector))
}
