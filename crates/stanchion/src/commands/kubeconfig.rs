//! `stanchion kubeconfig`

use stanchion_runtime::inspect;

use crate::{
    globals::{ClusterContext, Globals},
    output,
};

/// Print a virtual cluster's kubeconfig, credentials included
#[derive(clap::Args)]
pub struct Args {
    /// The VirtualCluster's name
    name: String,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let ClusterContext { cluster, namespace } = globals.connect().await?;
    output::verbatim(inspect::kubeconfig(&cluster, &namespace, &args.name).await?)
}
