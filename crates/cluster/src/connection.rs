//! A connection to an API server, and the identity under which it is used.

use std::{sync::Arc, time::Duration};

use http::{HeaderValue, header::USER_AGENT};
use kube::{Client, Config};
use tokio::sync::Semaphore;

use crate::{Error, Fence, Traffic, resource::DiscoveryCache, traffic::TrafficMeter};

/// Requests in flight to one API server, watches aside: enough that two steps which wait for a slow
/// webhook leave room for the others.
const REQUESTS: usize = 48;

/// A cluster, as one identity sees it. Clones share the connection.
#[derive(Clone)]
pub struct Cluster {
    pub(crate) connection: Arc<SharedConnection>,
    pub(crate) account: Option<Arc<ImpersonatedAccount>>,
    pub(crate) fence: Option<Arc<Fence>>,
    pub(crate) meter: TrafficMeter,
}

pub(crate) struct SharedConnection {
    pub client: Client,
    pub config: Config,
    pub discovery: DiscoveryCache,
    pub permits: Semaphore,
}

pub(crate) struct ImpersonatedAccount {
    pub namespace: String,
    pub name: String,
}

impl Cluster {
    /// The cluster of `KUBECONFIG`, or else the one that this pod runs in.
    pub async fn infer() -> Result<Self, Error> {
        Self::connect(Config::infer().await.map_err(|error| Error::unreachable(&error))?)
    }

    pub fn connect(mut config: Config) -> Result<Self, Error> {
        // The environment's proxy is for sources, and the planner decides what is retried.
        config.proxy_url = None;
        config.default_retry = false;
        // Longer than a ping's deadline, so that a silent server is always reported in the same words.
        config.connect_timeout = Some(Duration::from_secs(6));
        let agent = HeaderValue::from_static(concat!("stanchion/", env!("CARGO_PKG_VERSION")));
        config.headers.push((USER_AGENT, agent));
        let client =
            Client::try_from(config.clone()).map_err(|error| Error::unreachable(&error))?;
        let connection = SharedConnection {
            client,
            config,
            discovery: DiscoveryCache::default(),
            permits: Semaphore::new(REQUESTS),
        };
        Ok(Self {
            connection: Arc::new(connection),
            account: None,
            fence: None,
            meter: TrafficMeter::of_hub(),
        })
    }

    /// The same connection, with every request made as a ServiceAccount.
    pub fn impersonate(&self, namespace: &str, name: &str) -> Self {
        let account =
            ImpersonatedAccount { namespace: namespace.to_owned(), name: name.to_owned() };
        Self { account: Some(Arc::new(account)), ..self.clone() }
    }

    /// The same connection, with every write checked against a fence.
    pub fn behind(&self, fence: Arc<Fence>) -> Self {
        Self { fence: Some(fence), ..self.clone() }
    }

    /// The same connection, behind the hub's fence and counted in its traffic.
    pub fn spoke_of(self, hub: &Self) -> Self {
        let meter = TrafficMeter { traffic: hub.traffic(), role: "spoke" };
        Self { fence: hub.fence.clone(), meter, ..self }
    }

    pub fn traffic(&self) -> Arc<Traffic> {
        self.meter.traffic.clone()
    }

    /// The same connection, for requests that must not wait behind the others.
    pub fn with_own_queue(&self) -> Self {
        let connection = SharedConnection {
            client: self.connection.client.clone(),
            config: self.connection.config.clone(),
            discovery: DiscoveryCache::default(),
            permits: Semaphore::new(REQUESTS),
        };
        Self { connection: Arc::new(connection), ..self.clone() }
    }

    /// The namespace of the kubeconfig's context, or of this pod.
    pub fn default_namespace(&self) -> &str {
        &self.connection.config.default_namespace
    }
}
