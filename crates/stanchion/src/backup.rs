//! `stanchion backup`

use anyhow::ensure;
use stanchion_api::mark::Owner;
use stanchion_model::{Object, yaml};

use crate::{globals::Globals, history, output};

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
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let connection = globals.connect().await?;
    let owner = Owner::new(&connection.namespace, &args.installation, &args.component);
    let record = history::recall(&owner, &connection, globals).await?;
    let mut saved: Vec<_> =
        record.ledger.0.iter().filter_map(|entry| Some((&entry.key, entry.backup?))).collect();
    saved.retain(|(key, _)| args.migration.as_ref().is_none_or(|name| *name == key.migration));
    let latest = saved.last().map(|(key, _)| (&key.version, &key.migration));
    let of = args.migration.as_ref().map(|name| format!(" of {name}")).unwrap_or_default();
    ensure!(latest.is_some(), "{owner} has no backup{of}; `history` lists those that it has");
    for (_, digest) in
        saved.iter().filter(|(key, _)| Some((&key.version, &key.migration)) == latest)
    {
        for mut object in connection.store.load::<Vec<Object>>(&owner, *digest).await? {
            IDENTITY.iter().for_each(|pointer| drop(object.remove(pointer)));
            output::verbatim(format!("---\n{}", yaml::to_string(&object)?))?;
        }
    }
    Ok(())
}
