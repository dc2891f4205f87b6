//! `stanchion plan`

mod text;

use std::process::ExitCode;

use anyhow::{Context, ensure};
use stanchion_api::API_VERSION;
use stanchion_cluster::Cluster;
use stanchion_model::{Object, ObjectId};
use stanchion_runtime::{inspect::plan, preview::Preview};

use crate::{
    files::{FileArgs, Files},
    globals::{ClusterContext, Globals},
    output::{self, OutputFormat, ProgressLine, outln},
};

/// Show what the operator would do, and change nothing. Exits 0 for no change, 2 for changes, 1 for an error
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// An Installation of the cluster [default: those in the files]
    #[arg(value_name = "NAME")]
    installation: Option<String>,
    #[command(flatten)]
    files: FileArgs,
    /// List every object and every field, however many
    #[arg(long)]
    full: bool,
    /// Print the plans as data
    #[arg(short, long)]
    output: Option<OutputFormat>,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<ExitCode> {
    ensure!(
        args.installation.is_some() || !args.files.is_empty(),
        "name an Installation, or pass -f FILE"
    );
    let ClusterContext { cluster, namespace } = globals.connect().await?;
    let files =
        if args.files.is_empty() { Files::default() } else { args.files.read_valid(&namespace)? };
    let mut wanted: Vec<Object> =
        files.of_kind("Installation").map(|each| each.object.clone()).collect();
    if let Some(name) = &args.installation {
        let id = ObjectId::new(API_VERSION, "Installation", Some(&namespace), name);
        if !wanted.iter().any(|each| each.id() == id) {
            let live = get(&cluster, &id).await?;
            wanted.push(live.with_context(|| format!("there is no {id}; check the name and -n"))?);
        }
    }
    let unplannable = files.of_kind("InstallationSet").chain(files.of_kind("VirtualCluster"));
    let unplannable: Vec<_> = unplannable.map(|each| &each.object).collect();
    ensure!(
        !(wanted.is_empty() && unplannable.is_empty()),
        "the files hold no Installation; add one, or name the cluster's"
    );

    let has_unplanned_changes = warn_of_changes(&cluster, &unplannable).await?;
    let progress = ProgressLine::new("rendering and checking...");
    let preview =
        Preview::of_cluster(cluster, files.objects(), &globals.operator_namespace).await?;
    let mut reports = plan::simulate(&preview, wanted).await?;
    if let Some(name) = &args.installation {
        reports.retain(|report| report.name == *name);
    }
    drop(progress);

    match args.output {
        Some(format) => format.print(&reports)?,
        None if reports.is_empty() && has_unplanned_changes => {}
        None if reports.is_empty() => outln!("No set or virtual cluster changes.")?,
        None => {
            let texts: Vec<_> = reports.iter().map(|each| text::report(each, args.full)).collect();
            outln!("{}", texts.join("\n\n"))?;
        }
    }
    Ok(if reports.iter().any(|report| !report.errors.is_empty()) {
        ExitCode::FAILURE
    } else if has_unplanned_changes || reports.iter().any(|report| !report.steps.is_empty()) {
        ExitCode::from(2)
    } else {
        ExitCode::SUCCESS
    })
}

/// Warns of each InstallationSet or VirtualCluster whose spec changes, since the Installations that
/// it would write cannot be planned. Returns whether any changes.
async fn warn_of_changes(cluster: &Cluster, resources: &[&Object]) -> anyhow::Result<bool> {
    let mut changed = false;
    for resource in resources {
        let id = resource.id();
        if get(cluster, &id).await?.is_none_or(|live| live["spec"] != resource["spec"]) {
            output::warn(format_args!(
                "{id} changes, but is not planned; plan its Installations once it is applied"
            ));
            changed = true;
        }
    }
    Ok(changed)
}

async fn get(cluster: &Cluster, id: &ObjectId) -> anyhow::Result<Option<Object>> {
    cluster.get(API_VERSION, id).await.with_context(|| format!("reading {id}"))
}
