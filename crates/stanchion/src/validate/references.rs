//! What the files refer to, and do not hold.

use stanchion_api::catalog;
use stanchion_model::Object;

use crate::files::{Entry, Files, Problem, Severity, did_you_mean};

pub fn find<'a>(files: &'a Files, from: &Entry, kind: &'a str, name: &str) -> Option<&'a Object> {
    let mut objects = files.of_kind(kind).map(|entry| &entry.object);
    objects.find(|object| object.name() == name && object.namespace() == from.object.namespace())
}

/// The cluster may have them, so they are only warnings.
pub fn absent_references(files: &Files, entry: &Entry) -> Vec<Problem> {
    let list = format!("{}/components", entry.spec_at());
    let mut problems = Vec::new();
    for (index, component) in entry.object.list(&list).iter().enumerate() {
        let items = ["valuesFrom", "variablesFrom"].into_iter().flat_map(|field| {
            let count = component[field].as_array().map_or(0, Vec::len);
            (0..count).map(move |item| format!("{field}/{item}"))
        });
        for ownership in items.chain(["source".to_owned()]) {
            for (field, kind) in [("secretRef", "Secret"), ("configMapRef", "ConfigMap")] {
                let pointer = format!("{list}/{index}/{ownership}/{field}/name");
                let version = component["version"].as_str().unwrap_or("{version}");
                let name = entry.object.text(&pointer).unwrap_or_default();
                let name = name.replace("{version}", version.trim_start_matches('v'));
                if !name.is_empty() && find(files, entry, kind, &name).is_none() {
                    problems.extend(absent(files, entry, &pointer, kind, &name));
                }
            }
        }
    }
    problems
}

/// `None` if it is there after all, with an error of its own.
pub fn absent(files: &Files, entry: &Entry, at: &str, kind: &str, name: &str) -> Option<Problem> {
    let built_in = catalog::names().filter(|_| kind == "Bundle");
    let known = files.of_kind(kind).map(|other| other.object.name()).filter(|other| *other != name);
    let namespace = entry.object.namespace().unwrap_or_default();
    let advice = did_you_mean(name, known.chain(built_in.map(|name| -> &str { name })))
        .unwrap_or_else(|| "it must be in the cluster".to_owned());
    let or_catalog = if kind == "Bundle" { " or the catalog" } else { "" };
    let message = format!("{kind} {namespace}/{name} is not in these files{or_catalog}; {advice}");
    let is_refused = files.refused.contains(&(kind.to_owned(), name.to_owned()));
    (!is_refused).then(|| entry.problem(Severity::Warning, at, message))
}
