//! From a wish to a recorded hop: render, preflight, and everything that can make it wait.

pub(crate) mod gate;
pub(crate) mod itinerary;
mod ownership;
pub(crate) mod preflight;

use stanchion_api::{
    Fault, Phase, Reason, Retry,
    snapshot::Inputs,
    state::{Departure, Hop, Pin, Place, Purpose, Record, Revision},
};
use stanchion_model::{Digest, Version};

use self::preflight::{Clearance, Verdict};
use crate::{
    Aim, Desired, Notice, Preparation, Recipe, Rendered, Report, Step, Stored, component, handover,
    hop,
    observed::{Candidate, Slot, Stage},
    rewrite,
    turn::Turn,
};

/// The hop that is being prepared.
pub(crate) struct Leg<'a> {
    pub desired: &'a Desired,
    pub version: &'a Version,
    /// The snapshot that is wholly in place, if one is.
    pub baseline: Option<&'a Stored>,
    /// The snapshot of the healthy revision.
    pub healthy: Option<&'a Stored>,
    /// The snapshot whose values were last applied, or were about to be.
    pub previous: Option<&'a Stored>,
    /// The snapshot that a halted hop was applying.
    pub halted: Option<&'a Stored>,
}

impl Leg<'_> {
    pub fn is_last(&self) -> bool {
        *self.version == self.desired.version
    }
}

/// Finds out what version another installer left, which is where the route starts.
pub(crate) fn survey(turn: &mut Turn) -> Option<Report> {
    let placement = turn.me.asked()?.placement.clone();
    turn.offer(Step::Survey { placement, provider: turn.me.provider().cloned() }, Vec::new());
    let looking =
        || Report::unready(Phase::Pending, Reason::Progressing, "looking for what is installed");
    Some(turn.fault(&Slot::Survey).map_or_else(looking, |fault| Report::of(fault, Phase::Pending)))
}

pub(crate) fn pursue(turn: &mut Turn) -> Option<Report> {
    let me = turn.me;
    let desired = me.desired()?;
    let version = turn.scope.next_stop(turn.index)?;
    let phase = if me.installed().is_some() { Phase::Upgrading } else { Phase::Installing };
    let preparing = Report::unready(phase, Reason::Progressing, format!("preparing {version}"));

    let Some(leg) = leg(turn, desired, version) else { return Some(preparing) };

    // A hop that stopped only to render again has been through the gates.
    let resumes =
        me.halted_hop().is_some_and(|hop| hop.goal == desired.goal && hop::is_between_renders(hop));
    let unready = gate::dependencies(turn, &leg).filter(|_| !resumes);
    if unready.is_some() && !handover::is_awaited(turn.scope, turn.index) {
        return unready;
    }
    let needs_approval = itinerary::due(me, &leg).iter().any(|migration| migration.needs_approval);
    // What was cut short half-way is not left like that until the next window.
    let is_disruptive = me.installed().is_some()
        && (me.halted_hop().is_none()
            || me.record().is_some_and(|record| record.failure.is_some()));
    let closed = || gate::consent(turn, needs_approval, is_disruptive).filter(|_| !resumes);
    let closed = unready.clone().or_else(closed);

    let stage = if closed.is_some() { Stage::Preview } else { Stage::Start };
    let candidate = turn.aim_at(aim(turn, version, stage)?);
    let outcome = match render(turn, &leg, candidate) {
        Ok(Some(rendered)) if unready.is_none() => {
            match preflight::run(turn, &leg, rendered, candidate) {
                Verdict::Cleared(clearance) if closed.is_none() && turn.scope.is_known(me) => {
                    begin(turn, &leg, rendered, clearance);
                    Ok(())
                }
                Verdict::Cleared(_) | Verdict::Pending => Ok(()),
                Verdict::Refused(fault) => Err(fault),
            }
        }
        other => other.map(drop),
    };
    let refused = outcome.err().map(|fault| Report::of(&fault, Phase::Pending));
    Some(unready.or(refused).or(closed).unwrap_or(preparing))
}

fn leg<'a>(turn: &mut Turn<'a>, desired: &'a Desired, version: &'a Version) -> Option<Leg<'a>> {
    let record = turn.me.record();
    let healthy =
        record.and_then(|record| record.healthy.as_ref()).map(|revision| revision.snapshot);
    let halted = turn.me.halted_hop();
    let baseline = halted.map_or(healthy, Hop::in_place);
    let mut load = |digest: Option<Digest>| {
        digest.map_or(Some(None), |digest| turn.snapshot(digest).map(Some))
    };
    let previous = load(healthy.or(halted.map(|hop| hop.to.snapshot)))?;
    let halted = load(halted.map(|hop| hop.to.snapshot))?;
    let (baseline, healthy) = (load(baseline)?, load(healthy)?);
    Some(Leg { desired, version, baseline, healthy, previous, halted })
}

pub(crate) fn aim(turn: &Turn, version: &Version, stage: Stage) -> Option<Aim> {
    let after_revision = turn.me.record().map_or(0, |record| record.last_revision);
    Some(Aim {
        attempt: turn.me.attempt()?,
        access: turn.me.asked().and_then(|asked| asked.access),
        retry: turn.me.retry(),
        version: version.clone(),
        after_revision,
        is_upgrade: turn.me.installed().is_some(),
        stage,
    })
}

/// Whether a preparation may start: none is under way, and none failed too recently or for good.
fn may_prepare(turn: &mut Turn, candidate: Option<&Candidate>) -> bool {
    candidate.is_none_or(|candidate| {
        let due = |setback: &crate::observed::Setback| {
            setback.fault.retry != Retry::Never && turn.reached(setback.due)
        };
        !candidate.busy && candidate.setback.as_ref().is_none_or(due)
    })
}

fn render<'a>(
    turn: &mut Turn,
    leg: &Leg,
    candidate: Option<&'a Candidate>,
) -> Result<Option<&'a Rendered>, Fault> {
    if let Some(rendered) = candidate.and_then(|candidate| candidate.rendered.as_ref()) {
        return Ok(Some(rendered));
    }
    if may_prepare(turn, candidate) {
        let (me, desired) = (turn.me, leg.desired);
        let source = desired.bundle.source.at(leg.version);
        let pin = me.record().and_then(|record| record.pin(&source.location(), leg.version));
        let declared = desired.digest.filter(|_| leg.is_last());
        let digest = declared
            .or_else(|| desired.bundle.release(leg.version)?.digest)
            .or(pin.map(|pin| pin.digest));
        turn.decision.preparation = Some(Preparation::Render(Box::new(Recipe {
            place: desired.origin.as_ref().map_or(Place::OwnNamespace, |origin| origin.place),
            version: leg.version.clone(),
            metadata_digest: pin
                .filter(|pin| Some(pin.digest) == digest)
                .and_then(|pin| pin.metadata),
            placement: me.placement(desired).clone(),
            provider: desired.bundle.provider.clone(),
            inputs: inputs(turn, leg),
            is_upgrade: me.installed().is_some(),
            previous: leg.healthy.into_iter().chain(leg.halted).cloned().collect(),
            source,
            digest,
        })));
    }
    candidate
        .and_then(|candidate| candidate.setback.as_ref())
        .map_or(Ok(None), |setback| Err(setback.fault.clone()))
}

/// New values arrive with the last hop. Stops on the way get those last applied, rewritten.
fn inputs(turn: &Turn, leg: &Leg) -> Inputs {
    let mut inputs = leg.desired.inputs.clone();
    if leg.is_last() {
        return inputs;
    }
    if let Some(before) = leg.previous.map(|stored| &stored.content.inputs) {
        inputs.values = before.values.clone();
        inputs.patches = before.patches.clone();
        inputs.secrets.extend(&before.secrets);
        // A variable that only the new spec sets may be one that the stop needs too.
        if let Some(variables) = &before.variables {
            inputs.variables.get_or_insert_default().extend(variables.clone());
        }
    } else if let Some(values) =
        turn.seen.predecessor.as_ref().and_then(|found| found.helm_values.as_ref())
    {
        inputs.values = values.clone();
        inputs.secrets.add_values(values);
    }
    rewrite::apply(&mut inputs.values, &leg.desired.bundle.migrations_between(None, leg.version));
    inputs
}

/// Records the hop, with all that it will do, before it does any of it.
fn begin(turn: &mut Turn, leg: &Leg, rendered: &Rendered, clearance: Clearance) {
    if !turn.is_free() {
        return;
    }
    let (me, desired) = (turn.me, leg.desired);
    let mut record = me.record().cloned().unwrap_or_default();
    let crossed = record.hop.as_ref().and_then(|hop| hop::crossed(&record, hop));
    let mut takes = record.hop.take().map(|hop| hop.takes).unwrap_or_default();
    takes.extend(clearance.takes.iter().cloned());
    record.cluster = me.declared.target.uid.clone();
    record.placement = me.placement(desired).clone();
    record.origin = desired.origin.clone();
    record.needs = component::needs(turn);
    record.failure = None;
    record.last_revision += 1;
    // Going back undoes what is reversible. The rest is only ever left behind with the Bundle's leave.
    record.ledger.reopen(|entry| {
        entry.key.version > *if entry.reversible { leg.version } else { &desired.version }
    });
    if record.healthy.is_none() {
        record.adopted = me.installed().cloned();
    }
    if record.departure.as_ref().is_none_or(|departure| departure.basis != me.declared.basis) {
        let revision = record.healthy.as_ref().map_or(0, |healthy| healthy.number);
        record.departure = Some(Departure { basis: me.declared.basis, revision });
    }
    pin(&mut record, leg, rendered);

    let snapshot = &rendered.snapshot;
    let tasks = itinerary::tasks(me, leg, &record, &snapshot.content, &clearance);
    record.inventory.extend(snapshot.content.everything().map(|manifest| manifest.id().clone()));
    record.inventory.extend(itinerary::jobs(&tasks).cloned());
    record.kept.retain(|id| !record.inventory.contains(id));
    let carried = record.healthy.as_ref().map_or(Digest::of(""), |healthy| healthy.recipe);
    let to = Revision {
        number: record.last_revision,
        version: leg.version.clone(),
        digest: rendered.digest,
        recipe: if leg.is_last() { desired.recipe } else { carried },
        snapshot: snapshot.digest,
        contract: snapshot.content.render.contract.clone(),
        started: turn.now,
    };
    let from = me.position().cloned();
    let notice = match &from {
        Some(from) => Notice::new("UpgradeStarted", format!("going from {from} to {}", to.version)),
        None => Notice::new("InstallStarted", format!("installing {}", to.version)),
    };
    record.hop = Some(Hop {
        purpose: Purpose::Advance,
        from,
        to,
        goal: desired.goal,
        baseline: leg.baseline.map(|stored| stored.digest),
        takes,
        tasks,
        cursor: 0,
        halted: false,
        crossed,
    });
    hop::note_intent(&mut record, turn.now);
    turn.commit(record, Some(snapshot.clone()), vec![notice]);
}

/// Bytes are pinned only once they are good enough to apply, so a broken upload can be mended.
fn pin(record: &mut Record, leg: &Leg, rendered: &Rendered) {
    let location = leg.desired.bundle.source.at(leg.version).location();
    record.pins.retain(|pin| pin.location != location || pin.version != *leg.version);
    record.pins.push(Pin {
        location,
        version: leg.version.clone(),
        digest: rendered.digest,
        metadata: rendered.metadata_digest,
    });
}
