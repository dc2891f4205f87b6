//! The arguments that name an Installation, or one of its components.

use stanchion_cluster::Cluster;
use stanchion_runtime::inspect::InstallationRef;

use crate::globals::{ClusterContext, Globals};

#[derive(clap::Args)]
pub struct InstallationArgs {
    /// The Installation's name
    installation: String,
    /// Only this component [default: all]
    component: Option<String>,
}

impl InstallationArgs {
    pub async fn connect(self, globals: &Globals) -> anyhow::Result<(Cluster, InstallationRef)> {
        let ClusterContext { cluster, namespace } = globals.connect().await?;
        let Self { installation: name, component } = self;
        Ok((cluster, InstallationRef { namespace, name, component }))
    }
}
