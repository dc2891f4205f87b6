//! `stanchion retry`

use stanchion_runtime::act;

use super::installation_args::InstallationArgs;
use crate::{globals::Globals, output::outln};

pub async fn run(args: InstallationArgs, globals: &Globals) -> anyhow::Result<()> {
    let (cluster, target) = args.connect(globals).await?;
    act::retry(&cluster, &target).await?;
    outln!("Asked for a retry of {target}")
}
