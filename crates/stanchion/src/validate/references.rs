//! The objects that the files refer to, but do not hold. The cluster may have them, so each is
//! only a warning.

use stanchion_api::catalog;

use crate::files::{FileObject, Files, Problem, ProblemSeverity, did_you_mean};

/// Whether the files hold an object in the namespace of the resource that refers to it.
pub fn exists(files: &Files, referrer: &FileObject, kind: &str, name: &str) -> bool {
    let namespace = referrer.object.namespace();
    files.of_kind(kind).any(|it| it.object.name() == name && it.object.namespace() == namespace)
}

/// The missing Secrets and ConfigMaps of a resource's values, variables and sources.
pub fn missing_inputs(files: &Files, resource: &FileObject) -> Vec<Problem> {
    let list = format!("{}/components", resource.spec_pointer());
    let mut problems = Vec::new();
    for (index, component) in resource.object.list(&list).iter().enumerate() {
        let version = component["version"].as_str().unwrap_or("{version}");
        let items = ["valuesFrom", "variablesFrom"].into_iter().flat_map(|field| {
            let count = component[field].as_array().map_or(0, Vec::len);
            (0..count).map(move |item| format!("{field}/{item}"))
        });
        for parent in items.chain(["source".to_owned()]) {
            for (field, kind) in [("secretRef", "Secret"), ("configMapRef", "ConfigMap")] {
                let pointer = format!("{list}/{index}/{parent}/{field}/name");
                let name = resource.object.text(&pointer).unwrap_or_default();
                let name = name.replace("{version}", version.trim_start_matches('v'));
                if !name.is_empty() && !exists(files, resource, kind, &name) {
                    problems.extend(missing_object(files, resource, &pointer, kind, &name));
                }
            }
        }
    }
    problems
}

/// The warning for one reference. `None` if the object is in the files, with an error of its own.
pub fn missing_object(
    files: &Files,
    referrer: &FileObject,
    at: &str,
    kind: &str,
    name: &str,
) -> Option<Problem> {
    if files.rejected.contains(&(kind.to_owned(), name.to_owned())) {
        return None;
    }
    let mut known: Vec<&str> = files.of_kind(kind).map(|other| other.object.name()).collect();
    known.retain(|other| *other != name);
    let mut searched = "these files";
    if kind == "Bundle" {
        known.extend(catalog::names().map(|name| -> &str { name }));
        searched = "these files or the catalog";
    }
    let advice = did_you_mean(name, known).unwrap_or_else(|| "it must be in the cluster".into());
    let namespace = referrer.object.namespace().unwrap_or_default();
    let message = format!("{kind} {namespace}/{name} is not in {searched}; {advice}");
    Some(referrer.problem(ProblemSeverity::Warning, at, message))
}
