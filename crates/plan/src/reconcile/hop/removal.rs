//! The tasks that remove objects: prune, uninstall, and the deletion of hooks.
//!
//! They say which objects and in what order. `rules::deletion` decides what becomes of each.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use stanchion_api::{
    DeletionPolicy,
    intent::RemovalAction,
    observation::Removal,
    state::{Hop, Record, Revision, Task},
};
use stanchion_model::{ObjectId, enumerate};

use super::{
    operation,
    task::{HopCursor, TaskStatus, describe},
};
use crate::{
    reconcile::planner::ComponentPlanner,
    rules::deletion::{KeepReason, RemovalCause},
    spec::{ApplyOrder, first_by},
    state::RetryKey,
    step::{Step, StoredSnapshot},
};

type Removals = Vec<(ObjectId, RemovalAction)>;

pub(super) fn run(planner: &mut ComponentPlanner, at: HopCursor) -> TaskStatus {
    let Some((ids, cause)) = candidates(planner, at) else {
        return TaskStatus::Waiting(describe(at.task));
    };
    let all = match decide(planner, ids, cause) {
        Ok(all) => all,
        Err(keep) if keep.is_brief() => return TaskStatus::Waiting(keep.to_string()),
        Err(keep) => return TaskStatus::Blocked(keep.to_string()),
    };

    let results = &planner.observed.task.removals;
    let must_wait_for = awaited_deletions(at, &all);
    let open = all.iter().filter(|(id, _)| match results.get(id) {
        Some(Removal::Gone | Removal::Kept) => false,
        Some(Removal::Blocked(_)) => must_wait_for(id),
        None => true,
    });
    let open = first_by(open.cloned().collect(), |(id, _)| ApplyOrder::removal_rank(id));
    if open.is_empty() {
        return TaskStatus::DONE;
    }
    let status = status(planner, at, &open);
    if open.iter().any(|(id, _)| !results.contains_key(id))
        || operation::is_time_to_poll(planner, at)
    {
        request(planner, open);
    }
    status
}

/// The objects that the task would remove, and why; `None` while a snapshot is being read.
fn candidates(
    planner: &mut ComponentPlanner,
    at: HopCursor,
) -> Option<(Vec<ObjectId>, RemovalCause)> {
    let policy = planner.component.policy.deletion;
    if matches!(at.task, Task::Remove | Task::RemoveRemaining) {
        // A purge reads in the snapshot which kinds the CRDs define.
        // `Orphan` reads which objects are a chart's, but is the way out if that is unreadable.
        let is_readable = planner.observed.fault(&RetryKey::ReadSnapshot).is_none();
        if policy == DeletionPolicy::Purge || (policy == DeletionPolicy::Orphan && is_readable) {
            planner.load_snapshot(at.hop.to.snapshot)?;
        }
        return Some((Vec::from_iter(to_uninstall(at, policy)), RemovalCause::Uninstall));
    }
    let to = planner.load_snapshot(at.hop.to.snapshot)?;
    if let Task::ClearHooks { event } = at.task {
        let hooks = at.hop.hooks(&to.content, *event).into_iter().filter(|it| it.delete_on_success);
        let ids = hooks.map(|hook| hook.manifest.id().clone());
        return Some((ids.collect(), RemovalCause::HookPolicy));
    }
    Some((dropped(at.record, Some(at.hop), to).into_iter().cloned().collect(), RemovalCause::Prune))
}

fn to_uninstall(
    HopCursor { record, hop, task }: HopCursor,
    policy: DeletionPolicy,
) -> BTreeSet<ObjectId> {
    let mut ids = record.inventory.clone();
    if policy != DeletionPolicy::Delete {
        ids.extend(record.kept.iter().cloned());
        ids.insert(ObjectId::of_namespace(&record.placement.namespace));
    }
    // The post-delete hooks still need their Namespace.
    if *task == Task::Remove {
        let is_to_run = |id: &ObjectId| {
            let mut later = hop.tasks.iter().skip(hop.cursor);
            later.any(|task| matches!(task, Task::Hook { id: hook, .. } if hook == id))
        };
        ids.retain(|id| !id.kind.is_namespace() && !is_to_run(id));
    }
    ids
}

/// What the inventory lists and a render does not, except for the Jobs of `hop`.
pub(super) fn dropped<'a>(
    record: &'a Record,
    hop: Option<&Hop>,
    to: &StoredSnapshot,
) -> Vec<&'a ObjectId> {
    let is_own_job = |id: &ObjectId| hop.is_some_and(|hop| hop.jobs().any(|job| job == id));
    record.inventory.iter().filter(|id| !to.content.has(id) && !is_own_job(id)).collect()
}

/// An uninstall waits while any object must stay. A prune waits only for a reason that is brief,
/// and otherwise leaves the object to a later prune.
fn decide(
    planner: &mut ComponentPlanner,
    ids: Vec<ObjectId>,
    cause: RemovalCause,
) -> Result<Removals, KeepReason> {
    planner.decision.needs_claims |= cause != RemovalCause::HookPolicy && !ids.is_empty();
    let evidence = planner.evidence();
    let mut removals = Vec::new();
    for id in ids {
        match evidence.decide(&id, cause) {
            Ok(action) => removals.push((id, action)),
            Err(keep) if keep.is_brief() || cause == RemovalCause::Uninstall => {
                poll_other_namespace(planner, &keep);
                return Err(keep);
            }
            Err(_) => {}
        }
    }
    Ok(removals)
}

/// Which terminating objects the task waits for. A prune waits for one only if it also deletes what
/// that needs to finish: the controller of a custom resource, or the rights of a workload.
fn awaited_deletions(at: HopCursor, all: &Removals) -> impl Fn(&ObjectId) -> bool + use<> {
    let is_prune = *at.task == Task::Prune;
    let deletes_a_controller = all.iter().any(|(id, _)| ApplyOrder::of(id) == ApplyOrder::Workload);
    let deletes_rights = all.iter().any(|(id, _)| {
        ApplyOrder::of(id) == ApplyOrder::Binding || id.kind.kind == "ServiceAccount"
    });
    move |id| match ApplyOrder::of(id) {
        _ if !is_prune => true,
        ApplyOrder::Custom => deletes_a_controller,
        // A StatefulSet that owns its claims is scaled down first, and deleted by a later request.
        ApplyOrder::Workload => deletes_rights || id.kind.kind == "StatefulSet",
        _ => false,
    }
}

fn request(planner: &mut ComponentPlanner, mut removals: Removals) {
    removals.retain(|(id, _)| planner.is_due(&RetryKey::Remove(id.clone())));
    if !removals.is_empty() {
        planner.request(Step::Remove(removals));
    }
}

/// What the objects that are still `open` wait for.
fn status(planner: &ComponentPlanner, at: HopCursor, open: &Removals) -> TaskStatus {
    let way_out = if planner.component.is_removed() {
        "; deletionPolicy: Orphan leaves the rest in place"
    } else {
        ""
    };
    let (mut finalizing, mut stopping) = (Vec::new(), Vec::new());
    for (id, _) in open {
        if let Some(fault) = planner.observed.fault(&RetryKey::Remove(id.clone())) {
            return TaskStatus::Blocked(format!("{}{way_out}", fault.message));
        }
        match planner.observed.task.removals.get(id) {
            Some(Removal::Blocked(finalizers)) if finalizers.is_empty() => stopping.push(id),
            Some(Removal::Blocked(finalizers)) => {
                finalizing.push(format!("{id} (finalizers: {})", finalizers.join(", ")))
            }
            _ => {}
        }
    }
    if !finalizing.is_empty() {
        TaskStatus::Blocked(format!(
            "waiting for the deletion of {}{way_out}",
            enumerate(finalizing)
        ))
    } else if !stopping.is_empty() {
        TaskStatus::Waiting(format!("waiting for the pods of {} to stop", enumerate(stopping)))
    } else {
        TaskStatus::Waiting(describe(at.task))
    }
}

/// Each namespace is planned alone, so no event tells when another one's Installation has been read.
pub(crate) fn poll_other_namespace(planner: &mut ComponentPlanner, keep: &KeepReason) {
    if matches!(keep, KeepReason::Unread(key, _) if key.namespace != planner.component.owner.namespace)
    {
        planner.wait_until(planner.now + SignedDuration::from_secs(1));
    }
}

/// Whether a prune that was put off can do something now. If not, a warning in the status says why.
pub(crate) fn can_prune_now(
    planner: &mut ComponentPlanner,
    record: &Record,
    healthy: &Revision,
) -> bool {
    let Some(to) = planner.load_snapshot(healthy.snapshot) else { return false };
    let (evidence, ids) = (planner.evidence_with_claims(), dropped(record, None, to));
    let mut first_reason = None;
    for id in &ids {
        let Err(keep) = evidence.decide(id, RemovalCause::Prune) else { return true };
        first_reason.get_or_insert(keep);
    }
    // With nothing left to prune, the hop only clears `unpruned`.
    let Some(keep) = first_reason else { return true };
    planner.decision.warning = Some(format!("not pruned yet: {}; {keep}", enumerate(ids)));
    false
}

/// Deletes what the hop would prune anyway, ahead of the objects that it `is_in_the_way` of.
pub(super) fn prune_ahead(
    planner: &mut ComponentPlanner,
    at: HopCursor,
    to: &StoredSnapshot,
    is_in_the_way: impl Fn(&ObjectId) -> bool,
) {
    let mut ids = dropped(at.record, Some(at.hop), to);
    ids.retain(|id| {
        is_in_the_way(id)
            && !id.kind.holds_data()
            && !planner.observed.task.removals.contains_key(id)
    });
    if ids.is_empty() {
        return;
    }
    let evidence = planner.evidence_with_claims();
    let allowed =
        |id: &ObjectId| Some((id.clone(), evidence.decide(id, RemovalCause::Prune).ok()?));
    request(planner, ids.into_iter().filter_map(allowed).collect());
}

/// Deletes a hook by its policy, after a hook failed. One try is enough: the next run replaces the hook.
pub(crate) fn delete_failed_hook(planner: &mut ComponentPlanner, record: &Record, id: &ObjectId) {
    let observed = planner.observed;
    let was_tried = observed.task.removals.contains_key(id)
        || observed.fault(&RetryKey::Remove(id.clone())).is_some();
    match planner.evidence().decide(id, RemovalCause::HookPolicy) {
        Ok(action) if !was_tried => request(planner, vec![(id.clone(), action)]),
        _ => {
            let mut record = record.clone();
            record.failed_hook.take_if(|hook| hook == id);
            record.succeeded_hooks.retain(|hook| hook != id);
            planner.commit(record);
        }
    }
}
