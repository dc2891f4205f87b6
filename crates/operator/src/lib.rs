//! The operator: it observes, lets the planner decide, executes, and reports.
//!
//! `engine` is one task that owns all state and never waits for I/O. It hands work to `read`,
//! which resolves an Installation's references, to `execute`, which carries out one step, and to
//! `report`, which writes status and Events. Their results, and the news of the watches, come back
//! to it as messages. It runs on a thread of its own, and only while `leader` holds the Lease.
//!
//! This API is internal to Stanchion and may change in any release.

mod context;
mod controller;
mod engine;
mod engine_thread;
mod execute;
mod leader;
mod metrics;
pub mod preview;
mod read;
mod report;
mod server;
mod set;
mod site;
mod task;
mod virtual_cluster;

use std::{io, net::SocketAddr, pin::pin, sync::Arc};

use stanchion_cluster::{Cluster, store::Store};
use tokio::{sync::watch, task::JoinSet};

pub use crate::leader::Election;
use crate::{
    context::Context, engine::Engine, engine_thread::EngineThread, leader::Candidate,
    metrics::Metrics,
};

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
    let candidate = election.map(|election| Candidate::new(&hub, &options.namespace, election));
    let passed = candidate.as_ref().map_or_else(|| watch::channel(true).1, Candidate::passed);
    let store = Store::new(hub.with_own_queue(), &options.namespace);
    let metrics = Arc::new(Metrics::new(hub.traffic()));
    let mut server = JoinSet::new();
    server.spawn(server::serve(options.listen, store, passed.clone(), metrics.clone()));
    let work = async {
        match candidate {
            Some(candidate) => take_turns(&hub, &options, &metrics, candidate, stop).await,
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
async fn take_turns(
    hub: &Cluster,
    options: &Options,
    metrics: &Arc<Metrics>,
    mut candidate: Candidate,
    stop: impl Future,
) -> io::Result<()> {
    let mut stop = pin!(stop);
    loop {
        let fence = tokio::select! {
            fence = candidate.win() => fence,
            _ = &mut stop => return Ok(()),
        };
        // It outlives a resignation, so that writes in flight get their answers.
        let mut engine =
            start_engine(hub.behind(fence.clone()), options, metrics, candidate.passed())?;
        tokio::select! {
            () = candidate.hold(&fence, engine.heartbeat.clone()) => engine.stop().await?,
            failed = engine.ended() => {
                candidate.resign(&fence).await;
                return failed;
            }
            _ = &mut stop => {
                candidate.resign(&fence).await;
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
        let (news, inbox) = tokio::sync::mpsc::unbounded_channel();
        let mut context = Context::new(hub, namespace, news, metrics)?;
        context.passed_probation = passed_probation;
        let context = Arc::new(context);
        let _sets = controller::start(&context, &watched, set::KIND, set::attend);
        let _virtual_clusters = virtual_cluster::start(&context, &watched);
        Engine::new(context, &watched).run(inbox).await;
        Ok(())
    })
}
