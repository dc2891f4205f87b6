//! The one loop around the planner, which the operator, `stanchion plan` and the simulator share.
//!
//! Call [`advance`], carry out the [`Work`] that it gives in any order, hand each [`Answer`] to
//! [`deliver`], and advance again.

use jiff::Timestamp;
use stanchion_api::{Fault, InstallationStatus, mark::Owner};

use crate::{
    Aim, Key, Notice, Observed, Outcome, Preparation, Prepared, Report, Step, World, world,
};

/// What one Installation does next.
#[derive(Debug)]
pub struct Round {
    pub key: Key,
    /// Counted as under way until it is answered. A preparation may be dropped once
    /// [`Observed::is_preparing`] denies it.
    pub work: Vec<Work>,
    /// By component, for those that have something true to say.
    pub reports: Vec<(String, Report)>,
    /// `None` while the old status is the truest there is.
    pub status: Option<InstallationStatus>,
    /// When to advance again, if nothing happens before.
    pub wake: Option<Timestamp>,
    /// Whether some component counts time toward its timeout, by [`Observed::spend`].
    pub timed: bool,
}

#[derive(Clone, Debug)]
pub struct Work {
    pub owner: Owner,
    pub request: Request,
}

#[derive(Clone, Debug)]
pub enum Request {
    /// With the Events to publish once it has succeeded.
    Step(Step, Vec<Notice>),
    Preparation(Box<Aim>, Preparation),
}

#[derive(Debug)]
pub enum Answer {
    Step(Result<Outcome, Fault>),
    Preparation(Box<Aim>, Box<Result<Prepared, Fault>>),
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
            let step = decision.step.map(|step| Request::Step(step, decision.notices));
            let preparations = (decision.aims.into_iter())
                .filter_map(|(aim, what)| Some(Request::Preparation(Box::new(aim), what?)));
            let requests = step.into_iter().chain(preparations);
            round.work.extend(requests.map(|request| Work { owner: owner.clone(), request }));
        }
        rounds.push(round);
    }
    rounds
}

/// Takes in the result of a piece of work.
pub fn deliver(world: &mut World, owner: &Owner, answer: Answer, now: Timestamp) {
    let Some(seen) = observed_mut(world, owner) else { return };
    match answer {
        Answer::Step(result) => seen.finished(result, now),
        Answer::Preparation(aim, result) => seen.prepared(&aim, *result, now),
    }
}

pub fn observed<'a>(world: &'a World, owner: &Owner) -> Option<&'a Observed> {
    world.get(&Key::from(owner))?.components.get(&owner.component)
}

fn observed_mut<'a>(world: &'a mut World, owner: &Owner) -> Option<&'a mut Observed> {
    world.get_mut(&Key::from(owner))?.components.get_mut(&owner.component)
}
