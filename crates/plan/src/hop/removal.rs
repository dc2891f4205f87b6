//! The tasks that remove objects: prune, uninstall, and the clearing of hooks.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use stanchion_api::{
    DeletionPolicy,
    intent::RemovalAction,
    observation::Removal,
    state::{Hop, Record, Revision, Task},
};
use stanchion_model::{ObjectId, enumerate};

use super::{At, Status, describe, operation};
use crate::{
    Step, StoredSnapshot,
    deletion::{Cause, Evidence, Hold},
    observed::Slot,
    turn::Turn,
    wave::{Wave, first_by},
};

pub(super) fn run(turn: &mut Turn, at: At) -> Status {
    let targets = match targets(turn, at) {
        Ok(targets) => targets,
        Err(status) => return status,
    };
    let removals = &turn.seen.task.removals;
    // A prune waits for an object to go only if what it needs to finish goes next: the controller
    // of a custom resource, or the rights of a workload.
    let any = |wave: fn(&ObjectId) -> bool| targets.iter().any(|(other, _)| wave(other));
    let loses_controller = any(|id| Wave::of(id) == Wave::Workload);
    let loses_rights = any(|id| Wave::of(id) == Wave::Binding || id.kind.kind == "ServiceAccount");
    let awaits = |id: &ObjectId| match Wave::of(id) {
        _ if *at.task != Task::Prune => true,
        Wave::Custom => loses_controller,
        // One that owns its claims is scaled down first, and deleted by a later request.
        Wave::Workload => loses_rights || id.kind.kind == "StatefulSet",
        _ => false,
    };
    let open = targets.iter().filter(|(id, _)| match removals.get(id) {
        Some(Removal::Gone | Removal::Kept) => false,
        Some(Removal::Blocked(_)) => awaits(id),
        None => true,
    });
    let open = first_by(open.cloned().collect(), |(id, _)| Wave::removal_rank(id));
    if open.is_empty() {
        return Status::DONE;
    }
    let status = progress(turn, at, &open);
    if open.iter().any(|(id, _)| !removals.contains_key(id)) || operation::is_time_to_ask(turn, at)
    {
        remove(turn, open);
    }
    status
}

fn remove(turn: &mut Turn, mut targets: Vec<(ObjectId, RemovalAction)>) {
    targets.retain(|(id, _)| turn.is_due(&Slot::Remove(id.clone())));
    if !targets.is_empty() {
        turn.offer(Step::Remove(targets), Vec::new());
    }
}

/// What the objects that are still `open` wait for.
fn progress(turn: &Turn, at: At, open: &[(ObjectId, RemovalAction)]) -> Status {
    let escape =
        if turn.me.is_leaving() { "; deletionPolicy: Orphan leaves the rest in place" } else { "" };
    if let Some(fault) = open.iter().find_map(|(id, _)| turn.fault(&Slot::Remove(id.clone()))) {
        return Status::Blocked(format!("{}{escape}", fault.message));
    }
    let (mut held, mut stopping) = (Vec::new(), Vec::new());
    for (id, _) in open {
        match turn.seen.task.removals.get(id) {
            Some(Removal::Blocked(finalizers)) if finalizers.is_empty() => stopping.push(id),
            Some(Removal::Blocked(all)) => {
                held.push(format!("{id} (finalizers: {})", all.join(", ")))
            }
            _ => {}
        }
    }
    if !held.is_empty() {
        Status::Blocked(format!("waiting for the deletion of {}{escape}", enumerate(held)))
    } else if !stopping.is_empty() {
        Status::Waiting(format!("waiting for the pods of {} to stop", enumerate(stopping)))
    } else {
        Status::Waiting(describe(at.task))
    }
}

/// What the inventory lists and a render does not, but for the Jobs of `hop`.
pub(super) fn dropped<'a>(
    record: &'a Record,
    hop: Option<&Hop>,
    to: &StoredSnapshot,
) -> Vec<&'a ObjectId> {
    let is_own_job = |id: &ObjectId| hop.is_some_and(|hop| hop.jobs().any(|job| job == id));
    record.inventory.iter().filter(|id| !to.content.has(id) && !is_own_job(id)).collect()
}

/// All that the task removes now, and how. A prune leaves what must stay to a later one.
fn targets(turn: &mut Turn, at: At) -> Result<Vec<(ObjectId, RemovalAction)>, Status> {
    let At { record, hop, task } = at;
    let (ids, cause) = match task {
        Task::Remove | Task::RemoveRemaining => {
            // A purge reads in it which kinds the CRDs define.
            if turn.me.policy() == DeletionPolicy::Purge && turn.snapshot(hop.to.snapshot).is_none()
            {
                return Err(Status::Waiting(describe(task)));
            }
            (to_uninstall(turn, at), Cause::Uninstall)
        }
        _ => {
            let to =
                turn.snapshot(hop.to.snapshot).ok_or_else(|| Status::Waiting(describe(task)))?;
            if let Task::ClearHooks { event } = task {
                let spent =
                    hop.hooks(&to.content, *event).into_iter().filter(|it| it.delete_on_success);
                (spent.map(|hook| hook.manifest.id().clone()).collect(), Cause::HookPolicy)
            } else {
                (dropped(record, Some(hop), to).into_iter().cloned().collect(), Cause::Prune)
            }
        }
    };
    turn.decision.awaits_claims |= cause != Cause::HookPolicy && !ids.is_empty();
    let evidence = Evidence::new(turn.scope, turn.index);
    let mut targets = Vec::new();
    for id in ids {
        match evidence.decide(&id, cause) {
            Ok(removal_action) => targets.push((id, removal_action)),
            Err(hold) if hold.is_brief() || cause == Cause::Uninstall => {
                look_again_at(turn, &hold);
                let status = if hold.is_brief() { Status::Waiting } else { Status::Blocked };
                return Err(status(hold.to_string()));
            }
            Err(_) => {}
        }
    }
    Ok(targets)
}

fn to_uninstall(turn: &Turn, At { record, hop, task }: At) -> BTreeSet<ObjectId> {
    let mut ids = record.inventory.clone();
    if turn.me.policy() != DeletionPolicy::Delete {
        ids.extend(record.kept.iter().cloned());
        ids.insert(ObjectId::of_namespace(&record.placement.namespace));
    }
    if *task == Task::Remove {
        let is_to_run = |id: &ObjectId| {
            let mut later = hop.tasks.iter().skip(hop.cursor);
            later.any(|task| matches!(task, Task::Hook { id: hook, .. } if hook == id))
        };
        ids.retain(|id| !id.kind.is_namespace() && !is_to_run(id));
    }
    ids
}

/// Each namespace is planned alone, so nothing tells when another one's Installation has been read.
pub(crate) fn look_again_at(turn: &mut Turn, hold: &Hold) {
    if matches!(hold, Hold::Unread(key, _) if key.namespace != turn.me.owner.namespace) {
        turn.reached(turn.now + SignedDuration::from_secs(1));
    }
}

/// Whether a prune that was put off can do something now. If not, the status says why.
pub(crate) fn can_prune_now(turn: &mut Turn, record: &Record, healthy: &Revision) -> bool {
    let Some(to) = turn.snapshot(healthy.snapshot) else { return false };
    let (evidence, ids) = (Evidence::gather(turn), dropped(record, None, to));
    let holds = ids.iter().map(|id| evidence.decide(id, Cause::Prune).err());
    let Some(hold) = holds.collect::<Option<Vec<_>>>().and_then(|holds| holds.into_iter().next())
    else {
        return true;
    };
    turn.decision.warning = Some(format!("not pruned yet: {}; {hold}", enumerate(ids)));
    false
}

/// Removes the webhook configurations that the hop would prune, ahead of the objects that they refuse.
pub(super) fn prune_webhooks(turn: &mut Turn, at: At, to: &StoredSnapshot) {
    let mut ids = dropped(at.record, Some(at.hop), to);
    ids.retain(|id| {
        id.kind.is_webhook_configuration() && !turn.seen.task.removals.contains_key(id)
    });
    if !ids.is_empty() {
        let evidence = Evidence::gather(turn);
        let allowed = |id: &ObjectId| Some((id.clone(), evidence.decide(id, Cause::Prune).ok()?));
        remove(turn, ids.into_iter().filter_map(allowed).collect());
    }
}

/// Deletes a hook with the policy `hook-failed`. It is tried once: the next run replaces it anyway.
pub(crate) fn delete_failed_hook(turn: &mut Turn, record: &Record, id: &ObjectId) {
    let was_tried =
        turn.seen.task.removals.contains_key(id) || turn.fault(&Slot::Remove(id.clone())).is_some();
    match Evidence::new(turn.scope, turn.index).decide(id, Cause::HookPolicy) {
        Ok(removal_action) if !was_tried => remove(turn, vec![(id.clone(), removal_action)]),
        _ => turn.commit(Record { failed_hook: None, ..record.clone() }, None, Vec::new()),
    }
}
