//! `stanchion outdated`

use anyhow::{Context, ensure};
use stanchion_api::API_VERSION;
use stanchion_model::{Object, Version};
use stanchion_runtime::{
    inspect::{
        outdated::{self, OutdatedComponent, OutdatedReport},
        routes::RouteScope,
    },
    preview::Preview,
};

use crate::{
    files::PreviewArgs,
    globals::{ClusterContext, Globals},
    output::{self, OutputFormat, outln},
};

/// List the components whose Bundles have newer releases, and the route to each
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// An Installation [default: all of the namespace, or of the files]
    #[arg(value_name = "NAME")]
    installation: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long, conflicts_with = "filename")]
    all_namespaces: bool,
    #[command(flatten)]
    input: PreviewArgs,
    /// Print the list as data
    #[arg(short, long)]
    output: Option<OutputFormat>,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let report = if args.input.files.is_empty() {
        from_cluster(&args, globals).await?
    } else {
        from_files(&args, globals).await?
    };
    for warning in report.warnings.iter().chain(&report.errors) {
        output::warn(warning);
    }
    match args.output {
        Some(format) => format.print(&report.components)?,
        None if report.components.is_empty() && report.errors.is_empty() => {
            outln!("Every component is at the newest release that its Bundle lists.")?;
        }
        None => print_table(&report.components)?,
    }
    ensure!(report.errors.is_empty(), "not every component could be read");
    Ok(())
}

async fn from_cluster(args: &Args, globals: &Globals) -> anyhow::Result<OutdatedReport> {
    let ClusterContext { cluster, namespace } = globals.connect().await?;
    let namespace = (!args.all_namespaces).then_some(namespace.as_str());
    let live = cluster.list_all(API_VERSION, "Installation", namespace, None).await;
    let live = live.context("listing the Installations")?;
    let preview = Preview::of_cluster(cluster, Vec::new(), &globals.operator_namespace).await?;
    let all = live.into_iter().map(|each| (each, RouteScope::Namespace));
    find_named(args, &preview, all, Vec::new()).await
}

async fn from_files(args: &Args, globals: &Globals) -> anyhow::Result<OutdatedReport> {
    let (files, preview) = args.input.open(globals).await?;
    let others = args.input.other_installations(&files, globals).await?;
    let all = files.installations().into_iter().map(|(source, each)| (each, source.route_scope()));
    find_named(args, &preview, all, others).await
}

/// The Installations that NAME leaves out still constrain the routes, like `others`.
async fn find_named(
    args: &Args,
    preview: &Preview,
    all: impl Iterator<Item = (Object, RouteScope)>,
    mut others: Vec<Object>,
) -> anyhow::Result<OutdatedReport> {
    let mut wanted = Vec::new();
    for (installation, scope) in all {
        if args.installation.as_ref().is_none_or(|name| installation.name() == name) {
            wanted.push((installation, scope));
        } else if scope == RouteScope::Namespace {
            others.push(installation);
        }
    }
    ensure!(!wanted.is_empty(), "no Installation was found; check the name, -n and -f");
    Ok(outdated::find(preview, &wanted, others).await)
}

fn print_table(rows: &[OutdatedComponent]) -> anyhow::Result<()> {
    let cells = rows.iter().map(|row| {
        let mut route = Vec::from_iter(row.route.iter().map(Version::to_string)).join(" -> ");
        if !row.migrations.is_empty() {
            route += &format!(" (migrations: {})", row.migrations.join(", "));
        }
        let route = row.refusal.as_ref().map_or(route, |why| format!("none: {why}"));
        let [version, newest] = [&row.version, &row.newest].map(Version::to_string);
        [row.installation.clone(), row.component.clone(), version, newest, route]
    });
    output::table(["INSTALLATION", "COMPONENT", "VERSION", "NEWEST", "ROUTE"], cells)
}
