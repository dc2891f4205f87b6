//! `stanchion history`

use jiff::Timestamp;
use serde::Serialize;
use stanchion_api::{
    meta::Owner,
    state::{Purpose, Record, Revision, StepState},
};
use stanchion_model::{Digest, Version};

use crate::{
    globals::{Connection, Globals},
    output::{self, BOLD, Format, outln},
    subject::Subject,
};

/// Show the recent revisions of components, and the migration steps that have run
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    /// Print data instead of tables
    #[arg(short, long)]
    output: Option<Format>,
}

/// The part of a record that is for users, in a shape that does not change with the record's.
#[derive(Serialize)]
struct History {
    component: String,
    revisions: Vec<RevisionRow>,
    migrations: Vec<StepRow>,
}

#[derive(Serialize)]
struct RevisionRow {
    revision: u64,
    version: Version,
    state: &'static str,
    started: Timestamp,
    digest: Digest,
}

#[derive(Serialize)]
struct StepRow {
    migration: String,
    version: Version,
    step: usize,
    state: StepState,
    at: Timestamp,
    backup: bool,
}

pub async fn run(Args { subject, output }: Args, globals: &Globals) -> anyhow::Result<()> {
    let connection = globals.connect().await?;
    let Connection { namespace, store, .. } = &connection;
    let names = match &subject.component {
        Some(name) => vec![name.clone()],
        None => store.components(namespace, &subject.installation).await?,
    };
    let mut histories = Vec::new();
    for name in names {
        let record = store.get(&Owner::new(namespace, &subject.installation, &name)).await?;
        histories.extend(record.map(|record| History::of(name, record)));
    }
    if histories.is_empty() {
        return Err(unrecorded(&subject, &connection, globals).await);
    }
    match output {
        Some(format) => format.print(&histories),
        None => {
            outln!("{}", histories.iter().map(History::tables).collect::<Vec<_>>().join("\n\n"))
        }
    }
}

/// A component's record, or an error that says why it has none.
pub async fn get(
    owner: &Owner,
    connection: &Connection,
    globals: &Globals,
) -> anyhow::Result<Record> {
    if let Some(record) = connection.store.get(owner).await? {
        return Ok(record);
    }
    let Owner { installation, component, .. } = owner.clone();
    Err(unrecorded(&Subject { installation, component: Some(component) }, connection, globals)
        .await)
}

/// Says why there is no record: a wrong name, or else what is left.
async fn unrecorded(
    subject: &Subject,
    connection: &Connection,
    globals: &Globals,
) -> anyhow::Error {
    subject.read(connection).await.err().unwrap_or_else(|| {
        anyhow::anyhow!(
            "{subject} has no record in {}: nothing is installed yet, or --operator-namespace is wrong",
            globals.operator_namespace
        )
    })
}

impl History {
    fn of(component: String, record: Record) -> Self {
        let row = |revision: Revision, state| RevisionRow {
            revision: revision.number,
            version: revision.version,
            state,
            started: revision.started,
            digest: revision.digest,
        };
        let earlier = record.history.into_iter().rev().map(|revision| row(revision, "Superseded"));
        let current = record.healthy.map(|revision| row(revision, "Current"));
        let next = record.hop.map(|hop| match hop.purpose {
            _ if hop.halted => row(hop.to, "Halted"),
            Purpose::Advance => row(hop.to, "Progressing"),
            Purpose::Rollback => row(hop.to, "RollingBack"),
            Purpose::DeferredPrune => row(hop.to, "Pruning"),
            Purpose::Uninstall => row(hop.to, "Uninstalling"),
        });
        let steps = record.ledger.0.into_iter().map(|entry| StepRow {
            migration: entry.key.migration,
            version: entry.key.version,
            step: entry.key.step,
            state: entry.state,
            at: entry.at,
            backup: entry.backup.is_some(),
        });
        let revisions = earlier.chain(current).chain(next).collect();
        Self { component, revisions, migrations: steps.collect() }
    }

    fn tables(&self) -> String {
        let revisions = self.revisions.iter().map(|row| {
            let RevisionRow { revision, version, state, started, digest } = row;
            let started = format!("{started:.0}");
            [revision.to_string(), version.to_string(), (*state).into(), started, digest.short(12)]
        });
        let steps = self.migrations.iter().map(|row| {
            [
                row.migration.clone(),
                row.version.to_string(),
                row.step.to_string(),
                format!("{:?}", row.state),
                format!("{:.0}", row.at),
                if row.backup { "yes" } else { "" }.into(),
            ]
        });
        let mut text = format!("{BOLD}{}{BOLD:#}", self.component);
        text += &table(["REVISION", "VERSION", "STATE", "STARTED", "DIGEST"], revisions);
        if !self.migrations.is_empty() {
            text += "\n";
            text += &table(["MIGRATION", "VERSION", "STEP", "STATE", "AT", "BACKUP"], steps);
        }
        text
    }
}

fn table<const N: usize>(head: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = [head.map(String::from)].into_iter().chain(rows).collect();
    output::columns(&rows).iter().map(|line| format!("\n  {line}")).collect()
}
