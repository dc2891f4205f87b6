//! `stanchion operator`

use std::{env, net::SocketAddr, time::Duration};

use anyhow::Context;
use clap::{ArgAction, builder::NonEmptyStringValueParser, value_parser};
use stanchion_cluster::ProxyVariables;
use stanchion_operator::{Election, Options};
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    globals::{Globals, OPERATOR_NAMESPACE},
    logging::{self, LogFormat},
};

/// Run the controllers: in a pod, or outside with KUBECONFIG, and helm and kustomize on PATH
#[derive(clap::Args)]
pub struct Args {
    /// The operator's namespace: it holds the state, and its Installations have the operator's rights
    #[arg(long, env = "POD_NAMESPACE", default_value = OPERATOR_NAMESPACE)]
    namespace: String,
    /// Serve only the resources of these namespaces [default: all]
    #[arg(long, value_delimiter = ',', value_name = "NAMESPACES")]
    watch_namespaces: Vec<String>,
    /// Serve /healthz, /readyz and /metrics at this address
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    /// Act only while holding the Lease; false is safe only if no other process can run
    #[arg(long, default_value_t = true, action = ArgAction::Set, value_name = "BOOL")]
    leader_elect: bool,
    /// The name on the Lease, which no other running process may have [default: a random one]
    #[arg(long, env = "POD_NAME", value_parser = NonEmptyStringValueParser::new())]
    identity: Option<String>,
    /// A process of a new revision is ready only after it has led for 20 s [default in a pod: its ReplicaSet]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    revision: Option<String>,
    /// How long the others wait for a leader that has gone silent
    #[arg(long, default_value_t = 60, value_parser = value_parser!(u64).range(4..=3600))]
    lease_seconds: u64,
    /// How to write the log, whose level RUST_LOG sets
    #[arg(long, value_enum, default_value_t = LogFormat::Text, value_name = "FORMAT")]
    log_format: LogFormat,
}

/// The ReplicaSet of this pod, which names its pods `NAME-SUFFIX`. `None` outside a pod.
fn replica_set() -> Option<String> {
    env::var_os("KUBERNETES_SERVICE_HOST")?;
    let pod = env::var("POD_NAME").ok()?;
    pod.rsplit_once('-').map(|(name, _suffix)| name.to_owned())
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    anyhow::ensure!(
        [OPERATOR_NAMESPACE, &args.namespace].contains(&&*globals.operator_namespace),
        "the operator takes its namespace from --namespace"
    );
    logging::start(args.log_format);
    // The operator's proxy variables are for sources.
    let hub = globals.cluster(ProxyVariables::default()).await.context("finding the cluster")?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), namespace = args.namespace, "starting");
    let election = args.leader_elect.then(|| Election {
        identity: args.identity,
        duration: Duration::from_secs(args.lease_seconds),
        revision: args.revision.or_else(replica_set),
    });
    let options = Options {
        namespace: args.namespace,
        watched: args.watch_namespaces,
        listen: args.listen,
        election,
    };
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    stanchion_operator::run(hub, options, stop).await.context("running the operator")
}
