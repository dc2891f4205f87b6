//! `stanchion catalog`

use anyhow::Context;
use serde_json::json;
use stanchion_api::{API_VERSION, BundleSpec, catalog};
use stanchion_model::Object;
use stanchion_runtime::inspect::outdated::newest_release;

use crate::{
    files::did_you_mean,
    output::{self, OutputFormat},
};

/// List the built-in Bundles, or print one to read or to copy
#[derive(clap::Args)]
pub struct Args {
    /// The Bundle to print
    name: Option<String>,
    /// Print whole Bundles
    #[arg(short, long)]
    output: Option<OutputFormat>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let bundle = |name: &str, spec: &BundleSpec| {
        Object::new(API_VERSION, "Bundle", json!({"name": name})).with("spec", json!(spec))
    };
    if let Some(name) = &args.name {
        let spec = catalog::find(name).with_context(|| {
            let advice = did_you_mean(name, catalog::names());
            let advice = advice.unwrap_or_else(|| "leave the name out to see all".to_owned());
            format!("the catalog has no Bundle {name}; {advice}")
        })?;
        return args.output.unwrap_or(OutputFormat::Yaml).print(&bundle(name, &spec));
    }
    let all = catalog::names().filter_map(|name| Some((name, catalog::find(name)?)));
    if let Some(format) = args.output {
        let items: Vec<_> = all.map(|(name, spec)| bundle(name, &spec)).collect();
        return format.print(&json!({"apiVersion": "v1", "kind": "List", "items": items}));
    }
    let rows = all.map(|(name, spec)| {
        let newest = newest_release(&spec).map_or("-".to_owned(), ToString::to_string);
        let deprecated = if spec.deprecated.is_some() { " (deprecated)" } else { "" };
        [name.to_owned(), newest + deprecated, spec.source.location()]
    });
    output::table(["NAME", "NEWEST", "SOURCE"], rows)
}
