//! `stanchion history`

use stanchion_runtime::inspect::history::{self, ComponentHistory};

use super::installation_args::InstallationArgs;
use crate::{
    globals::Globals,
    output::{self, BOLD, OutputFormat, outln},
};

/// Show the recent revisions of components, and the migration steps that have run
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: InstallationArgs,
    /// Print data instead of tables
    #[arg(short, long)]
    output: Option<OutputFormat>,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let (cluster, target) = args.target.connect(globals).await?;
    let histories = history::read(&cluster, &globals.operator_namespace, &target).await?;
    match args.output {
        Some(format) => format.print(&histories),
        None => outln!("{}", histories.iter().map(tables).collect::<Vec<_>>().join("\n\n")),
    }
}

fn tables(history: &ComponentHistory) -> String {
    let revisions = history.revisions.iter().map(|row| {
        [
            row.revision.to_string(),
            row.version.to_string(),
            format!("{:?}", row.state),
            format!("{:.0}", row.started),
            row.digest.short(12),
        ]
    });
    let steps = history.migrations.iter().map(|row| {
        [
            row.migration.clone(),
            row.version.to_string(),
            row.step.to_string(),
            format!("{:?}", row.state),
            format!("{:.0}", row.at),
            if row.backup { "yes" } else { "" }.into(),
        ]
    });
    let mut text = format!("{BOLD}{}{BOLD:#}", history.component);
    text += &indented_table(["REVISION", "VERSION", "STATE", "STARTED", "DIGEST"], revisions);
    if !history.migrations.is_empty() {
        text += "\n";
        text += &indented_table(["MIGRATION", "VERSION", "STEP", "STATE", "AT", "BACKUP"], steps);
    }
    text
}

fn indented_table<const N: usize>(
    headings: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    output::table_lines(headings, rows).iter().map(|line| format!("\n  {line}")).collect()
}
