//! `stanchion approve`

use std::io::{self, IsTerminal};

use anyhow::ensure;
use stanchion_runtime::{
    act::{self, PendingPlan},
    inspect::text::list_steps,
};

use super::installation_args::InstallationArgs;
use crate::{
    globals::Globals,
    output::{note, outln},
};

/// Approve the plan that an Installation waits with
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: InstallationArgs,
    /// The hash of the plan that you read [default: show the plan and ask, on a terminal]
    #[arg(long, value_name = "HASH")]
    plan: Option<String>,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let (cluster, target) = args.target.connect(globals).await?;
    let plan = act::pending_plan(&cluster, &target).await?;
    let reviewed = match &args.plan {
        Some(hash) => hash,
        None => {
            confirm(&plan)?;
            &plan.hash
        }
    };
    act::approve(&cluster, &plan, reviewed).await?;
    outln!("Approved the plan {} for {target}", plan.hash)
}

/// Shows the plan, and fails unless the user types yes on a terminal.
fn confirm(plan: &PendingPlan) -> anyhow::Result<()> {
    let (hash, steps) = (&plan.hash, list_steps(&plan.steps));
    ensure!(io::stdin().is_terminal(), "pass --plan {hash} to approve these steps:{steps}");
    note(format_args!("Plan {hash}:{steps}\nType yes to approve it."));
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    ensure!(answer.trim() == "yes", "nothing was approved");
    Ok(())
}
