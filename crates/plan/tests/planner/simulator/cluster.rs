//! The objects and state Secrets of a simulated cluster, and a journal of what became of them.

use std::{collections::BTreeMap, sync::Arc};

use stanchion_api::{
    Fault,
    meta::{Owner, OwnerLabels},
    snapshot::Render,
    state::{Record, StepKey},
};
use stanchion_model::{Digest, Manifest, ObjectId};
use stanchion_plan::{InstallationKey, RenderRequest, StoredSnapshot};

/// Where components come from.
pub trait Source {
    fn render(&self, request: &RenderRequest) -> Result<Render, Fault>;

    /// The digest of what is published for a request.
    fn digest(&self, request: &RenderRequest) -> Result<Digest, Fault> {
        Ok(request.digest.unwrap_or_else(|| Digest::of(request.version.to_string())))
    }
}

/// An object that says `"sick": true` never turns healthy, and a Job that does fails. Its field
/// `fixed` is immutable.
#[derive(Clone)]
pub struct Live {
    pub uid: u64,
    pub version: u64,
    pub owner_labels: OwnerLabels,
    pub manifest: Manifest,
    pub job: Option<Job>,
}

#[derive(Clone)]
pub struct Job {
    pub run: String,
    pub state: JobState,
    /// The migration step that it runs; `None` for a hook.
    pub step: Option<(Owner, StepKey)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum JobState {
    Suspended,
    /// It was stopped before it ran.
    Withdrawn,
    Running,
    Succeeded,
    Failed,
}

impl Live {
    pub fn is_sick(&self) -> bool {
        self.manifest.as_json().contains(r#""sick":true"#)
    }
}

#[derive(Clone)]
pub enum Change {
    Applied(Manifest),
    Committed(Owner, Arc<Record>),
    /// A migration step, or its Job, has begun.
    Began(Owner, StepKey),
    JobSucceeded(Owner, StepKey),
}

#[derive(Clone)]
pub struct Cluster {
    pub objects: BTreeMap<ObjectId, Live>,
    pub records: BTreeMap<Owner, Arc<Record>>,
    /// What has happened since this was last emptied.
    pub journal: Vec<Change>,
    /// Requests that changed an object or a record.
    pub writes: u64,
    pub renders: u64,
    pub blobs: BTreeMap<(Owner, Digest), StoredSnapshot>,
    pub(super) source: Arc<dyn Source>,
    touched: Vec<ObjectId>,
}

impl Cluster {
    pub fn new(source: Arc<dyn Source>) -> Self {
        let (objects, records, blobs) = Default::default();
        let (journal, touched) = Default::default();
        Self { objects, records, journal, writes: 0, renders: 0, blobs, source, touched }
    }

    pub fn recorded(&self, key: &InstallationKey) -> Vec<String> {
        let owners = self.records.keys().filter(|owner| InstallationKey::from(*owner) == *key);
        owners.map(|owner| owner.component.clone()).collect()
    }

    pub fn snapshot(&self, owner: &Owner, digest: Digest) -> Option<&StoredSnapshot> {
        self.blobs.get(&(owner.clone(), digest))
    }

    /// Creates or updates an object.
    pub fn put(&mut self, manifest: Manifest, owner_labels: OwnerLabels, job: Option<Job>) {
        let id = manifest.id().clone();
        self.writes += 1;
        let uid = self.objects.get(&id).map_or(self.writes, |live| live.uid);
        self.objects
            .insert(id.clone(), Live { uid, version: self.writes, owner_labels, manifest, job });
        self.touched.push(id);
    }

    pub fn edit(&mut self, id: &ObjectId, change: impl FnOnce(&mut Live)) {
        let mut live = self.objects[id].clone();
        change(&mut live);
        self.put(live.manifest, live.owner_labels, live.job);
    }

    /// A Namespace takes its objects along.
    pub fn delete(&mut self, id: &ObjectId) {
        self.writes += 1;
        let gone = Vec::from_iter(self.victims(id).cloned());
        self.objects.retain(|id, _| !gone.contains(id));
        self.touched.extend(gone);
    }

    /// The objects that a deletion would remove.
    pub fn victims<'a>(&'a self, id: &'a ObjectId) -> impl Iterator<Item = &'a ObjectId> {
        let is_inside =
            |other: &ObjectId| id.kind.is_namespace() && other.namespace.as_ref() == Some(&id.name);
        self.objects.keys().filter(move |other| *other == id || is_inside(other))
    }

    pub fn running_jobs(&self) -> Vec<ObjectId> {
        let runs =
            |live: &Live| live.job.as_ref().is_some_and(|job| job.state == JobState::Running);
        self.objects.iter().filter(|(_, live)| runs(live)).map(|(id, _)| id.clone()).collect()
    }

    /// Says whether any was running.
    pub fn end_jobs(&mut self) -> bool {
        let running = self.running_jobs();
        for id in &running {
            let live = &self.objects[id];
            let state = if live.is_sick() { JobState::Failed } else { JobState::Succeeded };
            if let (JobState::Succeeded, Some((owner, step))) =
                (state, live.job.as_ref().unwrap().step.clone())
            {
                self.journal.push(Change::JobSucceeded(owner, step));
            }
            self.edit(id, |live| live.job.as_mut().unwrap().state = state);
        }
        !running.is_empty()
    }

    /// Each with its `resourceVersion`, unless it has left the watch of managed objects.
    pub(super) fn take_watch_events(&mut self) -> Vec<(ObjectId, Option<String>)> {
        let event = |id: ObjectId| {
            let live = self
                .objects
                .get(&id)
                .filter(|live| matches!(live.owner_labels, OwnerLabels::Managed(_)));
            (id, live.map(|live| live.version.to_string()))
        };
        std::mem::take(&mut self.touched).into_iter().map(event).collect()
    }
}
