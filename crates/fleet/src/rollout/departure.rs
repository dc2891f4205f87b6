//! Orphans the members whose Secrets the set no longer selects.
//!
//! Orphaning retires a cluster's records, which cannot be undone. So departures that look like a
//! mistake are held, until each of those clusters is selected again or the user approves.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use stanchion_api::DepartingCluster;
use stanchion_model::{Digest, Object, enumerate};

use super::{
    action::RolloutAction,
    annotations::{ABSENT_SINCE, APPROVED_DEPARTURE, HELD, SELECTED_BY},
    input::RolloutInput,
};

/// Some tools rotate a Secret by deleting and recreating it, which must not orphan the cluster.
pub(super) const GRACE_PERIOD: SignedDuration = SignedDuration::from_secs(30);

type MembersByCluster<'a> = BTreeMap<String, &'a Object>;

#[derive(Default)]
pub(super) struct DeparturePlan<'a> {
    pub actions: Vec<RolloutAction<'a>>,
    /// The clusters that are no longer selected, and that this plan does not orphan.
    pub departing: Vec<DepartingCluster>,
    /// The message for the user, if the departures are held.
    pub held: Option<String>,
}

/// `unselected` are the members that are not being deleted, and whose Secrets `cluster_selector`
/// does not match.
pub(super) fn plan<'a>(
    input: &RolloutInput<'a>,
    unselected: &MembersByCluster<'a>,
    cluster_selector: &str,
    now: Timestamp,
) -> DeparturePlan<'a> {
    let approval = input.set.annotation(APPROVED_DEPARTURE);
    let is_approved = |member: &Object| approval.is_some() && member.annotation(HELD) == approval;
    let mut unapproved = unselected.clone();
    unapproved.retain(|_, member| !is_approved(member));
    let size = input.members.iter().filter(|it| !it.is_terminating() && !is_approved(it)).count();
    let token = looks_mistaken(&unapproved, size, cluster_selector)
        .then(|| approval_token(&unapproved, now));

    let mut departures = DeparturePlan::default();
    for (cluster, &member) in unselected {
        let mut annotate = |key, value| {
            departures.actions.extend(RolloutAction::annotate(member, key, Some(value)));
        };
        let due = if is_approved(member) {
            Some(now)
        } else if let Some(token) = &token {
            annotate(HELD, token.clone());
            None
        } else {
            let recorded = member.annotation(ABSENT_SINCE).and_then(|text| text.parse().ok());
            let since: Timestamp = recorded.unwrap_or(now);
            annotate(ABSENT_SINCE, since.to_string());
            since.checked_add(GRACE_PERIOD).ok()
        };
        let leaves_at = if input.is_suspended() { None } else { due };
        if leaves_at.is_some_and(|due| due <= now) {
            departures.actions.push(RolloutAction::Orphan(member));
        } else {
            let (cluster, installation) = (cluster.clone(), member.name().to_owned());
            departures.departing.push(DepartingCluster { cluster, installation, leaves_at });
        }
    }
    departures.held = token.map(|token| {
        format!(
            "{} of {size} clusters would leave the set, so none is changed, added or let go. Correct clusterSelector or the Secrets; or, to orphan these and retire their records, annotate the set with {APPROVED_DEPARTURE}={token}. No longer selected: {}",
            unapproved.len(),
            enumerate(unapproved.keys())
        )
    });
    departures
}

fn looks_mistaken(leaving: &MembersByCluster, set_size: usize, cluster_selector: &str) -> bool {
    let many_at_once = leaving.len() > 1 && leaving.len() * 4 > set_size;
    let selector_was_edited = leaving.values().any(|member| {
        member.annotation(SELECTED_BY).is_some_and(|earlier| earlier != cluster_selector)
    });
    // A hold stays until its last cluster is back. Otherwise the clusters whose Secrets come last
    // in a slow restore would be orphaned.
    let is_held_already = leaving.values().any(|member| member.annotation(HELD).is_some());
    many_at_once || selector_was_edited || is_held_already
}

/// The token changes whenever a cluster joins the hold, so an approval covers only the clusters
/// that the user saw.
fn approval_token(held: &MembersByCluster, now: Timestamp) -> String {
    let mut recorded: Vec<_> = held.values().map(|member| member.annotation(HELD)).collect();
    recorded.dedup();
    match recorded[..] {
        [Some(token)] => token.to_owned(),
        _ => Digest::of_json(&(Vec::from_iter(held.keys()), now)).short(12),
    }
}
