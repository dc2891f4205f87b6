//! `stanchion render`

use serde_json::json;

use crate::{
    files::{self, PreviewArgs},
    globals::Globals,
    output::{self, OutputFormat},
    render,
};

/// Print the objects that a first install of the files' components would apply
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    input: PreviewArgs,
    /// Only these components [default: all]
    #[arg(short, long, value_name = "NAME", value_delimiter = ',')]
    component: Vec<String>,
    /// Print the contents of Secrets, and what came from Secrets
    #[arg(long)]
    show_secrets: bool,
    /// YAML documents, or one JSON List
    #[arg(short, long, default_value = "yaml")]
    output: OutputFormat,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let (files, preview) = args.input.open(globals).await?;
    let installations = Vec::from_iter(files.installations().into_iter().map(|(_, each)| each));
    files::ensure_listed(&installations, &args.component)?;

    let mut objects = Vec::new();
    for each in &installations {
        let installation = preview.resolve(each).await?;
        objects.extend(
            render::first_install(&installation, &args.component, args.show_secrets).await?,
        );
    }
    match args.output {
        OutputFormat::Json => {
            OutputFormat::Json
                .print(&json!({"apiVersion": "v1", "kind": "List", "items": objects}))?;
        }
        OutputFormat::Yaml => {
            for object in &objects {
                output::verbatim("---\n")?;
                OutputFormat::Yaml.print(object)?;
            }
        }
    }
    Ok(())
}
