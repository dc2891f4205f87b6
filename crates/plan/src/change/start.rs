//! Writes a new hop into the record.

use std::collections::BTreeSet;

use stanchion_api::{
    RollbackRule,
    state::{Hop, Pin, PlanStart, Purpose, Record, Revision, Task},
};
use stanchion_model::Digest;

use super::{Leg, itinerary, preflight::Clearance, sources};
use crate::{DesiredState, EventReason, RenderResult, component, hop, turn::Turn};

/// A component whose name is all that changed needs no render: any hop starts by marking its objects.
pub(super) fn after_rename(turn: &mut Turn, desired: &DesiredState) {
    let Some(record) = turn.me.record() else { return };
    let tidy = |healthy| {
        Hop::new(Purpose::DeferredPrune, healthy, desired.target_digest, vec![Task::Prune])
    };
    turn.commit(
        Record { hop: record.healthy.clone().map(tidy), ..record.clone() },
        None,
        Vec::new(),
    );
}

/// Records the hop, with all that it will do, before it does any of it.
pub(super) fn begin(turn: &mut Turn, leg: &Leg, rendered: &RenderResult, clearance: Clearance) {
    if !turn.is_free() {
        return;
    }
    let (me, desired) = (turn.me, leg.desired);
    let mut record = me.record().cloned().unwrap_or_default();
    let rollback_barrier = record.hop.as_ref().and_then(|hop| hop::rollback_barrier(&record, hop));
    let replaced = record.hop.take();
    let earlier = replaced.as_ref().filter(|hop| hop.purpose != Purpose::Uninstall);
    let leftovers = match (earlier, leg.healthy) {
        (Some(earlier), _) => earlier.leftovers.clone(),
        (None, Some(healthy)) if record.unpruned => {
            record.inventory.iter().filter(|id| !healthy.content.has(id)).cloned().collect()
        }
        (None, _) => BTreeSet::new(),
    };
    let mut taken_over = replaced.map(|hop| hop.taken_over).unwrap_or_default();
    taken_over.extend(clearance.taken_over.iter().cloned());
    record.cluster = me.resolved.target.uid.clone();
    record.placement = me.placement(desired).clone();
    record.origin = desired.origin.clone();
    record.needs = component::needs(turn);
    record.failure = None;
    record.last_revision += 1;
    // An irreversible step above the version asked for either had no effect, or is now declared
    // reversible: `barred_descent` lets no other through.
    record.ledger.reopen(|entry| !entry.reversible && entry.key.version > desired.version);
    if record.healthy.is_none() {
        record.adopted = me.installed().cloned();
    }
    if me.plan_start().is_none() {
        let digests = sources::to_approve(turn.scope, turn.index).unwrap_or_default();
        let revision = record.healthy.as_ref().map_or(0, |healthy| healthy.number);
        record.plan_start =
            Some(PlanStart { approval_digest: me.resolved.approval_digest, revision, digests });
    }
    pin(&mut record, leg, rendered);

    let snapshot = &rendered.snapshot;
    let tasks = itinerary::tasks(me, leg, &record, &snapshot.content, &clearance);
    record.inventory.extend(snapshot.content.everything().map(|manifest| manifest.id().clone()));
    record.inventory.extend(tasks.iter().filter_map(Task::job).cloned());
    record.kept.retain(|id| !record.inventory.contains(id));
    let carried = record.healthy.as_ref().map_or(Digest::of(""), |healthy| healthy.render_digest);
    let to = Revision {
        number: record.last_revision,
        version: leg.version.clone(),
        digest: rendered.digest,
        render_digest: if leg.is_last() { desired.render_digest } else { carried },
        snapshot: snapshot.digest,
        contract: snapshot.content.render.contract.clone(),
        started: turn.now,
    };
    let from = me.position().cloned();
    let notice = match &from {
        Some(from) => {
            EventReason::UpgradeStarted.with(format!("going from {from} to {}", to.version))
        }
        None => EventReason::InstallStarted.with(format!("installing {}", to.version)),
    };
    record.hop = Some(Hop {
        from,
        baseline: leg.baseline.map(|stored| stored.digest),
        taken_over,
        rollback_barrier,
        floor: itinerary::lowered_floor(me),
        leftovers,
        never_rolls_back: desired.bundle.upgrade.rollback == RollbackRule::Never,
        ..Hop::new(Purpose::Advance, to, desired.target_digest, tasks)
    });
    hop::note_intent(&mut record, turn.now);
    turn.commit(record, Some(snapshot.clone()), vec![notice]);
}

/// Bytes are pinned only once they are good enough to apply, so a broken upload can be mended.
fn pin(record: &mut Record, leg: &Leg, rendered: &RenderResult) {
    let location = leg.desired.bundle.source.at(leg.version).location();
    record.pins.retain(|pin| pin.location != location || pin.version != *leg.version);
    record.pins.push(Pin {
        location,
        version: leg.version.clone(),
        digest: rendered.digest,
        metadata: rendered.metadata_digest,
    });
}
