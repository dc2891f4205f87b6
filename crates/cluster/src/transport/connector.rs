//! Opens connections to an API server, directly or through a proxy.

use std::{
    io,
    net::SocketAddr,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
    vec,
};

use http::Uri;
use hyper_rustls::{
    FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream,
};
use hyper_timeout::TimeoutConnector;
use hyper_util::{
    client::legacy::connect::{
        HttpConnector,
        dns::Name,
        proxy::{SocksV5, Tunnel},
    },
    rt::TokioIo,
};
use tokio::net::{TcpStream, lookup_host};
use tower_service::Service;

use super::{
    login::basic,
    proxy::{Proxy, ProxyProtocol},
    tls::TlsFiles,
};
use crate::Config;

/// Longer than a ping's deadline, so that a silent server is always reported in the same words.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(6);

pub(super) type ApiConnector = TimeoutConnector<HttpsConnector<Dialer>>;
type IoFuture<T> = Pin<Box<dyn Future<Output = io::Result<T>> + Send>>;

pub(super) fn new(
    config: &Config,
    proxy: Option<&Proxy>,
    files: &TlsFiles,
) -> Result<ApiConnector, String> {
    let tls = files.for_server(config)?;
    let mut builder = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = &config.cluster.tls_server_name {
        let name = name.trim_matches(['[', ']']).to_owned().try_into();
        let name = name.map_err(|_| "the cluster's `tls-server-name` is not a host name")?;
        builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    let dialer = match proxy {
        Some(proxy) => Dialer::through(proxy, config, files)?,
        None => Dialer::Direct(tcp(config.refuses)),
    };
    let mut connector = TimeoutConnector::new(builder.enable_http1().wrap_connector(dialer));
    connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
    Ok(connector)
}

fn tcp(refuses: fn(&str) -> bool) -> HttpConnector<GuardedResolver> {
    let mut connector = HttpConnector::new_with_resolver(GuardedResolver { refuses });
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector
}

/// Gives the stream over which the API server's own TLS runs. The strings are the proxy's address.
#[derive(Clone)]
pub(super) enum Dialer {
    Direct(HttpConnector<GuardedResolver>),
    Tunnel(Tunnel<HttpsConnector<HttpConnector<GuardedResolver>>>, String),
    Socks(SocksV5<HttpConnector<GuardedResolver>>, String),
}

impl Dialer {
    fn through(proxy: &Proxy, config: &Config, files: &TlsFiles) -> Result<Self, String> {
        let Proxy { protocol, address, login } = proxy;
        let scheme = if *protocol == ProxyProtocol::Https { "https" } else { "http" };
        let uri = format!("{scheme}://{address}").parse::<Uri>();
        let uri = uri.map_err(|_| format!("the proxy {address} is not a host and a port"))?;
        let tcp = tcp(|_| false);
        if *protocol == ProxyProtocol::Socks5 {
            let mut socks = SocksV5::new(uri, tcp);
            if let Some((user, password)) = login {
                socks = socks.with_auth(user.clone(), password.clone());
            }
            return Ok(Self::Socks(socks, address.clone()));
        }
        let mut tunnel = Tunnel::new(uri, HttpsConnector::from((tcp, files.for_proxy(config)?)));
        if let Some((user, password)) = login {
            tunnel = tunnel.with_auth(basic(user, password)?);
        }
        Ok(Self::Tunnel(tunnel, address.clone()))
    }
}

impl Service<Uri> for Dialer {
    type Response = MaybeHttpsStream<TokioIo<TcpStream>>;
    type Error = io::Error;
    type Future = IoFuture<Self::Response>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, server: Uri) -> Self::Future {
        let dialer = self.clone();
        Box::pin(async move {
            match dialer {
                Self::Direct(mut tcp) => {
                    tcp.call(server).await.map(MaybeHttpsStream::Http).map_err(io::Error::other)
                }
                Self::Tunnel(mut tunnel, proxy) => {
                    tunnel.call(server).await.map_err(|error| blame(&proxy, &error))
                }
                Self::Socks(mut socks, proxy) => {
                    let stream = socks.call(server).await;
                    stream.map(MaybeHttpsStream::Http).map_err(|error| blame(&proxy, &error))
                }
            }
        })
    }
}

/// Without the proxy's name, "connection refused" would seem to come from the API server.
fn blame(proxy: &str, mut error: &dyn std::error::Error) -> io::Error {
    while let Some(cause) = error.source() {
        error = cause;
    }
    io::Error::other(format!("through the proxy {proxy}: {error}"))
}

/// Leaves out the addresses that are refused. Those that it checks are the ones connected to, so a
/// name cannot change its answer in between.
#[derive(Clone)]
pub(super) struct GuardedResolver {
    refuses: fn(&str) -> bool,
}

impl Service<Name> for GuardedResolver {
    type Response = vec::IntoIter<SocketAddr>;
    type Error = io::Error;
    type Future = IoFuture<Self::Response>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let refuses = self.refuses;
        Box::pin(async move {
            let found = lookup_host((name.as_str(), 0)).await?;
            let allowed: Vec<_> = found.filter(|it| !refuses(&it.ip().to_string())).collect();
            if allowed.is_empty() {
                return Err(io::Error::other(
                    "its name leads to a link-local, metadata or otherwise reserved address",
                ));
            }
            Ok(allowed.into_iter())
        })
    }
}
