//! The one loop around the planner, which the operator, `stanchion plan` and the simulator share.
//!
//! Call [`advance`], carry out the [`Work`] that it gives in any order, hand each [`WorkResult`] to
//! [`deliver`], and advance again.

use jiff::Timestamp;
use stanchion_api::{Fault, InstallationStatus, meta::Owner};

use crate::{
    ComponentReport, Event, InstallationKey, ObservedState, Preparation, PreparationKey,
    PreparationResult, Step, StepOutcome, World, world,
};

/// What one Installation does next.
#[derive(Debug)]
pub struct Round {
    pub key: InstallationKey,
    /// Counted as under way until it is answered. A preparation may be dropped once
    /// [`ObservedState::is_preparing`] denies it.
    pub work: Vec<Work>,
    /// By component, for those that have something true to say.
    pub reports: Vec<(String, ComponentReport)>,
    /// `None` while the old status is the truest there is.
    pub status: Option<InstallationStatus>,
    /// When to advance again, if nothing happens before.
    pub wake: Option<Timestamp>,
    /// Whether some component counts time toward its timeout, by [`ObservedState::count_time`].
    pub timed: bool,
}

#[derive(Clone, Debug)]
pub struct Work {
    pub owner: Owner,
    pub request: WorkRequest,
}

#[derive(Clone, Debug)]
pub enum WorkRequest {
    /// With the Events to publish once it has succeeded.
    Step(Step, Vec<Event>),
    Preparation(Box<PreparationKey>, Preparation),
}

#[derive(Debug)]
pub enum WorkResult {
    Step(Result<StepOutcome, Fault>),
    Preparation(Box<PreparationKey>, Box<Result<PreparationResult, Fault>>),
}

/// Plans the Installations of one namespace, and starts what is decided.
pub fn advance(world: &mut World, namespace: &str, now: Timestamp) -> Vec<Round> {
    world::in_namespace_mut(world, namespace).for_each(|subject| subject.tidy());
    let mut rounds = Vec::new();
    for crate::Plan { key, decisions, status } in crate::plan(world, namespace, now) {
        let (work, reports) = (Vec::new(), Vec::new());
        let mut round = Round { key, work, reports, status, wake: None, timed: false };
        for (component, decision) in decisions {
            let owner = round.key.owner(&component);
            let Some(seen) = observed_mut(world, &owner) else { continue };
            seen.start(&decision);
            let wakes = [round.wake, decision.wake, seen.expire_setbacks(now)];
            round.wake = wakes.into_iter().flatten().min();
            round.timed |= decision.timed;
            round.reports.extend(decision.report.map(|report| (component, report)));
            let step = decision.step.map(|step| WorkRequest::Step(step, decision.events));
            let preparations =
                (decision.preparations.into_iter()).filter_map(|(preparation_key, what)| {
                    Some(WorkRequest::Preparation(Box::new(preparation_key), what?))
                });
            let requests = step.into_iter().chain(preparations);
            round.work.extend(requests.map(|request| Work { owner: owner.clone(), request }));
        }
        rounds.push(round);
    }
    rounds
}

/// Takes in the result of a piece of work.
pub fn deliver(world: &mut World, owner: &Owner, answer: WorkResult, now: Timestamp) {
    let Some(seen) = observed_mut(world, owner) else { return };
    match answer {
        WorkResult::Step(result) => seen.finished(result, now),
        WorkResult::Preparation(preparation_key, result) => {
            seen.prepared(&preparation_key, *result, now)
        }
    }
}

pub fn observed<'a>(world: &'a World, owner: &Owner) -> Option<&'a ObservedState> {
    world.get(&InstallationKey::from(owner))?.components.get(&owner.component)
}

fn observed_mut<'a>(world: &'a mut World, owner: &Owner) -> Option<&'a mut ObservedState> {
    world.get_mut(&InstallationKey::from(owner))?.components.get_mut(&owner.component)
}
