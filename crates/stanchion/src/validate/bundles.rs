//! What the operator would refuse in a Bundle, and the rules in one that can never apply.

use std::sync::Arc;

use serde::Deserialize;
use stanchion_api::{BundleSpec, Release};
use stanchion_model::{Constraint, Version};
use stanchion_plan::{
    route::{self, RouteRequest},
    simulate,
};
use stanchion_runtime::preview;

use crate::files::{FileObject, Problem, ProblemSeverity};

pub fn problems(resource: &FileObject) -> Vec<Problem> {
    let problem = |severity, current: &str, why: String| {
        resource.problem(severity, current, format!("Bundle {}: {why}", resource.object.name()))
    };
    let mut bundle = match BundleSpec::deserialize(&resource.object["spec"]) {
        Ok(bundle) => Arc::new(bundle),
        Err(error) => return vec![problem(ProblemSeverity::Error, "/spec", error.to_string())],
    };
    simulate::for_any_kubernetes(&mut bundle);

    let refusal = preview::vet(&bundle).err();
    let mut problems =
        Vec::from_iter(refusal.map(|why| problem(ProblemSeverity::Error, "/spec", why)));
    for (index, release) in bundle.releases.iter().enumerate() {
        if let Some(why) = why_unreachable(&bundle, release) {
            let why = format!("no upgrade can reach {}: {why}", release.version);
            let at = format!("/spec/releases/{index}/upgradeFrom");
            problems.push(problem(ProblemSeverity::Warning, &at, why));
        }
    }
    let newest = bundle.releases.iter().map(|release| &release.version).max();
    for (index, migration) in bundle.migrations.iter().enumerate() {
        if newest.is_some_and(|newest| migration.version > *newest) {
            let why = format!(
                "migration {} ({}) is above every release, so no upgrade to one runs it; \
                 correct its version, or list that release",
                migration.name, migration.version
            );
            let at = format!("/spec/migrations/{index}/version");
            problems.push(problem(ProblemSeverity::Warning, &at, why));
        }
    }
    problems
}

/// Why the release's `upgradeFrom` rules out every upgrade, if it does.
fn why_unreachable(bundle: &BundleSpec, release: &Release) -> Option<String> {
    let (Some(range), None) = (&release.upgrade_from, &release.blocked) else { return None };
    let mut earlier: Vec<_> =
        bundle.releases.iter().filter(|other| other.version < release.version).collect();
    // The oldest release is reached from versions that the Bundle does not list.
    if earlier.is_empty() {
        if allows_any_below(range, &release.version) {
            return None;
        }
        return Some(format!("its upgradeFrom {range} allows no earlier version; correct it"));
    }
    earlier.retain(|other| other.blocked.is_none() && range.allows(&other.version));
    if earlier.is_empty() {
        return Some(format!(
            "its upgradeFrom {range} matches no earlier release that may be installed; \
             list one, or correct the range"
        ));
    }
    if earlier.iter().any(|start| has_route(bundle, &start.version, &release.version)) {
        return None;
    }
    Some(format!(
        "no release in its upgradeFrom {range} is within maxMinorStep of it; \
             list a nearer one in that range, or correct the range"
    ))
}

/// Asks about the Bundle alone: no Installation, no dependencies and any Kubernetes version.
fn has_route(bundle: &BundleSpec, from: &Version, to: &Version) -> bool {
    let request = RouteRequest {
        name: String::new(),
        bundle: None,
        bundle_spec: Some(bundle),
        current: Some(from.clone()),
        to: to.clone(),
        depends_on: Vec::new(),
    };
    route::find(&[request], &Version::new(0, 0, 0)).refusals.is_empty()
}

/// The lowest version in a range is 0.0.0, one that the range names, or the next after that one.
fn allows_any_below(range: &Constraint, limit: &Version) -> bool {
    let text = range.to_string();
    let mut lowest = vec![Version::new(0, 0, 0)];
    for word in text.split([' ', ',', '|', '<', '>', '=', '!', '~', '^']) {
        lowest.extend(word.parse::<Version>());
        let mut parts = word.trim_start_matches('v').split(['.', '-', '+']);
        let [major, minor, patch] =
            [(); 3].map(|()| parts.next().and_then(|part| part.parse().ok()).unwrap_or(0_u64));
        lowest.extend([
            Version::new(major, minor, patch),
            Version::new(major, minor, patch.saturating_add(1)),
            Version::new(major, minor.saturating_add(1), 0),
            Version::new(major.saturating_add(1), 0, 0),
        ]);
    }
    lowest.iter().any(|version| version < limit && range.allows(version))
}
