//! A connection to an API server, and the identity under which it is used.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Instant,
};

use tokio::sync::Semaphore;

use crate::{
    Config, Fence, ProxyVariables, Traffic, resource::DiscoveryCache, throttle::Throttle,
    traffic::TrafficMeter, transport::Transport,
};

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
    pub(crate) has_priority: bool,
    /// In place of its identity's.
    own_throttle: Option<Arc<Throttle>>,
}

pub(crate) struct SharedConnection {
    pub transport: Transport,
    /// Spokes are reached by the same rules as their hub.
    pub proxies: ProxyVariables,
    pub discovery: DiscoveryCache,
    pub permits: Semaphore,
    throttle: Throttle,
    accounts: Mutex<HashMap<String, Weak<ImpersonatedAccount>>>,
}

pub(crate) struct ImpersonatedAccount {
    pub user: String,
    throttle: Throttle,
}

impl Cluster {
    /// Reads the credentials, or runs their program, but sends nothing yet. The error quotes
    /// nothing secret.
    pub async fn connect(config: Config, proxies: ProxyVariables) -> Result<Self, String> {
        let connection = SharedConnection {
            transport: Transport::new(config, &proxies).await?,
            proxies,
            discovery: DiscoveryCache::default(),
            permits: Semaphore::new(REQUESTS),
            throttle: Throttle::default(),
            accounts: Mutex::default(),
        };
        Ok(Self {
            connection: Arc::new(connection),
            account: None,
            fence: None,
            meter: TrafficMeter::of_hub(),
            has_priority: false,
            own_throttle: None,
        })
    }

    /// The same connection, with every request made as a ServiceAccount.
    pub fn impersonate(&self, namespace: &str, name: &str) -> Self {
        let user = format!("system:serviceaccount:{namespace}:{name}");
        let mut accounts = self.connection.accounts.lock().unwrap_or_else(PoisonError::into_inner);
        let account = accounts.get(&user).and_then(Weak::upgrade).unwrap_or_else(|| {
            let account = Arc::new(ImpersonatedAccount { user, throttle: Throttle::default() });
            accounts.retain(|_, account| account.strong_count() > 0);
            accounts.insert(account.user.clone(), Arc::downgrade(&account));
            account
        });
        Self { account: Some(account), ..self.clone() }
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

    /// The same connection, for the few requests that must not wait behind the others.
    pub fn with_priority(&self) -> Self {
        Self { has_priority: true, ..self.clone() }
    }

    /// The same connection, for requests that are repeated for ever. A 429 that lasts for them must
    /// neither slow the others nor stop every timeout.
    pub(crate) fn throttled_apart(self) -> Self {
        Self { own_throttle: Some(Arc::default()), ..self }
    }

    pub(crate) fn throttle(&self) -> &Throttle {
        if let Some(own) = &self.own_throttle {
            return own;
        }
        self.account.as_ref().map_or(&self.connection.throttle, |account| &account.throttle)
    }

    /// Whether, at any time since `moment`, an overloaded API server has held up a request of this
    /// identity, or of the connection's own. Watches do not count.
    pub fn was_throttled_since(&self, moment: Instant) -> bool {
        let throttles = [self.throttle(), &self.connection.throttle];
        throttles.iter().any(|throttle| throttle.has_backed_off_since(moment.into()))
    }

    /// The namespace of the kubeconfig's context, or of this pod.
    pub fn default_namespace(&self) -> &str {
        &self.connection.transport.config.namespace
    }
}
