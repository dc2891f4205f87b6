//! `stanchion plan`

mod report;
mod text;

use std::{collections::BTreeMap, process::ExitCode};

use anyhow::{Context, ensure};
use stanchion_api::API_VERSION;
use stanchion_cluster::Cluster;
use stanchion_model::{Object, ObjectId};
use stanchion_operator::preview::Preview;

use self::report::Report;
use crate::{
    files::{self, Entry},
    globals::Globals,
    output::{self, Format, Progress, outln},
};

/// Show what the operator would do, and change nothing. Exits 0 for no change, 2 for changes, 1 for an error
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// An Installation of the cluster [default: those in the files]
    #[arg(value_name = "NAME")]
    installation: Option<String>,
    #[command(flatten)]
    files: files::Args,
    /// List every object and every field, however many
    #[arg(long)]
    full: bool,
    /// Print the plans as data
    #[arg(short, long)]
    output: Option<Format>,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<ExitCode> {
    ensure!(
        args.installation.is_some() || !args.files.is_empty(),
        "name an Installation, or pass -f FILE"
    );
    let connection = globals.connect().await?;
    let files = match args.files.is_empty() {
        true => files::Files::default(),
        false => args.files.read_sound(&connection.namespace)?,
    };
    let mut wanted: Vec<Object> =
        files.of_kind("Installation").map(|entry| entry.object.clone()).collect();
    if let Some(name) = &args.installation {
        let id = ObjectId::new(API_VERSION, "Installation", Some(&connection.namespace), name);
        if !wanted.iter().any(|draft| draft.id() == id) {
            let live = connection.cluster.get(API_VERSION, &id).await;
            let live = live.with_context(|| format!("reading {id}"))?;
            wanted.push(live.with_context(|| format!("there is no {id}; check the name and -n"))?);
        }
    }
    let makers = files.of_kind("InstallationSet").chain(files.of_kind("VirtualCluster"));
    let makers = Vec::from_iter(makers);
    ensure!(
        !(wanted.is_empty() && makers.is_empty()),
        "the files hold no Installation; add one, or name the cluster's"
    );

    let unplanned = any_changes(&connection.cluster, &makers).await?;
    let progress = Progress::new("rendering and checking...");
    let operator = &globals.operator_namespace;
    let preview = Preview::of_cluster(connection.cluster, files.objects(), operator).await?;
    let mut namespaces: BTreeMap<Option<String>, Vec<Object>> = BTreeMap::new();
    wanted
        .into_iter()
        .for_each(|each| namespaces.entry(each.id().namespace).or_default().push(each));
    let mut reports = Vec::new();
    for installations in namespaces.values() {
        reports.extend(preview.forecast(installations).await?.into_iter().map(Report::from));
    }
    reports.retain(|report| args.installation.as_ref().is_none_or(|name| report.name == *name));
    drop(progress);

    match args.output {
        Some(format) => format.print(&reports)?,
        None if reports.is_empty() && unplanned => {}
        None if reports.is_empty() => outln!("No set or virtual cluster changes.")?,
        None => {
            let texts: Vec<_> = reports.iter().map(|report| text::of(report, args.full)).collect();
            outln!("{}", texts.join("\n\n"))?;
        }
    }
    Ok(if reports.iter().any(|report| !report.errors.is_empty()) {
        ExitCode::FAILURE
    } else if unplanned || reports.iter().any(|report| !report.steps.is_empty()) {
        ExitCode::from(2)
    } else {
        ExitCode::SUCCESS
    })
}

/// Whether one of these resources, which make Installations, changes. Its plan cannot be shown.
async fn any_changes(cluster: &Cluster, makers: &[&Entry]) -> anyhow::Result<bool> {
    let mut changed = false;
    for entry in makers {
        let id = entry.object.id();
        let live = cluster.get(API_VERSION, &id).await.with_context(|| format!("reading {id}"))?;
        if live.is_none_or(|live| live["spec"] != entry.object["spec"]) {
            output::warn(format_args!(
                "{id} changes, but is not planned; plan its Installations once it is applied"
            ));
            changed = true;
        }
    }
    Ok(changed)
}
