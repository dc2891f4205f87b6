//! The one loop around the planner, which the operator, `stanchion plan` and the simulator share.
//!
//! Call [`advance`], carry out the [`Work`] that it gives in any order, hand each [`WorkResult`] to
//! [`deliver`], and advance again.

mod log;
pub mod spans;

use jiff::Timestamp;
use stanchion_api::{Fault, InstallationStatus, meta::Owner};

use crate::{
    decision::{ComponentReport, Decision},
    event::Event,
    reconcile::{self, InstallationDecisions},
    state::{InstallationKey, ObservedState, PreparationKey, World, in_namespace_mut},
    step::{Preparation, PreparationResult, Step, StepOutcome},
};

/// What one Installation does next.
#[derive(Debug)]
pub struct Round {
    pub key: InstallationKey,
    /// Counts as running until its result is delivered. A preparation may be dropped once
    /// [`ObservedState::is_preparing`] denies it.
    pub work: Vec<Work>,
    /// By component, for those of which enough has been read.
    pub reports: Vec<(String, ComponentReport)>,
    /// `None` while too little is known to replace the old status.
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
    /// With the Events to publish once the step has succeeded.
    Step(Step, Vec<Event>),
    Preparation(Box<PreparationKey>, Preparation),
}

#[derive(Debug)]
pub enum WorkResult {
    Step(Result<StepOutcome, Fault>),
    Preparation(Box<PreparationKey>, Box<Result<PreparationResult, Fault>>),
}

/// Plans the Installations of one namespace, and marks the work that is decided as running.
pub fn advance(world: &mut World, namespace: &str, now: Timestamp) -> Vec<Round> {
    for installation in in_namespace_mut(world, namespace) {
        installation.prepare_for_planning();
    }
    let mut rounds = Vec::new();
    for InstallationDecisions { key, decisions, status } in reconcile::plan(world, namespace, now) {
        let (work, reports) = (Vec::new(), Vec::new());
        let mut round = Round { key, work, reports, status, wake: None, timed: false };
        for (component, decision) in decisions {
            let owner = round.key.owner(&component);
            if let Some(observed) = observed_mut(world, &owner) {
                log::decision(&owner, observed, &decision);
                start(&mut round, owner, observed, decision, now);
            }
        }
        rounds.push(round);
    }
    rounds
}

fn start(
    round: &mut Round,
    owner: Owner,
    observed: &mut ObservedState,
    decision: Decision,
    now: Timestamp,
) {
    let mut add = |request| round.work.push(Work { owner: owner.clone(), request });
    if let Some(step) = decision.step {
        observed.start_step(&step);
        add(WorkRequest::Step(step, decision.events));
    }
    observed.start_preparations(&decision.preparations);
    for (key, work) in decision.preparations {
        if let Some(preparation) = work {
            add(WorkRequest::Preparation(Box::new(key), preparation));
        }
    }

    observed.timed = decision.timed;
    round.timed |= decision.timed;
    round.wake =
        [round.wake, decision.wake, observed.expire_retries(now)].into_iter().flatten().min();
    round.reports.extend(decision.report.map(|report| (owner.component, report)));
}

/// Takes in the result of a piece of work.
pub fn deliver(world: &mut World, owner: &Owner, result: WorkResult, now: Timestamp) {
    let Some(observed) = observed_mut(world, owner) else { return };
    match result {
        WorkResult::Step(result) => observed.finish_step(result, now),
        WorkResult::Preparation(key, result) => observed.finish_preparation(&key, *result, now),
    }
}

pub fn observed<'a>(world: &'a World, owner: &Owner) -> Option<&'a ObservedState> {
    world.get(&InstallationKey::from(owner))?.components.get(&owner.component)
}

fn observed_mut<'a>(world: &'a mut World, owner: &Owner) -> Option<&'a mut ObservedState> {
    world.get_mut(&InstallationKey::from(owner))?.components.get_mut(&owner.component)
}
