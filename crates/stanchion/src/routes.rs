//! Asks the planner for routes, for the commands that read no state.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Context;
use stanchion_api::{API_VERSION, meta::Owner};
use stanchion_model::{Object, Version};
use stanchion_operator::preview::{Preview, Resolved};
use stanchion_plan::{
    DesiredState, InstallationKey, ResolvedInstallation,
    simulate::{self, AssumedInstallation, Routes},
};

use crate::{
    files::{self, Files},
    globals::Globals,
    output::warn,
};

/// The Installations that are routed together, as they are declared.
#[derive(Default)]
pub struct Neighbours(BTreeMap<InstallationKey, ResolvedInstallation>);

/// A list of components that is to move.
pub struct Mover<'a> {
    pub read: Resolved<'a>,
    /// False for what a set or a virtual cluster installs, which is on clusters of its own.
    pub is_installation: bool,
}

impl Neighbours {
    /// Those that cannot be read are left out, with a warning.
    pub async fn read(preview: &Preview, installations: &[Object]) -> Self {
        let mut neighbours = Self::default();
        for installation in installations {
            match preview.resolve(&files::without_inputs(installation, |_, _| false)).await {
                Ok(read) => {
                    neighbours.0.extend([(read.key, ResolvedInstallation::clone(&read.resolved))])
                }
                Err(fault) => warn(format_args!(
                    "the routes take no account of {}: {}",
                    installation.id(),
                    fault.message
                )),
            }
        }
        neighbours
    }

    /// The routes of each mover, while the neighbours rest at the versions that they ask for.
    ///
    /// `ends` gives where a mover's component starts, if it is installed, and where it goes.
    pub fn routes(
        &self,
        movers: &[Mover],
        ends: impl Fn(&str, &DesiredState) -> (Option<Version>, Version),
    ) -> Vec<Routes> {
        let together = movers.iter().filter(|mover| mover.is_installation);
        let together = together.map(|mover| moving(&mover.read, &ends));
        let mut shared = find(self.0.iter().map(resting).chain(together).collect());
        let routes = movers.iter().map(|mover| match mover.is_installation {
            true => shared
                .extract_if(.., |owner, _| InstallationKey::from(owner) == mover.read.key)
                .collect(),
            false => {
                let mut alone = moving(&mover.read, &ends);
                // An override may add the dependency only for the clusters that it matches.
                let listed = BTreeSet::from_iter(alone.resolved.components.keys().cloned());
                retain_dependencies(&mut alone, |on| listed.contains(&on.component));
                find(vec![alone])
            }
        });
        routes.collect()
    }
}

/// Whether the files hold it as an Installation, and not as a part of another resource.
pub fn is_installation(files: &Files, installation: &Object) -> bool {
    files.of_kind("Installation").any(|entry| entry.object == *installation)
}

/// The cluster's Installations that share a namespace with those of the files, and are not in them.
pub async fn beside_the_files(files: &Files, globals: &Globals) -> anyhow::Result<Vec<Object>> {
    let own = BTreeSet::from_iter(files.of_kind("Installation").map(|entry| entry.object.id()));
    let (cluster, mut others) = (globals.connect().await?.cluster, Vec::new());
    for namespace in BTreeSet::from_iter(own.iter().map(|id| id.namespace.as_deref())) {
        match cluster.list_all(API_VERSION, "Installation", namespace, None).await {
            // Stanchion is not installed yet.
            Err(error) if error.is_absence() => {}
            Err(error) if error.is_unauthorized_by_rbac() => warn(format_args!(
                "the routes take no account of the cluster's Installations: {error}"
            )),
            listed => others.extend(listed.context("listing the Installations")?),
        }
    }
    others.retain(|other| !own.contains(&other.id()));
    Ok(others)
}

fn find(mut all: Vec<AssumedInstallation>) -> Routes {
    // A cluster may have an Installation that the files lack.
    let known = BTreeSet::from_iter(all.iter().map(|each| each.key.clone()));
    for each in &mut all {
        retain_dependencies(each, |on| known.contains(&InstallationKey::from(on)));
    }
    simulate::routes(all)
}

fn retain_dependencies(of: &mut AssumedInstallation, keep: impl Fn(&Owner) -> bool) {
    for (name, listed) in &mut of.resolved.components {
        let owner = of.key.owner(name);
        listed.spec.depends_on.retain(|reference| keep(&owner.resolve(reference)));
    }
}

fn resting((key, resolved): (&InstallationKey, &ResolvedInstallation)) -> AssumedInstallation {
    let versions = resolved.components.iter().filter_map(|(name, listed)| {
        Some((name.clone(), listed.desired.as_ref().ok()?.version.clone()))
    });
    AssumedInstallation {
        key: key.clone(),
        resolved: resolved.clone(),
        installed: versions.collect(),
    }
}

/// A suspension is lifted: it puts a route off, and does not change it.
fn moving(
    read: &Resolved,
    ends: impl Fn(&str, &DesiredState) -> (Option<Version>, Version),
) -> AssumedInstallation {
    let (mut resolved, mut installed) =
        (ResolvedInstallation::clone(&read.resolved), BTreeMap::new());
    (resolved.spec.suspend, resolved.deleting) = (false, false);
    for (name, listed) in &mut resolved.components {
        listed.spec.suspend = false;
        let Ok(desired) = &mut listed.desired else { continue };
        let (from, to) = ends(name, desired);
        installed.extend(from.map(|version| (name.clone(), version)));
        desired.version = to;
    }
    AssumedInstallation { key: read.key.clone(), resolved, installed }
}
