//! Answers the planner's requests from the simulated cluster, by the rules of the real executor.

use std::sync::Arc;

use serde_json::json;
use stanchion_api::{
    Fault, Reason,
    intent::{Claim, Fate, Write},
    mark::{Mark, Owner},
    sight::{Drift, Fact, Finding, Health, Holder, Progress, Removal, Sight, Sighting},
    snapshot::Snapshot,
    state::{Record, StepKey, Task},
};
use stanchion_model::{Manifest, Object, ObjectId};
use stanchion_plan::{
    Chore, Outcome, Preparation, Prepared, Recipe, Rendered, Step, Stored, Trial,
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
        lagging: false,
        stuck_pods: Vec::new(),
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
                    Preparation::Fetch(recipes) => {
                        let fetch = |it: &Recipe| Ok((it.version.clone(), self.source.digest(it)?));
                        recipes.iter().map(fetch).collect::<Result<_, _>>().map(Prepared::Fetched)
                    }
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
            Step::DeletePod(pod) => panic!("the simulator has no pod such as {pod:?}"),
            Step::Commit { record, save } => self.commit(owner, record, save),
            Step::Inherit { from, record, mut save } => {
                save.extend(
                    record.blobs().iter().filter_map(|it| self.snapshot(&from, *it).cloned()),
                );
                self.commit(owner, record, save)
            }
            Step::Relabel { former, ids, record } => {
                for id in &ids {
                    let holder = self.objects.get(id).and_then(|live| live.mark.owner());
                    if holder.is_some_and(|holder| former.contains(holder)) {
                        self.edit(id, |live| {
                            live.manifest = stamped(&live.manifest, owner);
                            live.mark = match live.mark {
                                Mark::Managed(_) => Mark::Managed(owner.clone()),
                                _ => Mark::Released(owner.clone()),
                            };
                        });
                    }
                }
                self.commit(owner, record, Vec::new())
            }
            Step::Forget => {
                self.records.remove(owner);
                self.blobs.retain(|(whose, _), _| whose != owner);
                self.writes += 1;
                Outcome::Committed
            }
        })
    }

    fn commit(&mut self, owner: &Owner, record: Arc<Record>, save: Vec<Stored>) -> Outcome {
        self.blobs.extend(save.into_iter().map(|stored| ((owner.clone(), stored.digest), stored)));
        let named = record.blobs();
        self.blobs.retain(|(whose, digest), _| whose != owner || named.contains(digest));
        self.journal.push(Change::Committed(owner.clone(), record.clone()));
        self.records.insert(owner.clone(), record);
        self.writes += 1;
        Outcome::Committed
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
            Chore::RunJob { id, launched: true, .. } => {
                if self.job_state(&id) == Some(JobState::Suspended) {
                    self.journal.extend(step.map(|(who, key)| Change::Began(who, key)));
                    self.set_job_state(&id, JobState::Running);
                }
                return self.progress(&id);
            }
            Chore::RunJob { id, spec, run, .. } => {
                let metadata = json!({"name": id.name, "namespace": id.namespace});
                let job = Object::new("batch/v1", "Job", metadata).with("spec", spec);
                let (manifest, run) = (Manifest::from(&job), Some(run));
                let write = Write { manifest, claim: Claim::Own, recreate: false, run };
                return self.launch(owner, write, step);
            }
            Chore::Act { .. } => {
                self.journal.extend(step.map(|(who, key)| Change::Began(who, key)))
            }
            Chore::Hook { write, launched: true, .. } => return self.progress(write.manifest.id()),
            Chore::Hook { write, .. } => return self.launch(owner, write, None),
            Chore::Stop { id, force, launched } => {
                match self.job_state(&id) {
                    None if !launched => return Ok(Progress::Withdrawn),
                    Some(JobState::Suspended) => self.set_job_state(&id, JobState::Withdrawn),
                    Some(JobState::Running) if force => self.set_job_state(&id, JobState::Failed),
                    _ => {}
                }
                return self.progress(&id);
            }
            Chore::DropVersions(_) | Chore::Verify(_) | Chore::ReleaseJobs(_) => {}
        }
        Ok(Progress::done(""))
    }

    fn launch(
        &mut self,
        owner: &Owner,
        write: Write,
        step: Option<(Owner, StepKey)>,
    ) -> Result<Progress, Fault> {
        self.check_claim(owner, &write)?;
        let (id, run) = (write.manifest.id().clone(), write.run.unwrap());
        if self.objects.get(&id).and_then(|live| live.job.as_ref()).is_none_or(|it| it.run != run) {
            let state = if step.is_some() { JobState::Suspended } else { JobState::Running };
            self.put(write.manifest, Mark::Managed(owner.clone()), Some(Job { run, state, step }));
        }
        Ok(Progress::Launched)
    }

    fn job_state(&self, id: &ObjectId) -> Option<JobState> {
        Some(self.objects.get(id)?.job.as_ref()?.state)
    }

    fn set_job_state(&mut self, id: &ObjectId, state: JobState) {
        self.edit(id, |live| live.job.as_mut().unwrap().state = state);
    }

    fn progress(&self, id: &ObjectId) -> Result<Progress, Fault> {
        match self.job_state(id) {
            Some(JobState::Suspended | JobState::Running) => {
                Ok(Progress::Pending(format!("{id} runs")))
            }
            Some(JobState::Withdrawn) => Ok(Progress::Withdrawn),
            Some(JobState::Succeeded) => Ok(Progress::done("")),
            Some(JobState::Failed) => Err(Reason::MigrationFailed.terminal(format!("{id} failed"))),
            None => Err(Reason::MigrationFailed.terminal(format!("{id} was deleted"))),
        }
    }
}
