//! Runs the planner to its end, and stops only to have questions answered.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use stanchion_api::{
    PlanStatus, PlanStep, Reason,
    meta::Owner,
    state::{Purpose, Record},
};
use stanchion_model::Manifest;

use super::{SimulatedPlan, pretend::Stage};
use crate::{
    ComponentReport, InstallationKey, ObservedState, Preparation, PreparationResult, Step, World,
    driver::{self, Work, WorkRequest, WorkResult},
    observed, outline,
    scope::Scope,
    window::{self, Opening},
};

/// A bound on the rounds in which all components take a step, in case the planner never rests.
const ROUNDS: usize = 100_000;

pub struct Simulation {
    world: World,
    namespace: String,
    now: Timestamp,
    rounds: usize,
    stage: Stage,
    /// Work that is started, and is pretended once no question is open.
    queued: Vec<Work>,
    /// The plans as they stood before the first pretended change.
    outlines: Option<BTreeMap<InstallationKey, PlanStatus>>,
    waits: Vec<(Owner, ComponentReport)>,
    /// What each component last said of itself.
    reports: BTreeMap<Owner, ComponentReport>,
    warnings: BTreeMap<InstallationKey, Vec<(String, String)>>,
}

impl Simulation {
    pub fn new(world: World, namespace: &str, now: Timestamp) -> Self {
        Self {
            world,
            namespace: namespace.to_owned(),
            now,
            rounds: 0,
            stage: Stage::default(),
            queued: Vec::new(),
            outlines: None,
            waits: Vec::new(),
            reports: BTreeMap::new(),
            warnings: BTreeMap::new(),
        }
    }

    /// Goes on until it needs what only the cluster or a source can tell: work that changes nothing.
    /// All of it must be answered before the next call. With no question left, it is over.
    pub fn advance(&mut self) -> Vec<Work> {
        while self.rounds < ROUNDS {
            self.rounds += 1;
            let questions = self.decide();
            if !questions.is_empty() {
                return questions;
            }
            if !self.pretend() && !self.open_gates() {
                break;
            }
        }
        Vec::new()
    }

    pub fn observed(&self, owner: &Owner) -> Option<&ObservedState> {
        driver::observed(&self.world, owner)
    }

    /// The CRDs that would have been applied by now.
    pub fn definitions(&self) -> Vec<Manifest> {
        self.stage.definitions()
    }

    pub fn answer(&mut self, owner: &Owner, mut answer: WorkResult) {
        match &mut answer {
            WorkResult::Step(Ok(outcome)) => self.stage.read(owner, outcome),
            WorkResult::Step(Err(_)) => {}
            WorkResult::Preparation(_, result) => {
                if let Ok(PreparationResult::Preflighted(findings)) = &mut **result {
                    self.stage.amend(owner, findings);
                }
            }
        }
        driver::deliver(&mut self.world, owner, answer, self.now);
    }

    pub fn forecast(&self, key: &InstallationKey) -> SimulatedPlan {
        let plan = self.outlines.as_ref().and_then(|outlines| outlines.get(key));
        let mut steps = plan.map(|plan| plan.steps.clone()).unwrap_or_default();
        // Such as a prune that an earlier plan had to put off, or the rest of a hop under way.
        for (owner, hop) in self.stage.removals() {
            let to = (hop.purpose != Purpose::Uninstall).then_some(&hop.to.version);
            let is_listed =
                |step: &PlanStep| step.component == owner.component && step.to.as_ref() == to;
            if InstallationKey::from(owner) == *key && !steps.iter().any(is_listed) {
                steps.push(outline::step(&owner.component, hop.from.as_ref(), to));
            }
        }
        let steps = steps.into_iter().map(|step| {
            let simulated_hop =
                self.stage.simulated_hop(&key.owner(&step.component), step.to.as_ref());
            (step, simulated_hop)
        });
        let own = |owner: &Owner, report: &ComponentReport| {
            (InstallationKey::from(owner) == *key)
                .then(|| (owner.component.clone(), report.clone()))
        };
        let unready = self.reports.iter().filter(|(_, report)| !report.ready);
        let warnings = self.warnings.get(key).into_iter().flatten().cloned();
        let remarks =
            self.stage.remarks.iter().filter(|(owner, _)| InstallationKey::from(owner) == *key);
        let remarks = remarks.map(|(owner, text)| (owner.component.clone(), text.clone()));
        SimulatedPlan {
            hash: plan.map(|plan| plan.hash.clone()),
            steps: steps.collect(),
            waits: self.waits.iter().filter_map(|(owner, report)| own(owner, report)).collect(),
            obstacles: unready.filter_map(|(owner, report)| own(owner, report)).collect(),
            warnings: warnings.chain(remarks).collect(),
        }
    }

    /// Gives the questions among the new work, and queues the rest.
    fn decide(&mut self) -> Vec<Work> {
        self.reports.clear();
        let mut questions = Vec::new();
        for round in driver::advance(&mut self.world, &self.namespace, self.now) {
            let components = round.status.into_iter().flat_map(|status| status.components);
            let warnings = components.flat_map(|component| {
                let name = component.name;
                component.warnings.into_iter().map(move |warning| (name.clone(), warning))
            });
            self.warnings.insert(round.key.clone(), warnings.collect());
            let reports = round.reports.into_iter();
            self.reports.extend(reports.map(|(name, report)| (round.key.owner(&name), report)));
            for work in round.work {
                if let WorkRequest::Preparation(preparation_key, Preparation::Render(recipe)) =
                    &work.request
                    && !matches!(preparation_key.stage, observed::Stage::Claims { .. })
                {
                    self.stage.renders(&work.owner, recipe);
                }
                if self.must_ask(&work) { &mut questions } else { &mut self.queued }.push(work);
            }
        }
        questions
    }

    fn must_ask(&self, Work { owner, request }: &Work) -> bool {
        match request {
            WorkRequest::Preparation(_, preparation) => self.stage.must_prepare(owner, preparation),
            WorkRequest::Step(step, _) => {
                let subject = self.world.get(&InstallationKey::from(owner));
                let both = subject.and_then(|it| it.resolved.as_ref()).zip(self.observed(owner));
                both.is_some_and(|(resolved, seen)| self.stage.must_read(resolved, seen, step))
            }
        }
    }

    /// Says whether anything moved.
    fn pretend(&mut self) -> bool {
        let mut queued = std::mem::take(&mut self.queued);
        if self.outlines.is_none() {
            if queued.iter().any(|work| self.settles(work)) {
                (queued, self.queued) = queued.into_iter().partition(|work| self.settles(work));
            } else {
                self.outlines = Some(self.outline());
            }
        }
        let mut moved = false;
        for Work { owner, request } in queued {
            let Some(seen) = driver::observed(&self.world, &owner) else { continue };
            let answer = match request {
                // A held hop polls for ever, so its step gets no answer.
                WorkRequest::Step(step, _) => {
                    self.stage.carry_out(&owner, seen, &step).map(Ok).map(WorkResult::Step)
                }
                WorkRequest::Preparation(preparation_key, Preparation::Preflight(trial)) => {
                    Some(WorkResult::Preparation(
                        preparation_key,
                        Box::new(Ok(self.stage.try_out(&owner, &trial))),
                    ))
                }
                WorkRequest::Preparation(..) => None,
            };
            if let Some(answer) = answer {
                driver::deliver(&mut self.world, &owner, answer, self.now);
                moved = true;
            }
        }
        moved
    }

    /// Whether work starts no hop, and may yet change the plan, as when a record turns out to be of
    /// another cluster, or a component to be renamed.
    fn settles(&self, work: &Work) -> bool {
        let WorkRequest::Step(step, _) = &work.request else { return false };
        let is_active = |record: &Record| record.hop.as_ref().is_some_and(|hop| !hop.halted);
        let Some(record) = self.observed(&work.owner).and_then(ObservedState::record) else {
            return matches!(step, Step::CopyRecord { .. });
        };
        if is_active(record) {
            let scope = Scope::new(&self.world, &self.namespace);
            return scope
                .renames
                .iter()
                .any(|rename| scope.members[rename.old].owner == work.owner);
        }
        step.record().is_none_or(|next| !is_active(next))
    }

    /// Approves what awaits approval, or else lets the time pass until a window opens.
    fn open_gates(&mut self) -> bool {
        let (outlines, mut approved, mut opening) = (self.outline(), false, None);
        for (owner, report) in &self.reports {
            let key = InstallationKey::from(owner);
            let resolved = self.world.get_mut(&key).and_then(|subject| subject.resolved.as_mut());
            match (report.reason, resolved.zip(outlines.get(&key))) {
                (Reason::AwaitingApproval, Some((resolved, plan))) => {
                    let annotations = &mut Arc::make_mut(resolved).annotations;
                    let before =
                        annotations.insert("stanchion.dev/approved-plan".into(), plan.hash.clone());
                    approved |= before.as_ref() != Some(&plan.hash);
                }
                (Reason::OutsideWindow, Some((resolved, _))) => {
                    if let Ok(Opening::At(time)) = window::next(&resolved.spec.windows, self.now) {
                        opening = opening.into_iter().chain([time]).min();
                    }
                }
                _ => continue,
            }
            if !self.waits.iter().any(|(who, why)| who == owner && why.reason == report.reason) {
                self.waits.push((owner.clone(), report.clone()));
            }
        }
        if let Some(opening) = opening.filter(|_| !approved) {
            self.now = opening;
        }
        approved || opening.is_some()
    }

    fn outline(&self) -> BTreeMap<InstallationKey, PlanStatus> {
        let scope = Scope::new(&self.world, &self.namespace);
        let firsts = (0..scope.members.len()).filter(|&index| scope.family(index).start == index);
        let plan = |first: usize| {
            let key = InstallationKey::from(&scope.members[first].owner);
            Some((key, outline::plan(&scope, scope.family(first))?))
        };
        firsts.filter_map(plan).collect()
    }
}
