//! The tasks that remove objects: prune, uninstall, and the clearing of hooks.

use std::collections::BTreeSet;

use stanchion_api::{
    DeletionPolicy,
    intent::Fate,
    sight::Removal,
    state::{Record, Task},
};
use stanchion_model::{ObjectId, crd, enumerate};

use super::{At, Status, chore, describe};
use crate::{
    Step,
    change::itinerary,
    handover::{self, Outlook},
    observed::Slot,
    turn::Turn,
    wave::{Wave, first_by},
};

pub(super) fn run(turn: &mut Turn, at: At) -> Status {
    let busy = || Status::Waiting(describe(at.task));
    let targets = match targets(turn, at) {
        Some(Ok(targets)) => targets,
        Some(Err(status)) => return status,
        None => return busy(),
    };
    let removals = &turn.seen.task.removals;
    // A prune does not wait for objects to go, but for custom resources whose controller goes next.
    let awaits = |id: &ObjectId| {
        *at.task != Task::Prune
            || (id.kind.is_custom()
                && targets.iter().any(|(other, _)| Wave::of(other) == Wave::Workload))
    };
    let open = targets.iter().filter(|(id, _)| match removals.get(id) {
        Some(Removal::Gone | Removal::Kept) => false,
        Some(Removal::Blocked(_)) => awaits(id),
        None => true,
    });
    let mut open = first_by(open.cloned().collect(), |(id, _)| Wave::removal_rank(id));
    if open.is_empty() {
        return Status::DONE;
    }

    let escape =
        if turn.me.is_leaving() { "; deletionPolicy: Orphan leaves the rest in place" } else { "" };
    let refused = open
        .iter()
        .find_map(|(id, _)| turn.fault(&Slot::Remove(id.clone())))
        .map(|fault| fault.message.clone());
    let held: Vec<_> = open
        .iter()
        .filter_map(|(id, _)| match removals.get(id)? {
            Removal::Blocked(finalizers) if !finalizers.is_empty() => {
                Some(format!("{id} (finalizers: {})", finalizers.join(", ")))
            }
            _ => None,
        })
        .collect();
    let held =
        (!held.is_empty()).then(|| format!("waiting for the deletion of {}", enumerate(held)));
    if open.iter().any(|(id, _)| !removals.contains_key(id)) || chore::is_time_to_ask(turn, at) {
        open.retain(|(id, _)| turn.is_due(&Slot::Remove(id.clone())));
        if !open.is_empty() {
            turn.offer(Step::Remove(open), Vec::new());
        }
    }
    refused.or(held).map_or_else(busy, |why| Status::Blocked(format!("{why}{escape}")))
}

/// All that the task is to remove, and how; `None` while that cannot be known.
fn targets(turn: &mut Turn, at: At) -> Option<Result<Vec<(ObjectId, Fate)>, Status>> {
    let At { record, hop, task } = at;
    let policy = if matches!(task, Task::Remove | Task::Vacate) {
        turn.me.policy()
    } else {
        DeletionPolicy::Delete
    };
    let mut ids: BTreeSet<ObjectId> = record.inventory.clone();
    if policy != DeletionPolicy::Delete {
        ids.extend(
            record
                .kept
                .iter()
                .cloned()
                .chain([ObjectId::of_namespace(&record.placement.namespace)]),
        );
    }
    match task {
        Task::ClearHooks { event } => {
            let hooks = turn.snapshot(hop.to.snapshot)?.content.render.hooks.iter();
            let spent = hooks.filter(|hook| hook.delete_on_success && hook.events.contains(event));
            let spent = spent.map(|hook| hook.manifest.id()).filter(|id| !id.kind.is_crd());
            return Some(Ok(spent.map(|id| (id.clone(), Fate::Delete)).collect()));
        }
        Task::Prune => {
            let to = &turn.snapshot(hop.to.snapshot)?.content;
            let jobs: Vec<_> = itinerary::jobs(&hop.tasks).collect();
            ids.retain(|id| !to.has(id) && !jobs.contains(&id));
        }
        Task::Remove => {
            let is_to_run = |id: &ObjectId| {
                hop.tasks[hop.cursor..]
                    .iter()
                    .any(|task| matches!(task, Task::Hook { id: hook, .. } if hook == id))
            };
            ids.retain(|id| !id.kind.is_namespace() && !is_to_run(id));
        }
        _ => {}
    }
    if policy == DeletionPolicy::Orphan {
        return Some(Ok(ids.into_iter().map(|id| (id, Fate::Orphan)).collect()));
    }

    let wanted = match handover::outlook(turn.scope, turn.index) {
        Outlook::Unknown => return None,
        Outlook::Doubtful(_) if *task == Task::Prune => return Some(Err(Status::PutOff)),
        Outlook::Doubtful(sibling) => return Some(Err(Status::Blocked(handover::doubt(sibling)))),
        Outlook::Clear(wanted) => wanted,
    };
    let purges = policy == DeletionPolicy::Purge;
    if let Some(unread) = turn.scope.unread_neighbour(turn.me).filter(|_| purges) {
        return Some(Err(Status::Blocked(format!(
            "the Installation {unread} cannot be read yet, and may use what would be purged"
        ))));
    }
    let snapshot = if purges { Some(turn.snapshot(hop.to.snapshot)?) } else { None };

    let fate = |id: &ObjectId| {
        let defines =
            || snapshot?.content.get(id).map(|manifest| crd::defined_kind(&manifest.unpack()));
        let is_used = || {
            let defined = id.kind.is_crd().then(defines).flatten();
            id.kind.is_namespace() && id.name == turn.me.owner.namespace
                || turn.scope.neighbours(turn.me).any(|other| uses(other, id, defined.as_ref()))
        };
        match id.kind.holds_data() {
            _ if wanted.has(id) || (hop.takes.contains(id) && !purges) => Fate::Release,
            true if !purges || is_used() => Fate::Release,
            _ if purges => Fate::Purge,
            _ => Fate::Delete,
        }
    };
    Some(Ok(ids.iter().map(|id| (id.clone(), fate(id))).collect()))
}

/// Whether another component has objects in a Namespace, or of the kind that a CRD defines.
fn uses(other: &Record, id: &ObjectId, defined: Option<&stanchion_model::GroupKind>) -> bool {
    let mut objects = other.inventory.iter().chain(&other.kept);
    if id.kind.is_namespace() {
        // Of two that leave a namespace together, the last one out must not find the other there.
        let vacates = other.hop.as_ref().is_some_and(|hop| hop.task() == Some(&Task::Vacate));
        let inside =
            |object: &ObjectId| object == id || object.namespace.as_ref() == Some(&id.name);
        !vacates && (other.placement.namespace == id.name || objects.any(inside))
    } else {
        // Without the CRD at hand, any kind of its group may be the one that it defines.
        let group = crd::group_of(&id.name).filter(|_| id.kind.is_crd());
        objects.any(|object| {
            defined.map_or(Some(object.kind.group.as_str()) == group, |kind| object.kind == *kind)
        })
    }
}
