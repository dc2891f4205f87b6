//! Whether a component may have the objects that it renders.

use std::collections::BTreeSet;

use stanchion_api::{
    Fault, Reason,
    mark::{Mark, Owner},
    sight::{Fact, Finding},
    snapshot::Snapshot,
};
use stanchion_model::{ObjectId, enumerate};

use super::itinerary;
use crate::{
    Currency, Key, Step,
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
    let (mut takes, mut strangers, mut unrecorded) = (BTreeSet::new(), Vec::new(), Vec::new());
    let mut contested: Vec<(&ObjectId, Owner)> = Vec::new();

    // Namespaces are shared: whoever comes first manages one, and the others use it. A hook that
    // does not run in this hop writes over nothing.
    let (pre, post) = itinerary::hook_events(me);
    let is_exclusive = |id: &ObjectId| {
        !id.kind.is_namespace()
            && (snapshot.get(id).is_some()
                || snapshot.hook(id, pre).or(snapshot.hook(id, post)).is_some())
    };
    for Finding { id, fact } in findings.iter().filter(|finding| is_exclusive(&finding.id)) {
        let Fact::Exists { mark, applied_before } = fact else { continue };
        match &current_mark(turn, id, mark) {
            Mark::Managed(owner) if *owner == me.owner && (me.record().is_some() || adopts) => {}
            Mark::Managed(owner) if *owner == me.owner => unrecorded.push(id),
            Mark::Released(owner) if owner.is_sibling_of(&me.owner) || is_peer(turn, owner) => {
                takes.extend([id.clone()])
            }
            Mark::Managed(owner) if is_live(turn, owner) => contested.push((id, owner.clone())),
            // A former name, which a peer has replaced since. Its inventory is contested below.
            Mark::Managed(_) if !has(id) && is_in_a_peers_inventory(turn, id) => {}
            _ if adopts || (*mark == Mark::None && *applied_before && has(id)) => {
                takes.extend([id.clone()])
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
        let Some(record) = record.filter(|record| record.cluster == me.declared.target.uid) else {
            continue;
        };
        contested.extend(
            new.iter()
                .filter(|id| record.inventory.contains(id))
                .map(|id| (*id, other.owner.clone())),
        );
    }

    if !unrecorded.is_empty() {
        return Err(Reason::StateMissing.lasting(format!(
            "{} carry this component's mark, but its record is gone; restore the state Secrets, or set adopt: true and adoptedVersion",
            enumerate(unrecorded)
        )));
    }
    if !strangers.is_empty() {
        return Err(Reason::OwnershipConflict.lasting(format!(
            "already there, and not made by this component: {}; set adopt: true to take over, or delete what is in the way",
            enumerate(strangers)
        )));
    }
    for (id, owner) in contested {
        if !is_given_up(turn, id, &owner)? {
            return Ok(None);
        }
        takes.insert(id.clone());
    }
    Ok(Some(takes))
}

/// Whether `owner` no longer wants an object; `false` until that is known.
fn is_given_up(turn: &mut Turn, id: &ObjectId, owner: &Owner) -> Result<bool, Fault> {
    let Turn { scope, me, .. } = *turn;
    let conflict = || {
        Reason::OwnershipConflict.lasting(format!(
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
        _ if takes_its_place(me, other) => Err(Reason::OwnershipConflict.lasting(format!(
            "{id} is of the version that {owner} installed, which does not follow a name that is in use; first rename that component to an unused name"
        ))),
        Claims::Nothing => Ok(true),
        Claims::Applied(theirs) if !theirs.renders(id) => Ok(true),
        Claims::Rendered(theirs) if !theirs.renders(id) && is_stuck => {
            Err(Reason::OwnershipConflict.lasting(format!(
                "{id} belongs to the component {owner}, which cannot give it up while it is stalled; fix that component first"
            )))
        }
        Claims::Rendered(theirs) if !theirs.renders(id) => {
            // Its stops on the way are rendered with its old values, and may still have the object.
            let is_at_a_stop = other.active_hop().is_some_and(|hop| !other.asks_for(&hop.to));
            if is_at_a_stop || scope.stops(index).len() > 1 {
                let name = me.owner.name_for(owner);
                if scope.graph.path(index, turn.index).is_some() {
                    return Err(Reason::OwnershipConflict.lasting(format!(
                        "{name} gives up {id} only with its last hop, and waits for this component; move the object once {name} has arrived"
                    )));
                }
                return Err(Reason::DependencyNotReady
                    .lasting(format!("waiting for {name} to give up {id}, with its last hop")));
            }
            Ok(true)
        }
        Claims::Applied(_) | Claims::Rendered(_) | Claims::Unknown => Err(conflict()),
    }
}

/// Whether a component that is no longer listed is about to go on under a new name, or that cannot
/// be told yet. Who took its objects now would leave its version and ledger behind.
fn may_be_renamed(scope: &Scope, index: usize) -> bool {
    let old = &scope.members[index];
    !old.seen.recalled
        || scope.unread_beside(old).any(|(_, it)| it.currency != Currency::Unreadable)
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
    records.any(|it| it.cluster == turn.me.declared.target.uid && it.inventory.contains(id))
}

/// A mark, with the name that its component has now.
fn current_mark(turn: &Turn, id: &ObjectId, mark: &Mark) -> Mark {
    let renamed = turn.scope.members.iter().find(|member| {
        member.record().is_some_and(|record| {
            mark.owner().is_some_and(|owner| record.former_names.contains(owner))
                && (record.inventory.contains(id) || record.kept.contains(id))
        })
    });
    match (mark, renamed) {
        (Mark::Managed(_), Some(member)) => Mark::Managed(member.owner.clone()),
        (Mark::Released(_), Some(member)) => Mark::Released(member.owner.clone()),
        _ => mark.clone(),
    }
}

/// Whether a mark names a component that still exists, or may.
fn is_live(turn: &Turn, owner: &Owner) -> bool {
    let subject = turn.scope.world.get(&Key::from(owner));
    subject.is_some_and(|subject| {
        subject.declared.is_none() || subject.components.contains_key(&owner.component)
    })
}
