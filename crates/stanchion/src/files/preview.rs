//! The flag `--cluster`: whether what the files refer to is also looked for in a cluster.

use std::collections::BTreeSet;

use anyhow::Context;
use stanchion_api::API_VERSION;
use stanchion_model::Object;
use stanchion_runtime::preview::Preview;

use super::{object::Files, read::FileArgs};
use crate::{
    globals::{ClusterContext, Globals},
    output::warn,
};

/// For the commands that need no cluster, and can use one.
#[derive(clap::Args)]
#[group(skip)]
pub struct PreviewArgs {
    #[command(flatten)]
    pub files: FileArgs,
    /// Read the Bundles, Stacks, ConfigMaps and Secrets that the files lack from the cluster
    #[arg(long)]
    pub cluster: bool,
}

impl PreviewArgs {
    pub async fn open(&self, globals: &Globals) -> anyhow::Result<(Files, Preview)> {
        let operator = &globals.operator_namespace;
        if !self.cluster {
            let files = self.files.read_valid(globals.offline_namespace())?;
            let preview = Preview::of_files(files.objects(), operator)?;
            return Ok((files, preview));
        }
        let ClusterContext { cluster, namespace } = globals.connect().await?;
        let files = self.files.read_valid(&namespace)?;
        let preview = Preview::of_cluster(cluster, files.objects(), operator).await?;
        Ok((files, preview))
    }

    /// With `--cluster`, the cluster's Installations that share a namespace with one in the files,
    /// and are not in the files themselves.
    pub async fn other_installations(
        &self,
        files: &Files,
        globals: &Globals,
    ) -> anyhow::Result<Vec<Object>> {
        if !self.cluster {
            return Ok(Vec::new());
        }
        let in_files = BTreeSet::from_iter(files.of_kind("Installation").map(|it| it.object.id()));
        let cluster = globals.connect().await?.cluster;
        let mut others = Vec::new();
        for namespace in BTreeSet::from_iter(in_files.iter().map(|id| id.namespace.as_deref())) {
            match cluster.list_all(API_VERSION, "Installation", namespace, None).await {
                // Stanchion is not installed yet.
                Err(error) if error.is_absence() => {}
                Err(error) if error.is_unauthorized_by_rbac() => warn(format_args!(
                    "the routes take no account of the cluster's Installations: {error}"
                )),
                listed => others.extend(listed.context("listing the Installations")?),
            }
        }
        others.retain(|other| !in_files.contains(&other.id()));
        Ok(others)
    }
}
