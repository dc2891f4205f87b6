//! `stanchion suspend` and `stanchion resume`

use stanchion_runtime::{
    act::{self, SuspendOutcome},
    inspect::{InstallationRef, SpecManager},
};

use super::installation_args::InstallationArgs;
use crate::{
    globals::Globals,
    output::{note, outln},
};

pub async fn suspend(args: InstallationArgs, globals: &Globals) -> anyhow::Result<()> {
    let (cluster, target) = args.connect(globals).await?;
    let outcome = act::suspend(&cluster, &target).await?;
    if outcome.changed {
        outln!("Suspended {target}")?;
    } else {
        outln!("{target} is already suspended")?;
    }
    print_caveats(&outcome, &target);
    Ok(())
}

pub async fn resume(args: InstallationArgs, globals: &Globals) -> anyhow::Result<()> {
    let (cluster, target) = args.connect(globals).await?;
    let outcome = act::resume(&cluster, &target).await?;
    if outcome.changed {
        outln!("Resumed {target}")?;
    } else {
        outln!("{target} has no `suspend` set")?;
    }
    print_caveats(&outcome, &target);
    Ok(())
}

fn print_caveats(outcome: &SuspendOutcome, target: &InstallationRef) {
    if let Some(SpecManager { kind, name }) = &outcome.managed_by {
        note(format_args!(
            "The {kind} {name} writes this spec, and may undo that; set `suspend` there."
        ));
    }
    if outcome.still_suspended {
        note(format_args!("All of {} is still suspended.", target.name));
    }
}
