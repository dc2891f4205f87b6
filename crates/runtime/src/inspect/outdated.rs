//! The components whose Bundles list newer releases, and the route to each.

use serde::Serialize;
use stanchion_api::BundleSpec;
use stanchion_model::{Object, Version};
use stanchion_plan::simulate::Routes;

use super::routes::{
    MovingInstallation, RouteEnds, RouteScope, StationaryInstallations, without_inputs,
};
use crate::preview::{Preview, Resolved};

#[derive(Serialize)]
pub struct OutdatedReport {
    pub components: Vec<OutdatedComponent>,
    /// The other Installations that the routes take no account of.
    pub warnings: Vec<String>,
    /// The Installations and components that could not be resolved, so may be outdated too.
    pub errors: Vec<String>,
}

#[derive(Serialize)]
pub struct OutdatedComponent {
    pub installation: String,
    pub component: String,
    pub version: Version,
    pub newest: Version,
    pub route: Vec<Version>,
    pub migrations: Vec<String>,
    /// Why there is no route.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
}

/// Routes every component of `wanted` to its newest release, while `others` stay as they are.
pub async fn find(
    preview: &Preview,
    wanted: &[(Object, RouteScope)],
    mut others: Vec<Object>,
) -> OutdatedReport {
    let (mut moving, mut errors) = (Vec::new(), Vec::new());
    for (object, scope) in wanted {
        let installation = match preview.resolve(&without_inputs(object)).await {
            Ok(installation) => installation,
            Err(fault) => {
                errors.push(format!("{}: {}", object.id(), fault.message));
                continue;
            }
        };
        for (name, component) in &installation.resolved.components {
            if let Err(fault) = &component.desired {
                errors.push(format!("{name} of {}: {}", installation.key, fault.message));
            }
        }
        moving.push(MovingInstallation { installation, scope: *scope });
    }

    others.retain(|other| wanted.iter().any(|(each, _)| each.namespace() == other.namespace()));
    let stationary = StationaryInstallations::resolve(preview, &others).await;
    let routes = stationary.routes(&moving, |_, desired| {
        let newest = newest_release(&desired.bundle).unwrap_or(&desired.version);
        RouteEnds {
            from: Some(desired.version.clone()),
            to: (&desired.version).max(newest).clone(),
        }
    });
    let components = moving.iter().zip(routes);
    let components = components.flat_map(|(each, routes)| outdated_in(&each.installation, routes));
    OutdatedReport { components: components.collect(), warnings: stationary.warnings, errors }
}

/// The newest release that is neither blocked nor a prerelease.
pub fn newest_release(bundle: &BundleSpec) -> Option<&Version> {
    let allowed = bundle.releases.iter().filter(|release| release.blocked.is_none());
    allowed.map(|release| &release.version).filter(|version| !version.is_prerelease()).max()
}

fn outdated_in(installation: &Resolved, routes: Routes) -> Vec<OutdatedComponent> {
    let mut outdated = Vec::new();
    for (owner, route) in routes {
        let component = owner.component;
        let Ok(desired) = &installation.resolved.components[&component].desired else { continue };
        let Some(newest) = newest_release(&desired.bundle) else { continue };
        if *newest <= desired.version {
            continue;
        }
        let migrations = desired.bundle.migrations_between(Some(&desired.version), newest);
        let migrations = migrations
            .into_iter()
            .filter(|each| !(each.steps.is_empty() && each.values.is_empty()));
        let (route, refusal) = match route {
            Ok(route) => (route, None),
            Err(fault) => (Vec::new(), Some(fault.message)),
        };
        outdated.push(OutdatedComponent {
            installation: installation.key.to_string(),
            component,
            version: desired.version.clone(),
            newest: newest.clone(),
            route,
            migrations: migrations.map(|migration| migration.name.to_string()).collect(),
            refusal,
        });
    }
    outdated
}
