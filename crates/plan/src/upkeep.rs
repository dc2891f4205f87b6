//! Between hops: watches health, and repairs drift from the saved render.

use stanchion_api::{
    DriftMode, Phase, Reason,
    intent::{Overwrite, Write},
    observation::{Observation, Ownership},
    state::{Purpose, Record, Task},
};
use stanchion_model::{ObjectId, enumerate};

use crate::{
    ComponentReport, DiffTarget, EventReason, Step, itself,
    member::ailment,
    observed::{Slot, View},
    turn::Turn,
    wave::{Wave, first_by},
};

/// Reports on the render last applied, as if that were the one asked for.
pub(crate) fn maintain(turn: &mut Turn) -> Option<ComponentReport> {
    let record = turn.me.record()?;
    let mode = turn.me.listed?.spec.drift.mode;
    let snapshot = turn.snapshot(record.running_snapshot()?)?;
    let diff_target = turn.diff_target(snapshot);
    let mut drifted = Vec::new();
    if let Some(view) = turn.view(&diff_target).filter(|_| mode != DriftMode::Disabled) {
        drifted.extend(
            view.troubles().filter_map(|(id, observation)| Some((id, drift(id, observation)?))),
        );
        drifted.retain(|(id, _)| !is_disturbed(turn, record, &diff_target, id));
        drifted.retain(|(id, _)| !itself::may_be_rescued(turn.me, id));
        if mode == DriftMode::Correct && !turn.me.is_suspended() {
            repair(turn, record, view, &drifted);
        }
    }
    let view = turn.look(&diff_target)?;
    let version = &record.healthy.as_ref()?.version;
    let reported = mode == DriftMode::Report || turn.me.is_suspended();
    let found = (reported && !drifted.is_empty()).then(|| {
        let list = enumerate(drifted.iter().map(|(id, how)| format!("{id}: {how}")));
        ComponentReport::ready(Reason::DriftDetected, format!("drift is left as it is: {list}"))
    });
    let state = if turn.me.waits() { "healthy" } else { "applied" };
    let well = ComponentReport::ready(Reason::Ready, format!("{version} is {state}"));
    Some(trouble(turn, view, &drifted).or(found).or_else(|| contest(turn)).unwrap_or(well))
}

/// How an object has drifted. A Job is never repaired, and another component's object never fought over.
fn drift(id: &ObjectId, observation: &Observation) -> Option<String> {
    match observation {
        _ if id.kind.is_job() => None,
        Observation::Absent => Some("deleted".to_owned()),
        Observation::Present(seen) if !matches!(seen.ownership, Ownership::Other(_)) => {
            seen.drift.as_ref().map(ToString::to_string)
        }
        Observation::Present(_) | Observation::Unreadable(_) => None,
    }
}

/// Whether a halted hop has changed an object on purpose. Repairing it would start the old version
/// on half-migrated data, or undo half of an apply.
fn is_disturbed(turn: &mut Turn, record: &Record, diff_target: &DiffTarget, id: &ObjectId) -> bool {
    let Some(hop) = record.hop.as_ref().filter(|hop| !hop.is_applied()) else { return false };
    let mut targets = hop.started().filter_map(Task::action).filter_map(|action| action.changes());
    targets.any(|target| target.may_match(id, &record.placement.namespace))
        // What the hops before this one did is no longer known.
        || hop.rollback_barrier.is_some()
        || hop.baseline.is_none()
        || (hop.purpose == Purpose::Uninstall && hop.has_begun_applying())
        || (hop.has_begun_applying()
            && turn.snapshot(hop.to.snapshot).is_none_or(|to| to.content.get(id) != diff_target.snapshot.content.get(id)))
}

fn repair(turn: &mut Turn, record: &Record, view: &View, drifted: &[(&ObjectId, String)]) {
    let seen = turn.seen;
    let due = drifted.iter().filter(|(id, _)| {
        turn.is_due(&Slot::Write((*id).clone()))
            && seen.fights.get(id).is_none_or(|fight| turn.reached(fight.next_repair()))
    });
    let due = first_by(due.collect(), |(id, _)| Wave::of(id));
    let manifests =
        due.iter().filter_map(|(id, _)| view.diff_target.snapshot.content.get(id).cloned());
    let writes: Vec<_> = manifests
        .map(|manifest| Write {
            manifest,
            overwrite: Overwrite::Unmarked,
            recreate: false,
            run: None,
        })
        .collect();
    if !writes.is_empty() {
        let list = enumerate(due.iter().map(|(id, how)| format!("{id} ({how})")));
        let step = Step::Apply {
            diff_target: view.diff_target.clone(),
            writes,
            namespace: record.placement.namespace.clone(),
        };
        turn.offer(step, vec![EventReason::DriftCorrected.with(format!("repaired {list}"))]);
    }
}

/// What keeps the component from being ready.
fn trouble(turn: &Turn, view: &View, drifted: &[(&ObjectId, String)]) -> Option<ComponentReport> {
    let degraded =
        |reason, message: String| ComponentReport::unready(Phase::Degraded, reason, message);
    let unrepaired = drifted.iter().find_map(|(id, _)| turn.fault(&Slot::Write((*id).clone())));
    let unrepaired = unrepaired.map(|fault| {
        degraded(fault.reason, format!("drift cannot be repaired: {}", fault.message))
    });
    let lost = view.troubles().find_map(|(id, observation)| match observation {
        Observation::Unreadable(fault) => Some(degraded(fault.reason, fault.message.clone())),
        Observation::Present(seen) if !id.kind.is_namespace() => match &seen.ownership {
            Ownership::Other(owner) => Some(degraded(
                Reason::OwnershipConflict,
                format!("{id} now belongs to {owner}; remove it from one of the two"),
            )),
            _ => None,
        },
        _ => None,
    });
    let ailing = view.troubles().filter(|_| turn.me.waits()).find_map(|(id, observation)| {
        Some(degraded(
            Reason::Unhealthy,
            format!("{id} is not healthy: {}", ailment(id, observation)?),
        ))
    });
    unrepaired.or(lost).or(ailing)
}

fn contest(turn: &mut Turn) -> Option<ComponentReport> {
    let (id, fight) = turn.seen.fights.iter().find(|(_, fight)| fight.is_on(turn.now))?;
    turn.reached(fight.ends());
    let how = fight.over.as_ref().map_or("deleted".to_owned(), ToString::to_string);
    let message = format!(
        "{id} keeps drifting ({how}), so its repairs are slowed; stop that, or add the field to drift.ignore"
    );
    Some(ComponentReport::ready(Reason::DriftContested, message))
}
