//! Runs the planner to its end, and stops only for the work that must be real.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use stanchion_api::{Ignore, PlanStatus, PlanStep, Reason, Risk, meta::Owner, state::Purpose};
use stanchion_model::{Manifest, Object};

use super::{fake_executor::FakeExecutor, result::SimulatedPlan};
use crate::{
    decision::ComponentReport,
    driver::{self, Work, WorkRequest, WorkResult},
    spec::window::{self, Opening},
    state::{InstallationKey, ObservedState, PreparationStage, World, in_namespace},
    status,
    step::{Preparation, PreparationResult, Step},
    view::NamespaceView,
};

/// A bound on the rounds in which all components take a step, in case the planner never rests.
const ROUNDS: usize = 100_000;

pub struct Simulation {
    world: World,
    namespace: String,
    now: Timestamp,
    rounds: usize,
    executor: FakeExecutor,
    /// The work for the fake executor. It runs once no real work is open.
    queued: Vec<Work>,
    /// Each `status.plan` as it stood before the first simulated hop.
    plans: Option<BTreeMap<InstallationKey, PlanStatus>>,
    waits: Vec<(Owner, ComponentReport)>,
    /// Each component's last report.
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
            executor: FakeExecutor::default(),
            queued: Vec::new(),
            plans: None,
            waits: Vec::new(),
            reports: BTreeMap::new(),
            warnings: BTreeMap::new(),
        }
    }

    /// Goes on until it needs real work, which changes nothing: reads, renders and dry runs. The
    /// caller delivers all results before the next call. With no work given, the simulation is over.
    pub fn advance(&mut self) -> Vec<Work> {
        while self.rounds < ROUNDS {
            self.rounds += 1;
            let real = self.plan_once();
            if !real.is_empty() {
                return real;
            }
            if !self.run_queued() && !self.open_gates() {
                break;
            }
        }
        Vec::new()
    }

    pub fn observed(&self, owner: &Owner) -> Option<&ObservedState> {
        driver::observed(&self.world, owner)
    }

    /// A component's `drift.ignore`, and its Bundle's.
    pub fn drift_ignore(&self, owner: &Owner) -> Vec<Ignore> {
        let namespace = NamespaceView::new(&self.world, &self.namespace);
        let component = namespace.components.iter().find(|it| it.owner == *owner);
        component.map(|it| it.drift_ignore()).unwrap_or_default()
    }

    /// Gives a live object the owner labels that it would have when `remover` comes to it.
    pub fn correct_for_remover(&self, remover: &Owner, live: &mut Object) {
        self.executor.cluster.correct_for_remover(remover, live);
    }

    /// The CRDs that would have been applied by now.
    pub fn applied_crds(&self) -> Vec<Manifest> {
        self.executor.cluster.crds.values().cloned().collect()
    }

    pub fn deliver(&mut self, owner: &Owner, mut result: WorkResult) {
        match &mut result {
            WorkResult::Step(Ok(outcome)) => self.executor.note_real_step(owner, outcome),
            WorkResult::Step(Err(_)) => {}
            WorkResult::Preparation(_, result) => {
                if let Ok(PreparationResult::Preflighted(findings)) = &mut **result {
                    self.executor.correct_real_preflight(owner, findings);
                    self.executor.log(owner).may_recreate = self.allows(owner, Risk::Recreate);
                }
            }
        }
        driver::deliver(&mut self.world, owner, result, self.now);
    }

    pub fn result(&self, key: &InstallationKey) -> SimulatedPlan {
        let is_own = |owner: &Owner| InstallationKey::from(owner) == *key;
        let plan = self.plans.as_ref().and_then(|plans| plans.get(key));
        let mut steps = plan.map(|plan| plan.steps.clone()).unwrap_or_default();
        // `status.plan` lacks a prune that was put off, and the rest of some hops in progress.
        for (owner, log) in self.executor.logs.iter().filter(|(owner, _)| is_own(owner)) {
            for hop in log.removing() {
                let to = (hop.purpose != Purpose::Uninstall).then_some(&hop.to.version);
                if !steps.iter().any(|it| it.component == owner.component && it.to.as_ref() == to) {
                    steps.push(status::plan_step(&owner.component, hop.from.as_ref(), to));
                }
            }
        }
        let with_hop = |step: PlanStep| {
            let log = self.executor.logs.get(&key.owner(&step.component));
            let hop = log.and_then(|log| log.find(step.to.as_ref(), &self.executor.snapshots));
            (step, hop)
        };

        let waits = self.waits.iter().filter(|(owner, _)| is_own(owner));
        let obstacles = self.reports.iter().filter(|(owner, it)| is_own(owner) && !it.ready);
        let mut warnings = self.warnings.get(key).cloned().unwrap_or_default();
        for (owner, text) in self.executor.warnings.iter().filter(|(owner, _)| is_own(owner)) {
            warnings.push((owner.component.clone(), text.clone()));
        }
        SimulatedPlan {
            hash: plan.map(|plan| plan.hash.clone()),
            steps: steps.into_iter().map(with_hop).collect(),
            waits: waits.map(|(owner, it)| (owner.component.clone(), it.clone())).collect(),
            obstacles: obstacles.map(|(owner, it)| (owner.component.clone(), it.clone())).collect(),
            warnings,
        }
    }

    pub fn allows(&self, owner: &Owner, risk: Risk) -> bool {
        let state = self.world.get(&InstallationKey::from(owner));
        let listed = state.and_then(|it| it.resolved.as_ref()?.components.get(&owner.component));
        listed.is_some_and(|listed| listed.allows(risk))
    }

    /// Gives the new work that must be real, and queues the rest.
    fn plan_once(&mut self) -> Vec<Work> {
        self.reports.clear();
        let mut real = Vec::new();
        for round in driver::advance(&mut self.world, &self.namespace, self.now) {
            let mut warnings = Vec::new();
            for component in round.status.into_iter().flat_map(|status| status.components) {
                warnings
                    .extend(component.warnings.into_iter().map(|it| (component.name.clone(), it)));
            }
            self.warnings.insert(round.key.clone(), warnings);
            for (name, report) in round.reports {
                self.reports.insert(round.key.owner(&name), report);
            }

            for work in round.work {
                if let WorkRequest::Preparation(key, Preparation::Render(request)) = &work.request
                    && !matches!(key.stage, PreparationStage::Claims { .. })
                {
                    self.executor.log(&work.owner).render_request = Some(*request.clone());
                }
                if self.must_be_real(&work) {
                    real.push(work);
                } else {
                    self.queued.push(work);
                }
            }
        }
        real
    }

    fn must_be_real(&self, Work { owner, request }: &Work) -> bool {
        match request {
            WorkRequest::Preparation(_, it) => self.executor.needs_real_preparation(owner, it),
            WorkRequest::Step(step, _) => {
                let state = self.world.get(&InstallationKey::from(owner));
                let record = self.observed(owner).and_then(ObservedState::record);
                let resolved = state.and_then(|state| state.resolved.as_ref());
                resolved.is_some_and(|it| self.executor.needs_real_step(it, record, step))
            }
        }
    }

    /// Says whether any work ended.
    fn run_queued(&mut self) -> bool {
        let mut queued = std::mem::take(&mut self.queued);
        if self.plans.is_none() {
            if queued.iter().any(|work| self.may_change_the_plan(work)) {
                (queued, self.queued) =
                    queued.into_iter().partition(|work| self.may_change_the_plan(work));
            } else {
                self.plans = Some(self.current_plans());
            }
        }

        let mut has_run = false;
        for Work { owner, request } in queued {
            let Some(observed) = driver::observed(&self.world, &owner) else { continue };
            let result = match request {
                WorkRequest::Step(step, _) => {
                    let Some(outcome) = self.executor.run(&owner, observed.record(), &step) else {
                        continue;
                    };
                    WorkResult::Step(Ok(outcome))
                }
                WorkRequest::Preparation(key, Preparation::Preflight(request)) => {
                    WorkResult::Preparation(
                        key,
                        Box::new(Ok(FakeExecutor::preflight(&owner, &request))),
                    )
                }
                WorkRequest::Preparation(..) => continue,
            };
            driver::deliver(&mut self.world, &owner, result, self.now);
            has_run = true;
        }
        has_run
    }

    /// Whether work starts no hop and comes before the plan is final, as when a record turns out to
    /// be of another cluster, or a component to be renamed.
    fn may_change_the_plan(&self, work: &Work) -> bool {
        let WorkRequest::Step(step, _) = &work.request else { return false };
        let Some(record) = self.observed(&work.owner).and_then(ObservedState::record) else {
            return matches!(step, Step::CopyRecord { .. });
        };
        if record.active_hop().is_some() {
            let namespace = NamespaceView::new(&self.world, &self.namespace);
            return namespace
                .renames
                .iter()
                .any(|it| namespace.components[it.old].owner == work.owner);
        }
        step.record().is_none_or(|next| next.active_hop().is_none())
    }

    /// Approves what awaits approval, or else lets the time pass until a window opens. Says whether
    /// it did either.
    fn open_gates(&mut self) -> bool {
        let plans = self.current_plans();
        let (mut has_approved, mut openings) = (false, Vec::new());
        for (owner, report) in &self.reports {
            let key = InstallationKey::from(owner);
            let resolved = self.world.get_mut(&key).and_then(|state| state.resolved.as_mut());
            let (Some(resolved), Some(plan)) = (resolved, plans.get(&key)) else { continue };
            match report.reason {
                Reason::AwaitingApproval => {
                    let annotations = &mut Arc::make_mut(resolved).annotations;
                    let before =
                        annotations.insert("stanchion.dev/approved-plan".into(), plan.hash.clone());
                    has_approved |= before.as_ref() != Some(&plan.hash);
                }
                Reason::OutsideWindow => {
                    if let Ok(Opening::At(time)) = window::next(&resolved.spec.windows, self.now) {
                        openings.push(time);
                    }
                }
                _ => continue,
            }
            if !self.waits.iter().any(|(who, why)| who == owner && why.reason == report.reason) {
                self.waits.push((owner.clone(), report.clone()));
            }
        }
        if has_approved {
            return true;
        }
        let Some(opening) = openings.into_iter().min() else { return false };
        self.now = opening;
        true
    }

    fn current_plans(&self) -> BTreeMap<InstallationKey, PlanStatus> {
        let namespace = NamespaceView::new(&self.world, &self.namespace);
        let plan = |key: &InstallationKey| {
            status::plan_status(&namespace, namespace.components_of(&key.name))
        };
        let keys = in_namespace(&self.world, &self.namespace).map(|(key, _)| key);
        keys.filter_map(|key| Some((key.clone(), plan(key)?))).collect()
    }
}
