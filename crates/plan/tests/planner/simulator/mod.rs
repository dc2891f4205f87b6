//! An operator process and a cluster, in memory. The process runs the real driver and planner.

mod cluster;
mod executor;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

pub use cluster::{Change, Cluster, Source};
use jiff::{SignedDuration, Timestamp};
use stanchion_api::{
    BundleSpec, InstallationSpec, InstallationStatus, Reason,
    state::{BundleLocation, Origin},
};
use stanchion_model::{Digest, Version};
use stanchion_plan::{
    ClusterIdentity, DesiredState, Freshness, InstallationKey, ResolvedComponent,
    ResolvedInstallation, ResolvedReferences, Step, World,
    driver::{self, Work, WorkRequest},
    simulate::{SimulatedPlan, Simulation},
    status,
};

pub const NAMESPACE: &str = "system";

/// Longer than any timeout or back-off.
const AGE: SignedDuration = SignedDuration::from_secs(700);

pub fn key(name: &str) -> InstallationKey {
    InstallationKey { namespace: NAMESPACE.into(), name: name.into() }
}

/// An Installation as the operator would read it. `find` gives the Bundles.
pub fn resolve(
    spec: InstallationSpec,
    find: impl Fn(&str) -> Option<Arc<BundleSpec>>,
) -> ResolvedInstallation {
    let components = spec.components.iter().map(|component| {
        let name = component.bundle.as_deref().unwrap_or(&component.name);
        let origin = Origin { bundle: name.to_owned(), place: BundleLocation::OwnNamespace };
        let bundle = find(name).filter(|_| component.source.is_none()).map(|it| (origin, it));
        let desired = if bundle.is_some() || component.source.is_some() {
            DesiredState::new(
                &spec,
                component,
                ResolvedReferences { bundle, ..ResolvedReferences::default() },
            )
        } else {
            Err(Reason::BundleNotFound.persistent(format!("there is no Bundle {name}")))
        };
        (component.name.to_string(), ResolvedComponent { spec: component.clone(), desired })
    });
    ResolvedInstallation {
        generation: 0,
        annotations: BTreeMap::new(),
        deleting: false,
        policy: spec.deletion_policy,
        target: ClusterIdentity { uid: "cluster".into(), version: Version::new(1, 34, 0) },
        approval_digest: Digest::of_json(&spec),
        operator: None,
        components: components.collect(),
        spec,
    }
}

/// What befalls the next piece of work. `landed`: it took effect all the same.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Luck {
    Fine,
    /// It fails with a fault that passes.
    Hiccup {
        landed: bool,
    },
    /// It is refused.
    Refusal,
    /// The operator dies.
    Restart {
        landed: bool,
    },
}

enum Pending {
    Read(InstallationKey),
    Work(Box<Work>),
}

pub struct Simulator {
    pub cluster: Cluster,
    /// As stored in the cluster.
    pub installations: BTreeMap<InstallationKey, Arc<ResolvedInstallation>>,
    pub statuses: BTreeMap<InstallationKey, InstallationStatus>,
    /// The work that was started since this was last emptied.
    pub started: Vec<Work>,
    /// The target does not answer.
    pub is_away: bool,
    world: World,
    pending: Vec<Pending>,
    /// The Installations whose status waits for some component's step to end.
    withheld: BTreeSet<InstallationKey>,
    now: Timestamp,
}

impl Simulator {
    pub fn new(source: Arc<dyn Source>) -> Self {
        Self::on(Cluster::new(source), BTreeMap::new(), Timestamp::UNIX_EPOCH)
    }

    fn on(
        cluster: Cluster,
        installations: BTreeMap<InstallationKey, Arc<ResolvedInstallation>>,
        now: Timestamp,
    ) -> Self {
        let (statuses, world) = Default::default();
        let (started, pending, withheld) = Default::default();
        let is_away = false;
        let mut new = Self {
            cluster,
            installations,
            statuses,
            started,
            world,
            pending,
            withheld,
            is_away,
            now,
        };
        new.restart();
        new
    }

    /// A copy of the cluster, with a new operator process.
    pub fn fork(&self) -> Self {
        let fork = Self::on(self.cluster.clone(), self.installations.clone(), self.now);
        Self { statuses: self.statuses.clone(), ..fork }
    }

    /// A fork in which the writes that are under way have landed, if there are any.
    pub fn with_writes_landed(&self) -> Option<Self> {
        let mut fork = self.fork();
        for pending in &self.pending {
            if let Pending::Work(work) = pending
                && matches!(work.request, WorkRequest::Step(..))
            {
                fork.cluster.answer(&work.owner, work.request.clone());
            }
        }
        (fork.cluster.writes != self.cluster.writes).then_some(fork)
    }

    pub fn restart(&mut self) {
        self.world = self.installations.keys().map(|key| (key.clone(), <_>::default())).collect();
        self.pending = self.installations.keys().cloned().map(Pending::Read).collect();
    }

    /// Creates or edits an Installation.
    pub fn apply(&mut self, key: InstallationKey, mut resolved: ResolvedInstallation) {
        resolved.generation = self.installations.get(&key).map_or(1, |old| old.generation + 1);
        self.installations.insert(key.clone(), Arc::new(resolved));
        self.read_again(key);
    }

    pub fn annotate(&mut self, key: &InstallationKey, name: &str, value: &str) {
        let resolved = Arc::make_mut(self.installations.get_mut(key).unwrap());
        resolved.annotations.insert(name.into(), value.into());
        self.read_again(key.clone());
    }

    /// Cuts the operator off from the target, or lets it through again.
    pub fn set_away(&mut self, is_away: bool) {
        self.is_away = is_away;
        for key in Vec::from_iter(self.installations.keys().cloned()) {
            self.read_again(key);
        }
    }

    fn read_again(&mut self, key: InstallationKey) {
        let state = self.world.entry(key.clone()).or_default();
        if state.freshness == Freshness::Current {
            state.freshness = Freshness::Reading;
        }
        self.pending.retain(|pending| !matches!(pending, Pending::Read(other) if *other == key));
        self.pending.push(Pending::Read(key));
    }

    /// Whether any hop or step is under way.
    pub fn is_busy(&self) -> bool {
        let mut hops = self.cluster.records.values().filter_map(|record| record.hop.as_ref());
        hops.any(|hop| !hop.halted) || self.with_writes_landed().is_some()
    }

    /// Whether the operator has nothing under way for a component, and so is up to date on it.
    pub fn is_idle(&self, key: &InstallationKey, component: &str) -> bool {
        let is_withheld = self.withheld.contains(key);
        self.pending.iter().all(|pending| match pending {
            Pending::Read(other) => other != key,
            Pending::Work(work) if is_withheld => InstallationKey::from(&work.owner) != *key,
            Pending::Work(work) => work.owner != key.owner(component),
        })
    }

    /// Ends one of the pieces of work under way, and plans. Says whether there was any.
    pub fn tick(&mut self, choice: usize, luck: Luck) -> bool {
        if self.pending.is_empty() {
            return false;
        }
        match self.pending.remove(choice % self.pending.len()) {
            Pending::Read(key) => self.read(&key),
            Pending::Work(work) => self.carry_out(*work, luck),
        }
        if matches!(luck, Luck::Restart { .. }) {
            self.restart();
        }
        self.plan();
        true
    }

    /// Lets Jobs end and back-offs run out, and else, if asked, timeouts too.
    pub fn wait(&mut self, times_out: bool) {
        if !self.cluster.end_jobs() && times_out && !self.is_away {
            let all = self.world.values_mut().flat_map(|state| state.components.values_mut());
            all.for_each(|observed| _ = observed.count_time(AGE));
        }
        self.now += AGE;
        self.plan();
    }

    /// Runs until time no longer changes anything. `watch` is called after every step.
    pub fn settle_with(&mut self, mut watch: impl FnMut(&mut Self)) {
        let mut quiet = 0;
        for _ in 0..100 {
            let writes = self.cluster.writes;
            let mut steps = 0;
            while self.tick(0, Luck::Fine) {
                watch(self);
                steps += 1;
                assert!(steps < 1_000, "it never rests: {:#?}", self.statuses);
            }
            quiet = if self.cluster.writes == writes { quiet + 1 } else { 0 };
            if quiet == 4 {
                return;
            }
            self.wait(quiet > 1);
            watch(self);
        }
        panic!("it never stops writing: {:#?}", self.statuses);
    }

    pub fn settle(&mut self) {
        self.settle_with(|_| {});
    }

    fn read(&mut self, key: &InstallationKey) {
        let (resolved, state) = (&self.installations[key], self.world.get_mut(key).unwrap());
        if self.is_away {
            state.freshness = Freshness::Unreadable;
            let fault = Reason::TargetUnreachable.transient("the target is away");
            let status =
                status::unreadable(self.statuses.get(key), &fault, resolved.generation, self.now);
            self.statuses.insert(key.clone(), status);
        } else {
            state.set_resolved(resolved.clone(), self.cluster.recorded(key));
        }
    }

    fn carry_out(&mut self, Work { owner, request }: Work, luck: Luck) {
        let on_hub = matches!(
            request,
            WorkRequest::Step(
                Step::ReadRecord
                    | Step::ReadSnapshot(_)
                    | Step::Commit { .. }
                    | Step::CopyRecord { .. }
                    | Step::DeleteRecord,
                _
            )
        );
        let luck = if self.is_away && !on_hub { Luck::Hiccup { landed: false } } else { luck };
        let fault = match luck {
            Luck::Refusal if !on_hub => Reason::ApplyFailed.persistent("a policy refuses it"),
            _ => Reason::TargetUnreachable.transient("no answer"),
        };
        let answer = match luck {
            Luck::Fine => self.cluster.answer(&owner, request),
            Luck::Hiccup { landed: true } | Luck::Restart { landed: true } => {
                self.cluster.answer(&owner, request.clone());
                executor::failure(request, fault)
            }
            _ => executor::failure(request, fault),
        };
        driver::deliver(&mut self.world, &owner, answer, self.now);
    }

    pub fn plan(&mut self) {
        for (id, version) in self.cluster.take_watch_events() {
            let all = self.world.values_mut().flat_map(|state| state.components.values_mut());
            all.for_each(|observed| _ = observed.on_watch_event(&id, version.as_deref()));
        }
        let mut namespaces = Vec::from_iter(self.world.keys().map(|key| key.namespace.clone()));
        namespaces.dedup();
        for namespace in namespaces {
            for round in driver::advance(&mut self.world, &namespace, self.now) {
                self.started.extend(round.work.iter().cloned());
                self.pending.extend(round.work.into_iter().map(Box::new).map(Pending::Work));
                match round.status {
                    Some(_) => self.withheld.remove(&round.key),
                    None => self.withheld.insert(round.key.clone()),
                };
                self.statuses.extend(round.status.map(|status| (round.key.clone(), status)));
            }
        }
        self.pending.retain(|pending| match pending {
            Pending::Work(work) => match &work.request {
                WorkRequest::Preparation(preparation_key, _) => {
                    driver::observed(&self.world, &work.owner)
                        .is_some_and(|observed| observed.is_preparing(preparation_key))
                }
                WorkRequest::Step(..) => true,
            },
            Pending::Read(_) => true,
        });
    }

    /// What `stanchion plan` would be told of each Installation of [`NAMESPACE`].
    pub fn simulated_plans(&self) -> BTreeMap<InstallationKey, SimulatedPlan> {
        let mut cluster = self.cluster.clone();
        let mut world = World::new();
        for (key, resolved) in &self.installations {
            world
                .entry(key.clone())
                .or_default()
                .set_resolved(resolved.clone(), cluster.recorded(key));
        }
        let mut simulation = Simulation::new(world, NAMESPACE, self.now);
        loop {
            let questions = simulation.advance();
            if questions.is_empty() {
                assert_eq!(cluster.writes, self.cluster.writes, "a plan has written");
                let keys = self.installations.keys();
                return keys.map(|key| (key.clone(), simulation.result(key))).collect();
            }
            for Work { owner, request } in questions {
                simulation.deliver(&owner, cluster.answer(&owner, request));
            }
        }
    }
}
