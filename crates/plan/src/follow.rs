//! CRDs on a spoke, whose controller and conversion webhook are a component on another cluster.
//!
//! The one that has only the CRDs *follows* the one that it names in `dependsOn`. The leader must
//! know every version that a follower serves or stores, so each waits for the other.

use stanchion_api::{
    BundleSpec, Fault, Reason,
    sight::{Sight, VersionDrop},
    snapshot::Snapshot,
    state::Task,
};
use stanchion_model::{ObjectId, crd};

use crate::{Currency, change::preflight::Clearance, member::Member, turn::Turn, world};

const UNTIL: &str = "until no spoke stores it: ";

/// A Bundle without what presumes a running controller. Its route stays the same.
pub(crate) fn definitions_of(bundle: &BundleSpec) -> BundleSpec {
    let mut bundle = bundle.clone();
    bundle.requires.clear();
    bundle.health.clear();
    bundle.releases.iter_mut().for_each(|release| release.requires.clear());
    for migration in &mut bundle.migrations {
        migration.steps.clear();
        migration.needs_approval = false;
    }
    bundle
}

/// Whether `other`, on which `me` depends, is the same software on another cluster.
pub(crate) fn is_led_by(me: &Member, other: &Member) -> bool {
    let Some((mine, theirs)) = me.asked().zip(other.asked()) else { return false };
    let same_bundle = me.bundle_name().is_some() && me.bundle_name() == other.bundle_name();
    mine.inputs.only.is_some()
        && !me.shares_cluster_with(other)
        && (same_bundle || mine.bundle.source == theirs.bundle.source)
}

/// A follower rewrites its objects as soon as it stores a new version. Left until the old version
/// is dropped, that would need a webhook that no longer converts it.
pub(crate) fn storage_tasks(snapshot: &Snapshot, clearance: &Clearance) -> Vec<Task> {
    let definitions = snapshot.objects().iter().filter(|_| snapshot.inputs.only.is_some());
    let tasks = definitions.filter_map(|manifest| {
        let (definition, name) = (manifest.unpack(), &manifest.id().name);
        let successor = crd::storage_version(&definition)?.to_owned();
        let stored = clearance.storage_changes.iter().any(|(changed, _)| changed == name);
        let rewrite = VersionDrop { crd: name.clone(), versions: Vec::new(), stored, successor };
        (crd::versions(&definition).len() > 1).then_some(Task::DropVersions(rewrite))
    });
    tasks.collect()
}

/// Refuses a drop for as long as a follower stores one of its versions, or may.
pub(crate) fn await_followers(turn: &Turn, drop: &VersionDrop) -> Result<(), Fault> {
    let Turn { scope, me, .. } = *turn;
    let reference = format!("{}/{}", me.owner.installation, me.owner.component);
    let subjects = world::in_namespace(scope.world, &me.owner.namespace);
    let unread = subjects
        .filter(|(_, each)| each.currency != Currency::Current && each.leaders.contains(&reference))
        .map(|(key, _)| format!("Installation {} cannot be read for now", key.name));
    let followers = scope.graph.dependents(turn.index).map(|(other, _)| &scope.members[other]);
    let storing = followers
        .filter(|other| other.listed.is_some_and(|listed| listed.spec.only.is_some()))
        .filter(|other| !me.shares_cluster_with(other))
        .filter_map(|other| {
            Some(format!("{} {}", me.owner.name_for(&other.owner), use_of(other, drop)?))
        });
    unread.chain(storing).next().map_or(Ok(()), |cause| {
        Err(Reason::DependencyNotReady.lasting(format!(
            "waiting to drop {} of {} {UNTIL}{cause}",
            drop.versions.join(", "),
            drop.crd
        )))
    })
}

/// Whether a refusal by [`await_followers`] is for a version that this Installation is known to store.
pub(crate) fn is_awaiting(refusal: &str, installation: &str) -> bool {
    let cause = refusal.split_once(&format!("{UNTIL}{installation}/"));
    cause.is_some_and(|(_, cause)| cause.split(' ').nth(1) == Some("stores"))
}

/// What stands in the way on one follower.
fn use_of(follower: &Member, drop: &VersionDrop) -> Option<String> {
    let unknown = || Some("has not been read yet".to_owned());
    if follower.active_hop().is_some() {
        return Some("is in the middle of a change".to_owned());
    }
    if !follower.seen.recalled {
        return unknown();
    }
    let id = ObjectId::of_crd(&drop.crd);
    follower.record().filter(|record| record.inventory.contains(&id))?;
    match follower.seen.view.as_ref().and_then(|view| view.sights.get(&id)) {
        Some(Sight::Present(seen)) => {
            let stored = seen.stored_versions.iter().find(|each| drop.versions.contains(each))?;
            Some(format!("stores {stored}; ask it for a release that stores {}", drop.successor))
        }
        Some(Sight::Absent) => None,
        Some(Sight::Unreadable(_)) | None => unknown(),
    }
}
