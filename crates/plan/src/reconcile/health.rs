//! `status.components[].health`: the health of what runs now, whatever the component waits for.

use std::cmp::Reverse;

use stanchion_api::{
    ComponentHealth,
    observation::{Health, Observation},
    state::{Hop, Record, Task},
};

use super::planner::ComponentPlanner;
use crate::{
    state::{LiveCache, RetryKey},
    view::health_problem,
};

/// With why it is not healthy.
type Assessment = (ComponentHealth, String);

/// `None` until the objects have been read.
pub(super) fn assess(planner: &mut ComponentPlanner) -> Option<Assessment> {
    let component = planner.component;
    let unknown = |why: &str| Some((ComponentHealth::Unknown, why.to_owned()));
    let assessment = match component.record() {
        None if planner.observed.record_is_fresh => return unknown("nothing is installed"),
        None => None,
        Some(record) if record.cluster != component.cluster() => {
            return unknown("its record is of another cluster");
        }
        Some(record) => match record.active_hop() {
            Some(hop) if !component.policy.suspend => Some(in_hop(planner, hop)),
            _ => between_hops(planner, record),
        },
    };

    // While a read fails, the last observations may be out of date, and cannot show health.
    let is_read = |key: &RetryKey| {
        matches!(key, RetryKey::ReadRecord | RetryKey::ReadSnapshot | RetryKey::Observe(_))
    };
    match (assessment, planner.observed.retries.iter().find(|(key, _)| is_read(key))) {
        (None | Some((ComponentHealth::Healthy, _)), Some((_, read))) => {
            unknown(&read.fault.message)
        }
        (assessment, _) => assessment,
    }
}

fn in_hop(planner: &mut ComponentPlanner, hop: &Hop) -> Assessment {
    let changing = || (ComponentHealth::Progressing, "its objects are being changed".to_owned());
    let Some(snapshot) = hop.in_place().and_then(|it| planner.observed.snapshots.get(&it)) else {
        return changing();
    };
    let diff_target = planner.diff_target(snapshot);
    // A component has one cache, and the tasks that apply need it for the new render.
    let applies = matches!(hop.task(), Some(Task::ApplyPrerequisites { .. } | Task::Apply { .. }));
    let is_waiting = planner.observed.task.waiting_for.is_some();
    if !applies && (planner.cache(&diff_target).is_some() || is_waiting) {
        planner.observe_all(&diff_target);
    }
    match planner.cache(&diff_target) {
        Some(cache) if cache.is_complete() => worst(cache, ComponentHealth::Progressing),
        _ => changing(),
    }
}

fn between_hops(planner: &mut ComponentPlanner, record: &Record) -> Option<Assessment> {
    let Some(digest) = record.running_snapshot() else {
        return Some(match record.hop {
            Some(_) => (ComponentHealth::Degraded, "it is not wholly installed".to_owned()),
            None => (ComponentHealth::Unknown, "nothing is installed".to_owned()),
        });
    };
    let snapshot = planner.load_snapshot(digest)?;
    let cache = planner.observe_all(&planner.diff_target(snapshot))?;

    // With `wait: false` no hop has seen the objects healthy, so they get the timeout to start.
    let policy = planner.component.policy;
    let is_starting = !policy.wait
        && record.hop.is_none()
        && !cache.abnormal.is_empty()
        && !planner.wait_until(record.healthy.as_ref()?.started + policy.timeout.get());
    let unready =
        if is_starting { ComponentHealth::Progressing } else { ComponentHealth::Degraded };
    Some(worst(cache, unready))
}

/// `unready` is the health of an object that is not healthy, and has not failed either.
fn worst(cache: &LiveCache, unready: ComponentHealth) -> Assessment {
    let unhealthy = cache.abnormal_objects().filter_map(|(id, observation)| {
        let why = health_problem(id, observation)?;
        Some(match observation {
            Observation::Unreadable(_) => (ComponentHealth::Unknown, why.to_owned()),
            Observation::Present(live) if matches!(live.health, Health::Failed(_)) => {
                (ComponentHealth::Degraded, format!("{id} has failed: {why}"))
            }
            Observation::Present(_) | Observation::Absent => {
                (unready, format!("{id} is not healthy: {why}"))
            }
        })
    });
    let worst = unhealthy.min_by_key(|(health, _)| Reverse(*health));
    worst.unwrap_or((ComponentHealth::Healthy, String::new()))
}
