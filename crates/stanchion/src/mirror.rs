//! Collects the sources and images that an air-gapped cluster needs, for `stanchion mirror`.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow};
use stanchion_api::{Action, Mirror, Mirrors, images::images_in};
use stanchion_model::{Digest, Object, Version};
use stanchion_plan::{DesiredState, RenderRequest, simulate::Routes};
use stanchion_runtime::{
    inspect::routes::{
        MovingInstallation, RouteEnds, StationaryInstallations, with_available_inputs,
    },
    preview::{Preview, Resolved},
};
use stanchion_source::MirrorCopy;

use crate::{
    files::Files,
    output::{ProgressLine, warn},
};

/// What `--from` gives: components, each with the version that it runs now.
type RunningVersions = [(String, Version)];

/// What must be copied across the air gap.
#[derive(Default)]
pub struct MirrorContents {
    sources: MirrorCopy,
    pub images: BTreeSet<String>,
    /// A render failed, so its images are not listed.
    pub lacks_images: bool,
    /// The versions already fetched, by namespace and target digest. The Installations that a set's
    /// overrides make share most of their components.
    fetched: BTreeSet<(String, Digest, Version)>,
}

/// Resolves the files' Installations. Without a cluster, inputs that the files lack are left out.
pub async fn resolve<'a>(
    preview: &'a Preview,
    files: &Files,
    installations: Vec<Object>,
    has_cluster: bool,
) -> anyhow::Result<Vec<MovingInstallation<'a>>> {
    let mut warned = BTreeSet::new();
    let mut is_available = |kind: &str, name: &str| {
        let found = has_cluster || files.of_kind(kind).any(|each| each.object.name() == name);
        if !found && warned.insert(format!("{kind} {name}")) {
            warn(format_args!(
                "{kind} {name} is not in the files; an image that it sets is missed"
            ));
        }
        found
    };
    let mut moving = Vec::new();
    for mut object in installations {
        let scope = files.route_scope(&object);
        // The mirrors are inside the air gap, and this command runs outside it.
        object.remove("/spec/mirrors");
        let installation =
            preview.resolve(&with_available_inputs(&object, &mut is_available)).await?;
        moving.push(MovingInstallation { installation, scope });
    }
    Ok(moving)
}

impl MirrorContents {
    /// Fetches every version on the routes of `moving`, while `others` stay as they are.
    pub async fn fetch(
        preview: &Preview,
        moving: &[MovingInstallation<'_>],
        others: &[Object],
        running: &RunningVersions,
    ) -> anyhow::Result<Self> {
        let stationary = StationaryInstallations::resolve(preview, others).await;
        for warning in &stationary.warnings {
            warn(warning);
        }
        let mut contents = Self::default();
        for (each, routes) in moving.iter().zip(possible_routes(&stationary, moving, running)) {
            contents.add_installation(preview, &each.installation, routes, running).await?;
        }
        Ok(contents)
    }

    /// Adds the sources to `folder`, and returns the path of the list of images.
    pub fn save(&self, folder: &Path) -> io::Result<PathBuf> {
        fs::create_dir_all(folder)?;
        self.sources.save(folder)?;
        let path = folder.join("images.txt");
        fs::write(&path, self.images.iter().map(|image| format!("{image}\n")).collect::<String>())?;
        Ok(path)
    }

    /// The `spec.mirrors` that find the sources at `url` and the images in `registry`.
    pub fn mirrors(&self, url: &str, registry: &str) -> Mirrors {
        let hosts = BTreeSet::from_iter(self.images.iter().filter_map(|it| it.split('/').next()));
        let registry = registry.trim_end_matches('/');
        let images = hosts.into_iter().map(|host| Mirror {
            from: format!("{host}/"),
            to: format!("{registry}/{}/", host.replace(':', "_")),
        });
        Mirrors {
            sources: self.sources.mirrors(url),
            images: images.collect(),
            ca_secret_ref: None,
        }
    }

    async fn add_installation(
        &mut self,
        preview: &Preview,
        installation: &Resolved<'_>,
        mut routes: Routes,
        running: &RunningVersions,
    ) -> anyhow::Result<()> {
        let key = &installation.key;
        for (name, component) in &installation.resolved.components {
            let context = || format!("{name} of {key}");
            let desired = component.desired.as_ref().map_err(Clone::clone).with_context(context)?;
            let route = routes.remove(&key.owner(name)).unwrap_or(Ok(Vec::new()));
            let route = route.map_err(|fault| anyhow!(fault.message)).with_context(context)?;
            let mut versions = BTreeSet::from_iter(route);
            versions.insert(desired.version.clone());
            for version in &versions {
                let entry = (key.namespace.clone(), desired.target_digest, version.clone());
                if self.fetched.insert(entry) {
                    let _progress = ProgressLine::new(format_args!("fetching {name} {version}..."));
                    let added = self.add_version(preview, installation, name, desired, version);
                    added.await.with_context(context)?;
                }
            }
            if let Some(from) = running_version(running, name) {
                self.add_migration_images(desired, from);
            }
        }
        Ok(())
    }

    fn add_migration_images(&mut self, desired: &DesiredState, from: &Version) {
        for migration in desired.bundle.migrations_between(Some(from), &desired.version) {
            for action in &migration.steps {
                if let Action::Job(job) = action {
                    self.images.extend(images_in(job.spec.0.clone()));
                }
            }
        }
    }

    async fn add_version(
        &mut self,
        preview: &Preview,
        installation: &Resolved<'_>,
        name: &str,
        desired: &DesiredState,
        version: &Version,
    ) -> anyhow::Result<()> {
        let mut request = desired.first_install(version);
        // A source in a ConfigMap needs no mirror: the ConfigMap is applied with the Installation.
        if request.source.config_map_ref.is_none() {
            let fetch = installation.request(&request, &Mirrors::default()).await?;
            let (digest, copy) = preview.fetcher().copy(&fetch).await?;
            self.sources.extend(copy);
            request.digest = Some(digest);
        }
        // A chart may run other images in an upgrade's hooks than in an install's.
        for is_upgrade in [false, true] {
            let request = RenderRequest { is_upgrade, ..request.clone() };
            match installation.render(name, request, Vec::new()).await {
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
                    self.lacks_images = true;
                }
            }
        }
        Ok(())
    }
}

fn running_version<'a>(running: &'a RunningVersions, component: &str) -> Option<&'a Version> {
    running.iter().find(|(name, _)| name == component).map(|(_, version)| version)
}

/// A component with no `--from` may be new, or run its version already. That can decide which
/// versions the others pass through, so each route has the versions of both cases.
fn possible_routes(
    stationary: &StationaryInstallations,
    moving: &[MovingInstallation],
    running: &RunningVersions,
) -> Vec<Routes> {
    let mut if_new = stationary.routes(moving, |name, desired| RouteEnds {
        from: running_version(running, name).cloned(),
        to: desired.version.clone(),
    });
    let if_running = stationary.routes(moving, |name, desired| RouteEnds {
        from: Some(running_version(running, name).unwrap_or(&desired.version).clone()),
        to: desired.version.clone(),
    });
    for (routes, other_routes) in if_new.iter_mut().zip(if_running) {
        for (owner, other_route) in other_routes {
            if let (Some(Ok(versions)), Ok(more)) = (routes.get_mut(&owner), other_route) {
                versions.extend(more);
            }
        }
    }
    if_new
}
