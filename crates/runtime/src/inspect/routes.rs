//! Asks the planner for the routes between assumed versions, without reading the state store.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use stanchion_api::meta::Owner;
use stanchion_model::{Object, Version};
use stanchion_plan::{
    DesiredState, InstallationKey, ResolvedInstallation,
    simulate::{self, AssumedInstallation, Routes},
};

use crate::preview::{Preview, Resolved};

/// Where a list of components is installed, which decides what its routes depend on.
#[derive(Clone, Copy, PartialEq)]
pub enum RouteScope {
    /// The list is an Installation, and is routed with the other Installations of its namespace.
    Namespace,
    /// The list is part of an InstallationSet or a VirtualCluster, and has clusters to itself.
    OwnCluster,
}

/// An Installation whose routes are wanted.
pub struct MovingInstallation<'a> {
    pub installation: Resolved<'a>,
    pub scope: RouteScope,
}

/// The two ends of a component's route.
pub struct RouteEnds {
    /// `None` if the component is not installed.
    pub from: Option<Version>,
    pub to: Version,
}

/// The Installations that stay at the versions in their specs, and constrain the routes of others.
#[derive(Default)]
pub struct StationaryInstallations {
    resolved: BTreeMap<InstallationKey, ResolvedInstallation>,
    /// One for each Installation that could not be resolved, and is left out.
    pub warnings: Vec<String>,
}

impl StationaryInstallations {
    pub async fn resolve(preview: &Preview, installations: &[Object]) -> Self {
        let mut all = Self::default();
        for object in installations {
            match preview.resolve(&without_inputs(object)).await {
                Ok(installation) => {
                    let resolved = ResolvedInstallation::clone(&installation.resolved);
                    all.resolved.insert(installation.key, resolved);
                }
                Err(fault) => all.warnings.push(format!(
                    "the routes take no account of {}: {}",
                    object.id(),
                    fault.message
                )),
            }
        }
        all
    }

    /// The routes of each of `moving`, in the same order. `ends` is asked about each component.
    pub fn routes(
        &self,
        moving: &[MovingInstallation],
        ends: impl Fn(&str, &DesiredState) -> RouteEnds,
    ) -> Vec<Routes> {
        let mut together: Vec<_> = self.resolved.iter().map(assume_stationary).collect();
        for each in moving.iter().filter(|each| each.scope == RouteScope::Namespace) {
            together.push(assume_moving(&each.installation, &ends));
        }
        let mut shared_routes = find_routes(together);

        let routes = moving.iter().map(|MovingInstallation { installation, scope }| match scope {
            RouteScope::Namespace => shared_routes
                .extract_if(.., |owner, _| InstallationKey::from(owner) == installation.key)
                .collect(),
            RouteScope::OwnCluster => {
                let mut alone = assume_moving(installation, &ends);
                // A set's override may add a dependency only on the clusters that it matches.
                let listed = BTreeSet::from_iter(alone.resolved.components.keys().cloned());
                retain_dependencies(&mut alone, |on| listed.contains(&on.component));
                find_routes(vec![alone])
            }
        });
        routes.collect()
    }
}

/// An Installation without `valuesFrom` and `variablesFrom`, which no route depends on.
pub(super) fn without_inputs(installation: &Object) -> Object {
    with_available_inputs(installation, |_, _| false)
}

/// An Installation that resolves although some of its Secrets and ConfigMaps are missing.
///
/// Keeps the entries of `valuesFrom` and `variablesFrom` for which `is_available(kind, name)`.
pub fn with_available_inputs(
    installation: &Object,
    mut is_available: impl FnMut(&str, &str) -> bool,
) -> Object {
    let mut reduced = installation.clone();
    let components = reduced.json_mut().pointer_mut("/spec/components");
    for component in components.and_then(Value::as_array_mut).into_iter().flatten() {
        let substitutes = component["variablesFrom"].as_array().is_some_and(|all| !all.is_empty());
        if substitutes && component["variables"].as_object().is_none_or(|own| own.is_empty()) {
            // Substitution is on only while the component has some variable.
            component["variables"] = json!({"_": ""});
        }
        for field in ["valuesFrom", "variablesFrom"] {
            let Some(sources) = component.get_mut(field).and_then(Value::as_array_mut) else {
                continue;
            };
            sources.retain(|source| match source["secretRef"]["name"].as_str() {
                Some(name) => is_available("Secret", name),
                None => {
                    let name = source["configMapRef"]["name"].as_str().unwrap_or_default();
                    is_available("ConfigMap", name)
                }
            });
        }
    }
    reduced
}

fn find_routes(mut installations: Vec<AssumedInstallation>) -> Routes {
    // A dependency on an Installation that was not given is no fault: the cluster may have it.
    let known = BTreeSet::from_iter(installations.iter().map(|each| each.key.clone()));
    for installation in &mut installations {
        retain_dependencies(installation, |on| known.contains(&InstallationKey::from(on)));
    }
    simulate::routes(installations)
}

fn retain_dependencies(installation: &mut AssumedInstallation, keep: impl Fn(&Owner) -> bool) {
    for (name, component) in &mut installation.resolved.components {
        let owner = installation.key.owner(name);
        component.spec.depends_on.retain(|reference| keep(&owner.resolve(reference)));
    }
}

fn assume_stationary(
    (key, resolved): (&InstallationKey, &ResolvedInstallation),
) -> AssumedInstallation {
    let mut installed = BTreeMap::new();
    for (name, component) in &resolved.components {
        if let Ok(desired) = &component.desired {
            installed.insert(name.clone(), desired.version.clone());
        }
    }
    AssumedInstallation { key: key.clone(), resolved: resolved.clone(), installed }
}

/// Lifts any suspension, which delays a route but does not change it.
fn assume_moving(
    installation: &Resolved,
    ends: impl Fn(&str, &DesiredState) -> RouteEnds,
) -> AssumedInstallation {
    let mut resolved = ResolvedInstallation::clone(&installation.resolved);
    resolved.spec.suspend = false;
    resolved.deleting = false;
    let mut installed = BTreeMap::new();
    for (name, component) in &mut resolved.components {
        component.spec.suspend = false;
        let Ok(desired) = &mut component.desired else { continue };
        let RouteEnds { from, to } = ends(name, desired);
        if let Some(version) = from {
            installed.insert(name.clone(), version);
        }
        desired.version = to;
    }
    AssumedInstallation { key: installation.key.clone(), resolved, installed }
}
