//! What must hold after every step of a history. It is judged from the simulated cluster and the
//! user's wishes, and not from what the planner believes.

use std::collections::{BTreeMap, BTreeSet};

use stanchion_api::{
    ComponentHealth, ComponentStatus, Phase, Reason,
    intent::RemovalAction,
    meta::{Owner, OwnerLabels},
    state::{Purpose, Record, StepKey, StepState, Task},
};
use stanchion_model::{Manifest, ObjectId, Version};
use stanchion_plan::{
    InstallationKey, Step,
    driver::{Work, WorkRequest},
};

use super::{
    platform::{LedgerEntry, Platform},
    software::{index_of, main_id, version},
};
use crate::simulator::{Change, Simulator};

#[derive(Default)]
pub struct Invariants {
    /// What the plan for the current spec deletes.
    planned: BTreeSet<ObjectId>,
    /// The UIDs of the objects that were there when that plan was made.
    known_to_the_plan: BTreeSet<u64>,
    /// The UIDs of the objects that some revision has arrived with.
    established: BTreeSet<u64>,
    /// By software, while it is installed.
    data: BTreeMap<usize, Data>,
}

/// The state of the data of one piece of software.
struct Data {
    /// It needs the migrations above this version.
    base: Version,
    /// The steps that may have changed it, and were not undone.
    begun: BTreeSet<(Version, usize, usize)>,
    done: BTreeSet<(Version, usize, usize)>,
}

fn step_id(key: &StepKey) -> (Version, usize, usize) {
    (key.version.clone(), index_of(&key.migration), key.step)
}

fn software_of(owner: &Owner) -> usize {
    index_of(owner.component.split('-').next().unwrap())
}

impl Invariants {
    /// Call after each edit.
    pub fn read_plan(&mut self, simulator: &Simulator) {
        // An edit cannot call back a write that is under way.
        let later = simulator.with_writes_landed();
        let simulated_plans =
            [simulator].into_iter().chain(&later).flat_map(Simulator::simulated_plans);
        let steps = simulated_plans.flat_map(|(_, forecast)| forecast.steps);
        let removed = steps
            .filter_map(|(_, simulated_hop)| simulated_hop)
            .flat_map(|simulated_hop| simulated_hop.removed);
        let deleted = removed.filter(|(_, removal_action)| {
            matches!(removal_action, RemovalAction::Delete | RemovalAction::Purge)
        });
        self.planned = deleted.map(|(id, _)| id).collect();
        self.known_to_the_plan = simulator.cluster.objects.values().map(|live| live.uid).collect();
    }

    pub fn check(&mut self, simulator: &mut Simulator, platform: &Platform) {
        for change in std::mem::take(&mut simulator.cluster.journal) {
            self.check_migrations(simulator, platform, change);
        }
        let records = &simulator.cluster.records;
        self.data.retain(|index, _| records.keys().any(|owner| software_of(owner) == *index));
        for work in std::mem::take(&mut simulator.started) {
            self.check_deletions(simulator, platform, &work);
        }
        for (index, entry) in platform.listed() {
            self.check_status(simulator, platform, index, entry);
        }
    }

    /// Judged when the step is decided, since an edit cannot call back a request in flight.
    fn check_deletions(&self, simulator: &Simulator, platform: &Platform, work: &Work) {
        let (cluster, owner) = (&simulator.cluster, &work.owner);
        let targets = match &work.request {
            WorkRequest::Step(Step::Remove(targets), _) => targets,
            WorkRequest::Step(Step::Apply { writes, .. }, _) => {
                let consents = platform.entries[software_of(owner)].as_ref();
                let consents = consents.is_some_and(|entry| entry.consents);
                return assert!(consents || !writes.iter().any(|write| write.recreate));
            }
            _ => return,
        };
        let hop = cluster.records[owner].hop.as_ref();
        // A plan takes success for granted, so it cannot list what is cleared away after a failure.
        let clears_up = hop.is_some_and(|hop| hop.purpose != Purpose::Uninstall);
        for (id, removal_action) in targets {
            if !cluster.would_delete(owner, id, *removal_action) || id.kind.is_job() {
                continue;
            }
            let uid = cluster.objects[id].uid;
            if clears_up && !self.established.contains(&uid) {
                continue;
            }
            let is_listed = self.planned.contains(id) || !self.known_to_the_plan.contains(&uid);
            assert!(is_listed, "{owner} deletes {id}, which the plan did not list");
            let mut wanted = platform.listed().flat_map(|(it, entry)| platform.wanted(it, entry));
            let lost = wanted.find(|object| cluster.victims(id).any(|it| *it == object.id()));
            assert!(lost.is_none(), "{owner} deletes {id}, though {lost:?} is asked for");
        }
    }

    fn check_migrations(&mut self, simulator: &Simulator, platform: &Platform, change: Change) {
        match change {
            Change::Began(owner, key) => {
                let data = self.data.get_mut(&software_of(&owner)).expect("data to migrate");
                assert!(!data.done.contains(&step_id(&key)), "{owner} runs {key} again");
                data.begun.insert(step_id(&key));
            }
            Change::JobSucceeded(owner, key) => {
                let data = self.data.get_mut(&software_of(&owner));
                data.into_iter().for_each(|data| _ = data.done.insert(step_id(&key)));
            }
            Change::Committed(owner, record) => {
                self.committed(simulator, platform, &owner, &record)
            }
            Change::Applied(manifest) if manifest.id().name == "main" => {
                self.runs(platform, &manifest);
            }
            Change::Applied(_) => {}
        }
    }

    fn committed(&mut self, it: &Simulator, platform: &Platform, owner: &Owner, record: &Record) {
        let index = software_of(owner);
        let arrived = record.healthy.as_ref().filter(|_| record.hop.is_none());
        if let Some(healthy) = arrived {
            let snapshot = it.cluster.snapshot(owner, healthy.snapshot).unwrap();
            let live =
                snapshot.content.objects().iter().map(|each| it.cluster.objects.get(each.id()));
            self.established.extend(live.flatten().map(|live| live.uid));
            // Until a first install has arrived, it has no data that a migration would be for.
            let (begun, done) = Default::default();
            self.data.entry(index).or_insert(Data { base: healthy.version.clone(), begun, done });
        }
        let Some(data) = self.data.get_mut(&index) else { return };
        let migrations = &platform.software[index].migrations;
        let done = record.ledger.0.iter().filter(|entry| entry.state == StepState::Done);
        data.done.extend(done.map(|entry| step_id(&entry.key)));
        // A Bundle promises that applying an older version undoes what is reversible.
        let going = record.hop.as_ref().filter(|hop| hop.purpose != Purpose::Uninstall);
        let applying = going.filter(|hop| matches!(hop.task(), Some(Task::Apply { .. })));
        if let Some(to) = applying.map(|hop| &hop.to).or(arrived) {
            let stays = |(at, number, _): &(Version, usize, usize)| {
                *at <= to.version || !migrations[*number].reversible
            };
            data.begun.retain(stays);
            data.done.retain(stays);
            data.base = to.version.clone().min(data.base.clone());
        }
        if let Some(healthy) = arrived {
            assert_migrated(platform, index, data, &healthy.version, true);
        }
        if let Some(Task::Migrate { key, .. }) = going.and_then(|hop| hop.task()) {
            assert!(key.version > data.base, "{key} is due for data that never needed it");
        }
    }

    /// A version of a piece of software starts to run.
    fn runs(&mut self, platform: &Platform, main: &Manifest) {
        let index = index_of(main.id().namespace.as_ref().unwrap());
        let runs: Version = main.unpack().text("/runs").unwrap().parse().unwrap();
        let Some(data) = self.data.get_mut(&index) else { return };
        let migrations = &platform.software[index].migrations;
        for (number, migration) in migrations.iter().enumerate().filter(|(_, it)| !it.reversible) {
            let at = version(migration.minor);
            let is_passed = at <= data.base || data.begun.iter().any(|step| step.1 == number);
            assert!(
                at <= runs || !is_passed,
                "s{index} runs {runs} after the irreversible m{number}"
            );
        }
        data.base = runs.clone().min(data.base.clone());
        assert_migrated(platform, index, data, &runs, false);
    }

    fn check_status(&self, it: &Simulator, platform: &Platform, index: usize, entry: &LedgerEntry) {
        let owner = platform.owner(index).unwrap();
        let key = InstallationKey::from(&owner);
        let Some(status) = status_of(it, &owner).filter(|_| it.is_idle(&key, &owner.component))
        else {
            return;
        };
        let main = it.cluster.objects.get(&main_id(index));
        let runs_well = |wanted: &Version| {
            let runs = format!(r#""runs":"{wanted}""#);
            main.is_some_and(|main| !main.is_sick() && main.manifest.as_json().contains(&runs))
        };
        if status.health == ComponentHealth::Healthy {
            assert!(main.is_some_and(|main| !main.is_sick()), "{status:?} is not so");
        }
        if it.is_away {
            assert_eq!((status.phase, status.health), (Phase::Unknown, ComponentHealth::Unknown));
        }
        if status.reason == Reason::RolledBack {
            assert!(runs_well(status.version.as_ref().unwrap()), "{status:?} is not so");
        }
        if status.phase == Phase::Ready && status.reason == Reason::Ready {
            assert!(runs_well(&version(entry.minor)), "{status:?} is not so");
            for mut object in platform.wanted(index, entry) {
                owner.stamp(&mut object);
                let live = it.cluster.objects.get(&object.id());
                let is_own = live
                    .is_some_and(|live| live.owner_labels == OwnerLabels::Managed(owner.clone()));
                let is_same = live.is_some_and(|live| live.manifest == Manifest::from(&object));
                assert!(is_own && is_same, "{status:?}, but {object:?} is not as asked");
            }
        }
    }
}

/// A component's status, if that is of the current spec.
pub fn status_of<'a>(simulator: &'a Simulator, owner: &Owner) -> Option<&'a ComponentStatus> {
    let key = InstallationKey::from(owner);
    let status = simulator.statuses.get(&key)?;
    let is_current = status.observed_generation == simulator.installations[&key].generation;
    status.components.iter().find(|each| is_current && each.name == owner.component)
}

fn assert_migrated(platform: &Platform, index: usize, data: &Data, to: &Version, arrived: bool) {
    for (number, migration) in platform.software[index].migrations.iter().enumerate() {
        let at = version(migration.minor);
        if at <= data.base || at > *to || migration.after && !arrived {
            continue;
        }
        for step in 1..=migration.steps.len() {
            let is_done = data.done.contains(&(at.clone(), number, step));
            assert!(is_done, "s{index} is at {to} without step {step} of m{number}");
        }
    }
}
