//! The bytes of a route. Every stop is fetched and verified before the first hop, and an approval
//! covers those that no digest pins.

use std::collections::BTreeMap;

use stanchion_api::{Approval, Fault, snapshot::Inputs, state::BundleLocation};
use stanchion_model::{Digest, Version};

use crate::{
    DesiredState, Preparation, PreparationKey, RenderRequest,
    member::Member,
    observed::{Candidate, Stage},
    scope::Scope,
    turn::Turn,
};

pub(crate) type Digests = BTreeMap<Version, Digest>;

pub(crate) enum RouteCheck<'a> {
    Pending,
    Failed(Fault),
    /// With the digest of each stop, if they had to be fetched.
    Passed(Option<&'a Digests>),
}

pub(crate) fn check_route<'a>(turn: &mut Turn<'a>) -> RouteCheck<'a> {
    let Turn { scope, index, me, .. } = *turn;
    let Some((preparation_key, desired)) = preparation_key(scope, index).zip(me.desired()) else {
        return RouteCheck::Passed(None);
    };
    if answer(me, &preparation_key).is_none() {
        // The plan keeps its hash while an approval has its sources fetched again.
        turn.decision
            .preparations
            .extend(earlier(me, &preparation_key).map(|it| (it.preparation_key.clone(), None)));
    }
    let candidate = turn.aim_at(preparation_key);
    if let Some(digests) = candidate.and_then(|candidate| candidate.fetched.as_ref()) {
        return RouteCheck::Passed(Some(digests));
    }
    let fault = turn.prepare(candidate, |_| {
        let stops = scope.stops(index).into_iter();
        Preparation::Fetch(stops.map(|stop| recipe(me, desired, stop, Inputs::default())).collect())
    });
    fault.map_or(RouteCheck::Pending, RouteCheck::Failed)
}

/// `None` if there is nothing to check beyond what the next render does, or if that was done before
/// the component set out.
fn preparation_key(scope: &Scope, index: usize) -> Option<PreparationKey> {
    let me = &scope.members[index];
    let desired = me.desired().filter(|_| !me.is_current() && me.plan_start().is_none())?;
    let stops = scope.stops(index);
    let binds = !unpinned(scope, index).is_empty();
    if !me.is_read() || !(binds || stops.len() > 1 && scope.next_stop(index).is_some()) {
        return None;
    }
    let approval = me.resolved.instruction("approved-plan", &me.owner.component);
    let stage = Stage::Route { stops: stops.into_iter().cloned().collect(), approval };
    Some(me.preparation_key(&desired.version, stage))
}

/// The stops whose bytes an approval must name, as nothing else in the plan's hash does.
fn unpinned<'a>(scope: &'a Scope, index: usize) -> Vec<&'a Version> {
    let me = &scope.members[index];
    let Some(desired) = me.desired().filter(|_| !me.is_current()) else { return Vec::new() };
    let passed = desired.bundle.migrations_between(me.installed(), &desired.version);
    let needs_approval = me.resolved.spec.approval == Approval::Manual
        || me.installed().is_some() && passed.iter().any(|migration| migration.needs_approval);
    let mut stops = if needs_approval { scope.stops(index) } else { Vec::new() };
    stops.retain(|stop| {
        let is_offered = **stop == desired.version && desired.offered.is_some();
        !is_offered && pinned(me, desired, stop).is_none()
    });
    stops
}

/// The digests that go into the plan's hash; `None` while they are being fetched. A source that
/// fails adds none, so the hash changes once it is back.
pub(crate) fn to_approve(scope: &Scope, index: usize) -> Option<Digests> {
    let me = &scope.members[index];
    if let Some(plan_start) = me.plan_start() {
        return Some(plan_start.digests.clone());
    }
    let stops = unpinned(scope, index);
    if stops.is_empty() {
        return Some(Digests::new());
    }
    let preparation_key = preparation_key(scope, index)?;
    let candidate = answer(me, &preparation_key).or_else(|| earlier(me, &preparation_key))?;
    let mut digests = candidate.fetched.clone().unwrap_or_default();
    digests.retain(|version, _| stops.contains(&version));
    Some(digests)
}

/// Whether a member's part of the plan's hash is of bytes that were fetched since the last approval.
pub(crate) fn is_fresh(scope: &Scope, index: usize) -> bool {
    let preparation_key =
        preparation_key(scope, index).filter(|_| !unpinned(scope, index).is_empty());
    preparation_key
        .is_none_or(|preparation_key| answer(&scope.members[index], &preparation_key).is_some())
}

/// The check of a route, once it has passed or failed.
fn answer<'a>(me: &Member<'a>, preparation_key: &PreparationKey) -> Option<&'a Candidate> {
    me.seen.candidate(preparation_key).filter(|it| it.fetched.is_some() || it.setback.is_some())
}

/// The check of the same route that passed before the approval changed.
fn earlier<'a>(me: &Member<'a>, preparation_key: &PreparationKey) -> Option<&'a Candidate> {
    let Stage::Route { stops, .. } = &preparation_key.stage else { return None };
    me.seen.candidates.iter().find(|candidate| {
        candidate.fetched.is_some()
            && candidate.preparation_key.retry_digest == preparation_key.retry_digest
            && matches!(&candidate.preparation_key.stage, Stage::Route { stops: same, .. } if same == stops)
    })
}

/// What the bytes of a version must be: as declared, else as first seen, else as approved.
fn pinned(me: &Member, desired: &DesiredState, version: &Version) -> Option<Digest> {
    let location = desired.bundle.source.at(version).location();
    let resolved = desired.digest.filter(|_| *version == desired.version);
    resolved
        .or_else(|| desired.bundle.release(version)?.digest)
        .or_else(|| Some(me.record()?.pin(&location, version)?.digest))
        .or_else(|| me.plan_start()?.digests.get(version).copied())
}

/// How to fetch and render one version.
pub(crate) fn recipe(
    me: &Member,
    desired: &DesiredState,
    version: &Version,
    inputs: Inputs,
) -> RenderRequest {
    let source = desired.bundle.source.at(version);
    let digest = pinned(me, desired, version);
    let pin = me.record().and_then(|record| record.pin(&source.location(), version));
    let healthy = me.record().and_then(|record| record.healthy.as_ref());
    let previous = healthy.into_iter().chain(me.record().and_then(|it| Some(&it.hop.as_ref()?.to)));
    let previous = previous.filter_map(|revision| me.seen.snapshots.get(&revision.snapshot));
    RenderRequest {
        place: desired.origin.as_ref().map_or(BundleLocation::OwnNamespace, |origin| origin.place),
        version: version.clone(),
        metadata_digest: pin.filter(|pin| Some(pin.digest) == digest).and_then(|pin| pin.metadata),
        placement: me.placement(desired).clone(),
        provider: desired.bundle.provider.clone(),
        is_upgrade: me.installed().is_some(),
        previous: previous.cloned().collect(),
        former_names: me.record().map(|record| record.former_names.clone()).unwrap_or_default(),
        inputs,
        source,
        digest,
    }
}
