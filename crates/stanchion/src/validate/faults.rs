//! Turns the planner's faults into problems on lines of the files.

use stanchion_api::{Component, Fault, Reason, meta::Owner};
use stanchion_plan::{InstallationKey, World};

use super::references::missing_object;
use crate::files::{FileObject, Files, Problem, ProblemSeverity, did_you_mean};

/// Puts the fault of the component `owner` on the line of `resource` that causes it.
pub fn locate(
    files: &Files,
    world: &World,
    resource: &FileObject,
    owner: &Owner,
    fault: Fault,
) -> Option<Problem> {
    let resolved = world.get(&InstallationKey::from(owner))?.resolved.as_ref()?;
    let name = &owner.component;
    let at = resource.component_pointer(name);
    let component = &resolved.components.get(name)?.spec;
    let field = match fault.reason {
        Reason::BundleNotFound => {
            let bundle = component.bundle.as_deref().unwrap_or(name);
            return missing_object(files, resource, &format!("{at}/bundle"), "Bundle", bundle);
        }
        Reason::StackNotFound => {
            let at = format!("{}/stack", resource.spec_pointer());
            return missing_object(files, resource, &at, "Stack", resolved.spec.stack.as_ref()?);
        }
        Reason::DependencyNotFound => {
            return missing_dependency(files, world, resource, owner, component);
        }
        Reason::DependencyCycle => "/dependsOn",
        Reason::NoUpgradeRoute => "/version",
        _ => "",
    };
    let message = format!("{name}: {}", fault.message);
    Some(resource.problem(ProblemSeverity::Error, &format!("{at}{field}"), message))
}

/// A component that its Installation does not list is an error, and is reported first. An
/// Installation that is not in the files is only a warning, since the cluster may have it.
fn missing_dependency(
    files: &Files,
    world: &World,
    resource: &FileObject,
    owner: &Owner,
    component: &Component,
) -> Option<Problem> {
    let mut first_missing_installation = None;
    for (index, reference) in component.depends_on.iter().enumerate() {
        let at = format!("{}/dependsOn/{index}", resource.component_pointer(&owner.component));
        let dependency = owner.resolve(reference);
        let Some(installation) = world.get(&InstallationKey::from(&dependency)) else {
            first_missing_installation.get_or_insert((at, dependency.installation));
            continue;
        };
        if !installation.components.contains_key(&dependency.component) {
            let listed = installation.components.keys().map(String::as_str);
            let advice = did_you_mean(&dependency.component, listed)
                .unwrap_or_else(|| "add it, or remove the dependency".to_owned());
            let message = format!(
                "{}: dependsOn names {}, which is not listed; {advice}",
                owner.component,
                owner.name_for(&dependency)
            );
            return Some(resource.problem(ProblemSeverity::Error, &at, message));
        }
    }
    let (at, name) = first_missing_installation?;
    missing_object(files, resource, &at, "Installation", &name)
}
