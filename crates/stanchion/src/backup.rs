//! `stanchion backup`

use std::num::NonZero;

use anyhow::{bail, ensure};
use stanchion_api::meta::Owner;
use stanchion_model::{Object, yaml};

use crate::{
    globals::Globals,
    history,
    output::{self, note},
};

/// What ties a saved object to the one that was, and would keep it from being applied.
const IDENTITY: [&str; 8] = [
    "/metadata/uid",
    "/metadata/resourceVersion",
    "/metadata/generation",
    "/metadata/creationTimestamp",
    "/metadata/deletionTimestamp",
    "/metadata/deletionGracePeriodSeconds",
    "/metadata/ownerReferences",
    "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration",
];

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
    let connection = globals.connect().await?;
    let owner = Owner::new(&connection.namespace, &args.installation, &args.component);
    let record = history::get(&owner, &connection, globals).await?;
    let mut saved: Vec<_> = record.ledger.0.iter().filter(|entry| entry.backup.is_some()).collect();
    saved.retain(|entry| args.migration.as_ref().is_none_or(|name| *name == entry.key.migration));
    let of = args.migration.as_ref().map(|name| format!(" of {name}")).unwrap_or_default();
    let Some(latest) = saved.last().map(|entry| &entry.key) else {
        bail!("{owner} has no backup{of}; `history` lists those that it has");
    };
    saved.retain(|it| it.key.version == latest.version && it.key.migration == latest.migration);
    let runs = saved.iter().map(|entry| entry.backups().count()).max().unwrap_or_default();
    let run = args.run.map_or(1, NonZero::get);
    ensure!(run <= runs, "{} has {}", latest.migration, output::count(runs, "backup"));
    if runs > 1 && args.run.is_none() {
        note(format_args!("This is the first of {runs} backups; --run {runs} prints the latest."));
    }
    for digest in saved.iter().filter_map(|entry| entry.backups().nth(run - 1)) {
        for mut object in connection.store.load::<Vec<Object>>(&owner, digest).await? {
            IDENTITY.iter().for_each(|pointer| drop(object.remove(pointer)));
            output::verbatim(format!("---\n{}", yaml::to_string(&object)?))?;
        }
    }
    Ok(())
}
