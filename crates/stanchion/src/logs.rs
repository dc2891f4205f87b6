//! `stanchion logs`

use anyhow::ensure;
use stanchion_api::{
    meta::Owner,
    state::{StepState, Task},
};

use crate::{
    globals::Globals,
    history,
    output::{BOLD, inert, outln},
};

/// Print what a component's migration steps reported; for a Job, the end of its log
#[derive(clap::Args)]
pub struct Args {
    /// The Installation's name
    installation: String,
    /// One of its components
    component: String,
    /// Only this migration [default: all]
    #[arg(long, value_name = "NAME")]
    migration: Option<String>,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let connection = globals.connect().await?;
    let owner = Owner::new(&connection.namespace, &args.installation, &args.component);
    let record = history::get(&owner, &connection, globals).await?;
    let mut entries = record.ledger.0;
    entries.retain(|entry| args.migration.iter().all(|name| *name == entry.key.migration));
    let name = args.migration.map(|name| format!(" {name}")).unwrap_or_default();
    ensure!(!entries.is_empty(), "{} has run no migration{name}", owner.component);

    let task = record.hop.as_ref().and_then(|hop| hop.task());
    for entry in entries {
        outln!("{BOLD}{}: {:?} at {:.0}{BOLD:#}", entry.key, entry.state, entry.at)?;
        inert(&entry.output).lines().try_for_each(|line| outln!("  {line}"))?;
        if let Some(Task::Migrate { key, job: Some(job), .. }) = task
            && (key, StepState::Started) == (&entry.key, entry.state)
        {
            let namespace = job.namespace.as_deref().unwrap_or_default();
            outln!("  Follow it where it runs: kubectl -n {namespace} logs -f job/{}", job.name)?;
        }
    }
    Ok(())
}
