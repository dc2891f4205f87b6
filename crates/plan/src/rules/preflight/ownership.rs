//! Whether a component may have the objects that it renders.

use std::collections::BTreeSet;

use stanchion_api::{
    Fault, Reason,
    meta::{Owner, OwnerLabels},
    observation::{Finding, FindingKind},
    state::Record,
};
use stanchion_model::{Manifest, ObjectId, enumerate};

use super::check::PreflightCheck;
use crate::{
    rules::hooks,
    state::{Freshness, InstallationKey},
    step::Step,
    view::{Claims, ComponentView, NamespaceView},
};

/// What an object that exists is to the component that renders it.
enum ExistingObject {
    /// The object is the component's own, or another check decides.
    NoTakeOver,
    TakeOver,
    /// The object is labelled as this component's, whose record is gone.
    Unrecorded,
    /// The object is this other component's, which may be giving it up.
    Contested(Owner),
    /// Stanchion did not make the object for any component that exists.
    Foreign,
}

/// The existing objects that the hop takes over; `None` while that waits for another component's render.
pub(super) fn check(
    check: &mut PreflightCheck,
    findings: &[Finding],
) -> Result<Option<BTreeSet<ObjectId>>, Fault> {
    let mut taken_over = Vec::new();
    let (mut unrecorded, mut foreign, mut contested) = (Vec::new(), Vec::new(), Vec::new());
    for Finding { id, kind } in findings.iter().filter(|it| is_exclusive(check, &it.id)) {
        let FindingKind::Exists { owner_labels, applied_before } = kind else { continue };
        match classify(check, id, owner_labels, *applied_before) {
            ExistingObject::NoTakeOver => {}
            ExistingObject::TakeOver => taken_over.push(id.clone()),
            ExistingObject::Unrecorded => unrecorded.push(id),
            ExistingObject::Contested(owner) => contested.push((id.clone(), owner)),
            ExistingObject::Foreign => foreign.push(id),
        }
    }
    if !unrecorded.is_empty() {
        return Err(Reason::StateMissing.persistent(format!(
            "{} carry this component's mark, but its record is gone; restore the state Secrets, or set adopt: true and adoptedVersion",
            enumerate(unrecorded)
        )));
    }
    if !foreign.is_empty() && foreign.iter().all(|id| check.snapshot.is_chart_crd(id)) {
        return Err(Reason::OwnershipConflict.persistent(format!(
            "already there, and not made by this component: {}; set crds: Skip or crds: Create to leave them as they are, or adopt: true to take over",
            enumerate(foreign)
        )));
    }
    if !foreign.is_empty() {
        return Err(Reason::OwnershipConflict.persistent(format!(
            "already there, and not made by this component: {}; set adopt: true to take over, or delete what is in the way",
            enumerate(foreign)
        )));
    }

    contested.extend(in_peers_inventories(check));
    for (id, owner) in contested {
        if !is_given_up(check, &id, &owner)? {
            return Ok(None);
        }
        taken_over.push(id);
    }
    Ok(Some(BTreeSet::from_iter(taken_over)))
}

/// Namespaces are shared: the first component manages one, and the others use it. A hook that does
/// not run in this hop overwrites nothing, and nor does a CRD that is only created.
fn is_exclusive(check: &PreflightCheck, id: &ObjectId) -> bool {
    let (pre_hooks, post_hooks) = hooks::events(check.component);
    let runs = |event| check.snapshot.hook(id, event).is_some();
    !id.kind.is_namespace()
        && !check.snapshot.is_create_only(id)
        && (check.snapshot.get(id).is_some() || runs(pre_hooks) || runs(post_hooks))
}

fn has_in_inventory(component: &ComponentView, id: &ObjectId) -> bool {
    component.record().is_some_and(|record| record.inventory.contains(id))
}

fn classify(
    check: &PreflightCheck,
    id: &ObjectId,
    labels: &OwnerLabels,
    applied_before: bool,
) -> ExistingObject {
    let PreflightCheck { namespace, component, .. } = *check;
    let (adopts, is_in_inventory) = (component.policy.adopt, has_in_inventory(component, id));
    let is_near = |it: &Owner| it.is_sibling_of(&component.owner) || find_peer(check, it).is_some();
    match with_current_name(namespace, id, labels) {
        OwnerLabels::Managed(owner) if owner == component.owner => {
            if component.record().is_some() || adopts {
                ExistingObject::NoTakeOver
            } else {
                ExistingObject::Unrecorded
            }
        }
        OwnerLabels::Released(owner) if is_near(&owner) => ExistingObject::TakeOver,
        OwnerLabels::Managed(owner) if may_exist(namespace, &owner) => {
            ExistingObject::Contested(owner)
        }
        // The labels have a former name of a peer. `in_peers_inventories` contests the object.
        OwnerLabels::Managed(_) if !is_in_inventory && is_in_a_peers_inventory(check, id) => {
            ExistingObject::NoTakeOver
        }
        // Someone has removed the labels from the component's own object.
        OwnerLabels::None if applied_before && is_in_inventory => ExistingObject::TakeOver,
        _ if adopts => ExistingObject::TakeOver,
        _ => ExistingObject::Foreign,
    }
}

/// The objects that are new to this component, and that another one has made or is about to make.
fn in_peers_inventories(check: &PreflightCheck) -> Vec<(ObjectId, Owner)> {
    let PreflightCheck { namespace, component, snapshot, earlier, .. } = *check;
    let mut new = Vec::from_iter(snapshot.everything().map(Manifest::id));
    new.retain(|id| is_exclusive(check, id) && !has_in_inventory(component, id));

    let mut contested = Vec::new();
    for peer in namespace.peers(component) {
        // A record that is about to be written counts, or two components could start on one object.
        let decided = earlier.get(peer.index).and_then(|decision| decision.step.as_ref());
        let record: Option<&Record> = match decided.and_then(Step::record) {
            Some(record) => Some(record),
            None => peer.observed.next_record(),
        };
        if let Some(record) = record
            && record.cluster == component.cluster()
        {
            let theirs = new.iter().filter(|id| record.inventory.contains(id));
            contested.extend(theirs.map(|&id| (id.clone(), peer.owner.clone())));
        }
    }
    contested
}

/// Whether `owner` no longer wants an object; `false` until that is known.
fn is_given_up(check: &mut PreflightCheck, id: &ObjectId, owner: &Owner) -> Result<bool, Fault> {
    let PreflightCheck { namespace, component, .. } = *check;
    let conflict = |message: String| Reason::OwnershipConflict.persistent(message);
    let advice = if check.snapshot.is_chart_crd(id) {
        "set crds: Skip or crds: Create to leave it as it is"
    } else {
        "remove it from one of the two"
    };
    let both_want_it = || conflict(format!("{id} belongs to the component {owner}; {advice}"));

    let peer = find_peer(check, owner).ok_or_else(both_want_it)?;
    match check.claims_of(peer) {
        Claims::Pending => Ok(false),
        Claims::Nothing if may_be_renamed(namespace, peer) => Ok(false),
        _ if peer.policy.suspend => Err(both_want_it()),
        _ if takes_its_bundle(component, peer) => Err(conflict(format!(
            "{id} is of the version that {owner} installed, which does not follow a name that is in use; first rename that component to an unused name"
        ))),
        Claims::Nothing => Ok(true),
        Claims::Applied(theirs) if !theirs.renders(id) => Ok(true),
        Claims::Rendered(theirs) if !theirs.renders(id) => {
            if peer.fault.is_some() || peer.active_failure().is_some() {
                return Err(conflict(format!(
                    "{id} belongs to the component {owner}, which cannot give it up while it is stalled; fix that component first"
                )));
            }
            // The hops before a peer's last one are rendered with its old values, and may still
            // have the object.
            let has_earlier_hops = peer.active_hop().is_some_and(|hop| !peer.requests(&hop.to))
                || namespace.remaining_versions(peer).len() > 1;
            if !has_earlier_hops {
                return Ok(true);
            }
            let name = component.name_for(peer);
            if namespace.depends_on(peer, component) {
                return Err(conflict(format!(
                    "{name} gives up {id} only with its last hop, and waits for this component; move the object once {name} has arrived"
                )));
            }
            let message = format!("waiting for {name} to give up {id}, with its last hop");
            Err(Reason::DependencyNotReady.persistent(message))
        }
        Claims::Applied(_) | Claims::Rendered(_) | Claims::Unknown => Err(both_want_it()),
    }
}

/// Whether a removed component is about to go on under a new name, or that cannot be told yet.
/// Taking its objects now would leave its version and ledger behind.
fn may_be_renamed(namespace: &NamespaceView, removed: &ComponentView) -> bool {
    !removed.observed.record_is_fresh
        || namespace.unresolved_peers(removed).any(|(_, it)| it.freshness != Freshness::Unreadable)
        || namespace.renames.iter().any(|it| it.old == removed.index && it.ambiguity.is_none())
        || namespace.is_a_new_peer_pending(removed)
}

/// Whether `component` takes over the Bundle that `peer` gives up, as when two names are swapped,
/// and would count that Bundle's migrations from another version than the one that runs.
fn takes_its_bundle(component: &ComponentView, peer: &ComponentView) -> bool {
    let recorded = |it: &ComponentView| Some(it.record()?.origin.as_ref()?.bundle.clone());
    let (Some(bundle), Some(requested)) = (recorded(peer), component.requested()) else {
        return false;
    };
    let is_given_up = peer.is_removed() || peer.bundle_name() != Some(&bundle);
    let counts_from = component.versions.installed.unwrap_or(&requested.version);
    is_given_up
        && component.bundle_name() == Some(&bundle)
        && recorded(component) != Some(bundle)
        && peer.versions.installed.is_some_and(|runs| runs != counts_from)
}

/// The component of the same namespace and cluster that has this name.
fn find_peer<'a>(check: &PreflightCheck<'a>, owner: &Owner) -> Option<&'a ComponentView<'a>> {
    check.namespace.find(owner).filter(|other| other.cluster() == check.component.cluster())
}

fn is_in_a_peers_inventory(check: &PreflightCheck, id: &ObjectId) -> bool {
    let mut records = check.namespace.peers(check.component).filter_map(ComponentView::record);
    records.any(|it| it.cluster == check.component.cluster() && it.inventory.contains(id))
}

/// An object's owner labels, with the name that a renamed owner has now.
fn with_current_name(
    namespace: &NamespaceView,
    id: &ObjectId,
    labels: &OwnerLabels,
) -> OwnerLabels {
    let had_that_name = |record: &Record| {
        labels.owner().is_some_and(|owner| record.former_names.contains(owner))
            && (record.inventory.contains(id) || record.kept.contains(id))
    };
    let renamed = namespace.components.iter().find(|it| it.record().is_some_and(had_that_name));
    match (labels, renamed) {
        (OwnerLabels::Managed(_), Some(it)) => OwnerLabels::Managed(it.owner.clone()),
        (OwnerLabels::Released(_), Some(it)) => OwnerLabels::Released(it.owner.clone()),
        _ => labels.clone(),
    }
}

/// Whether a component of any namespace still exists, or its Installation is not resolved yet.
fn may_exist(namespace: &NamespaceView, owner: &Owner) -> bool {
    let installation = namespace.world.get(&InstallationKey::from(owner));
    installation
        .is_some_and(|it| it.resolved.is_none() || it.components.contains_key(&owner.component))
}
