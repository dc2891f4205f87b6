//! The clusters that components are installed on, with one connection for each.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Duration,
};

use stanchion_api::{Fault, Reason};
use stanchion_cluster::{Cluster, Error};
use stanchion_model::{Digest, ObjectId};
use stanchion_plan::ClusterIdentity;

use crate::credentials::Credentials;

const PING_INTERVAL: Duration = Duration::from_secs(1);

/// Names a connection. Two connections may lead to the same cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ConnectionId {
    Hub,
    /// By [`Credentials::identity`].
    Spoke(Digest),
}

/// The connections to the hub and to the spokes.
pub struct ClusterCache {
    hub: Arc<ClusterAccessor>,
    operator_namespace: String,
    spokes: Mutex<HashMap<Digest, Weak<ClusterAccessor>>>,
}

/// The connection to one cluster.
pub struct ClusterAccessor {
    pub id: ConnectionId,
    /// On the hub this has the operator's rights, so it must never act for a tenant.
    pub client: Cluster,
}

impl ClusterCache {
    pub fn new(hub: Cluster, operator_namespace: &str) -> Self {
        Self {
            hub: Arc::new(ClusterAccessor { id: ConnectionId::Hub, client: hub }),
            operator_namespace: operator_namespace.to_owned(),
            spokes: Mutex::default(),
        }
    }

    /// The hub, with the operator's own rights.
    pub fn hub(&self) -> &Cluster {
        &self.hub.client
    }

    pub(crate) fn hub_accessor(&self) -> Arc<ClusterAccessor> {
        self.hub.clone()
    }

    /// Where state is kept, and where resources act with the operator's own rights by default.
    pub fn operator_namespace(&self) -> &str {
        &self.operator_namespace
    }

    /// The hub, as the ServiceAccount that a resource of `namespace` acts as.
    pub fn hub_as(&self, namespace: &str, service_account: Option<&str>) -> Cluster {
        if service_account.is_none() && namespace == self.operator_namespace {
            return self.hub().clone();
        }
        self.hub().impersonate(namespace, service_account.unwrap_or("default"))
    }

    /// The connection is shared for as long as some caller holds it.
    pub async fn spoke(
        &self,
        credentials: &dyn Credentials,
    ) -> Result<Arc<ClusterAccessor>, String> {
        let identity = credentials.identity();
        let spokes = || self.spokes.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(accessor) = spokes().get(&identity).and_then(Weak::upgrade) {
            return Ok(accessor);
        }
        let client = credentials.connect(self.hub()).await?.spoke_of(self.hub());
        let mut spokes = spokes();
        // Another caller may have connected meanwhile.
        if let Some(accessor) = spokes.get(&identity).and_then(Weak::upgrade) {
            return Ok(accessor);
        }
        spokes.retain(|_, accessor| accessor.strong_count() > 0);
        let accessor = Arc::new(ClusterAccessor { id: ConnectionId::Spoke(identity), client });
        spokes.insert(identity, Arc::downgrade(&accessor));
        Ok(accessor)
    }
}

impl ClusterAccessor {
    pub fn is_hub(&self) -> bool {
        self.id == ConnectionId::Hub
    }

    /// Reads the cluster's version, and the UID of its `kube-system` Namespace.
    pub async fn identify(&self) -> Result<ClusterIdentity, Fault> {
        let failed = |error: Error| {
            error.fault(Reason::TargetUnreachable, "reading the cluster's version and identity")
        };
        let version = self.client.version().await.map_err(failed)?;
        let system = self.client.get("v1", &ObjectId::of_namespace("kube-system")).await;
        let Some(system) = system.map_err(failed)? else {
            return Err(failed(Error::Unreachable(
                "it has no kube-system namespace yet".to_owned(),
            )));
        };
        Ok(ClusterIdentity { uid: system.uid().to_owned(), version })
    }

    /// Drops a render as soon as a spoke stops answering. Helm would wait for the spoke, and hold a
    /// render slot that all Installations share.
    pub(crate) async fn while_reachable<T>(
        &self,
        render: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        if self.is_hub() {
            return render.await;
        }
        let ping = async || {
            // A 429 would otherwise be waited out for a minute.
            let answer = tokio::time::timeout(PING_INTERVAL * 10, self.client.version()).await;
            let answer = answer
                .unwrap_or_else(|_| Err(Error::Unreachable("it lets no request in".to_owned())));
            answer.map_err(|error| error.fault(Reason::TargetUnreachable, "rendering"))
        };
        ping().await?;
        let unreachable = async {
            loop {
                tokio::time::sleep(PING_INTERVAL).await;
                ping().await?;
            }
        };
        tokio::select! {
            result = render => result,
            fault = unreachable => fault,
        }
    }
}
