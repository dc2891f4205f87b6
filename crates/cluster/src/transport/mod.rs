//! HTTP to one API server, with a kubeconfig's credentials, which are renewed as they expire.

mod connector;
mod exec;
mod login;
mod proxy;
mod tls;

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, Request, Response, header};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::{
    client::legacy::Client,
    rt::{TokioExecutor, TokioTimer},
};
use jiff::Timestamp;
use tokio::sync::Mutex;

pub use self::proxy::ProxyVariables;
use self::{
    connector::ApiConnector,
    login::{ApiLogin, REREAD_INTERVAL},
    proxy::Proxy,
};
use crate::{Config, Error};

pub(crate) struct Transport {
    pub config: Config,
    /// The headers for the kubeconfig's `as` fields.
    pub impersonation: HeaderMap,
    proxy: Option<Proxy>,
    /// Locked while it is renewed, so that a credential program runs once for all requests.
    current: Mutex<Arc<AuthenticatedClient>>,
}

pub(crate) struct AuthenticatedClient {
    http: Client<ApiConnector, Full<Bytes>>,
    login: ApiLogin,
}

impl Transport {
    /// Sends nothing yet. The error quotes nothing secret.
    pub async fn new(config: Config, proxies: &ProxyVariables) -> Result<Self, String> {
        let proxy = proxies.proxy_for(&config)?;
        let impersonation = login::impersonation(&config.user)?;
        let client = AuthenticatedClient::load(&config, proxy.as_ref(), None).await?;
        Ok(Self { config, impersonation, proxy, current: Mutex::new(Arc::new(client)) })
    }

    /// A client whose credentials have not expired, and are newer than those of `rejected`.
    pub async fn client(
        &self,
        rejected: Option<&Arc<AuthenticatedClient>>,
    ) -> Result<Arc<AuthenticatedClient>, Error> {
        let mut current = self.current.lock().await;
        let is_rejected = rejected.is_some_and(|rejected| Arc::ptr_eq(rejected, &current));
        if !is_rejected && Timestamp::now() < current.login.expires {
            return Ok(current.clone());
        }
        let loaded = AuthenticatedClient::load(&self.config, self.proxy.as_ref(), Some(&current));
        let renewed = match loaded.await {
            Ok(renewed) => renewed,
            Err(cause) if current.login.is_from_program => return Err(Error::Unreachable(cause)),
            // A file may be half replaced, or removed on purpose once the process has started.
            Err(cause) => {
                tracing::warn!(cause, "keeping the credentials that were last read");
                let expires = Timestamp::now() + REREAD_INTERVAL;
                let login = ApiLogin { expires, ..current.login.clone() };
                AuthenticatedClient { http: current.http.clone(), login }
            }
        };
        *current = Arc::new(renewed);
        Ok(current.clone())
    }
}

impl AuthenticatedClient {
    /// Keeps the connections of `previous`, unless a certificate has changed.
    async fn load(
        config: &Config,
        proxy: Option<&Proxy>,
        previous: Option<&Self>,
    ) -> Result<Self, String> {
        let login = ApiLogin::load(config).await?;
        let http = match previous {
            Some(previous) if previous.login.tls == login.tls => previous.http.clone(),
            _ => Client::builder(TokioExecutor::new())
                .pool_timer(TokioTimer::new())
                .build(connector::new(config, proxy, &login.tls)?),
        };
        Ok(Self { http, login })
    }

    pub fn has_credentials_of(&self, other: &Self) -> bool {
        self.login.authorization == other.login.authorization && self.login.tls == other.login.tls
    }

    pub async fn send(
        &self,
        mut request: Request<Full<Bytes>>,
    ) -> Result<Response<Incoming>, Error> {
        if let Some(authorization) = &self.login.authorization {
            request.headers_mut().insert(header::AUTHORIZATION, authorization.clone());
        }
        self.http.request(request).await.map_err(|error| Error::unreachable(&error))
    }
}
