//! Finds a rollout that waits for itself, by way of the hub.
//!
//! Spokes that have only CRDs wait for the hub to run a release. If that drops a version which they
//! store, the hub waits for all of them, those whose turn has not come too. Any way round that would
//! move clusters out of turn or to a version that nobody asked for, so it is only reported.

use stanchion_api::Reason;
use stanchion_model::Object;

use super::seat::{Seat, Standing};

/// The Installations and components for which the members of a set that have only CRDs now wait.
pub fn awaited_dependencies(members: &[Object]) -> impl Iterator<Item = (&str, &str)> {
    members.iter().flat_map(|member| {
        let followers = member.list("/spec/components").iter().filter(|component| {
            let name = component["name"].as_str().unwrap_or_default();
            component["only"].is_string() && waiting(member, name).is_some()
        });
        let entries = followers.filter_map(|component| component["dependsOn"].as_array());
        entries.flatten().filter_map(|entry| entry.as_str()?.split_once('/'))
    })
}

/// A component's status, if it waits for another.
fn waiting<'a>(installation: &'a Object, name: &str) -> Option<&'a serde_json::Value> {
    let mut all = installation.list("/status/components").iter();
    all.find(|it| it["name"] == name && it["reason"] == Reason::DependencyNotReady.to_string())
}

/// What blocks, and what to do.
pub(super) fn explain(seats: &[Seat], leaders: &[Object]) -> Option<String> {
    let with = |standing| seats.iter().filter(move |seat| seat.standing == standing);
    with(Standing::Changing).find_map(|first| {
        awaited_dependencies(std::slice::from_ref(first.member?)).find_map(|(installation, component)| {
            let leader = leaders.iter().find(|leader| leader.name() == installation)?;
            let status = waiting(leader, component)?;
            let text = |field: &str| status[field].as_str();
            let (why, runs, asked) = (text("message")?, text("version")?, text("targetVersion")?);
            let later = with(Standing::Behind).find(|seat| text("blockedBy") == Some(&seat.name))?;
            Some(format!(
                "{} waits for {installation}/{component} to run {asked}, that waits for {} to store a newer version of a CRD, and that waits for its turn. Ask the set for {runs} until every cluster is ready, and then for {asked}. {installation}/{component} is {why}",
                first.cluster, later.cluster
            ))
        })
    })
}
