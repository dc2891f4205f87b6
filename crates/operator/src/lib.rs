//! The operator: it observes, lets the planner decide, executes, and reports.
//!
//! `controllers::installation` is the engine: one task that owns all state and never waits for I/O.
//! It starts `stanchion_runtime`'s `resolve` and `execute`, whose results come back to it as
//! messages, as do the events of the watches. InstallationSets and VirtualClusters each have a
//! `Reconciler`. All of them run only while `leader` holds the Lease.
//!
//! This API is internal to Stanchion and may change in any release.

mod controllers;
mod engine_thread;
mod events;
mod finalizer;
mod leader;
mod metrics;
mod server;
mod status;
mod task;

use std::{io, net::SocketAddr, pin::pin, sync::Arc};

use stanchion_cluster::{Cluster, store::Store};
use tokio::{sync::watch, task::JoinSet};

pub use crate::leader::Election;
use crate::{engine_thread::EngineThread, leader::LeaderElector, metrics::Metrics};

pub struct Options {
    /// Where state is kept, and where Installations act with the operator's own rights.
    pub namespace: String,
    /// The namespaces whose Installations are served; empty for all.
    pub watched: Vec<String>,
    /// Where to serve the probes and the metrics.
    pub listen: Option<SocketAddr>,
    /// `None` if this is known to be the only process.
    pub election: Option<Election>,
}

/// Runs until `stop` ends, and then hands over. To kill it instead is safe at any moment: a new
/// process carries on from the records.
pub async fn run(hub: Cluster, mut options: Options, stop: impl Future) -> io::Result<()> {
    let election = options.election.take();
    let elector = election.map(|election| LeaderElector::new(&hub, &options.namespace, election));
    let passed = elector.as_ref().map_or_else(|| watch::channel(true).1, LeaderElector::passed);
    let store = Store::new(hub.with_priority(), &options.namespace);
    let metrics = Arc::new(Metrics::new(hub.traffic()));
    let mut server = JoinSet::new();
    server.spawn(server::serve(options.listen, store, passed.clone(), metrics.clone()));
    let work = async {
        match elector {
            Some(elector) => run_with_election(&hub, &options, &metrics, elector, stop).await,
            None => {
                let mut engine = start_engine(hub.clone(), &options, &metrics, passed)?;
                tokio::select! {
                    failed = engine.ended() => failed,
                    _ = stop => engine.stop().await,
                }
            }
        }
    };
    tokio::select! {
        ended = work => ended,
        Some(failed) = server.join_next() => failed?,
    }
}

/// Operates whenever this process leads. Each term has a new engine, which trusts nothing that the
/// last one knew.
async fn run_with_election(
    hub: &Cluster,
    options: &Options,
    metrics: &Arc<Metrics>,
    mut elector: LeaderElector,
    stop: impl Future,
) -> io::Result<()> {
    let mut stop = pin!(stop);
    loop {
        let fence = tokio::select! {
            fence = elector.acquire() => fence,
            _ = &mut stop => return Ok(()),
        };
        // The engine outlives a resignation, so that writes in flight get their answers.
        let mut engine =
            start_engine(hub.behind(fence.clone()), options, metrics, elector.passed())?;
        tokio::select! {
            () = elector.hold(&fence, engine.heartbeat.clone()) => engine.stop().await?,
            failed = engine.ended() => {
                elector.resign(&fence).await;
                return failed;
            }
            _ = &mut stop => {
                elector.resign(&fence).await;
                return engine.stop().await;
            }
        }
    }
}

fn start_engine(
    hub: Cluster,
    options: &Options,
    metrics: &Arc<Metrics>,
    passed_probation: watch::Receiver<bool>,
) -> io::Result<EngineThread> {
    let (namespace, watched) = (options.namespace.clone(), options.watched.clone());
    let metrics = metrics.clone();
    EngineThread::spawn(async move {
        let _leading = metrics.lead();
        controllers::run(hub, &namespace, &watched, metrics, passed_probation).await
    })
}
