//! Whether a component may have the objects that it renders.

use std::collections::BTreeSet;

use stanchion_api::{
    Fault, Reason,
    meta::{Owner, OwnerLabels},
    observation::{Finding, FindingKind},
    snapshot::Snapshot,
};
use stanchion_model::{ObjectId, enumerate};

use super::itinerary;
use crate::{
    Freshness, InstallationKey, Step,
    claims::{self, Claims},
    member::Member,
    scope::Scope,
    turn::Turn,
};

/// The existing objects that it may take over; `None` while that waits on another component's render.
pub(super) fn claim(
    turn: &mut Turn,
    snapshot: &Snapshot,
    findings: &[Finding],
) -> Result<Option<BTreeSet<ObjectId>>, Fault> {
    let Turn { scope, me, .. } = *turn;
    let adopts = me.adopts();
    let has = |id: &ObjectId| me.record().is_some_and(|record| record.inventory.contains(id));
    let (mut taken_over, mut strangers, mut unrecorded) = (BTreeSet::new(), Vec::new(), Vec::new());
    let mut contested: Vec<(&ObjectId, Owner)> = Vec::new();

    // Namespaces are shared: whoever comes first manages one, and the others use it. A hook that
    // does not run in this hop writes over nothing.
    let (pre, post) = itinerary::hook_events(me);
    let is_exclusive = |id: &ObjectId| {
        !id.kind.is_namespace()
            && (snapshot.get(id).is_some()
                || snapshot.hook(id, pre).or(snapshot.hook(id, post)).is_some())
    };
    for Finding { id, kind } in findings.iter().filter(|finding| is_exclusive(&finding.id)) {
        let FindingKind::Exists { owner_labels, applied_before } = kind else { continue };
        match &current_mark(turn, id, owner_labels) {
            OwnerLabels::Managed(owner)
                if *owner == me.owner && (me.record().is_some() || adopts) => {}
            OwnerLabels::Managed(owner) if *owner == me.owner => unrecorded.push(id),
            OwnerLabels::Released(owner)
                if owner.is_sibling_of(&me.owner) || is_peer(turn, owner) =>
            {
                taken_over.extend([id.clone()])
            }
            OwnerLabels::Managed(owner) if is_live(turn, owner) => {
                contested.push((id, owner.clone()))
            }
            // A former name, which a peer has replaced since. Its inventory is contested below.
            OwnerLabels::Managed(_) if !has(id) && is_in_a_peers_inventory(turn, id) => {}
            _ if adopts || (*owner_labels == OwnerLabels::None && *applied_before && has(id)) => {
                taken_over.extend([id.clone()])
            }
            _ => strangers.push(id),
        }
    }
    let new: Vec<_> = snapshot
        .everything()
        .map(|manifest| manifest.id())
        .filter(|id| is_exclusive(id) && !has(id))
        .collect();
    for (index, other) in scope
        .members
        .iter()
        .enumerate()
        .filter(|(index, other)| *index != turn.index && me.shares_cluster_with(other))
    {
        // A record on its way to the store counts, or two components could both start on one object.
        let decided = turn.earlier.get(index).and_then(|decision| decision.step.as_ref());
        let record = decided.and_then(Step::record).map(|it| &**it).or(other.seen.next_record());
        let Some(record) = record.filter(|record| record.cluster == me.resolved.target.uid) else {
            continue;
        };
        contested.extend(
            new.iter()
                .filter(|id| record.inventory.contains(id))
                .map(|id| (*id, other.owner.clone())),
        );
    }

    if !unrecorded.is_empty() {
        return Err(Reason::StateMissing.persistent(format!(
            "{} carry this component's mark, but its record is gone; restore the state Secrets, or set adopt: true and adoptedVersion",
            enumerate(unrecorded)
        )));
    }
    if !strangers.is_empty() {
        return Err(Reason::OwnershipConflict.persistent(format!(
            "already there, and not made by this component: {}; set adopt: true to take over, or delete what is in the way",
            enumerate(strangers)
        )));
    }
    for (id, owner) in contested {
        if !is_given_up(turn, id, &owner)? {
            return Ok(None);
        }
        taken_over.insert(id.clone());
    }
    Ok(Some(taken_over))
}

/// Whether `owner` no longer wants an object; `false` until that is known.
fn is_given_up(turn: &mut Turn, id: &ObjectId, owner: &Owner) -> Result<bool, Fault> {
    let Turn { scope, me, .. } = *turn;
    let conflict = || {
        Reason::OwnershipConflict.persistent(format!(
            "{id} belongs to the component {owner}; remove it from one of the two"
        ))
    };
    let index = scope.find(owner).filter(|_| is_peer(turn, owner)).ok_or_else(conflict)?;
    let other = &scope.members[index];
    turn.decision.awaits_claims = true;
    let is_stuck = other.fault.is_some() || other.standing_failure().is_some();
    match Claims::of(other) {
        Claims::Pending => Ok(false),
        Claims::Nothing if may_be_renamed(scope, index) => Ok(false),
        _ if other.is_suspended() => Err(conflict()),
        _ if takes_its_place(me, other) => Err(Reason::OwnershipConflict.persistent(format!(
            "{id} is of the version that {owner} installed, which does not follow a name that is in use; first rename that component to an unused name"
        ))),
        Claims::Nothing => Ok(true),
        Claims::Applied(theirs) if !theirs.renders(id) => Ok(true),
        Claims::RenderResult(theirs) if !theirs.renders(id) && is_stuck => {
            Err(Reason::OwnershipConflict.persistent(format!(
                "{id} belongs to the component {owner}, which cannot give it up while it is stalled; fix that component first"
            )))
        }
        Claims::RenderResult(theirs) if !theirs.renders(id) => {
            // Its stops on the way are rendered with its old values, and may still have the object.
            let is_at_a_stop = other.active_hop().is_some_and(|hop| !other.asks_for(&hop.to));
            if is_at_a_stop || scope.stops(index).len() > 1 {
                let name = me.owner.name_for(owner);
                if scope.graph.path(index, turn.index).is_some() {
                    return Err(Reason::OwnershipConflict.persistent(format!(
                        "{name} gives up {id} only with its last hop, and waits for this component; move the object once {name} has arrived"
                    )));
                }
                return Err(Reason::DependencyNotReady
                    .persistent(format!("waiting for {name} to give up {id}, with its last hop")));
            }
            Ok(true)
        }
        Claims::Applied(_) | Claims::RenderResult(_) | Claims::Unknown => Err(conflict()),
    }
}

/// Whether a component that is no longer listed is about to go on under a new name, or that cannot
/// be told yet. Who took its objects now would leave its version and ledger behind.
fn may_be_renamed(scope: &Scope, index: usize) -> bool {
    let old = &scope.members[index];
    !old.seen.recalled
        || scope.unread_beside(old).any(|(_, it)| it.freshness != Freshness::Unreadable)
        || scope.renames.iter().any(|it| it.old == index && it.unclear.is_none())
        || claims::is_a_new_peer_pending(scope, index)
}

/// Whether `me` takes over the Bundle that `other` gives up, as when two names are swapped, and
/// would count that Bundle's migrations from another version than the one that runs.
fn takes_its_place(me: &Member, other: &Member) -> bool {
    let recorded = |member: &Member| Some(member.record()?.origin.as_ref()?.bundle.clone());
    let (Some(bundle), Some(asked)) = (recorded(other), me.asked()) else { return false };
    let is_given_up = other.is_leaving() || other.bundle_name() != Some(&bundle);
    is_given_up
        && me.bundle_name() == Some(&bundle)
        && recorded(me) != Some(bundle)
        && other.installed().is_some_and(|runs| runs != me.installed().unwrap_or(&asked.version))
}

/// Whether a mark names a component of the same namespace and cluster.
fn is_peer(turn: &Turn, owner: &Owner) -> bool {
    let other = turn.scope.find(owner).map(|index| &turn.scope.members[index]);
    other.is_some_and(|other| turn.me.shares_cluster_with(other))
}

fn is_in_a_peers_inventory(turn: &Turn, id: &ObjectId) -> bool {
    let peers = turn.scope.members.iter().filter(|other| turn.me.shares_cluster_with(other));
    let mut records = peers.filter_map(Member::record);
    records.any(|it| it.cluster == turn.me.resolved.target.uid && it.inventory.contains(id))
}

/// A mark, with the name that its component has now.
fn current_mark(turn: &Turn, id: &ObjectId, owner_labels: &OwnerLabels) -> OwnerLabels {
    let renamed = turn.scope.members.iter().find(|member| {
        member.record().is_some_and(|record| {
            owner_labels.owner().is_some_and(|owner| record.former_names.contains(owner))
                && (record.inventory.contains(id) || record.kept.contains(id))
        })
    });
    match (owner_labels, renamed) {
        (OwnerLabels::Managed(_), Some(member)) => OwnerLabels::Managed(member.owner.clone()),
        (OwnerLabels::Released(_), Some(member)) => OwnerLabels::Released(member.owner.clone()),
        _ => owner_labels.clone(),
    }
}

/// Whether a mark names a component that still exists, or may.
fn is_live(turn: &Turn, owner: &Owner) -> bool {
    let subject = turn.scope.world.get(&InstallationKey::from(owner));
    subject.is_some_and(|subject| {
        subject.resolved.is_none() || subject.components.contains_key(&owner.component)
    })
}
