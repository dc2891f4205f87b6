//! Where the objects that the files refer to are looked for.

use stanchion_operator::preview::Preview;

use super::{Args, Files};
use crate::globals::Globals;

/// For the commands that need no cluster, and can use one.
#[derive(clap::Args)]
#[group(skip)]
pub struct Reach {
    #[command(flatten)]
    pub files: Args,
    /// Read the Bundles, Stacks, ConfigMaps and Secrets that the files lack from the cluster
    #[arg(long)]
    pub cluster: bool,
}

impl Reach {
    pub async fn open(&self, globals: &Globals) -> anyhow::Result<(Files, Preview)> {
        let operator = &globals.operator_namespace;
        if !self.cluster {
            let files = self.files.read_sound(globals.namespace.as_ref().unwrap_or(operator))?;
            let preview = Preview::of_files(files.objects(), operator)?;
            return Ok((files, preview));
        }
        let connection = globals.connect().await?;
        let files = self.files.read_sound(&connection.namespace)?;
        let preview = Preview::of_cluster(connection.cluster, files.objects(), operator).await?;
        Ok((files, preview))
    }
}
