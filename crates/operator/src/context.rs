//! What all of the operator's tasks share.

use std::sync::Arc;

use stanchion_cluster::{Cluster, store::Store};
use stanchion_render::Renderer;
use stanchion_source::Fetcher;
use tempfile::TempDir;
use tokio::sync::watch;

use crate::{engine::News, metrics::Metrics, preview::Drafts, site::Sites, virtual_cluster};

pub(crate) struct Context {
    /// With the operator's own rights.
    pub hub: Cluster,
    pub namespace: String,
    pub store: Store,
    pub sites: Sites,
    pub fetcher: Fetcher,
    pub renderer: Renderer,
    pub news: News,
    pub metrics: Arc<Metrics>,
    /// Empty in the operator.
    pub drafts: Drafts,
    pub virtual_clusters: virtual_cluster::news::Channel,
    /// Until this is true the operator's own Deployment cannot be healthy, so no timeout runs.
    pub passed_probation: watch::Receiver<bool>,
    _cache: TempDir,
}

impl Context {
    pub fn new(
        hub: Cluster,
        namespace: String,
        news: News,
        metrics: Arc<Metrics>,
    ) -> std::io::Result<Self> {
        let cache = TempDir::with_prefix("stanchion-sources-")?;
        Ok(Self {
            store: Store::new(hub.clone(), &namespace),
            sites: Sites::new(hub.clone(), news.clone()),
            fetcher: Fetcher::new(cache.path().to_owned()),
            renderer: Renderer::new(),
            virtual_clusters: virtual_cluster::news::channel(),
            hub,
            namespace,
            news,
            metrics,
            drafts: Drafts::new(),
            passed_probation: watch::channel(true).1,
            _cache: cache,
        })
    }

    /// The hub, as the identity that a resource of `namespace` acts as.
    pub fn acting_as(&self, namespace: &str, account: Option<&str>) -> Cluster {
        match account {
            None if namespace == self.namespace => self.hub.clone(),
            account => self.hub.impersonate(namespace, account.unwrap_or("default")),
        }
    }
}
