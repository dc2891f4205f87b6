//! `stanchion backup`

use std::num::NonZero;

use stanchion_api::meta::Owner;
use stanchion_model::yaml;
use stanchion_runtime::inspect::backup::{self, MigrationBackup};

use crate::{
    globals::{ClusterContext, Globals},
    output::{self, note},
};

/// Print what a component's migrations backed up, as YAML that kubectl applies
#[derive(clap::Args)]
pub struct Args {
    /// The Installation's name
    installation: String,
    /// One of its components
    component: String,
    /// Only this migration's backups [default: the latest migration that made one]
    #[arg(long)]
    migration: Option<String>,
    /// Which backup of a migration that ran again after a rollback, counted from 1 [default: the first]
    #[arg(long)]
    run: Option<NonZero<usize>>,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let ClusterContext { cluster, namespace } = globals.connect().await?;
    let owner = Owner::new(&namespace, &args.installation, &args.component);
    let migration = args.migration.as_deref();
    let run = args.run.unwrap_or(NonZero::<usize>::MIN);
    let MigrationBackup { runs, objects } =
        backup::read(&cluster, &globals.operator_namespace, &owner, migration, run).await?;
    if runs > 1 && args.run.is_none() {
        note(format_args!("This is the first of {runs} backups; --run {runs} prints the latest."));
    }
    for object in objects {
        output::verbatim(format!("---\n{}", yaml::to_string(&object)?))?;
    }
    Ok(())
}
