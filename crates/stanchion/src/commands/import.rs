//! `stanchion import`

use anyhow::ensure;
use stanchion_model::yaml;

use crate::{
    globals::{ClusterContext, Globals},
    import::{self, ExistingInstallations, InstallationDraft},
    output::{self, note, sanitize},
};

/// Print an Installation that adopts the Helm releases and Cluster API providers of a cluster
#[derive(clap::Args)]
pub struct Args {
    /// The Installation's name; if one of that name exists, a number is added
    #[arg(default_value = "platform")]
    name: String,
    /// Look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Where a chart comes from, which Helm does not record [default: the catalog's entry]
    #[arg(long, value_name = "CHART=URL", value_parser = parse_repository)]
    repository: Vec<(String, String)>,
    /// Write each release's values, passwords and all, instead of a reference to a Secret
    #[arg(long)]
    inline_values: bool,
}

fn parse_repository(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((chart, url))
            if ["https://", "http://", "oci://"].iter().any(|s| url.starts_with(s)) =>
        {
            Ok((chart.into(), url.into()))
        }
        _ => Err("write it as in shop=https://charts.example.com"),
    }
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let ClusterContext { cluster, namespace } = globals.connect().await?;
    let namespace = (!args.all_namespaces).then_some(namespace.as_str());
    let repositories = args.repository.into_iter().collect();
    let candidates = import::find_candidates(&cluster, namespace, &repositories).await?;
    let existing = ExistingInstallations::list(&cluster, &globals.operator_namespace).await?;

    let mut draft = InstallationDraft::new(&args.name, &existing, args.inline_values, globals);
    for candidate in candidates {
        if let Err(why) = candidate.and_then(|candidate| draft.add(candidate)) {
            note(format_args!("Left out: {}", sanitize(&why)));
        }
    }
    let place = namespace.map(|name| format!(" in {name}; -A looks in every namespace"));
    ensure!(!draft.is_empty(), "found nothing to import{}", place.unwrap_or_default());

    if let Some(why) = &draft.why_renamed {
        note(why);
    }
    let comment: String =
        sanitize(&draft.checklist()).lines().map(|l| format!("# {l}\n")).collect();
    output::verbatim(comment + &yaml::to_string(&draft.installation())?)
}
