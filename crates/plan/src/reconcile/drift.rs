//! Between hops: observes the installed objects, and corrects their drift from the saved render.

use stanchion_api::{
    DriftMode, Phase, Reason,
    intent::{Overwrite, Write},
    observation::{Observation, Ownership},
    state::{Purpose, Record, Task},
};
use stanchion_model::{ObjectId, enumerate};

use super::planner::ComponentPlanner;
use crate::{
    decision::ComponentReport,
    event::EventReason,
    rules::self_upgrade,
    spec::{ApplyOrder, first_by},
    state::{LiveCache, RetryKey},
    step::Step,
    view::health_problem,
};

/// An object, and how it has drifted.
type Drifted<'a> = (&'a ObjectId, String);

/// Reports on the render that was last applied, as if that were the requested one. The report is
/// the first of: not ready, drift that is left, drift that keeps returning, ready.
pub(super) fn reconcile(planner: &mut ComponentPlanner) -> Option<ComponentReport> {
    let component = planner.component;
    let (record, mode) = (component.record()?, component.listed?.spec.drift.mode);
    if let Some(Ok(desired)) = component.listed.map(|listed| &listed.desired)
        && desired.bundle.drift.ignore != record.bundle_ignore
    {
        planner.commit(Record {
            bundle_ignore: desired.bundle.drift.ignore.clone(),
            ..record.clone()
        });
    }
    let snapshot = planner.load_snapshot(record.running_snapshot()?)?;
    let diff_target = planner.diff_target(snapshot);
    let corrects = mode == DriftMode::Correct && !component.policy.suspend;

    let (mut drifted, mut left) = (Vec::new(), Vec::new());
    if mode != DriftMode::Disabled
        && let Some(cache) = planner.cache(&diff_target)
    {
        for (id, observation) in cache.abnormal_objects() {
            if let Some(how) = drift(id, observation)
                && !is_changed_by_halted_hop(planner, record, cache, id)
                && !self_upgrade::may_be_rescued_by_hand(component, id)
            {
                match newer_crd(observation) {
                    Some(newer) if !component.may_downgrade_crds() => {
                        left.push(format!("{id}: it is not downgraded, since {newer}"));
                    }
                    _ => drifted.push((id, how)),
                }
            }
        }
        if corrects {
            correct(planner, record, cache, &drifted);
        }
    }

    let cache = planner.observe_all(&diff_target)?;
    let version = &record.healthy.as_ref()?.version;
    if let Some((reason, message)) = why_not_ready(planner, cache, &drifted) {
        return Some(ComponentReport::unready(Phase::Degraded, reason, message));
    }
    if !corrects {
        left.extend(drifted.iter().map(|(id, how)| format!("{id}: {how}")));
    }
    if !left.is_empty() {
        let message = format!("drift is left as it is: {}", enumerate(left));
        return Some(ComponentReport::ready(Reason::DriftDetected, message));
    }
    if let Some(message) = returning_drift(planner) {
        return Some(ComponentReport::ready(Reason::DriftContested, message));
    }
    let state = if component.policy.wait { "healthy" } else { "applied" };
    Some(ComponentReport::ready(Reason::Ready, format!("{version} is {state}")))
}

/// How an object has drifted. A Job is never corrected, nor an object that another component owns.
fn drift(id: &ObjectId, observation: &Observation) -> Option<String> {
    match observation {
        _ if id.kind.is_job() => None,
        Observation::Absent => Some("deleted".to_owned()),
        Observation::Present(live) if !matches!(live.ownership, Ownership::Other(_)) => {
            live.drift.as_ref().map(ToString::to_string)
        }
        Observation::Present(_) | Observation::Unreadable(_) => None,
    }
}

fn newer_crd(observation: &Observation) -> Option<&str> {
    if let Observation::Present(live) = observation { live.newer_crd.as_deref() } else { None }
}

/// Whether a halted hop may have changed an object on purpose. Correcting that would start the old
/// version on half-migrated data, or undo half of an apply.
fn is_changed_by_halted_hop(
    planner: &mut ComponentPlanner,
    record: &Record,
    cache: &LiveCache,
    id: &ObjectId,
) -> bool {
    let Some(hop) = record.hop.as_ref().filter(|hop| !hop.is_applied()) else { return false };
    let mut targets = hop.started().filter_map(Task::action).filter_map(|action| action.changes());
    if targets.any(|target| target.may_match(id, &record.placement.namespace)) {
        return true;
    }
    // What the hops before this one changed is no longer known.
    if hop.rollback_barrier.is_some() || hop.baseline.is_none() {
        return true;
    }
    if !hop.has_begun_applying() {
        return false;
    }
    let running = cache.diff_target.snapshot.content.get(id);
    hop.purpose == Purpose::Uninstall
        || planner.load_snapshot(hop.to.snapshot).is_none_or(|to| to.content.get(id) != running)
}

fn correct(
    planner: &mut ComponentPlanner,
    record: &Record,
    cache: &LiveCache,
    drifted: &[Drifted],
) {
    let backoffs = &planner.observed.drift_backoffs;
    let due = drifted.iter().filter(|&&(id, _)| {
        planner.is_due(&RetryKey::Apply(id.clone()))
            && backoffs.get(id).is_none_or(|backoff| planner.wait_until(backoff.next_correction()))
    });
    let due = first_by(due.collect(), |(id, _)| ApplyOrder::of(id));

    let manifests = due.iter().filter_map(|(id, _)| cache.diff_target.snapshot.content.get(id));
    let write = |manifest| Write {
        manifest,
        previous: None,
        overwrite: Overwrite::Unmarked,
        recreate: false,
        run: None,
    };
    let writes = Vec::from_iter(manifests.cloned().map(write));
    if writes.is_empty() {
        return;
    }
    let list = enumerate(due.iter().map(|(id, how)| format!("{id} ({how})")));
    let (diff_target, namespace) = (cache.diff_target.clone(), record.placement.namespace.clone());
    let event = EventReason::DriftCorrected.with(format!("repaired {list}"));
    planner.request_with(Step::Apply { diff_target, writes, namespace }, vec![event]);
}

/// The first of: a correction that fails, an object that is unreadable or another component's, an
/// object that is unhealthy.
fn why_not_ready(
    planner: &ComponentPlanner,
    cache: &LiveCache,
    drifted: &[Drifted],
) -> Option<(Reason, String)> {
    for &(id, _) in drifted {
        if let Some(fault) = planner.observed.fault(&RetryKey::Apply(id.clone())) {
            return Some((fault.reason, format!("drift cannot be repaired: {}", fault.message)));
        }
    }
    for (id, observation) in cache.abnormal_objects() {
        if let Observation::Unreadable(fault) = observation {
            return Some((fault.reason, fault.message.clone()));
        }
        if let Observation::Present(live) = observation
            && let Ownership::Other(owner) = &live.ownership
            && !id.kind.is_namespace()
        {
            let message = format!("{id} now belongs to {owner}; remove it from one of the two");
            return Some((Reason::OwnershipConflict, message));
        }
    }
    if !planner.component.policy.wait {
        return None;
    }
    cache.abnormal_objects().find_map(|(id, observation)| {
        let why = health_problem(id, observation)?;
        Some((Reason::Unhealthy, format!("{id} is not healthy: {why}")))
    })
}

fn returning_drift(planner: &mut ComponentPlanner) -> Option<String> {
    let mut backoffs = planner.observed.drift_backoffs.iter();
    let (id, backoff) = backoffs.find(|(_, backoff)| backoff.is_slowing(planner.now))?;
    planner.wait_until(backoff.expires());
    let how = backoff.drift.as_ref().map_or("deleted".to_owned(), ToString::to_string);
    Some(format!(
        "{id} keeps drifting ({how}), so its repairs are slowed; stop that, or add the field to drift.ignore"
    ))
}
