//! `stanchion approve`

use std::io::{self, IsTerminal};

use anyhow::{bail, ensure};
use serde::Deserialize;
use stanchion_api::{PlanStatus, PlanStep};

use crate::{
    globals::Globals,
    output::{note, outln},
    subject::{self, Subject},
};

/// Approve the plan that an Installation waits with
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    /// The hash of the plan that you read [default: show the plan and ask, on a terminal]
    #[arg(long, value_name = "HASH")]
    plan: Option<String>,
}

pub async fn run(Args { subject, plan: read }: Args, globals: &Globals) -> anyhow::Result<()> {
    let connection = globals.connect().await?;
    let installation = subject.read(&connection).await?;
    ensure!(
        subject::is_observed(&installation),
        "the operator has not yet planned for the current spec of {}; try again in a moment",
        subject.installation
    );
    let covered = |step: &PlanStep| subject.component.iter().all(|name| *name == step.component);
    let plan = PlanStatus::deserialize(&installation["status"]["plan"]).ok();
    let Some(PlanStatus { hash, steps }) = plan.filter(|plan| plan.steps.iter().any(covered))
    else {
        bail!("{subject} has no change to approve");
    };
    let steps: String = steps
        .iter()
        .filter(|step| covered(step))
        .map(|step| format!("\n  {}", describe(step)))
        .collect();
    match read {
        Some(read) => ensure!(
            read == hash,
            "the plan of {subject} is now {hash}, not {read}; nothing was approved. Its steps:{steps}"
        ),
        None if io::stdin().is_terminal() => {
            note(format_args!("Plan {hash}:{steps}\nType yes to approve it."));
            let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
            ensure!(answer.trim() == "yes", "nothing was approved");
        }
        None => bail!("pass --plan {hash} to approve these steps:{steps}"),
    }
    subject::patch_object(&connection, &installation, subject.instruct("approved-plan", &hash))
        .await?;
    outln!("Approved the plan {hash} for {subject}")
}

/// One step on one line.
pub fn describe(step: &PlanStep) -> String {
    let mut versions: Vec<_> = step.from.iter().chain(&step.to).map(ToString::to_string).collect();
    versions.dedup();
    let mut line = format!("{:?} {} {}", step.action, step.component, versions.join(" → "));
    if !step.migrations.is_empty() {
        line += &format!(" (migrations: {})", step.migrations.join(", "));
    }
    line
}
