//! The tasks that apply a render.

use stanchion_api::{
    Blocker, Reason, Retry,
    observation::{Health, Observation, Ownership},
};
use stanchion_model::{Manifest, ObjectId};

use super::{
    operation,
    refusal::{self, retry_state},
    removal,
    task::{HopCursor, TaskStatus},
    write,
};
use crate::{
    reconcile::planner::ComponentPlanner,
    spec::{ApplyOrder, first_by},
    state::{LiveCache, RetryKey, RetryState},
    step::{DiffTarget, Operation, Step, StoredSnapshot},
};

/// How often an apply is retried before the objects that come later in [`ApplyOrder`] go ahead.
const RETRIES_IN_ORDER: u32 = 2;

pub(super) fn prerequisites(planner: &mut ComponentPlanner, at: HopCursor) -> TaskStatus {
    let Some((to, baseline)) = at.load_snapshots(planner) else { return write::applying() };
    match converge(planner, at, to, baseline, |id| to.content.is_prerequisite(id)) {
        TaskStatus::Done { .. } if to.content.inputs.only.is_none() => {
            operation::poll(planner, at, Operation::EnsureNamespace)
        }
        status => status,
    }
}

pub(super) fn all(planner: &mut ComponentPlanner, at: HopCursor) -> TaskStatus {
    let Some((to, baseline)) = at.load_snapshots(planner) else { return write::applying() };
    converge(planner, at, to, baseline, |id| at.covers(id))
}

/// Applies, in [`ApplyOrder`], those `wanted` objects that have changed or drifted.
fn converge(
    planner: &mut ComponentPlanner,
    at: HopCursor,
    to: &StoredSnapshot,
    baseline: Option<&StoredSnapshot>,
    wanted: impl Fn(&ObjectId) -> bool,
) -> TaskStatus {
    if planner.is_busy() {
        return last_fault_or_applying(planner);
    }
    let diff_target = planner.diff_target(to);
    let cache = planner.cache(&diff_target);

    let (mut unread, mut pending, mut skipped) = (Vec::new(), Vec::new(), Vec::new());
    for manifest in to.content.objects() {
        let id = manifest.id();
        if !wanted(id) || planner.observed.has_applied(manifest) {
            continue;
        }
        let is_unchanged =
            !id.kind.is_job() && baseline.is_some_and(|old| old.content.get(id) == Some(manifest));
        match cache.and_then(|cache| cache.observations.get(id)) {
            // The object was handed over during the hop that is being undone.
            Some(Observation::Present(live))
                if at.is_rollback() && matches!(live.ownership, Ownership::Other(_)) => {}
            Some(Observation::Present(live)) if is_unchanged && live.drift.is_none() => {}
            Some(Observation::Present(live))
                if (is_unchanged || at.is_rollback())
                    && live.newer_crd.is_some()
                    && !planner.component.may_downgrade_crds() => {}
            None if is_unchanged || at.is_rollback() => unread.push(id.clone()),
            _ if may_be_skipped(planner, at, manifest) => skipped.push(manifest),
            _ => pending.push(manifest),
        }
    }
    if !unread.is_empty() {
        planner.request(Step::Observe { diff_target, ids: unread });
        return last_fault_or_applying(planner);
    }

    let pending = next_in_order(planner, pending);
    // Requested first, so that it goes before the apply.
    let causes = refusal::causes(planner, &[&pending[..], &skipped[..]].concat());
    if !causes.is_empty() {
        removal::prune_ahead(planner, at, to, |id| causes.contains(&id));
    }

    // CRDs must be established before anything after them is applied.
    if pending.first().is_none_or(|it| ApplyOrder::of(it.id()) > ApplyOrder::Prerequisite) {
        let is_wanted_crd = |id: &ObjectId| id.kind.is_crd() && wanted(id);
        let mut crds = to.content.objects().iter().map(Manifest::id).filter(|id| is_wanted_crd(id));
        if let Some(status) = crds.find_map(|id| unless_healthy(id, cache)) {
            planner.observe(&diff_target, is_wanted_crd);
            return status;
        }
    }

    if !pending.is_empty() {
        return write::request(planner, at, diff_target, baseline, pending);
    }
    if !skipped.is_empty() {
        return retry_skipped(planner, at, diff_target, baseline, skipped);
    }
    TaskStatus::DONE
}

/// The objects that come first in [`ApplyOrder`], and out of turn those that their refusals rest on,
/// such as a policy that the hop relaxes.
fn next_in_order<'a>(planner: &ComponentPlanner, pending: Vec<&'a Manifest>) -> Vec<&'a Manifest> {
    let mut next = first_by(pending.clone(), |manifest| ApplyOrder::of(manifest.id()));
    loop {
        let causes = refusal::causes(planner, &next);
        let is_needed = |it: &&&Manifest| causes.contains(&it.id()) && !next.contains(it);
        let Some(needed) = pending.iter().find(is_needed) else { return next };
        next.push(needed);
    }
}

/// All else is in place, so an object that is refused once more stays refused.
fn retry_skipped(
    planner: &mut ComponentPlanner,
    at: HopCursor,
    diff_target: DiffTarget,
    baseline: Option<&StoredSnapshot>,
    skipped: Vec<&Manifest>,
) -> TaskStatus {
    // Requested first, so that it goes before the apply.
    removal::prune_ahead(planner, at, &diff_target.snapshot, |id| {
        id.kind.is_webhook_configuration()
    });

    let (mut refused, mut retried) = (Vec::new(), Vec::new());
    for manifest in skipped {
        match retry_state(planner, manifest.id()) {
            Some(RetryState { fault, count: 1.., .. })
                if fault.retry != Retry::Soon
                    && !refusal::is_retried(planner, at, manifest.id()) =>
            {
                refused.push((manifest.id().clone(), fault.message.clone()))
            }
            _ => retried.push(manifest),
        }
    }
    if retried.is_empty() {
        return TaskStatus::DoneExcept(refused);
    }
    write::request(planner, at, diff_target, baseline, retried)
}

/// Whether later objects go ahead of one that cannot be applied. A rollback puts back all that it
/// can. An upgrade may bring the fix for the component's own webhook, which refuses the object.
fn may_be_skipped(planner: &ComponentPlanner, at: HopCursor, manifest: &Manifest) -> bool {
    let Some(RetryState { fault, count, .. }) = retry_state(planner, manifest.id()) else {
        return false;
    };
    let is_awaited = fault.refusal().is_some_and(|refusal| {
        refusal.is_immutable || refusal::follows_a_change(planner, at, refusal)
    });
    if is_awaited && refusal::is_retried(planner, at, manifest.id()) {
        return false;
    }
    let persists = *count >= RETRIES_IN_ORDER && fault.reason != Reason::TargetUnreachable;
    if at.is_rollback() {
        return persists || fault.retry != Retry::Soon;
    }
    persists
        && fault.retry == Retry::Soon
        && fault.blocker == Some(Blocker::WebhookDown)
        && at.record.inventory.iter().any(|id| id.kind.is_webhook_configuration())
}

fn last_fault_or_applying(planner: &ComponentPlanner) -> TaskStatus {
    let mut retries = planner.observed.retries.iter();
    match retries.find(|(key, _)| matches!(key, RetryKey::Apply(_) | RetryKey::Observe(_))) {
        Some((_, retry)) => TaskStatus::Waiting(retry.fault.message.clone()),
        None => write::applying(),
    }
}

/// The status of a task that waits for an object; `None` once the object is healthy.
pub(super) fn unless_healthy(id: &ObjectId, cache: Option<&LiveCache>) -> Option<TaskStatus> {
    Some(match cache.and_then(|cache| cache.observations.get(id)) {
        None => TaskStatus::Waiting(format!("reading {id}")),
        Some(Observation::Absent) => TaskStatus::Waiting(format!("{id} is missing")),
        Some(Observation::Unreadable(fault)) => TaskStatus::Waiting(fault.message.clone()),
        Some(Observation::Present(live)) => match &live.health {
            Health::Current => return None,
            Health::InProgress(why) => TaskStatus::Waiting(format!("{id} is not healthy: {why}")),
            Health::Failed(why) => TaskStatus::Failed(format!("{id} failed: {why}")),
        },
    })
}
