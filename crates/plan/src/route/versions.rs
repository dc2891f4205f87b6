//! The versions that one component may stop at, and the hops that its own Bundle allows.

use std::collections::{BTreeMap, BTreeSet};

use stanchion_api::{BundleSpec, Release};
use stanchion_model::{Constraint, Version};

use super::request::RouteRequest;

/// The index of the stop at a component's current version.
pub const START: usize = 0;

/// The nodes are `stops`, and the edges are the hops that [`Self::allows`].
pub struct VersionGraph<'a> {
    pub request: &'a RouteRequest<'a>,
    /// From the current version to the target. A component at its target has a single stop.
    pub stops: Vec<Stop<'a>>,
    /// The versions up to the target that may not be installed, and why. The target may be one.
    pub forbidden: BTreeMap<&'a Version, String>,
    /// Each major's first and last listed minor.
    minors: BTreeMap<u64, (u64, u64)>,
}

/// A version that a component may run on its route: the current one, the target, or a release
/// between them.
pub struct Stop<'a> {
    /// `None` before the first install.
    pub version: Option<&'a Version>,
    /// The range that this version requires of each other Bundle.
    pub requires: BTreeMap<&'a str, &'a Constraint>,
    release: Option<&'a Release>,
}

impl<'a> Stop<'a> {
    fn new(bundle_spec: Option<&'a BundleSpec>, version: Option<&'a Version>) -> Self {
        let (Some(bundle_spec), Some(known)) = (bundle_spec, version) else {
            return Self { version, requires: BTreeMap::new(), release: None };
        };
        Self {
            version,
            requires: bundle_spec.requires_at(known),
            release: governing_release(bundle_spec, known),
        }
    }

    /// Why this version may not be installed, if it may not.
    fn forbidden_because(&self, kubernetes: &Version) -> Option<String> {
        let (version, release) = (self.version?, self.release?);
        if release.version == *version
            && let Some(reason) = &release.blocked
        {
            return Some(format!("{version} is blocked ({reason}). Ask for another version"));
        }
        let range = release.kubernetes.as_ref().filter(|range| !range.allows(kubernetes))?;
        Some(format!(
            "{version} needs Kubernetes {range}, and the cluster runs {kubernetes}. Upgrade the \
             cluster or ask for another version"
        ))
    }
}

/// The release whose `kubernetes` and `upgradeFrom` bind `version`. An unlisted patch takes those
/// of the listed patch before it, or asking for it would be a way around them.
fn governing_release<'a>(bundle_spec: &'a BundleSpec, version: &Version) -> Option<&'a Release> {
    let series = |version: &Version| (version.major(), version.minor());
    let earlier = |listed: &Version| series(listed) == series(version) && listed < version;
    if let Some(listed) = bundle_spec.release(version) {
        return Some(listed);
    }
    let patches = bundle_spec.releases.iter().filter(|release| earlier(&release.version));
    patches.max_by_key(|release| &release.version)
}

impl<'a> VersionGraph<'a> {
    pub fn new(request: &'a RouteRequest<'a>, kubernetes: &Version) -> Self {
        let RouteRequest { bundle_spec, current, to, .. } = request;
        let stops = vec![Stop::new(*bundle_spec, current.as_ref())];
        let mut version_graph =
            Self { request, stops, forbidden: BTreeMap::new(), minors: BTreeMap::new() };
        if current.as_ref() == Some(to) {
            return version_graph;
        }
        let releases = bundle_spec.iter().flat_map(|bundle_spec| &bundle_spec.releases);
        let listed: BTreeSet<&Version> =
            releases.map(|release| &release.version).filter(|v| !v.is_prerelease()).collect();
        for version in &listed {
            let minor = version.minor();
            version_graph.minors.entry(version.major()).or_insert((minor, minor)).1 = minor;
        }
        let is_after_start =
            |version: &&Version| current.as_ref().is_some_and(|current| current < *version);
        for version in listed.range::<&Version, _>(..to).copied().filter(is_after_start).chain([to])
        {
            let stop = Stop::new(*bundle_spec, Some(version));
            let forbidden_because = stop.forbidden_because(kubernetes);
            if forbidden_because.is_none() || version == to {
                version_graph.stops.push(stop);
            }
            version_graph.forbidden.extend(forbidden_because.map(|why| (version, why)));
        }
        version_graph
    }

    /// The index of the stop at the target.
    pub fn last(&self) -> usize {
        self.stops.len() - 1
    }

    /// The component's name and its version at a stop, for messages.
    pub fn label(&self, stop: usize) -> String {
        let name = &self.request.name;
        self.stops[stop].version.map_or_else(|| name.clone(), |version| format!("{name} {version}"))
    }

    pub fn allows(&self, from: usize, to: usize) -> bool {
        let too_far = self.stops[to].version.and_then(|to| self.exceeded_step(from, to));
        too_far.is_none() && self.unmet_upgrade_from(from, to).is_none()
    }

    /// The `maxMinorStep`, if this hop is longer.
    pub fn exceeded_step(&self, from: usize, to: &Version) -> Option<u32> {
        let limit = self.request.bundle_spec?.upgrade.max_minor_step?;
        let from = self.stops[from].version.filter(|from| *from < to)?;
        (self.minor_steps(from, to) > u64::from(limit)).then_some(limit)
    }

    /// The `upgradeFrom`, if this hop starts outside it.
    pub fn unmet_upgrade_from(&self, from: usize, to: usize) -> Option<&'a Constraint> {
        let release = self.stops[to].release?;
        let from = self.stops[from].version.filter(|from| **from < release.version)?;
        release.upgrade_from.as_ref().filter(|range| !range.allows(from))
    }

    fn minor_steps(&self, from: &Version, to: &Version) -> u64 {
        if from.major() == to.major() {
            return to.minor() - from.minor();
        }
        let listed = |version: &Version| self.minors.get(&version.major()).copied();
        let out = listed(from).map_or(0, |(_, last)| last.saturating_sub(from.minor()));
        let into = to.minor().saturating_sub(listed(to).map_or(0, |(first, _)| first));
        let between = self.minors.range(from.major() + 1..to.major());
        let through = between.map(|(_, (first, last))| last - first);
        through.chain([out, into]).fold(to.major() - from.major(), u64::saturating_add)
    }
}
