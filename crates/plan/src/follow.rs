//! CRDs on a spoke, whose controller and conversion webhook are a component on another cluster.
//!
//! The one that has only the CRDs *follows* the one that it names in `dependsOn`. The leader must
//! know every version that a follower serves or stores, so each waits for the other.

use stanchion_api::{
    Blocker, BundleSpec, Fault, Reason,
    observation::{Observation, VersionDrop},
    snapshot::Snapshot,
    state::Task,
};
use stanchion_model::{ObjectId, crd};

use crate::{Freshness, change::preflight::Clearance, member::Member, turn::Turn, world};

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
    let waiting = |cause: String| {
        let (versions, crd) = (drop.versions.join(", "), &drop.crd);
        Reason::DependencyNotReady.persistent(format!(
            "waiting to drop {versions} of {crd} until no spoke stores it: {cause}"
        ))
    };
    for (key, installation) in subjects {
        if installation.freshness != Freshness::Current
            && installation.crd_providers.contains(&reference)
        {
            return Err(waiting(format!("Installation {} cannot be read for now", key.name)));
        }
    }
    for (index, _) in scope.graph.dependents(turn.index) {
        let spoke = &scope.members[index];
        if spoke.listed.is_none_or(|listed| listed.spec.only.is_none())
            || me.shares_cluster_with(spoke)
        {
            continue;
        }
        let name = me.owner.name_for(&spoke.owner);
        return Err(match version_use(spoke, drop) {
            VersionUse::Unused => continue,
            VersionUse::Unknown => waiting(format!("{name} has not been read yet")),
            VersionUse::Changing => waiting(format!("{name} is in the middle of a change")),
            VersionUse::Stored(version) => {
                let successor = &drop.successor;
                let installation = spoke.owner.installation.clone();
                waiting(format!(
                    "{name} stores {version}; ask it for a release that stores {successor}"
                ))
                .blocked_by(Blocker::StoredVersion { installation })
            }
        });
    }
    Ok(())
}

/// Whether a spoke uses a CRD version that is about to be dropped.
enum VersionUse<'a> {
    Unused,
    Unknown,
    /// A hop is in progress on the spoke.
    Changing,
    Stored(&'a str),
}

fn version_use<'a>(spoke: &Member<'a>, drop: &VersionDrop) -> VersionUse<'a> {
    if spoke.active_hop().is_some() {
        return VersionUse::Changing;
    }
    if !spoke.seen.recalled {
        return VersionUse::Unknown;
    }
    let id = ObjectId::of_crd(&drop.crd);
    if spoke.record().is_none_or(|record| !record.inventory.contains(&id)) {
        return VersionUse::Unused;
    }
    match spoke.seen.view.as_ref().and_then(|view| view.observations.get(&id)) {
        Some(Observation::Present(live)) => {
            let stored = live.stored_versions.iter().find(|each| drop.versions.contains(each));
            stored.map_or(VersionUse::Unused, |version| VersionUse::Stored(version))
        }
        Some(Observation::Absent) => VersionUse::Unused,
        Some(Observation::Unreadable(_)) | None => VersionUse::Unknown,
    }
}
