//! Wakes a VirtualCluster when one of its parts or relatives changes.

use std::collections::HashMap;

use stanchion_api::API_VERSION;
use stanchion_cluster::watch::{Depth, Stub, Watch, WatchEvent};
use stanchion_fleet::virtual_cluster::{LABEL, Part, secret_name};
use stanchion_model::{GroupKind, Object};
use tokio::sync::broadcast::{self, Receiver};

use crate::{context::Context, task::Task};

pub(crate) type Channel = broadcast::Sender<Change>;

#[derive(Clone)]
pub(crate) struct Change {
    namespace: Option<String>,
    /// The name of a part; `None` if a VirtualCluster came, went or got another spec.
    part: Option<String>,
}

pub(crate) fn channel() -> Channel {
    Channel::new(256)
}

/// What is missed while a watch is down is seen at the next regular pass.
pub(super) fn watch(context: &Context, watched: &[String]) -> Vec<Task> {
    let all = watched.is_empty().then_some(None);
    let mut tasks = Vec::new();
    for namespace in watched.iter().cloned().map(Some).chain(all) {
        let watch = |api_version, kind, selector: Option<&str>, depth| Watch {
            kind: GroupKind::new(api_version, kind),
            namespace: namespace.clone(),
            selector: selector.map(str::to_owned),
            depth,
        };
        for (api_version, kind) in [(API_VERSION, "Installation"), ("v1", "Secret")] {
            let parts = watch(api_version, kind, Some(LABEL), Depth::Changes);
            let news = context.virtual_clusters.clone();
            tasks.push(Task::spawn(parts.run(context.hub.clone(), move |event| {
                if let WatchEvent::Changed(Stub { metadata })
                | WatchEvent::Removed(Stub { metadata }) = event
                {
                    let (namespace, part) = (metadata.namespace, Some(metadata.name));
                    news.send(Change { namespace, part }).ok();
                }
            })));
        }
        let clusters = watch(API_VERSION, super::KIND, None, Depth::Objects);
        let (news, mut generations) = (context.virtual_clusters.clone(), HashMap::new());
        tasks.push(Task::spawn(clusters.run(
            context.hub.clone(),
            move |event: WatchEvent<Object>| {
                let cluster = match event {
                    WatchEvent::Listed(_) => return generations.clear(),
                    WatchEvent::Removed(cluster) => {
                        generations.remove(cluster.uid());
                        cluster
                    }
                    WatchEvent::Changed(cluster) => {
                        let generation = cluster["metadata"]["generation"].as_i64();
                        if generations.insert(cluster.uid().to_owned(), generation)
                            == Some(generation)
                        {
                            return;
                        }
                        cluster
                    }
                };
                let namespace = cluster.namespace().map(str::to_owned);
                news.send(Change { namespace, part: None }).ok();
            },
        )));
    }
    tasks
}

/// Waits for news that concerns a cluster, and takes all that has queued up with it.
pub(super) async fn about(cluster: &Object, news: &mut Receiver<Change>) {
    let name = cluster.name();
    let mut parts = vec![Part::ControlPlane.name(name), Part::Components.name(name)];
    parts.extend(cluster.text("/spec/parent").into_iter().chain([name]).map(secret_name));
    let is_anothers = |change: Change| {
        change.namespace.as_deref() != cluster.namespace()
            || change.part.is_some_and(|part| !parts.contains(&part))
    };
    // An error means that news was dropped, which may have been its own.
    while news.recv().await.is_ok_and(is_anothers) {}
    *news = news.resubscribe();
}
