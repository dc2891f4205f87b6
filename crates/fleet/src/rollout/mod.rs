//! The planner for an InstallationSet: which clusters' Installations to create, update or orphan.
//!
//! A *member* is an Installation of the set. All of a rollout's state is on the members: their
//! specs say which clusters have been changed, and their [`annotations`] say the rest.
//!
//! [`plan`] classifies each cluster as a `ClusterRolloutState` and then the whole rollout as a
//! `RolloutState`, which decides whether any cluster starts.

mod action;
pub mod annotations;
mod cluster;
mod combinations;
mod deadlock;
mod departure;
mod input;
mod selectors;
mod state;
mod status;
mod template;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use jiff::Timestamp;
use stanchion_api::{Fault, Reason};
use stanchion_model::Object;

pub use self::{
    action::{RolloutAction, RolloutPlan},
    combinations::{OverrideCombination, override_combinations},
    deadlock::awaited_installations,
    input::{ClusterSecret, RolloutInput},
    selectors::selector_query,
    template::cluster_of,
};
use self::{
    cluster::{ClusterRollout, ClusterRolloutState},
    state::RolloutState,
    template::ParsedSetSpec,
};
use crate::installation;

pub fn plan<'a>(input: &RolloutInput<'a>, now: Timestamp) -> Result<RolloutPlan<'a>, Fault> {
    let mut members = members_by_cluster(input)?;
    let parsed = ParsedSetSpec::new(input.spec)?;
    let mut clusters = Vec::new();
    for ClusterSecret { secret, holds_kubeconfig } in input.secrets {
        // A member whose Secret has lost its kubeconfig reports that fault, and stays in the set.
        let member = members.remove(secret.name());
        if *holds_kubeconfig || member.is_some() {
            clusters.push(ClusterRollout::new(input.set.name(), &parsed, secret, member, now));
        }
    }
    clusters.sort_by_key(|cluster| (cluster.wave, cluster.start_order(), cluster.name));
    let mut unselected = members;
    unselected.retain(|_, member| !member.is_terminating());

    let is_suspended = input.is_suspended();
    let mut actions = Vec::new();
    for member in unselected.values() {
        actions.extend(sync_suspend(member, is_suspended));
    }
    let mut departures = departure::plan(input, &unselected, &parsed.cluster_selector, now);
    actions.append(&mut departures.actions);
    let mut deadlines: Vec<_> = departures.departing.iter().filter_map(|it| it.leaves_at).collect();

    let state = RolloutState::classify(&clusters, is_suspended, departures.held.is_some(), now);
    let starting = match state {
        RolloutState::WaveInProgress { wave } => {
            clusters_to_start(&clusters, wave, parsed.wave(wave).max_concurrent)
        }
        RolloutState::Soaking { until, .. } => {
            deadlines.push(until);
            Vec::new()
        }
        RolloutState::Suspended
        | RolloutState::DepartureHeld
        | RolloutState::Halted { .. }
        | RolloutState::Complete => Vec::new(),
    };
    for cluster in &clusters {
        if starting.contains(&cluster.name) {
            actions.push(cluster.start(input.set, &parsed.cluster_selector));
        } else if let Some(member) = cluster.member {
            actions.extend(sync_suspend(member, is_suspended));
        }
        actions.extend(cluster.sync_annotations(&parsed.cluster_selector));
    }
    let status = status::build(input, &clusters, &state, &starting, departures, now);
    Ok(RolloutPlan { actions, requeue_at: deadlines.into_iter().min(), status })
}

/// `suspend` is for emergencies, so it reaches every member at once, outside the waves. The spec
/// is copied as JSON, so that no other field changes.
fn sync_suspend(member: &Object, suspend: bool) -> Option<RolloutAction<'_>> {
    if installation::is_suspended(&member["spec"]) == suspend {
        return None;
    }
    let mut spec = member["spec"].as_object()?.clone();
    spec.insert("suspend".into(), suspend.into());
    Some(RolloutAction::Update { member, spec: spec.into() })
}

fn members_by_cluster<'a>(input: &RolloutInput<'a>) -> Result<BTreeMap<String, &'a Object>, Fault> {
    let mut members = BTreeMap::new();
    for member in input.members {
        let Some(cluster) = cluster_of(input.set.name(), member) else {
            return Err(Reason::OwnershipConflict.persistent(format!(
                "{} has this set's label, but is not one of its own; remove the label",
                member.id()
            )));
        };
        members.insert(cluster, member);
    }
    Ok(members)
}

/// The names of the outdated clusters of a wave for which `maxConcurrent` leaves room.
fn clusters_to_start<'a>(
    clusters: &[ClusterRollout<'a>],
    wave: usize,
    max_concurrent: Option<i32>,
) -> Vec<&'a str> {
    let in_state = |state| clusters.iter().filter(move |it| it.wave == wave && it.state == state);
    let limit = max_concurrent.and_then(|limit| usize::try_from(limit).ok()).unwrap_or(usize::MAX);
    let room = limit.saturating_sub(in_state(ClusterRolloutState::Progressing).count());
    in_state(ClusterRolloutState::Outdated).take(room).map(|cluster| cluster.name).collect()
}
