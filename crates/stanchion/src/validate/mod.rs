//! Checks files with the operator's own resolver and planner, for `stanchion validate`.

mod bundles;
mod faults;
mod references;
mod sets;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use stanchion_plan::{
    InstallationKey, InstallationState, ResolvedInstallation, World, simulate, window,
};
use stanchion_runtime::{
    inspect::routes::{RouteScope, with_available_inputs},
    preview::Preview,
};

use crate::files::{FileObject, Files, Problem, ProblemSeverity};

/// Every problem that can be found without a cluster, in the order of files and lines.
pub async fn problems(
    files: &Files,
    operator_namespace: &str,
) -> anyhow::Result<BTreeSet<Problem>> {
    let mut problems = BTreeSet::from_iter(files.problems.iter().cloned());
    problems.extend(files.of_kind("Bundle").flat_map(bundles::problems));
    problems.extend(files.resources.iter().flat_map(sets::problems));

    let preview = Preview::of_files(files.objects(), operator_namespace)?;
    let mut world = World::new();
    let mut written_in = BTreeMap::new();
    for (resource, installation) in files.installations() {
        problems.extend(references::missing_inputs(files, resource));
        let is_available = |kind: &str, name: &str| references::exists(files, resource, kind, name);
        let installation = with_available_inputs(&installation, is_available);
        let mut resolved = match preview.resolve(&installation).await {
            Ok(found) => ResolvedInstallation::clone(&found.resolved),
            Err(fault) => {
                problems.insert(resource.problem(ProblemSeverity::Error, "/spec", fault.message));
                continue;
            }
        };
        problems.extend(invalid_windows(resource, &resolved));
        problems.extend(component_warnings(resource, &resolved));

        let mut key = InstallationKey::of(&installation);
        // A key and a cluster of their own keep these components apart from the Installations'.
        if resource.route_scope() == RouteScope::OwnCluster {
            key.name = format!("{} {}", resource.object.kind(), key.name);
            resolved.target.uid.clone_from(&key.name);
        }
        let mut state = InstallationState::unresolved(&installation);
        state.set_resolved(Arc::new(resolved), Vec::new());
        world.insert(key.clone(), state);
        written_in.insert(key, resource);
    }

    for namespace in BTreeSet::from_iter(world.keys().map(|key| &key.namespace)) {
        for (owner, fault) in simulate::faults(&world, namespace) {
            if let Some(resource) = written_in.get(&InstallationKey::from(&owner)) {
                problems.extend(faults::locate(files, &world, resource, &owner, fault));
            }
        }
    }
    Ok(problems)
}

fn invalid_windows(resource: &FileObject, resolved: &ResolvedInstallation) -> Option<Problem> {
    let why = window::next(&resolved.spec.windows, jiff::Timestamp::now()).err()?;
    Some(resource.problem(
        ProblemSeverity::Error,
        &format!("{}/windows", resource.spec_pointer()),
        why,
    ))
}

/// The warnings that the operator would put in each component's status.
fn component_warnings(resource: &FileObject, resolved: &ResolvedInstallation) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (name, component) in &resolved.components {
        let Ok(desired) = &component.desired else { continue };
        let at = resource.component_pointer(name);
        for warning in &desired.warnings {
            problems.push(resource.problem(
                ProblemSeverity::Warning,
                &at,
                format!("{name}: {warning}"),
            ));
        }
    }
    problems
}
