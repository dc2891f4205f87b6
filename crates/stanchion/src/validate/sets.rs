//! What the operator would refuse in an InstallationSet, apart from its template.

use serde_json::Value;
use stanchion_api::InstallationSetSpec;
use stanchion_fleet::rollout;

use crate::files::{FileObject, Problem, ProblemSeverity, did_you_mean};

pub fn problems(resource: &FileObject) -> Vec<Problem> {
    let found = match resource.set_spec() {
        Ok(set) => set
            .iter()
            .flat_map(|set| invalid_selectors(set).chain(components_without_version(set)))
            .collect(),
        Err(error) => vec![("/spec".to_owned(), format!("{error:#}"))],
    };
    found
        .into_iter()
        .map(|(at, message)| resource.problem(ProblemSeverity::Error, &at, message))
        .collect()
}

/// The pointer and the message of each selector that is not valid.
fn invalid_selectors(set: &InstallationSetSpec) -> impl Iterator<Item = (String, String)> {
    let overrides = set.overrides.iter().enumerate();
    let waves = set.rollout.waves.iter().enumerate();
    let all = [("/spec/clusterSelector".to_owned(), &set.cluster_selector)]
        .into_iter()
        .chain(overrides.map(|(i, it)| (format!("/spec/overrides/{i}/selector"), &it.selector)))
        .chain(waves.map(|(i, it)| (format!("/spec/rollout/waves/{i}/selector"), &it.selector)));
    all.filter_map(|(at, selector)| {
        let fault = rollout::selector_query(at.rsplit('/').next()?, selector).err()?;
        Some((at, fault.message))
    })
}

/// A mistyped name in an override adds a component, to which nothing gives a version.
fn components_without_version(set: &InstallationSetSpec) -> Vec<(String, String)> {
    let in_template = set.template["components"].as_array().into_iter().flatten();
    let all = in_template.clone().chain(set.overrides.iter().flat_map(|each| &each.components));
    let has_version = |name: &Value| {
        set.template["stack"].is_string()
            || all.clone().any(|it| it["name"] == *name && it["version"].is_string())
    };
    let mut found = Vec::new();
    for (number, each) in set.overrides.iter().enumerate() {
        let components = each.components.iter().enumerate();
        for (index, component) in components.filter(|(_, it)| !has_version(&it["name"])) {
            let name = component["name"].as_str().unwrap_or_default();
            let advice =
                did_you_mean(name, in_template.clone().filter_map(|it| it["name"].as_str()));
            let advice = advice.unwrap_or_else(|| "give it one".to_owned());
            found.push((
                format!("/spec/overrides/{number}/components/{index}"),
                format!("{name} is not in the template, and has no version; {advice}"),
            ));
        }
    }
    found
}
