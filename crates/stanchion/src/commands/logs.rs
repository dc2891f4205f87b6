//! `stanchion logs`

use stanchion_api::meta::Owner;
use stanchion_runtime::inspect::logs;

use crate::{
    globals::{ClusterContext, Globals},
    output::{BOLD, outln, sanitize},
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
    let ClusterContext { cluster, namespace } = globals.connect().await?;
    let owner = Owner::new(&namespace, &args.installation, &args.component);
    let migration = args.migration.as_deref();
    for log in logs::read(&cluster, &globals.operator_namespace, &owner, migration).await? {
        outln!("{BOLD}{}: {:?} at {:.0}{BOLD:#}", log.step, log.state, log.at)?;
        for line in sanitize(&log.output).lines() {
            outln!("  {line}")?;
        }
        if let Some(job) = log.running_job {
            let namespace = job.namespace.as_deref().unwrap_or_default();
            outln!("  Follow it where it runs: kubectl -n {namespace} logs -f job/{}", job.name)?;
        }
    }
    Ok(())
}
