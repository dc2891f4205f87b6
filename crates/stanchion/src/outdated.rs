//! `stanchion outdated`

use anyhow::{Context, ensure};
use serde::Serialize;
use stanchion_api::{API_VERSION, BundleSpec};
use stanchion_model::Version;
use stanchion_operator::preview::{Preview, Resolved};
use stanchion_plan::simulate::Routes;

use crate::{
    files::{self, Reach},
    globals::Globals,
    output::{self, Format, outln},
    routes::{self, Mover, Neighbours},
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
    reach: Reach,
    /// Print the list as data
    #[arg(short, long)]
    output: Option<Format>,
}

#[derive(Serialize)]
struct Row {
    installation: String,
    component: String,
    version: Version,
    newest: Version,
    route: Vec<Version>,
    migrations: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    refusal: Option<String>,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    // Each list of components, and whether it is an Installation of its own.
    let (lists, mut others, preview): (Vec<_>, _, _) = if args.reach.files.is_empty() {
        let connection = globals.connect().await?;
        let namespace = (!args.all_namespaces).then_some(connection.namespace.as_str());
        let live = connection.cluster.list_all(API_VERSION, "Installation", namespace, None).await;
        let live = live.context("listing the Installations")?;
        let preview =
            Preview::of_cluster(connection.cluster, Vec::new(), &globals.operator_namespace);
        (live.into_iter().map(|each| (each, true)).collect(), Vec::new(), preview.await?)
    } else {
        let (files, preview) = args.reach.open(globals).await?;
        let others = match args.reach.cluster {
            true => routes::beside_the_files(&files, globals).await?,
            false => Vec::new(),
        };
        let lists = files.installations().into_iter();
        let lists = lists.map(|(entry, each)| (each, entry.object.kind() == "Installation"));
        (lists.collect(), others, preview)
    };
    let (wanted, unnamed): (Vec<_>, Vec<_>) = lists
        .into_iter()
        .partition(|(each, _)| args.installation.as_ref().is_none_or(|name| each.name() == name));
    ensure!(!wanted.is_empty(), "no Installation was found; check the name, -n and -f");
    others.extend(unnamed.into_iter().filter_map(|(each, is_own)| is_own.then_some(each)));
    others.retain(|other| wanted.iter().any(|(each, _)| each.namespace() == other.namespace()));

    let (mut movers, mut unread) = (Vec::new(), Vec::new());
    for (installation, is_installation) in wanted {
        match preview.resolve(&files::without_inputs(&installation, |_, _| false)).await {
            Ok(read) => {
                unread.extend(read.resolved.components.iter().filter_map(|(name, listed)| {
                    Some(format!(
                        "{name} of {}: {}",
                        read.key,
                        listed.desired.as_ref().err()?.message
                    ))
                }));
                movers.push(Mover { read, is_installation });
            }
            Err(fault) => unread.push(format!("{}: {}", installation.id(), fault.message)),
        }
    }
    let routes = Neighbours::read(&preview, &others).await.routes(&movers, |_, desired| {
        let to = newest(&desired.bundle).into_iter().fold(&desired.version, Ord::max);
        (Some(desired.version.clone()), to.clone())
    });
    let rows = movers.iter().zip(routes).flat_map(|(mover, routes)| newer(&mover.read, routes));
    let rows: Vec<Row> = rows.collect();
    unread.iter().for_each(output::warn);
    match args.output {
        Some(format) => format.print(&rows)?,
        None if rows.is_empty() && unread.is_empty() => {
            outln!("Every component is at the newest release that its Bundle lists.")?;
        }
        None => print(&rows)?,
    }
    ensure!(unread.is_empty(), "not every component could be read");
    Ok(())
}

/// The newest release that is neither blocked nor a prerelease.
pub fn newest(bundle: &BundleSpec) -> Option<&Version> {
    let open = bundle.releases.iter().filter(|release| release.blocked.is_none());
    open.map(|release| &release.version).filter(|version| !version.is_prerelease()).max()
}

fn newer(read: &Resolved, routes: Routes) -> Vec<Row> {
    let rows = routes.into_iter().filter_map(|(owner, route)| {
        let component = owner.component;
        let desired = read.resolved.components[&component].desired.as_ref().ok()?;
        let newest = newest(&desired.bundle).filter(|newest| **newest > desired.version)?;
        let passed = desired.bundle.migrations_between(Some(&desired.version), newest).into_iter();
        let passed = passed.filter(|each| !(each.steps.is_empty() && each.values.is_empty()));
        Some(Row {
            installation: read.key.to_string(),
            version: desired.version.clone(),
            newest: newest.clone(),
            migrations: passed.map(|migration| migration.name.to_string()).collect(),
            refusal: route.as_ref().err().map(|fault| fault.message.clone()),
            route: route.unwrap_or_default(),
            component,
        })
    });
    rows.collect()
}

fn print(rows: &[Row]) -> anyhow::Result<()> {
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
