//! Writes a new hop into the record.

use std::collections::BTreeSet;

use stanchion_api::{
    RollbackRule,
    state::{Hop, Pin, PlanStart, Purpose, Record, Revision, Task},
};
use stanchion_model::{Digest, Manifest, ObjectId};

use super::{hop, planner::ComponentPlanner};
use crate::{
    event::EventReason,
    rules::{preflight::PreflightResult, rollback, sources, tasks},
    spec::DesiredState,
    step::RenderResult,
    view::{ComponentView, NextHop},
};

/// Records a hop that keeps the healthy revision, and only prunes.
pub(super) fn begin_prune(planner: &mut ComponentPlanner, desired: &DesiredState) {
    let Some(record @ Record { healthy: Some(healthy), .. }) = planner.component.record() else {
        return;
    };
    let tasks = vec![Task::Prune];
    let hop = Hop::new(Purpose::DeferredPrune, healthy.clone(), desired.target_digest, tasks);
    planner.commit(Record { hop: Some(hop), ..record.clone() });
}

/// Records the hop, with all that it will do and make, before it does any of it.
pub(super) fn begin(
    planner: &mut ComponentPlanner,
    next: &NextHop,
    rendered: &RenderResult,
    preflight: &PreflightResult,
) {
    if planner.is_busy() {
        return;
    }
    let ComponentPlanner { namespace, component, now, .. } = *planner;
    let (desired, snapshot) = (next.desired, &rendered.snapshot);

    let mut record = component.record().cloned().unwrap_or_default();
    let leftovers = leftovers(&record, next);
    record.cluster = component.cluster().to_owned();
    record.placement = component.placement(desired).clone();
    record.origin = desired.origin.clone();
    record.needs = namespace.dependency_names(component);
    record.deletion_policy = component.policy.own_deletion;
    record.failure = None;
    record.last_revision += 1;
    // An irreversible step above the requested version either had no effect, or is now declared
    // reversible: `view::downgrade` refuses any other.
    record.ledger.reopen(|entry| !entry.reversible && entry.key.version > desired.version);
    if record.healthy.is_none() {
        record.adopted = component.versions.installed.cloned();
    }
    if component.plan_start().is_none() {
        record.plan_start = Some(PlanStart {
            approval_digest: component.installation.approval_digest,
            revision: record.healthy.as_ref().map_or(0, |healthy| healthy.number),
            digests: sources::digests_to_approve(namespace, component).unwrap_or_default(),
        });
    }
    pin(&mut record, next, rendered);

    let tasks = tasks::of_hop(component, next, &record, &snapshot.content, preflight);
    record.inventory.extend(snapshot.content.everything().map(Manifest::id).cloned());
    record.inventory.extend(tasks.iter().filter_map(Task::job).cloned());
    let shared_crds = snapshot.content.render.shared_crds.iter();
    record.shared_crds.extend(shared_crds.map(|name| ObjectId::of_crd(name)));
    record.kept.retain(|id| !record.inventory.contains(id));

    // A hop before the last one is rendered with the old values, so it keeps their digest.
    let old_digest = record.healthy.as_ref().map_or(Digest::of(""), |it| it.render_digest);
    let to = Revision {
        number: record.last_revision,
        version: next.version.clone(),
        digest: rendered.digest,
        render_digest: if next.is_last() { desired.render_digest } else { old_digest },
        snapshot: snapshot.digest,
        contract: snapshot.content.render.contract.clone(),
        started: now,
    };
    let event = match component.versions.route_start {
        Some(from) => {
            EventReason::UpgradeStarted.with(format!("going from {from} to {}", to.version))
        }
        None => EventReason::InstallStarted.with(format!("installing {}", to.version)),
    };
    let mut hop = Hop {
        from: component.versions.route_start.cloned(),
        baseline: next.baseline.map(|stored| stored.digest),
        taken_over: preflight.taken_over.clone(),
        leftovers,
        never_rolls_back: desired.bundle.upgrade.rollback == RollbackRule::Never,
        ..Hop::new(Purpose::Advance, to, desired.target_digest, tasks)
    };
    carry_over_from_halted_hop(component, &mut hop);
    record.hop = Some(hop);
    hop::record_migration_start(&mut record, now);
    planner.commit_with(record, Some(snapshot.clone()), vec![event]);
}

/// What a halted hop did to the cluster still holds for the hop that replaces it.
pub(super) fn carry_over_from_halted_hop(component: &ComponentView, hop: &mut Hop) {
    let Some(record @ Record { hop: Some(halted), .. }) = component.record() else { return };
    hop.taken_over.extend(halted.taken_over.iter().cloned());
    hop.rollback_barrier = rollback::barrier(record, halted);
    if component.versions.migration_floor != component.versions.installed {
        hop.floor = component.versions.migration_floor.cloned();
    }
}

/// The objects that an earlier hop dropped and could not prune yet.
fn leftovers(record: &Record, next: &NextHop) -> BTreeSet<ObjectId> {
    match (&record.hop, next.healthy) {
        (Some(halted), _) if halted.purpose != Purpose::Uninstall => halted.leftovers.clone(),
        (_, Some(healthy)) if record.unpruned => {
            record.inventory.iter().filter(|id| !healthy.content.has(id)).cloned().collect()
        }
        _ => BTreeSet::new(),
    }
}

/// A source is pinned only once it has passed preflight, so that a broken upload can be fixed.
fn pin(record: &mut Record, next: &NextHop, rendered: &RenderResult) {
    let location = next.desired.bundle.source.at(next.version).location();
    record.pins.retain(|pin| pin.location != location || pin.version != *next.version);
    record.pins.push(Pin {
        location,
        version: next.version.clone(),
        digest: rendered.digest,
        metadata: rendered.metadata_digest,
    });
}
