//! What do a spoke's CRDs and their controller on another cluster wait for?
//!
//! A component with `only: CustomResourceDefinitions` names in `dependsOn` the component that runs
//! the controller and the conversion webhook: its provider. The provider must know every version
//! that a spoke serves or stores, so each waits for the other.

use stanchion_api::{
    Blocker, Fault, Reason,
    observation::{Observation, VersionDrop},
    snapshot::Snapshot,
    state::Task,
};
use stanchion_model::{ObjectId, crd};

use crate::{
    state::{Freshness, in_namespace},
    view::{ComponentView, NamespaceView},
};

/// Whether `component` has only the CRDs of `dependency`, on another cluster.
pub(crate) fn is_provided_by(component: &ComponentView, dependency: &ComponentView) -> bool {
    let (Some(own), Some(theirs)) = (component.requested(), dependency.requested()) else {
        return false;
    };
    let bundle = component.bundle_name();
    let same_bundle = bundle.is_some() && bundle == dependency.bundle_name();
    own.inputs.only.is_some()
        && component.cluster() != dependency.cluster()
        && (same_bundle || own.bundle.source == theirs.bundle.source)
}

/// A spoke rewrites its objects as soon as it has a new storage version. If that waited until the
/// old version is dropped, the provider's webhook would no longer convert them.
pub(crate) fn storage_tasks(
    snapshot: &Snapshot,
    storage_changes: &[(String, String)],
) -> Vec<Task> {
    let mut tasks = Vec::new();
    if snapshot.inputs.only.is_none() {
        return tasks;
    }
    for manifest in snapshot.objects() {
        let (definition, name) = (manifest.unpack(), &manifest.id().name);
        if let Some(successor) = crd::storage_version(&definition)
            && crd::versions(&definition).len() > 1
        {
            tasks.push(Task::DropVersions(VersionDrop {
                crd: name.clone(),
                versions: Vec::new(),
                stored: storage_changes.iter().any(|(changed, _)| changed == name),
                successor: successor.to_owned(),
            }));
        }
    }
    tasks
}

/// Refuses to drop CRD versions for as long as a spoke stores one of them, or may.
pub(crate) fn check_spokes(
    namespace: &NamespaceView,
    provider: &ComponentView,
    drop: &VersionDrop,
) -> Result<(), Fault> {
    let waiting = |cause: String| {
        let (versions, crd) = (drop.versions.join(", "), &drop.crd);
        let until = "until no spoke stores it";
        Reason::DependencyNotReady
            .persistent(format!("waiting to drop {versions} of {crd} {until}: {cause}"))
    };

    let reference = format!("{}/{}", provider.owner.installation, provider.owner.component);
    for (key, state) in in_namespace(namespace.world, &provider.owner.namespace) {
        if state.freshness != Freshness::Current && state.crd_providers.contains(&reference) {
            return Err(waiting(format!("Installation {} cannot be read for now", key.name)));
        }
    }

    for (spoke, _) in namespace.dependents(provider) {
        let has_only_crds = spoke.listed.is_some_and(|listed| listed.spec.only.is_some());
        if !has_only_crds || spoke.cluster() == provider.cluster() {
            continue;
        }
        let name = provider.name_for(spoke);
        return Err(match version_use(spoke, drop) {
            VersionUse::Unused => continue,
            VersionUse::Unknown => waiting(format!("{name} has not been read yet")),
            VersionUse::Changing => waiting(format!("{name} is in the middle of a change")),
            VersionUse::Stored(version) => {
                let fix = format!("ask it for a release that stores {}", drop.successor);
                let spoke = Box::new(spoke.owner.clone());
                waiting(format!("{name} stores {version}; {fix}"))
                    .blocked_by(Blocker::StoredVersion { spoke })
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

fn version_use<'a>(spoke: &ComponentView<'a>, drop: &VersionDrop) -> VersionUse<'a> {
    if spoke.active_hop().is_some() {
        return VersionUse::Changing;
    }
    if !spoke.observed.record_is_fresh {
        return VersionUse::Unknown;
    }
    let id = ObjectId::of_crd(&drop.crd);
    if spoke.record().is_none_or(|record| !record.inventory.contains(&id)) {
        return VersionUse::Unused;
    }
    match spoke.observed.cache.as_ref().and_then(|cache| cache.observations.get(&id)) {
        Some(Observation::Present(live)) => {
            let stored = live.stored_versions.iter().find(|each| drop.versions.contains(each));
            stored.map_or(VersionUse::Unused, |version| VersionUse::Stored(version))
        }
        Some(Observation::Absent) => VersionUse::Unused,
        Some(Observation::Unreadable(_)) | None => VersionUse::Unknown,
    }
}
