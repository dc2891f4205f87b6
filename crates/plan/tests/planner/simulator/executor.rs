//! Answers the planner's requests from the simulated cluster, by the rules of the real executor.

use std::sync::Arc;

use serde_json::json;
use stanchion_api::{
    Blocker, Fault, Reason, Refusal, RefusalStage,
    intent::{Overwrite, RemovalAction, Write},
    meta::{Owner, OwnerLabels},
    observation::{
        Drift, Finding, FindingKind, Health, LiveStatus, Observation, Ownership, Progress, Removal,
    },
    snapshot::Snapshot,
    state::{Record, StepKey, Task},
};
use stanchion_model::{Manifest, Object, ObjectId};
use stanchion_plan::{
    Operation, PreflightRequest, Preparation, PreparationResult, RenderRequest, RenderResult, Step,
    StepOutcome, StoredSnapshot,
    driver::{WorkRequest, WorkResult},
};

use super::cluster::{Change, Cluster, Job, JobState, Live};

pub fn failure(request: WorkRequest, fault: Fault) -> WorkResult {
    match request {
        WorkRequest::Step(..) => WorkResult::Step(Err(fault)),
        WorkRequest::Preparation(preparation_key, _) => {
            WorkResult::Preparation(preparation_key, Box::new(Err(fault)))
        }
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

fn live_status(owner: &Owner, live: &Live, desired: &Manifest) -> LiveStatus {
    let ownership = match &live.owner_labels {
        OwnerLabels::Managed(ownership) if ownership == owner => Ownership::This,
        OwnerLabels::Managed(ownership) => Ownership::Other(Box::new(ownership.clone())),
        OwnerLabels::None | OwnerLabels::Released(_) => Ownership::Nobody,
    };
    let drifted = live.manifest != *desired || ownership != Ownership::This;
    LiveStatus {
        resource_version: live.version.to_string(),
        ownership,
        health: if live.is_sick() { Health::InProgress("sick".into()) } else { Health::Current },
        drift: drifted.then(|| Box::new(Drift { paths: vec!["/data".into()], managers: vec![] })),
        lagging: false,
        stuck_pods: Vec::new(),
        autoscaled: false,
        stored_versions: Vec::new(),
        newer_crd: None,
    }
}

impl Cluster {
    pub fn answer(&mut self, owner: &Owner, request: WorkRequest) -> WorkResult {
        match request {
            WorkRequest::Step(step, _) => WorkResult::Step(self.step(owner, step)),
            WorkRequest::Preparation(preparation_key, preparation) => {
                let prepared = match preparation {
                    Preparation::Fetch(requests) => {
                        let fetch =
                            |it: &RenderRequest| Ok((it.version.clone(), self.source.digest(it)?));
                        requests
                            .iter()
                            .map(fetch)
                            .collect::<Result<_, _>>()
                            .map(PreparationResult::Fetched)
                    }
                    Preparation::Render(request) => self.render(owner, &request),
                    Preparation::Preflight(request) => Ok(self.preflight(&request)),
                };
                WorkResult::Preparation(preparation_key, Box::new(prepared))
            }
        }
    }

    fn render(
        &mut self,
        owner: &Owner,
        request: &RenderRequest,
    ) -> Result<PreparationResult, Fault> {
        self.renders += 1;
        let digest = self.source.digest(request)?;
        let mut render = self.source.render(request)?;
        let hooks = render.hooks.iter_mut().map(|hook| &mut hook.manifest);
        render.objects.iter_mut().chain(hooks).for_each(|each| *each = stamped(each, owner));
        render.objects.sort_by(|a, b| a.id().cmp(b.id()));
        let snapshot = Snapshot { inputs: request.inputs.clone(), render }.into();
        Ok(PreparationResult::Rendered(RenderResult { snapshot, digest, metadata_digest: None }))
    }

    fn preflight(&self, request: &PreflightRequest) -> PreparationResult {
        let mut findings = Vec::new();
        for manifest in request.diff_target.snapshot.content.everything() {
            let id = manifest.id();
            let Some(live) = self.objects.get(id) else { continue };
            let mut kinds = vec![FindingKind::Exists {
                owner_labels: live.owner_labels.clone(),
                applied_before: true,
            }];
            if request.changed.contains(id) && changes_fixed_field(live, manifest) {
                kinds.push(FindingKind::Immutable(immutable(Reason::PreflightFailed, id)));
            }
            findings.extend(kinds.into_iter().map(|kind| Finding { id: id.clone(), kind }));
        }
        PreparationResult::Preflighted(findings)
    }

    fn step(&mut self, owner: &Owner, step: Step) -> Result<StepOutcome, Fault> {
        Ok(match step {
            Step::ReadRecord => StepOutcome::RecordRead(self.records.get(owner).cloned()),
            Step::ReadSnapshot(digest) => StepOutcome::SnapshotRead(
                self.snapshot(owner, digest).expect("a stored snapshot").clone(),
            ),
            Step::DetectExisting { .. } => StepOutcome::Detected(Default::default()),
            Step::Observe { diff_target, ids } => {
                let observation = |id: ObjectId| {
                    let both = self.objects.get(&id).zip(diff_target.snapshot.content.get(&id));
                    let observed = both.map(|(live, desired)| live_status(owner, live, desired));
                    (id, observed.map_or(Observation::Absent, Observation::Present))
                };
                StepOutcome::Observed(ids.into_iter().map(observation).collect())
            }
            Step::Apply { writes, .. } => {
                let apply = |write: Write| (write.manifest.id().clone(), self.apply(owner, write));
                StepOutcome::Applied(writes.into_iter().map(apply).collect())
            }
            Step::Remove(targets) => {
                let remove = |(id, removal_action)| {
                    (ObjectId::clone(&id), Ok(self.remove(owner, &id, removal_action)))
                };
                StepOutcome::Removed(targets.into_iter().map(remove).collect())
            }
            Step::Run { operation, namespace } => {
                StepOutcome::Progressed(self.operation(owner, *operation, &namespace)?)
            }
            Step::DeletePod(pod) => panic!("the simulator has no pod such as {pod:?}"),
            Step::Commit { record, save } => self.commit(owner, record, save),
            Step::CopyRecord { from, record, mut save } => {
                save.extend(
                    record.blobs().iter().filter_map(|it| self.snapshot(&from, *it).cloned()),
                );
                self.commit(owner, record, save)
            }
            Step::Relabel { former, ids, record } => {
                for id in &ids {
                    let ownership = self.objects.get(id).and_then(|live| live.owner_labels.owner());
                    if ownership.is_some_and(|ownership| former.contains(ownership)) {
                        self.edit(id, |live| {
                            live.manifest = stamped(&live.manifest, owner);
                            live.owner_labels = match live.owner_labels {
                                OwnerLabels::Managed(_) => OwnerLabels::Managed(owner.clone()),
                                _ => OwnerLabels::Released(owner.clone()),
                            };
                        });
                    }
                }
                self.commit(owner, record, Vec::new())
            }
            Step::DeleteRecord => {
                self.records.remove(owner);
                self.blobs.retain(|(whose, _), _| whose != owner);
                self.writes += 1;
                StepOutcome::Committed
            }
        })
    }

    fn commit(
        &mut self,
        owner: &Owner,
        record: Arc<Record>,
        save: Vec<StoredSnapshot>,
    ) -> StepOutcome {
        self.blobs.extend(save.into_iter().map(|stored| ((owner.clone(), stored.digest), stored)));
        let named = record.blobs();
        self.blobs.retain(|(whose, digest), _| whose != owner || named.contains(digest));
        self.journal.push(Change::Committed(owner.clone(), record.clone()));
        self.records.insert(owner.clone(), record);
        self.writes += 1;
        StepOutcome::Committed
    }

    fn check_claim(&self, owner: &Owner, write: &Write) -> Result<(), Fault> {
        let id = write.manifest.id();
        let is_listed = self.records.get(owner).is_some_and(|it| it.inventory.contains(id));
        assert!(is_listed, "{owner} writes {id}, which is not in its stored inventory");
        match (self.objects.get(id).map(|live| &live.owner_labels), write.overwrite) {
            (Some(OwnerLabels::Managed(ownership)), _) if ownership == owner => Ok(()),
            (Some(OwnerLabels::Released(ownership)), _) if ownership.is_sibling_of(owner) => Ok(()),
            (None, _) | (_, Overwrite::Any) | (Some(OwnerLabels::None), Overwrite::Unmarked) => {
                Ok(())
            }
            _ => Err(Reason::OwnershipConflict.persistent(format!("{id} belongs to another"))),
        }
    }

    fn apply(&mut self, owner: &Owner, write: Write) -> Result<LiveStatus, Fault> {
        self.check_claim(owner, &write)?;
        let id = write.manifest.id();
        if self.objects.get(id).is_some_and(|live| changes_fixed_field(live, &write.manifest)) {
            if !write.recreate {
                return Err(immutable(Reason::ApplyFailed, id));
            }
            self.delete(id);
        }
        self.put(write.manifest.clone(), OwnerLabels::Managed(owner.clone()), None);
        self.journal.push(Change::Applied(write.manifest.clone()));
        Ok(live_status(owner, &self.objects[id], &write.manifest))
    }

    /// Whether a removal would delete an object.
    pub fn would_delete(
        &self,
        owner: &Owner,
        id: &ObjectId,
        removal_action: RemovalAction,
    ) -> bool {
        match (self.objects.get(id).map(|live| &live.owner_labels), removal_action) {
            (
                Some(OwnerLabels::Managed(ownership)),
                RemovalAction::Delete | RemovalAction::Purge,
            ) => ownership == owner,
            (Some(OwnerLabels::Released(ownership)), RemovalAction::Purge) => {
                ownership == owner || id.kind.is_namespace() && ownership.is_sibling_of(owner)
            }
            _ => false,
        }
    }

    fn remove(&mut self, owner: &Owner, id: &ObjectId, removal_action: RemovalAction) -> Removal {
        if self.would_delete(owner, id, removal_action) {
            self.delete(id);
            return Removal::Gone;
        }
        if self.objects.get(id).is_none_or(|live| live.owner_labels.owner() != Some(owner)) {
            return Removal::Gone;
        }
        if removal_action == RemovalAction::Orphan {
            self.edit(id, |live| live.owner_labels = OwnerLabels::None);
            return Removal::Gone;
        }
        self.edit(id, |live| live.owner_labels = OwnerLabels::Released(owner.clone()));
        Removal::Kept
    }

    fn operation(
        &mut self,
        owner: &Owner,
        operation: Operation,
        namespace: &str,
    ) -> Result<Progress, Fault> {
        let record = self.records[owner].clone();
        let step = match record.hop.as_ref().and_then(|hop| hop.task()) {
            Some(Task::Migrate { key, .. }) => Some((owner.clone(), key.clone())),
            _ => None,
        };
        if let Some((_, key)) = &step {
            assert!(record.ledger.get(key).is_some(), "{key} runs before its intent is stored");
        }
        match operation {
            Operation::EnsureNamespace => {
                let new =
                    Manifest::from(&Object::new("v1", "Namespace", json!({"name": namespace})));
                if !self.objects.contains_key(new.id()) {
                    self.put(new, OwnerLabels::Released(owner.clone()), None);
                }
            }
            Operation::RunJob { id, launched: true, .. } => {
                if self.job_state(&id) == Some(JobState::Suspended) {
                    self.journal.extend(step.map(|(who, key)| Change::Began(who, key)));
                    self.set_job_state(&id, JobState::Running);
                }
                return self.progress(&id);
            }
            Operation::RunJob { id, spec, run, .. } => {
                let metadata = json!({"name": id.name, "namespace": id.namespace});
                let job = Object::new("batch/v1", "Job", metadata).with("spec", spec);
                let (manifest, run) = (Manifest::from(&job), Some(run));
                let write = Write {
                    manifest,
                    previous: None,
                    overwrite: Overwrite::Own,
                    recreate: false,
                    run,
                };
                return self.launch(owner, write, step);
            }
            Operation::Act { .. } => {
                self.journal.extend(step.map(|(who, key)| Change::Began(who, key)))
            }
            Operation::Hook { write, launched: true, .. } => {
                return self.progress(write.manifest.id());
            }
            Operation::Hook { write, .. } => return self.launch(owner, write, None),
            Operation::Stop { id, force, launched } => {
                match self.job_state(&id) {
                    None if !launched => return Ok(Progress::Withdrawn),
                    Some(JobState::Suspended) => self.set_job_state(&id, JobState::Withdrawn),
                    Some(JobState::Running) if force => self.set_job_state(&id, JobState::Failed),
                    _ => {}
                }
                return self.progress(&id);
            }
            Operation::DropVersions(_) | Operation::Verify(_) | Operation::ReleaseJobs(_) => {}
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
            self.put(
                write.manifest,
                OwnerLabels::Managed(owner.clone()),
                Some(Job { run, state, step }),
            );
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

fn immutable(reason: Reason, id: &ObjectId) -> Fault {
    let refusal = Refusal { is_immutable: true, ..Refusal::at(RefusalStage::Validation) };
    reason
        .persistent(format!("{id}: fixed is immutable"))
        .blocked_by(Blocker::Refused(refusal.into()))
}
