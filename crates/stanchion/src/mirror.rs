//! `stanchion mirror`

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::{Context, anyhow, ensure};
use serde_json::json;
use stanchion_api::images::images_in;
use stanchion_api::{Action, Mirror, Mirrors};
use stanchion_model::{Digest, Version};
use stanchion_operator::preview::{Preview, Resolved};
use stanchion_plan::{DesiredState, simulate::Routes};
use stanchion_source::Copy;

use crate::{
    files::{self, Reach},
    globals::Globals,
    output::{self, Format, Progress, count, warn},
    routes::{self, Mover, Neighbours},
};

/// Save every source on the route for an air gap, list the images, and print the mirrors to use
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    reach: Reach,
    /// The folder to add the sources to, and to write images.txt in
    #[arg(long, value_name = "FOLDER")]
    to: PathBuf,
    /// The version that a component runs now, so that the stops on its way are saved too
    #[arg(long, value_name = "COMPONENT=VERSION", value_delimiter = ',', value_parser = start)]
    from: Vec<(String, Version)>,
    /// Where the folder will be served
    #[arg(long, value_name = "URL", default_value = "https://mirror.example.com")]
    url: String,
    /// The registry that the images will be copied to
    #[arg(long, value_name = "HOST", default_value = "registry.example.com")]
    registry: String,
}

fn start(text: &str) -> anyhow::Result<(String, Version)> {
    let (name, version) = text.split_once('=').context("write it as COMPONENT=VERSION")?;
    Ok((name.to_owned(), version.parse()?))
}

/// What must cross the gap.
#[derive(Default)]
struct Cargo {
    sources: Copy,
    images: BTreeSet<String>,
    /// The stops that are loaded, by namespace and goal: the forms of a set share most of theirs.
    stops: BTreeSet<(String, Digest, Version)>,
    /// Some render failed, so images are missing.
    incomplete: bool,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let (files, preview) = args.reach.open(globals).await?;
    let installations = files.possible_installations()?;
    files::ensure_listed(&installations, args.from.iter().map(|(name, _)| name))?;

    let (mut movers, mut missed) = (Vec::new(), BTreeSet::new());
    for mut installation in installations {
        let is_installation = routes::is_installation(&files, &installation);
        // They are inside the gap, and this runs outside it.
        installation.remove("/spec/mirrors");
        let has = |kind: &str, name: &str| {
            let found =
                args.reach.cluster || files.of_kind(kind).any(|it| it.object.name() == name);
            if !found && missed.insert(format!("{kind} {name}")) {
                warn(format_args!(
                    "{kind} {name} is not in the files; an image that it sets is missed"
                ));
            }
            found
        };
        let read = preview.resolve(&files::without_inputs(&installation, has)).await?;
        movers.push(Mover { read, is_installation });
    }
    let others = match args.reach.cluster {
        true => routes::beside_the_files(&files, globals).await?,
        false => Vec::new(),
    };
    let routes = stops(&Neighbours::read(&preview, &others).await, &movers, &args.from);
    let mut cargo = Cargo::default();
    for (mover, routes) in movers.iter().zip(routes) {
        cargo.load(&preview, &mover.read, routes, &args.from).await?;
    }

    let list = args.to.join("images.txt");
    let saved = std::fs::create_dir_all(&args.to).and_then(|()| cargo.sources.save(&args.to));
    let lines: String = cargo.images.iter().map(|image| format!("{image}\n")).collect();
    saved
        .and_then(|()| std::fs::write(&list, lines))
        .with_context(|| format!("writing to {}", args.to.display()))?;
    let images = count(cargo.images.len(), "image");
    output::note(format_args!("{} lists {images} to copy.", list.display()));

    let registries = BTreeSet::from_iter(cargo.images.iter().filter_map(|it| it.split('/').next()));
    let registry = args.registry.trim_end_matches('/');
    let images = registries.into_iter().map(|from| Mirror {
        from: format!("{from}/"),
        to: format!("{registry}/{}/", from.replace(':', "_")),
    });
    let mirrors = Mirrors {
        sources: cargo.sources.mirrors(&args.url),
        images: images.collect(),
        ca_secret_ref: None,
    };
    Format::Yaml.print(&json!({"mirrors": mirrors}))?;
    ensure!(!cargo.incomplete, "the sources are saved, but the list of images is not complete");
    Ok(())
}

fn start_of<'a>(starts: &'a [(String, Version)], name: &str) -> Option<&'a Version> {
    starts.iter().find(|(of, _)| of == name).map(|(_, version)| version)
}

/// A component with no `--from` may be new, or run its version already. That can decide where the
/// others stop, so this gives the stops of both cases.
fn stops(neighbours: &Neighbours, movers: &[Mover], starts: &[(String, Version)]) -> Vec<Routes> {
    let mut if_new = neighbours
        .routes(movers, |name, desired| (start_of(starts, name).cloned(), desired.version.clone()));
    let if_running = neighbours.routes(movers, |name, desired| {
        let start = start_of(starts, name).unwrap_or(&desired.version);
        (Some(start.clone()), desired.version.clone())
    });
    for (routes, more) in if_new.iter_mut().zip(if_running) {
        for (owner, more) in more {
            if let (Some(Ok(stops)), Ok(more)) = (routes.get_mut(&owner), more) {
                stops.extend(more);
            }
        }
    }
    if_new
}

impl Cargo {
    async fn load(
        &mut self,
        preview: &Preview,
        read: &Resolved<'_>,
        mut routes: Routes,
        starts: &[(String, Version)],
    ) -> anyhow::Result<()> {
        for (name, listed) in &read.resolved.components {
            let what = || format!("{name} of {}", read.key);
            let desired = listed.desired.as_ref().map_err(Clone::clone).with_context(what)?;
            let stops = routes.remove(&read.key.owner(name)).unwrap_or(Ok(Vec::new()));
            let mut stops = BTreeSet::from_iter(
                stops.map_err(|fault| anyhow!(fault.message)).with_context(what)?,
            );
            stops.insert(desired.version.clone());
            let namespace = &read.key.namespace;
            stops.retain(|stop| {
                self.stops.insert((namespace.clone(), desired.target_digest, stop.clone()))
            });
            for version in &stops {
                let _progress = Progress::new(format_args!("fetching {name} {version}..."));
                self.stop(preview, read, name, desired, version).await.with_context(what)?;
            }
            let due = start_of(starts, name)
                .map(|at| desired.bundle.migrations_between(Some(at), &desired.version));
            for action in due.into_iter().flatten().flat_map(|migration| &migration.steps) {
                if let Action::Job(job) = action {
                    self.images.extend(images_in(job.spec.0.clone()));
                }
            }
        }
        Ok(())
    }

    async fn stop(
        &mut self,
        preview: &Preview,
        read: &Resolved<'_>,
        name: &str,
        desired: &DesiredState,
        version: &Version,
    ) -> anyhow::Result<()> {
        let mut recipe = desired.first_install(version);
        // A ConfigMap crosses the gap with the Installation.
        if recipe.source.config_map_ref.is_none() {
            let request = read.request(&recipe, &Mirrors::default()).await?;
            let (digest, copy) = preview.fetcher().copy(&request).await?;
            self.sources.extend(copy);
            recipe.digest = Some(digest);
        }
        // A chart may run other images in an upgrade's hooks than in an install's.
        for is_upgrade in [false, true] {
            let recipe = stanchion_plan::RenderRequest { is_upgrade, ..recipe.clone() };
            match read.render(name, recipe, Vec::new()).await {
                Ok(rendered) => {
                    let objects =
                        rendered.snapshot.content.everything().filter(|it| !it.id().kind.is_crd());
                    self.images.extend(objects.flat_map(|it| images_in(it.unpack().into_json())));
                }
                // Many charts refuse to upgrade what `lookup` cannot find.
                Err(_) if is_upgrade => {}
                Err(fault) => {
                    warn(format_args!(
                        "the images of {name} {version} are not listed: {}",
                        fault.message
                    ));
                    self.incomplete = true;
                }
            }
        }
        Ok(())
    }
}
