//! The controllers of Installations, InstallationSets and VirtualClusters.

mod installation;
mod reconciler;
mod set;
mod virtual_cluster;

use std::{collections::BTreeSet, io, sync::Arc};

use stanchion_cluster::{Cluster, store::Store};
use stanchion_runtime::{EventSink, clusters::ClusterCache};
use tokio::sync::watch;

use self::installation::Engine;
use crate::{events::EventQueue, metrics::Metrics, task};

/// Runs until it is dropped. `watched` is empty for all namespaces.
pub(crate) async fn run(
    hub: Cluster,
    operator_namespace: &str,
    watched: &[String],
    metrics: Arc<Metrics>,
    passed_probation: watch::Receiver<bool>,
) -> io::Result<()> {
    // One watch for each, where `None` is all namespaces.
    let mut namespaces: BTreeSet<Option<String>> = watched.iter().cloned().map(Some).collect();
    if namespaces.is_empty() {
        namespaces.insert(None);
    }
    let store = Arc::new(Store::new(hub.clone(), operator_namespace));
    let (events, event_writer) = EventQueue::new(hub.clone());
    let events: Arc<dyn EventSink> = Arc::new(events);
    let clusters = Arc::new(ClusterCache::new(hub, operator_namespace));

    let _event_writer = task::spawn(event_writer);
    let _sets = set::start(&clusters, &events, &namespaces);
    let _virtual_clusters = virtual_cluster::start(&clusters, store.clone(), &namespaces);
    let engine = Engine::new(clusters, store, events, metrics, passed_probation)?;
    installation::run(engine, &namespaces).await;
    Ok(())
}
