//! Triggers a VirtualCluster's reconcile when one of its Installations or Secrets changes, or
//! another VirtualCluster of its namespace.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
};

use stanchion_api::API_VERSION;
use stanchion_cluster::{
    Cluster,
    watch::{MetadataStub, Watch, WatchDepth, WatchEvent},
};
use stanchion_fleet::virtual_cluster::{InstallationRole, LABEL, secret_name};
use stanchion_model::{GroupKind, Object};
use stanchion_runtime::resolve::generation;
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use crate::{controllers::reconciler::Trigger, task};

/// By the UID of the VirtualCluster.
#[derive(Clone, Default)]
pub(super) struct Subscriptions(Arc<Mutex<HashMap<String, Subscription>>>);

struct Subscription {
    namespace: Option<String>,
    /// Of the Installations and Secrets that its reconcile reads.
    names: Vec<String>,
    trigger: Weak<Notify>,
}

impl Subscriptions {
    /// Call this before reading, so that no later change is missed.
    pub fn subscribe(&self, cluster: &Object, trigger: &Trigger) {
        let name = cluster.name();
        let mut names = vec![
            InstallationRole::ControlPlane.name(name),
            InstallationRole::Components.name(name),
            secret_name(name),
        ];
        names.extend(cluster.text("/spec/parent").map(secret_name));
        let namespace = cluster.namespace().map(str::to_owned);
        let subscription = Subscription { namespace, names, trigger: Arc::downgrade(trigger) };
        self.lock().insert(cluster.uid().to_owned(), subscription);
    }

    /// Runs until the result is dropped.
    pub fn watch(
        &self,
        hub: &Cluster,
        namespaces: &BTreeSet<Option<String>>,
    ) -> Vec<AbortOnDropHandle<()>> {
        let mut tasks = Vec::new();
        for namespace in namespaces {
            let watch = |api_version, kind, selector: Option<&str>, depth| Watch {
                kind: GroupKind::new(api_version, kind),
                namespace: namespace.clone(),
                selector: selector.map(str::to_owned),
                depth,
            };
            for (api_version, kind) in [(API_VERSION, "Installation"), ("v1", "Secret")] {
                let (owned, this) =
                    (watch(api_version, kind, Some(LABEL), WatchDepth::Changes), self.clone());
                tasks.push(task::spawn(owned.run(hub.clone(), move |event| this.on_owned(event))));
            }
            let clusters = watch(API_VERSION, "VirtualCluster", None, WatchDepth::Objects);
            let (this, mut generations) = (self.clone(), HashMap::new());
            tasks.push(task::spawn(
                clusters.run(hub.clone(), move |event| {
                    this.on_virtual_cluster(event, &mut generations)
                }),
            ));
        }
        tasks
    }

    fn on_owned(&self, event: WatchEvent<MetadataStub>) {
        match event {
            WatchEvent::Listed(_) => self.trigger_where(|_| true),
            WatchEvent::Changed(MetadataStub { metadata })
            | WatchEvent::Removed(MetadataStub { metadata }) => {
                self.trigger_where(|it| {
                    it.namespace == metadata.namespace && it.names.contains(&metadata.name)
                });
            }
        }
    }

    /// Only a new spec matters to the others, not a new status.
    fn on_virtual_cluster(
        &self,
        event: WatchEvent<Object>,
        generations: &mut HashMap<String, i64>,
    ) {
        let cluster = match event {
            // After a relist, each VirtualCluster's own update triggers its reconcile.
            WatchEvent::Listed(_) => return generations.clear(),
            WatchEvent::Removed(cluster) => {
                generations.remove(cluster.uid());
                cluster
            }
            WatchEvent::Changed(cluster) => {
                let generation = generation(&cluster);
                if generations.insert(cluster.uid().to_owned(), generation) == Some(generation) {
                    return;
                }
                cluster
            }
        };
        self.trigger_where(|it| it.namespace.as_deref() == cluster.namespace());
    }

    /// Also drops the subscriptions of reconcilers that have ended.
    fn trigger_where(&self, is_affected: impl Fn(&Subscription) -> bool) {
        self.lock().retain(|_, subscription| {
            let Some(trigger) = subscription.trigger.upgrade() else { return false };
            if is_affected(subscription) {
                trigger.notify_one();
            }
            true
        });
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Subscription>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
