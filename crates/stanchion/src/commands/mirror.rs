//! `stanchion mirror`

use std::path::PathBuf;

use anyhow::{Context, ensure};
use serde_json::json;
use stanchion_model::Version;
use stanchion_runtime::inspect::text::count;

use crate::{
    files::{self, PreviewArgs},
    globals::Globals,
    mirror::{self, MirrorContents},
    output::{self, OutputFormat},
};

/// Save every source on the route for an air gap, list the images, and print the mirrors to use
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    input: PreviewArgs,
    /// The folder to add the sources to, and to write images.txt in
    #[arg(long, value_name = "FOLDER")]
    to: PathBuf,
    /// The version that a component runs now, so that the stops on its way are saved too
    #[arg(long, value_name = "COMPONENT=VERSION", value_delimiter = ',', value_parser = parse_running_version)]
    from: Vec<(String, Version)>,
    /// Where the folder will be served
    #[arg(long, value_name = "URL", default_value = "https://mirror.example.com")]
    url: String,
    /// The registry that the images will be copied to
    #[arg(long, value_name = "HOST", default_value = "registry.example.com")]
    registry: String,
}

fn parse_running_version(text: &str) -> anyhow::Result<(String, Version)> {
    let (name, version) = text.split_once('=').context("write it as COMPONENT=VERSION")?;
    Ok((name.to_owned(), version.parse()?))
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let (files, preview) = args.input.open(globals).await?;
    let installations = files.possible_installations()?;
    files::ensure_listed(&installations, args.from.iter().map(|(name, _)| name))?;
    let moving = mirror::resolve(&preview, &files, installations, args.input.cluster).await?;
    let others = args.input.other_installations(&files, globals).await?;
    let contents = MirrorContents::fetch(&preview, &moving, &others, &args.from).await?;

    let image_list =
        contents.save(&args.to).with_context(|| format!("writing to {}", args.to.display()))?;
    let images = count(contents.images.len(), "image");
    output::note(format_args!("{} lists {images} to copy.", image_list.display()));
    OutputFormat::Yaml.print(&json!({"mirrors": contents.mirrors(&args.url, &args.registry)}))?;
    ensure!(
        !contents.lacks_images,
        "the sources are saved, but the list of images is not complete"
    );
    Ok(())
}
