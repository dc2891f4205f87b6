//! The planner's refusals, as problems of the files.

use stanchion_api::{Fault, Reason, meta::Owner};
use stanchion_plan::{InstallationKey, World};

use super::{component_pointer, references::absent};
use crate::files::{Entry, Files, Problem, Severity, did_you_mean};

/// Puts the planner's refusal of a component on the line that causes it.
pub fn place(
    files: &Files,
    world: &World,
    entry: &Entry,
    owner: &Owner,
    fault: Fault,
) -> Option<Problem> {
    let resolved = world.get(&InstallationKey::from(owner))?.resolved.as_ref()?;
    let (name, at) = (&owner.component, component_pointer(entry, &owner.component));
    let component = &resolved.components.get(name)?.spec;
    let error = |field: &str, message: &str| {
        Some(entry.problem(Severity::Error, &format!("{at}{field}"), format!("{name}: {message}")))
    };
    match fault.reason {
        Reason::BundleNotFound => {
            let bundle = component.bundle.as_deref().unwrap_or(name);
            absent(files, entry, &format!("{at}/bundle"), "Bundle", bundle)
        }
        Reason::StackNotFound => {
            let at = format!("{}/stack", entry.spec_at());
            absent(files, entry, &at, "Stack", resolved.spec.stack.as_ref()?)
        }
        Reason::DependencyNotFound => {
            let lacking =
                component.depends_on.iter().enumerate().filter_map(|(index, reference)| {
                    let other = owner.resolve(reference);
                    let subject = world.get(&InstallationKey::from(&other));
                    let lacks =
                        subject.is_none_or(|it| !it.components.contains_key(&other.component));
                    lacks.then(|| (format!("/dependsOn/{index}"), other, subject))
                });
            let (field, other, subject) = lacking.min_by_key(|(.., subject)| subject.is_none())?;
            let Some(subject) = subject else {
                return absent(
                    files,
                    entry,
                    &format!("{at}{field}"),
                    "Installation",
                    &other.installation,
                );
            };
            let advice =
                did_you_mean(&other.component, subject.components.keys().map(String::as_str))
                    .unwrap_or_else(|| "add it, or remove the dependency".to_owned());
            error(
                &field,
                &format!(
                    "dependsOn names {}, which is not listed; {advice}",
                    owner.name_for(&other)
                ),
            )
        }
        Reason::DependencyCycle => error("/dependsOn", &fault.message),
        Reason::NoUpgradeRoute => error("/version", &fault.message),
        _ => error("", &fault.message),
    }
}
