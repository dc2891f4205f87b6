//! Plays one history, and checks the invariants all along.

use std::{collections::BTreeSet, sync::Arc};

use stanchion_api::{Reason, meta::OwnerLabels};
use stanchion_model::ObjectId;

use super::{
    invariants::Invariants,
    platform::{Edit, INSTALLATIONS, Platform},
    software::{Shelf, Software},
};
use crate::simulator::{Luck, Simulator, key};

#[derive(Clone, Debug)]
pub enum Event {
    /// All in one `kubectl apply`.
    Edit(Vec<Edit>),
    /// So many pieces of work end, in an order that `order` picks, and then one has `luck`.
    Run {
        steps: u8,
        order: u8,
        luck: Luck,
    },
    /// Jobs end, or else timeouts run out.
    Wait,
    /// The operator does all that it can.
    Settle,
    DeleteJobs,
    /// The target is away for so many pieces of work.
    Outage(u8),
    Retry,
    Approve,
}

pub struct Player {
    pub simulator: Simulator,
    pub platform: Platform,
    invariants: Invariants,
    retries: u32,
    /// A refusal, a timeout or the loss of a Job is not repeated, and an edit may catch a hop before
    /// or after a task. So a process that missed one of those may rightly end otherwise.
    has_raced: bool,
}

impl Player {
    pub fn new(software: Vec<Software>) -> Self {
        let simulator = Simulator::new(Arc::new(Shelf(software.clone())));
        let platform = Platform::new(software);
        let mut player =
            Self { simulator, platform, invariants: <_>::default(), retries: 0, has_raced: false };
        player.edit(&[]);
        player
    }

    pub fn play(&mut self, event: &Event) {
        match *event {
            Event::Edit(ref edits) => self.edit(edits),
            Event::Run { steps, order, luck } => {
                for step in 0..usize::from(steps) {
                    self.tick(usize::from(order) * (step + 1) / 3, Luck::Fine);
                }
                self.has_raced |= luck == Luck::Refusal;
                self.tick(order.into(), luck);
            }
            Event::Wait => {
                self.has_raced = true;
                self.simulator.wait(true);
                self.check();
            }
            Event::Settle => {
                self.settle_beside_a_restart();
                self.assert_a_restart_changes_nothing();
            }
            Event::DeleteJobs => {
                for id in self.simulator.cluster.running_jobs() {
                    self.has_raced = true;
                    self.simulator.cluster.delete(&id);
                }
                self.simulator.plan();
                self.check();
            }
            Event::Outage(steps) => {
                self.simulator.set_away(true);
                (0..steps).for_each(|_| self.tick(0, Luck::Fine));
                self.simulator.set_away(false);
            }
            Event::Retry => {
                self.retries += 1;
                for key in INSTALLATIONS.map(key) {
                    self.simulator.annotate(&key, "stanchion.dev/retry", &self.retries.to_string());
                }
                self.invariants.read_plan(&self.simulator);
            }
            Event::Approve => {
                for key in INSTALLATIONS.map(key) {
                    let plan = self.simulator.statuses.get(&key).and_then(|it| it.plan.clone());
                    if let Some(plan) = plan {
                        self.simulator.annotate(&key, "stanchion.dev/approved-plan", &plan.hash);
                    }
                }
            }
        }
    }

    pub fn edit(&mut self, edits: &[Edit]) {
        self.has_raced |= self.simulator.is_busy();
        edits.iter().for_each(|edit| self.platform.edit(*edit));
        for (number, key) in INSTALLATIONS.map(key).into_iter().enumerate() {
            let (mut new, old) =
                (self.platform.resolved(number), self.simulator.installations.get(&key));
            if old.is_none_or(|old| old.spec != new.spec || old.deleting != new.deleting) {
                new.annotations = old.map(|old| old.annotations.clone()).unwrap_or_default();
                self.simulator.apply(key, new);
            }
        }
        self.invariants.read_plan(&self.simulator);
    }

    fn tick(&mut self, choice: usize, luck: Luck) {
        if self.simulator.tick(choice, luck) {
            self.check();
        }
    }

    fn check(&mut self) {
        self.invariants.check(&mut self.simulator, &self.platform);
    }

    pub fn settle(&mut self) {
        self.simulator.settle_with(|simulator| self.invariants.check(simulator, &self.platform));
    }

    /// Settles, and so does a copy of the cluster whose operator restarts now. Both must end alike.
    fn settle_beside_a_restart(&mut self) {
        let before = self.simulator.cluster.objects.clone();
        let mut fork = self.simulator.fork();
        fork.settle();
        self.settle();
        let outcome = |simulator: &Simulator| {
            let objects = simulator.cluster.objects.iter().filter(|(id, _)| !id.kind.is_job());
            let objects = objects.map(|(id, live)| {
                (id.to_string(), before.get(id).is_some_and(|old| old.uid == live.uid))
            });
            let components = simulator.statuses.values().flat_map(|status| &status.components);
            let components = components.map(|it| (it.name.clone(), it.version.clone(), it.reason));
            (Vec::from_iter(objects), Vec::from_iter(components))
        };
        if !std::mem::take(&mut self.has_raced) {
            assert_eq!(outcome(&fork), outcome(&self.simulator), "a restart changes the outcome");
        }
    }

    /// The faults stop and the spec is made valid. Then it must arrive or say what it needs, and a
    /// new process must agree and write nothing.
    pub fn finish(&mut self) {
        let all = 0..self.platform.software.len();
        let valid = all.flat_map(|index| [Edit::Typo(index, None), Edit::Suspend(index, false)]);
        let open = [0, 1].map(|installation| Edit::Manual { installation, manual: false });
        self.edit(&Vec::from_iter(valid.chain(open)));
        self.settle();
        self.assert_arrived_or_stalled();
        self.assert_a_restart_changes_nothing();
    }

    pub fn assert_a_restart_changes_nothing(&self) {
        let mut fork = self.simulator.fork();
        fork.settle_with(|fork| {
            for (told, before) in fork.statuses.values().zip(self.simulator.statuses.values()) {
                for (told, before) in told.components.iter().zip(&before.components) {
                    // What failed to render or to pass preflight is tried again, and says so.
                    let is_stored = matches!(
                        before.reason,
                        Reason::Ready | Reason::RolledBack | Reason::MigrationFailed
                    );
                    let waits = before.reason == Reason::DependencyNotReady
                        && before.message.contains("to be healthy");
                    assert!(
                        !(is_stored || waits) || told.reason == before.reason,
                        "{before:?} becomes {told:?}"
                    );
                    assert_eq!(told.health, before.health, "{before:?} becomes {told:?}");
                }
            }
        });
        assert_eq!(fork.cluster.writes, self.simulator.cluster.writes, "a new process writes");
        for (told, before) in fork.statuses.values().zip(self.simulator.statuses.values()) {
            assert_eq!(told.components.len(), before.components.len());
            for (told, before) in told.components.iter().zip(&before.components) {
                assert_eq!(told, before, "a new process tells another story");
            }
            assert_eq!(told.plan, before.plan, "a new process has another plan");
        }
        if self.reasons().iter().all(|reason| *reason == Reason::Ready) {
            assert_eq!(fork.cluster.renders, self.simulator.cluster.renders, "it renders at rest");
        }
    }

    fn reasons(&self) -> Vec<Reason> {
        let components = self.simulator.statuses.values().flat_map(|status| &status.components);
        components.map(|component| component.reason).collect()
    }

    fn assert_arrived_or_stalled(&self) {
        let (statuses, reasons) = (&self.simulator.statuses, self.reasons());
        for (key, status) in statuses {
            assert_eq!(status.observed_generation, self.simulator.installations[key].generation);
        }
        let is_anyone_stalled = reasons.iter().any(|reason| reason.is_stalled());
        for reason in &reasons {
            let waits = matches!(reason, Reason::DependencyNotReady | Reason::DeletionBlocked);
            let is_final = *reason == Reason::Ready || reason.is_stalled();
            assert!(is_final || waits && is_anyone_stalled, "it is stuck: {statuses:#?}");
        }
        if !is_anyone_stalled {
            let wanted =
                self.platform.listed().flat_map(|(it, entry)| self.platform.wanted(it, entry));
            let wanted: BTreeSet<ObjectId> = wanted.map(|object| object.id()).collect();
            let objects = self.simulator.cluster.objects.iter();
            let managed = objects.filter(|(id, live)| {
                matches!(live.owner_labels, OwnerLabels::Managed(_)) && !id.kind.is_job()
            });
            assert_eq!(BTreeSet::from_iter(managed.map(|(id, _)| id.clone())), wanted);
        }
    }
}
