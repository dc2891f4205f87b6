//! The clusters that components are installed on: one connection and one set of watches for each.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Duration,
};

use stanchion_api::{Fault, Reason, meta};
use stanchion_cluster::{
    Cluster, Error,
    watch::{Depth, Stub, Versions, Watch, WatchEvent},
};
use stanchion_model::{Digest, GroupKind, ObjectId};
use stanchion_plan::ClusterIdentity;

use crate::{
    engine::{Message, News},
    task::Task,
};

/// How often a cluster is asked who it is, to notice that it was upgraded, replaced or lost.
const CHECK_INTERVAL: Duration = Duration::from_secs(20);
const PING_INTERVAL: Duration = Duration::from_secs(1);

/// The digest of a spoke's kubeconfig, so that only identical credentials share a connection.
/// `None` is the hub.
pub(crate) type SiteId = Option<Digest>;

pub(crate) struct Site {
    pub id: SiteId,
    /// On the hub, with the operator's rights: for watching, never for acting on a tenant's behalf.
    pub cluster: Cluster,
    watches: Mutex<HashMap<GroupKind, Task>>,
    /// The UID of the cluster that the watches were started on.
    watched: Mutex<String>,
    news: News,
    _monitor: Task,
}

pub(crate) struct Sites {
    pub hub: Arc<Site>,
    spokes: Mutex<HashMap<Digest, Weak<Site>>>,
}

impl Sites {
    pub fn new(hub: Cluster, news: News) -> Self {
        Self { hub: Site::new(None, hub, news), spokes: Mutex::default() }
    }

    /// The site lasts as long as some Installation holds it.
    pub async fn spoke(&self, kubeconfig: &[u8]) -> Result<Arc<Site>, String> {
        let digest = Digest::of(kubeconfig);
        let spokes = || self.spokes.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(site) = spokes().get(&digest).and_then(Weak::upgrade) {
            return Ok(site);
        }
        let cluster = Cluster::from_kubeconfig(kubeconfig).await?.spoke_of(&self.hub.cluster);
        let mut spokes = spokes();
        spokes.retain(|_, site| site.strong_count() > 0);
        let site = spokes
            .get(&digest)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| Site::new(Some(digest), cluster, self.hub.news.clone()));
        spokes.insert(digest, Arc::downgrade(&site));
        Ok(site)
    }
}

impl Site {
    fn new(id: SiteId, cluster: Cluster, news: News) -> Arc<Self> {
        let _monitor = Task::spawn(monitor(id, cluster.clone(), news.clone()));
        Arc::new(Self {
            id,
            cluster,
            watches: Mutex::default(),
            watched: Mutex::default(),
            news,
            _monitor,
        })
    }

    pub async fn identify(&self) -> Result<ClusterIdentity, Fault> {
        let target = identify(&self.cluster).await.map_err(|error| {
            error.fault(Reason::TargetUnreachable, "reading the cluster's version and identity")
        })?;
        // A watch that went on from another cluster's `resourceVersion` would stay silent.
        let mut watched = self.watched.lock().unwrap_or_else(PoisonError::into_inner);
        if std::mem::replace(&mut *watched, target.uid.clone()) != target.uid {
            self.watches.lock().unwrap_or_else(PoisonError::into_inner).clear();
        }
        Ok(target)
    }

    /// Does work that holds something which all Installations share, for as long as a spoke answers.
    pub async fn while_answering<T>(
        &self,
        work: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        if self.id.is_none() {
            return work.await;
        }
        let ping = async || {
            let answer = self.cluster.version().await;
            answer.map_err(|error| error.fault(Reason::TargetUnreachable, "rendering"))
        };
        ping().await?;
        let silence = async {
            loop {
                tokio::time::sleep(PING_INTERVAL).await;
                ping().await?;
            }
        };
        tokio::select! {
            result = work => result,
            fault = silence => fault,
        }
    }

    /// Makes sure that changes to Stanchion's objects of a kind are reported.
    pub fn watch(&self, kind: &GroupKind) {
        let mut watches = self.watches.lock().unwrap_or_else(PoisonError::into_inner);
        if watches.contains_key(kind) {
            return;
        }
        let selector = Some(format!("{}=true", meta::MANAGED));
        let watch = Watch { kind: kind.clone(), namespace: None, selector, depth: Depth::Metadata };
        let (site, news, of) = (self.id, self.news.clone(), kind.clone());
        let report = move |event: WatchEvent<Stub>| {
            let message = match event.versions(&of) {
                Versions::All(listed) => Message::Swept { site, kind: of.clone(), listed },
                Versions::One(id, version) => Message::Touched { site, id, version },
            };
            news.send(message).ok();
        };
        watches.insert(kind.clone(), Task::spawn(watch.run(self.cluster.clone(), report)));
    }
}

async fn identify(cluster: &Cluster) -> Result<ClusterIdentity, Error> {
    let version = cluster.version().await?;
    let system = cluster.get("v1", &ObjectId::of_namespace("kube-system")).await?;
    let system = system
        .ok_or_else(|| Error::Unreachable("it has no kube-system namespace yet".to_owned()))?;
    Ok(ClusterIdentity { uid: system.uid().to_owned(), version })
}

async fn monitor(site: SiteId, cluster: Cluster, news: News) {
    loop {
        tokio::time::sleep(CHECK_INTERVAL).await;
        news.send(Message::Checked { site, found: identify(&cluster).await.ok() }).ok();
    }
}
