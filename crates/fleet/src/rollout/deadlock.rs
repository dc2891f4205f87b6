//! Finds a rollout that waits for itself, by way of the hub.
//!
//! Spokes that have only a component's CRDs wait for the hub to run its release. If that release
//! drops a CRD version which the spokes store, the hub waits for all of them, including those of
//! later waves. Any way out would change clusters out of order, or to a version that nobody asked
//! for, so the deadlock is only reported.

use std::collections::BTreeSet;

use stanchion_api::{ComponentStatus, InstallationStatus, Reason};
use stanchion_model::Object;

use super::cluster::{ClusterRollout, ClusterRolloutState};
use crate::installation::{spec_of, status_of};

/// The names of the Installations for which the members' CRD-only components now wait.
pub fn awaited_installations(members: &[Object]) -> BTreeSet<String> {
    members.iter().flat_map(awaited_components).map(|(installation, _)| installation).collect()
}

/// The entries `INSTALLATION/COMPONENT` in the `dependsOn` of each CRD-only component that waits.
fn awaited_components(member: &Object) -> Vec<(String, String)> {
    let mut awaited = Vec::new();
    let Some(spec) = spec_of(member) else { return awaited };
    let status = status_of(member);
    for component in &spec.components {
        if component.only.is_none() || waiting_component(&status, &component.name).is_none() {
            continue;
        }
        for (installation, name) in component.depends_on.iter().filter_map(|it| it.split_once('/'))
        {
            awaited.push((installation.to_owned(), name.to_owned()));
        }
    }
    awaited
}

/// A component's status, if it waits for another component.
fn waiting_component<'a>(
    status: &'a InstallationStatus,
    name: &str,
) -> Option<&'a ComponentStatus> {
    status.components.iter().find(|it| it.name == name && it.reason == Reason::DependencyNotReady)
}

/// Describes the first deadlock, and how to resolve it. `dependencies` are the Installations that
/// [`awaited_installations`] names.
pub(super) fn explain(clusters: &[ClusterRollout], dependencies: &[Object]) -> Option<String> {
    for cluster in clusters.iter().filter(|it| it.state == ClusterRolloutState::Progressing) {
        for (installation, component) in cluster.member.into_iter().flat_map(awaited_components) {
            if let Some(dependency) = dependencies.iter().find(|it| it.name() == installation)
                && let Some(message) = explain_cycle(cluster, dependency, &component, clusters)
            {
                return Some(message);
            }
        }
    }
    None
}

/// `None` unless the component for which `first` waits is `blockedBy` a cluster that has not started.
fn explain_cycle(
    first: &ClusterRollout,
    dependency: &Object,
    component: &str,
    clusters: &[ClusterRollout],
) -> Option<String> {
    let dependency_status = status_of(dependency);
    let status = waiting_component(&dependency_status, component)?;
    let blocked_by = status.blocked_by.as_ref()?;
    let blocker = clusters.iter().find(|cluster| cluster.member_name == *blocked_by)?;
    if blocker.state != ClusterRolloutState::Outdated {
        return None;
    }
    let (runs, asked) = (status.version.as_ref()?, status.target_version.as_ref()?);
    let (installation, why) = (dependency.name(), &status.message);
    Some(format!(
        "{} waits for {installation}/{component} to run {asked}. That component waits for {} to store a newer version of a CRD, but the rollout has not reached that cluster. Ask the set for {runs} until every cluster is ready, and then for {asked}. {installation}/{component} is {why}",
        first.name, blocker.name
    ))
}
