//! The watches that feed the engine: of the hub's resources, and of what components manage.

use std::{
    collections::{BTreeSet, HashMap},
    hash::Hash,
    sync::{Arc, Weak},
    time::Duration,
};

use stanchion_api::{API_VERSION, meta};
use stanchion_cluster::{
    store::Store,
    watch::{MetadataStub, ResourceVersions, Watch, WatchDepth, WatchEvent},
};
use stanchion_model::GroupKind;
use stanchion_plan::InstallationKey;
use stanchion_runtime::{
    clusters::{ClusterAccessor, ClusterCache, ConnectionId},
    resolve::ConnectedInstallation,
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    inbox::Inbox,
    message::{Message, WatchScope},
};
use crate::task;

/// How often a cluster's identity is read, to notice that it was upgraded, replaced or lost.
const PROBE_INTERVAL: Duration = Duration::from_secs(20);
const REFERENCE_KINDS: [(&str, &str); 4] =
    [("v1", "Secret"), ("v1", "ConfigMap"), (API_VERSION, "Bundle"), (API_VERSION, "Stack")];

/// A task that runs for as long as someone holds it.
pub(super) type SharedTask = Arc<AbortOnDropHandle<()>>;

/// At most one task for each key.
struct SharedTasks<K>(HashMap<K, Weak<AbortOnDropHandle<()>>>);

impl<K: Eq + Hash> SharedTasks<K> {
    fn get_or_start(
        &mut self,
        key: K,
        work: impl Future<Output = ()> + Send + 'static,
    ) -> SharedTask {
        if let Some(running) = self.0.get(&key).and_then(Weak::upgrade) {
            return running;
        }
        self.0.retain(|_, task| task.strong_count() > 0);
        let started = Arc::new(task::spawn(work));
        self.0.insert(key, Arc::downgrade(&started));
        started
    }
}

/// The watches and probes of the clusters that components are installed on.
pub(super) struct TargetWatches {
    inbox: Inbox,
    /// The key has the cluster's UID too. A spoke can be replaced behind the same kubeconfig, and a
    /// watch that went on from the old one's `resourceVersion` would stay silent.
    watches: SharedTasks<(ConnectionId, String, GroupKind)>,
    probes: SharedTasks<ConnectionId>,
}

impl TargetWatches {
    pub fn new(inbox: Inbox) -> Self {
        Self { inbox, watches: SharedTasks(HashMap::new()), probes: SharedTasks(HashMap::new()) }
    }

    /// Reports changes to the managed objects of a kind. A new watch starts with a list, which is
    /// compared with what was read before, so no change in between is missed.
    pub fn watch(&mut self, installation: &ConnectedInstallation, kind: &GroupKind) -> SharedTask {
        let (cluster, client) = (installation.accessor.id, installation.accessor.client.clone());
        let key = (cluster, installation.resolved.target.uid.clone(), kind.clone());
        let selector = Some(format!("{}=true", meta::MANAGED));
        let watch =
            Watch { kind: kind.clone(), namespace: None, selector, depth: WatchDepth::Metadata };
        let (inbox, kind) = (self.inbox.clone(), kind.clone());
        let report = move |event: WatchEvent<MetadataStub>| {
            inbox.send(match event.versions(&kind) {
                ResourceVersions::All(listed) => {
                    Message::ObjectsListed { cluster, kind: kind.clone(), listed }
                }
                ResourceVersions::One(id, version) => {
                    Message::ObjectChanged { cluster, id, version }
                }
            });
        };
        self.watches.get_or_start(key, watch.run(client, report))
    }

    pub fn probe(&mut self, accessor: Arc<ClusterAccessor>) -> SharedTask {
        let inbox = self.inbox.clone();
        self.probes.get_or_start(accessor.id, async move {
            loop {
                tokio::time::sleep(PROBE_INTERVAL).await;
                let identity = accessor.identify().await.ok();
                inbox.send(Message::ClusterProbed { cluster: accessor.id, identity });
            }
        })
    }
}

/// Watches the Installations, and the kinds that they can refer to.
pub(super) fn watch_hub(
    clusters: &ClusterCache,
    store: &Arc<Store>,
    inbox: &Inbox,
    namespaces: &BTreeSet<Option<String>>,
) -> Vec<AbortOnDropHandle<()>> {
    let mut tasks = Vec::new();
    for namespace in namespaces {
        let namespace = namespace.clone();
        let (kind, inbox) = (GroupKind::new(API_VERSION, "Installation"), inbox.clone());
        let watch = Watch {
            kind,
            namespace: namespace.clone(),
            selector: None,
            depth: WatchDepth::Objects,
        };
        tasks.push(task::spawn(watch.run(clusters.hub().clone(), move |event| {
            inbox.send(match event {
                WatchEvent::Changed(object) => Message::InstallationChanged(object),
                WatchEvent::Removed(object) => {
                    Message::InstallationRemoved(InstallationKey::of(&object))
                }
                WatchEvent::Listed(all) => {
                    Message::InstallationsListed { namespace: namespace.clone(), all }
                }
            });
        })));
    }

    // Shared Bundles and the state Secrets are in the operator's namespace, watched or not.
    let mut referred = namespaces.clone();
    if !referred.contains(&None) {
        referred.insert(Some(clusters.operator_namespace().to_owned()));
    }
    for namespace in referred {
        for (api_version, kind) in REFERENCE_KINDS {
            let kind = GroupKind::new(api_version, kind);
            let scope = WatchScope { kind: kind.clone(), namespace: namespace.clone() };
            let watch = Watch {
                kind,
                namespace: namespace.clone(),
                selector: None,
                depth: WatchDepth::Changes,
            };
            let (store, inbox) = (store.clone(), inbox.clone());
            let report = move |event| inbox.send(on_reference_event(&store, &scope, event));
            tasks.push(task::spawn(watch.run(clusters.hub().clone(), report)));
        }
    }
    tasks
}

/// Also tells the store of changes to Secrets, so that it checks its chunks.
fn on_reference_event(
    store: &Store,
    scope: &WatchScope,
    event: WatchEvent<MetadataStub>,
) -> Message {
    match event.versions(&scope.kind) {
        ResourceVersions::All(_) => {
            if scope.kind.is_secret() {
                store.recheck_all_chunks();
            }
            Message::ReferencesRelisted(scope.clone())
        }
        ResourceVersions::One(id, version) => {
            if scope.kind.is_secret() {
                store.on_secret_event(&id, version.as_deref());
            }
            Message::ReferenceChanged { id, version }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn a_watch_is_shared_stops_with_its_last_holder_and_can_start_again() {
        let mut tasks = SharedTasks(HashMap::new());
        let (alive, stopped) = oneshot::channel::<()>();
        let first = tasks.get_or_start("Job", async move {
            let _alive = alive;
            pending().await
        });
        let second = tasks.get_or_start("Job", pending());
        assert!(Arc::ptr_eq(&first, &second));
        drop((first, second));
        assert!(stopped.await.is_err());

        let (start, started) = oneshot::channel();
        let _again = tasks.get_or_start("Job", async move { start.send(()).unwrap() });
        assert!(started.await.is_ok());
    }
}
