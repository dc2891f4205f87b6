//! Answers the planner's requests from the simulated cluster, by the rules of the real executor.

use serde_json::json;
use stanchion_api::{
    Action, Fault, Reason,
    intent::{Claim, Fate, Write},
    mark::{Mark, Owner},
    sight::{Drift, Fact, Finding, Health, Holder, Progress, Removal, Sight, Sighting},
    snapshot::Snapshot,
    state::Task,
};
use stanchion_model::{Manifest, Object, ObjectId};
use stanchion_plan::{
    Chore, Outcome, Preparation, Prepared, Recipe, Rendered, Step, Trial,
    driver::{Answer, Request},
};

use super::cluster::{Change, Cluster, Job, JobState, Live};

pub fn failure(request: Request, fault: Fault) -> Answer {
    match request {
        Request::Step(..) => Answer::Step(Err(fault)),
        Request::Preparation(aim, _) => Answer::Preparation(aim, Box::new(Err(fault))),
    }
}

fn stamped(manifest: &Manifest, owner: &Owner) -> Manifest {
    let mut object = manifest.unpack();
    owner.stamp(&mut object);
    Manifest::from(&object)
}

fn changes_fixed_field(live: &Live, new: &Manifest) -> bool {
    new.as_json().contains("fixed") && live.manifest.unpack()["fixed"] != new.unpack()["fixed"]
}

fn sighting(owner: &Owner, live: &Live, desired: &Manifest) -> Sighting {
    let holder = match &live.mark {
        Mark::Managed(holder) if holder == owner => Holder::This,
        Mark::Managed(holder) => Holder::Other(Box::new(holder.clone())),
        Mark::None | Mark::Released(_) => Holder::Nobody,
    };
    let drifted = live.manifest != *desired || holder != Holder::This;
    Sighting {
        resource_version: live.version.to_string(),
        holder,
        health: if live.is_sick() { Health::InProgress("sick".into()) } else { Health::Current },
        drift: drifted.then(|| Box::new(Drift { paths: vec!["/data".into()], managers: vec![] })),
        autoscaled: false,
        stored_versions: Vec::new(),
    }
}

impl Cluster {
    pub fn answer(&mut self, owner: &Owner, request: Request) -> Answer {
        match request {
            Request::Step(step, _) => Answer::Step(self.step(owner, step)),
            Request::Preparation(aim, preparation) => {
                let prepared = match preparation {
                    Preparation::Render(recipe) => self.render(owner, &recipe),
                    Preparation::Preflight(trial) => Ok(self.preflight(&trial)),
                };
                Answer::Preparation(aim, Box::new(prepared))
            }
        }
    }

    fn render(&mut self, owner: &Owner, recipe: &Recipe) -> Result<Prepared, Fault> {
        self.renders += 1;
        let digest = self.source.digest(recipe)?;
        let mut render = self.source.render(recipe)?;
        let hooks = render.hooks.iter_mut().map(|hook| &mut hook.manifest);
        render.objects.iter_mut().chain(hooks).for_each(|each| *each = stamped(each, owner));
        render.objects.sort_by(|a, b| a.id().cmp(b.id()));
        let snapshot = Snapshot { inputs: recipe.inputs.clone(), render }.into();
        Ok(Prepared::Rendered(Rendered { snapshot, digest, metadata_digest: None }))
    }

    fn preflight(&self, trial: &Trial) -> Prepared {
        let mut findings = Vec::new();
        for manifest in trial.lens.snapshot.content.everything() {
            let id = manifest.id();
            let Some(live) = self.objects.get(id) else { continue };
            let mut facts = vec![Fact::Exists { mark: live.mark.clone(), applied_before: true }];
            if trial.changed.contains(id) && changes_fixed_field(live, manifest) {
                facts.push(Fact::Immutable("fixed is immutable".into()));
            }
            findings.extend(facts.into_iter().map(|fact| Finding { id: id.clone(), fact }));
        }
        Prepared::Tried(findings)
    }

    fn step(&mut self, owner: &Owner, step: Step) -> Result<Outcome, Fault> {
        Ok(match step {
            Step::Recall => Outcome::Recalled(self.records.get(owner).cloned()),
            Step::Load(digest) => {
                Outcome::Loaded(self.snapshot(owner, digest).expect("a stored snapshot").clone())
            }
            Step::Survey { .. } => Outcome::Surveyed(Default::default()),
            Step::Inspect { lens, ids } => {
                let sight = |id: ObjectId| {
                    let both = self.objects.get(&id).zip(lens.snapshot.content.get(&id));
                    let seen = both.map(|(live, desired)| sighting(owner, live, desired));
                    (id, seen.map_or(Sight::Absent, Sight::Present))
                };
                Outcome::Inspected(ids.into_iter().map(sight).collect())
            }
            Step::Apply { writes, .. } => {
                let apply = |write: Write| (write.manifest.id().clone(), self.apply(owner, write));
                Outcome::Applied(writes.into_iter().map(apply).collect())
            }
            Step::Remove(targets) => {
                let remove = |(id, fate)| (ObjectId::clone(&id), Ok(self.remove(owner, &id, fate)));
                Outcome::Removed(targets.into_iter().map(remove).collect())
            }
            Step::Do { chore, namespace } => {
                Outcome::Progressed(self.chore(owner, *chore, &namespace)?)
            }
            Step::Commit { record, save } => {
                let saved = save.into_iter().map(|stored| ((owner.clone(), stored.digest), stored));
                self.blobs.extend(saved);
                let named = record.blobs();
                self.blobs.retain(|(whose, digest), _| whose != owner || named.contains(digest));
                self.journal.push(Change::Committed(owner.clone(), record.clone()));
                self.records.insert(owner.clone(), record);
                self.writes += 1;
                Outcome::Committed
            }
            Step::Forget => {
                self.records.remove(owner);
                self.blobs.retain(|(whose, _), _| whose != owner);
                self.writes += 1;
                Outcome::Committed
            }
        })
    }

    fn check_claim(&self, owner: &Owner, write: &Write) -> Result<(), Fault> {
        let id = write.manifest.id();
        let is_listed = self.records.get(owner).is_some_and(|it| it.inventory.contains(id));
        assert!(is_listed, "{owner} writes {id}, which is not in its stored inventory");
        match (self.objects.get(id).map(|live| &live.mark), write.claim) {
            (Some(Mark::Managed(holder)), _) if holder == owner => Ok(()),
            (Some(Mark::Released(holder)), _) if holder.is_sibling_of(owner) => Ok(()),
            (None, _) | (_, Claim::Any) | (Some(Mark::None), Claim::Unmarked) => Ok(()),
            _ => Err(Reason::OwnershipConflict.lasting(format!("{id} belongs to another"))),
        }
    }

    fn apply(&mut self, owner: &Owner, write: Write) -> Result<Sighting, Fault> {
        self.check_claim(owner, &write)?;
        let id = write.manifest.id();
        if self.objects.get(id).is_some_and(|live| changes_fixed_field(live, &write.manifest)) {
            if !write.recreate {
                return Err(Reason::ApplyFailed.lasting(format!("{id}: fixed is immutable")));
            }
            self.delete(id);
        }
        self.put(write.manifest.clone(), Mark::Managed(owner.clone()), None);
        self.journal.push(Change::Applied(write.manifest.clone()));
        Ok(sighting(owner, &self.objects[id], &write.manifest))
    }

    /// Whether a removal would delete an object.
    pub fn would_delete(&self, owner: &Owner, id: &ObjectId, fate: Fate) -> bool {
        match (self.objects.get(id).map(|live| &live.mark), fate) {
            (Some(Mark::Managed(holder)), Fate::Delete | Fate::Purge) => holder == owner,
            (Some(Mark::Released(holder)), Fate::Purge) => {
                holder == owner || id.kind.is_namespace() && holder.is_sibling_of(owner)
            }
            _ => false,
        }
    }

    fn remove(&mut self, owner: &Owner, id: &ObjectId, fate: Fate) -> Removal {
        if self.would_delete(owner, id, fate) {
            self.delete(id);
            return Removal::Gone;
        }
        if self.objects.get(id).is_none_or(|live| live.mark.owner() != Some(owner)) {
            return Removal::Gone;
        }
        if fate == Fate::Orphan {
            self.edit(id, |live| live.mark = Mark::None);
            return Removal::Gone;
        }
        self.edit(id, |live| live.mark = Mark::Released(owner.clone()));
        Removal::Kept
    }

    fn chore(&mut self, owner: &Owner, chore: Chore, namespace: &str) -> Result<Progress, Fault> {
        let record = self.records[owner].clone();
        let step = match record.hop.as_ref().and_then(|hop| hop.task()) {
            Some(Task::Migrate { key, .. }) => Some((owner.clone(), key.clone())),
            _ => None,
        };
        if let Some((_, key)) = &step {
            assert!(record.ledger.get(key).is_some(), "{key} runs before its intent is stored");
        }
        match chore {
            Chore::EnsureNamespace => {
                let new =
                    Manifest::from(&Object::new("v1", "Namespace", json!({"name": namespace})));
                if !self.objects.contains_key(new.id()) {
                    self.put(new, Mark::Released(owner.clone()), None);
                }
            }
            Chore::Act { action: Action::Job(wanted), job: Some(id), run, .. } => {
                let metadata = json!({"name": id.name, "namespace": id.namespace});
                let job = Object::new("batch/v1", "Job", metadata).with("spec", wanted.spec.0);
                let (manifest, run) = (Manifest::from(&job), Some(run));
                let write = Write { manifest, claim: Claim::Own, recreate: false, run };
                return self.run_job(owner, write, step);
            }
            Chore::Act { .. } => {
                self.journal.extend(step.map(|(who, key)| Change::Began(who, key)))
            }
            Chore::Hook { write, .. } => return self.run_job(owner, write, None),
            Chore::Stop { id, force } => {
                let Some(job) = self.objects.get(&id).and_then(|live| live.job.as_ref()) else {
                    return Ok(Progress::Withdrawn);
                };
                if force && job.state == JobState::Running {
                    self.edit(&id, |live| live.job.as_mut().unwrap().state = JobState::Failed);
                }
                return self.progress(&id);
            }
            Chore::DropVersions(_) | Chore::Verify(_) | Chore::ReleaseJobs(_) => {}
        }
        Ok(Progress::done(""))
    }

    fn run_job(
        &mut self,
        owner: &Owner,
        write: Write,
        step: Option<(Owner, stanchion_api::state::StepKey)>,
    ) -> Result<Progress, Fault> {
        self.check_claim(owner, &write)?;
        let (id, run) = (write.manifest.id().clone(), write.run.unwrap());
        if self.objects.get(&id).and_then(|live| live.job.as_ref()).is_none_or(|it| it.run != run) {
            self.journal.extend(step.clone().map(|(who, key)| Change::Began(who, key)));
            let job = Job { run, state: JobState::Running, step };
            self.put(write.manifest, Mark::Managed(owner.clone()), Some(job));
        }
        self.progress(&id)
    }

    fn progress(&self, id: &ObjectId) -> Result<Progress, Fault> {
        match self.objects[id].job.as_ref().unwrap().state {
            JobState::Running => Ok(Progress::Pending(format!("{id} is running"))),
            JobState::Succeeded => Ok(Progress::done("")),
            JobState::Failed => Err(Reason::MigrationFailed.terminal(format!("{id} failed"))),
        }
    }
}
