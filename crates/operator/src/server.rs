//! The probes and the metrics. A standby answers them as the leader does.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use axum::{
    Router,
    http::{StatusCode, header},
    routing::get,
};
use socket2::SockRef;
use stanchion_cluster::store::Store;
use tokio::{
    net::{TcpListener, TcpSocket},
    sync::watch,
    time::{sleep, timeout},
};

use crate::metrics::{CONTENT_TYPE, Metrics};

/// How often readiness is checked, while it holds and while it does not.
const WHILE_READY: Duration = Duration::from_secs(5);
const WHILE_UNREADY: Duration = Duration::from_secs(1);
const CHECK_TIMEOUT: Duration = Duration::from_secs(10);
const BACKLOG: u32 = 128;

/// The error says why the process is not ready.
type Readiness = Result<(), String>;

pub(crate) async fn serve(
    address: Option<SocketAddr>,
    store: Store,
    passed_probation: watch::Receiver<bool>,
    metrics: Arc<Metrics>,
) -> io::Result<()> {
    let Some(address) = address else { return std::future::pending().await };
    let (sender, latest) = watch::channel(Err("the state has not been read yet".to_owned()));
    let ready = async move || match &*latest.borrow() {
        Ok(()) if *passed_probation.borrow() => (StatusCode::OK, "ok"),
        Ok(()) => (StatusCode::SERVICE_UNAVAILABLE, "this revision has not passed its probation"),
        // Whoever can reach the pod can ask, so the cause is only logged.
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "the state cannot be read; see the log"),
    };
    let scrape = async move || match metrics.encode() {
        Ok(page) => Ok(([(header::CONTENT_TYPE, CONTENT_TYPE)], page)),
        Err(_) => Err(StatusCode::INTERNAL_SERVER_ERROR),
    };
    let routes = Router::new()
        .route("/healthz", get(async || "ok"))
        .route("/readyz", get(ready))
        .route("/metrics", get(scrape));
    let listener = listen(address).await?;
    tracing::info!(address = %listener.local_addr()?, "serving probes and metrics");
    tokio::select! {
        failed = axum::serve(listener, routes) => failed,
        () = check(store, sender) => Ok(()),
    }
}

/// As in Go, both `0.0.0.0` and `[::]` mean every address of both families.
async fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    if !address.ip().is_unspecified() {
        return TcpListener::bind(address).await;
    }
    let Ok(socket) = TcpSocket::new_v6() else {
        // The kernel has no IPv6.
        return TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await;
    };
    SockRef::from(&socket).set_only_v6(false)?;
    socket.set_reuseaddr(true)?;
    socket.bind((Ipv6Addr::UNSPECIFIED, address.port()).into())?;
    socket.listen(BACKLOG)
}

/// Runs apart from the probe, so that asking often puts no load on the API server.
async fn check(store: Store, sender: watch::Sender<Readiness>) {
    loop {
        let readiness = match timeout(CHECK_TIMEOUT, store.check_formats()).await {
            Ok(result) => result.map_err(|fault| fault.to_string()),
            Err(_) => Err("the API server does not answer".to_owned()),
        };
        if sender.send_replace(readiness.clone()) != readiness {
            match &readiness {
                Ok(()) => tracing::info!("the state can be read"),
                Err(cause) => tracing::warn!(cause, "not ready"),
            }
        }
        sleep(if readiness.is_ok() { WHILE_READY } else { WHILE_UNREADY }).await;
    }
}
