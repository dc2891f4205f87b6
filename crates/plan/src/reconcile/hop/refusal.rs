//! Whether a write that the API server refused in a hop is tried again.
//!
//! Admission reads from caches, and a quota's status comes from a controller. So for a moment after
//! a write or a deletion, the API server refuses what that has just made possible.

use stanchion_api::{Refusal, RefusalStage, observation::Observation, state::Task};
use stanchion_model::{Manifest, ObjectId};

use super::task::HopCursor;
use crate::{
    reconcile::planner::ComponentPlanner,
    rules::deletion::RemovalCause,
    state::{RetryKey, RetryState},
};

/// About half a minute, for a refusal whose cause the hop has just dealt with.
const RETRIES_AFTER_A_CHANGE: u32 = 7;
/// About three seconds, for a schema or a policy that nothing is known to have changed.
const RETRIES: u32 = 4;

pub(super) fn retry_state<'a>(
    planner: &ComponentPlanner<'a>,
    id: &ObjectId,
) -> Option<&'a RetryState> {
    planner.observed.retries.get(&RetryKey::Apply(id.clone()))
}

/// Whether the refusal of `id` may be one that only lags behind.
pub(super) fn may_pass(
    planner: &ComponentPlanner,
    at: HopCursor,
    id: &ObjectId,
    retry: &RetryState,
) -> bool {
    let Some(refusal) = retry.fault.refusal() else { return false };
    let retries = if follows_a_change(planner, at, refusal) {
        RETRIES_AFTER_A_CHANGE
    } else if refusal.stage != RefusalStage::Validation || id.kind.is_custom() {
        RETRIES
    } else {
        // An object of the same step may have freed a node port just too late.
        1
    };
    // The rest of the timeout is for what follows a refusal: a replacement, or the other objects.
    retry.count < retries && planner.observed.elapsed < planner.component.policy.timeout.get() / 2
}

/// Whether the next write of `id` may replace it. That takes consent, and a refusal that has lasted.
pub(super) fn is_to_be_replaced(planner: &ComponentPlanner, at: HopCursor, id: &ObjectId) -> bool {
    let Some(retry) = retry_state(planner, id) else { return false };
    let Some(refusal) = retry.fault.refusal() else { return false };
    // A rule or a webhook may forbid going back, as to a database's older version, although the
    // upgrade only edited the object. No plan has listed its deletion then.
    let may_be_one_way = id.kind.is_custom() || refusal.stage == RefusalStage::Policy;
    refusal.is_immutable
        && !(at.is_rollback() && may_be_one_way)
        && !may_pass(planner, at, id, retry)
        && planner.evidence().decide(id, RemovalCause::Recreate).is_ok()
}

/// Whether a refused object is written again, where any other lasting fault is final.
pub(super) fn is_retried(planner: &ComponentPlanner, at: HopCursor, id: &ObjectId) -> bool {
    retry_state(planner, id).is_some_and(|retry| may_pass(planner, at, id, retry))
        || is_to_be_replaced(planner, at, id)
}

/// What the last refusals of these objects rest on.
pub(super) fn causes<'a>(
    planner: &ComponentPlanner<'a>,
    manifests: &[&Manifest],
) -> Vec<&'a ObjectId> {
    let retries = manifests.iter().filter_map(|manifest| retry_state(planner, manifest.id()));
    retries.filter_map(|retry| retry.fault.refusal()).flat_map(Refusal::causes).collect()
}

pub(super) fn follows_a_change(
    planner: &ComponentPlanner,
    at: HopCursor,
    refusal: &Refusal,
) -> bool {
    // Whatever the hop has deleted counts toward a quota until its controller has noticed.
    let is_quota = |id: &ObjectId| id.kind.pair() == ("", "ResourceQuota");
    !refusal.missing.is_empty()
        || refusal.obstacles.iter().any(|id| is_quota(id) || is_changed(planner, at, id))
}

fn is_changed(planner: &ComponentPlanner, at: HopCursor, id: &ObjectId) -> bool {
    let mut targets = at.hop.started().filter_map(Task::action).filter_map(|it| it.changes());
    if targets.any(|target| target.may_match(id, &at.record.placement.namespace)) {
        return true;
    }
    if !at.record.inventory.contains(id) {
        return false;
    }
    let snapshot = |digest| Some(&planner.observed.snapshots.get(&digest)?.content);
    let (Some(new), Some(old)) = (snapshot(at.hop.to.snapshot), at.hop.baseline.and_then(snapshot))
    else {
        return true;
    };
    // A hook, or an object that is pruned.
    let Some(manifest) = new.get(id) else { return true };
    if old.get(id) != Some(manifest) {
        return !new.only_relabels(id, old);
    }
    let live = planner.observed.cache.as_ref().and_then(|cache| cache.observations.get(id));
    let is_in_place = matches!(live, Some(Observation::Present(live)) if live.drift.is_none());
    !is_in_place || planner.observed.has_applied(manifest)
}
