//! `stanchion status`

mod advice;
mod tree;

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use anyhow::ensure;
use futures::future::join_all;
use stanchion_api::API_VERSION;
use stanchion_cluster::{
    Cluster,
    watch::{MetadataStub, Watch, WatchDepth},
};
use stanchion_model::{GroupKind, Object};
use stanchion_runtime::inspect::{
    resources,
    status::{self, StatusNode},
};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use crate::{
    globals::{ClusterContext, Globals},
    hints::with_hint,
    output::{self, OutputFormat, note, out},
};

/// The least time between two reads with `--watch`.
const MIN_INTERVAL: Duration = Duration::from_millis(250);
/// The most time between two reads. No watch reports new Events, or that the API server is down.
const MAX_INTERVAL: Duration = Duration::from_secs(5);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

/// Show components and virtual clusters, recent drift, and what to do about whatever is stuck
#[derive(clap::Args)]
pub struct Args {
    /// An Installation, InstallationSet or VirtualCluster [default: all]
    name: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Show each change until interrupted
    #[arg(short, long)]
    watch: bool,
    /// Print data instead of a tree
    #[arg(short, long)]
    output: Option<OutputFormat>,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let ClusterContext { cluster, namespace } = globals.connect().await?;
    let namespace = (!args.all_namespaces).then_some(namespace.as_str());
    let as_command = |resource: &Object, action| advice::command(resource, action, globals);
    let read = async || {
        anyhow::Ok(status::read(&cluster, namespace, args.name.as_deref(), as_command).await?)
    };
    let trees = read().await?;
    if trees.is_empty() {
        let place = namespace.map(|name| format!(" in the namespace {name}; -A looks in all"));
        let (place, name) = (place.unwrap_or_default(), args.name.as_deref().unwrap_or_default());
        ensure!(name.is_empty() || args.watch, "nothing is called {name}{place}");
        note(format_args!("Nothing to show{place}"));
    }
    print(&args, &trees)?;
    if !args.watch {
        return Ok(());
    }

    let changed = Notify::new();
    tokio::select! {
        result = print_changes(&args, trees, &changed, read) => result,
        () = watch_resources(&cluster, namespace, &changed) => Ok(()),
    }
}

/// Prints the trees whenever they differ from those shown, and reports each outage once.
async fn print_changes(
    args: &Args,
    mut shown: Vec<StatusNode<String>>,
    changed: &Notify,
    read: impl AsyncFn() -> anyhow::Result<Vec<StatusNode<String>>>,
) -> anyhow::Result<()> {
    let mut is_failing = false;
    loop {
        sleep(MIN_INTERVAL).await;
        timeout(MAX_INTERVAL, changed.notified()).await.ok();
        match read().await {
            Ok(trees) => {
                if is_failing || trees != shown {
                    print(args, &trees)?;
                }
                shown = trees;
                is_failing = false;
            }
            Err(error) => {
                if !is_failing {
                    note(format_args!("{}; still watching", with_hint(&error)));
                }
                is_failing = true;
            }
        }
    }
}

async fn watch_resources(cluster: &Cluster, namespace: Option<&str>, changed: &Notify) {
    let watches = resources::KINDS.map(|kind| {
        let (kind, namespace) = (GroupKind::new(API_VERSION, kind), namespace.map(String::from));
        let watch = Watch { kind, namespace, selector: None, depth: WatchDepth::Changes };
        watch.run::<MetadataStub>(cluster.clone(), |_| changed.notify_one())
    });
    join_all(watches).await;
}

fn print(args: &Args, trees: &[StatusNode<String>]) -> anyhow::Result<()> {
    match args.output {
        Some(OutputFormat::Yaml) if args.watch => {
            out!("---\n")?;
            OutputFormat::Yaml.print(&trees)
        }
        Some(format) => format.print(&trees),
        None if !args.watch => out!("{}", tree::draw(trees)),
        None if io::stdout().is_terminal() => {
            output::verbatim(CLEAR_SCREEN)?;
            out!("{}", tree::draw(trees))
        }
        None => out!("{}\n", tree::draw(trees)),
    }
}
