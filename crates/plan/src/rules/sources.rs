//! Which bytes does each hop of a route install?
//!
//! The source of every hop is fetched and verified before the first hop starts, and an approval
//! covers the sources that no digest pins.

use std::collections::BTreeMap;

use stanchion_api::{Approval, snapshot::Inputs};
use stanchion_model::{Digest, Version};

use crate::{
    spec::DesiredState,
    state::{PreparationKey, PreparationStage, PreparationState},
    step::RenderRequest,
    view::{ComponentView, NamespaceView},
};

pub(crate) type SourceDigests = BTreeMap<Version, Digest>;

/// The key for fetching all sources of a component's route. `None` if the next render checks all
/// that there is to check, or if the fetch was done before the first hop.
pub(crate) fn route_fetch_key(
    namespace: &NamespaceView,
    component: &ComponentView,
) -> Option<PreparationKey> {
    let desired = component.desired()?;
    if component.is_in_sync() || component.plan_start().is_some() || component.is_loading() {
        return None;
    }
    let versions = namespace.remaining_versions(component);
    let has_several_hops = versions.len() > 1 && namespace.next_version(component).is_some();
    if !has_several_hops && unpinned(namespace, component).is_empty() {
        return None;
    }
    let stage = PreparationStage::Route {
        versions: versions.into_iter().cloned().collect(),
        approval: component.installation.instruction("approved-plan", &component.owner.component),
    };
    Some(component.preparation_key(&desired.version, stage))
}

/// The versions whose digests an approval must cover, since nothing else in the plan's hash does.
fn unpinned<'a>(namespace: &'a NamespaceView, component: &'a ComponentView) -> Vec<&'a Version> {
    let Some(desired) = component.desired() else { return Vec::new() };
    if component.is_in_sync() || !needs_approval(component, desired) {
        return Vec::new();
    }
    let mut versions = namespace.remaining_versions(component);
    versions.retain(|version| {
        // The plan's hash covers a ConfigMap source already.
        let is_config_map = **version == desired.version && desired.offered.is_some();
        !is_config_map && pinned(component, desired, version).is_none()
    });
    versions
}

fn needs_approval(component: &ComponentView, desired: &DesiredState) -> bool {
    component.installation.spec.approval == Approval::Manual
        || component.versions.installed.is_some_and(|installed| {
            let passed = desired.bundle.migrations_between(Some(installed), &desired.version);
            passed.iter().any(|migration| migration.needs_approval)
        })
}

/// The digests that go into the plan's hash; `None` while they are being fetched. A source that
/// fails adds none, so the hash changes once the source is back.
pub(crate) fn digests_to_approve(
    namespace: &NamespaceView,
    component: &ComponentView,
) -> Option<SourceDigests> {
    if let Some(start) = component.plan_start() {
        return Some(start.digests.clone());
    }
    let versions = unpinned(namespace, component);
    if versions.is_empty() {
        return Some(SourceDigests::new());
    }
    let key = route_fetch_key(namespace, component)?;
    let fetch =
        finished_fetch(component, &key).or_else(|| fetch_before_approval(component, &key))?;
    let mut digests = fetch.fetched.clone().unwrap_or_default();
    digests.retain(|version, _| versions.contains(&version));
    Some(digests)
}

/// Whether a component's part of the plan's hash comes from a fetch made since the last approval.
pub(crate) fn is_fetched_since_approval(
    namespace: &NamespaceView,
    component: &ComponentView,
) -> bool {
    let Some(key) = route_fetch_key(namespace, component) else { return true };
    unpinned(namespace, component).is_empty() || finished_fetch(component, &key).is_some()
}

/// The fetch of a route, once it has succeeded or failed.
pub(crate) fn finished_fetch<'a>(
    component: &ComponentView<'a>,
    key: &PreparationKey,
) -> Option<&'a PreparationState> {
    component.observed.preparation(key).filter(|it| it.fetched.is_some() || it.retry.is_some())
}

/// The fetch of the same route that succeeded before the approval annotation changed.
pub(crate) fn fetch_before_approval<'a>(
    component: &ComponentView<'a>,
    key: &PreparationKey,
) -> Option<&'a PreparationState> {
    let PreparationStage::Route { versions, .. } = &key.stage else { return None };
    component.observed.preparations.iter().find(|earlier| {
        let PreparationStage::Route { versions: fetched, .. } = &earlier.key.stage else {
            return false;
        };
        earlier.fetched.is_some()
            && earlier.key.retry_digest == key.retry_digest
            && fetched == versions
    })
}

/// The digest that the source of a version must have: as the spec or the Bundle pins it, else as
/// it was first installed, else as it was approved.
fn pinned(component: &ComponentView, desired: &DesiredState, version: &Version) -> Option<Digest> {
    if let Some(digest) = desired.pinned_digest(version) {
        return Some(digest);
    }
    let location = desired.bundle.source.at(version).location();
    if let Some(pin) = component.record()?.pin(&location, version) {
        return Some(pin.digest);
    }
    component.plan_start()?.digests.get(version).copied()
}

/// How to fetch and render one version.
pub(crate) fn render_request(
    component: &ComponentView,
    desired: &DesiredState,
    version: &Version,
    inputs: Inputs,
) -> RenderRequest {
    let mut request = desired.render_request(version, inputs);
    request.digest = pinned(component, desired, version);
    request.placement = component.placement(desired).clone();
    request.is_upgrade = component.versions.installed.is_some();

    let Some(record) = component.record() else { return request };
    if let Some(pin) = record.pin(&request.source.location(), version)
        && Some(pin.digest) == request.digest
    {
        request.metadata_digest = pin.metadata;
    }
    let revisions = record.healthy.iter().chain(record.hop.as_ref().map(|hop| &hop.to));
    let snapshots = revisions.filter_map(|it| component.observed.snapshots.get(&it.snapshot));
    request.previous = snapshots.cloned().collect();
    request.former_names = record.former_names.clone();
    request
}
