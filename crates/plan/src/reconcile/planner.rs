//! The context in which one component's decision is made, and the requests that build it up.

use std::sync::Arc;

use jiff::Timestamp;
use stanchion_api::{Fault, Retry, state::Record};
use stanchion_model::{Digest, Manifest, ObjectId};

use crate::{
    decision::{ComponentReport, Decision},
    event::Event,
    rules::{deletion::DeletionEvidence, gates},
    state::{LiveCache, ObservedState, PreparationKey, PreparationState, RetryKey},
    step::{DiffTarget, Preparation, Step, StoredSnapshot},
    view::{ComponentView, NamespaceView},
};

/// A component runs one step at a time. Of those that one plan requests, the one that comes first
/// in this list runs, and the others are requested again by a later plan. Within one priority, the
/// first request stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum StepPriority {
    /// A hop or a task starts or ends, which may make any other step needless.
    WriteRecord,
    /// A decision waits for the record, a snapshot or the version to adopt.
    ReadState,
    ChangeCluster,
    /// Live objects are read for their health and drift.
    Observe,
}

impl StepPriority {
    fn of(step: &Step) -> Self {
        match step {
            Step::Commit { .. }
            | Step::CopyRecord { .. }
            | Step::Relabel { .. }
            | Step::DeleteRecord => Self::WriteRecord,
            Step::ReadRecord | Step::ReadSnapshot(_) | Step::DetectExisting { .. } => {
                Self::ReadState
            }
            Step::Apply { .. } | Step::Remove(_) | Step::Run { .. } | Step::DeletePod(_) => {
                Self::ChangeCluster
            }
            Step::Observe { .. } => Self::Observe,
        }
    }
}

pub(super) struct ComponentPlanner<'a> {
    pub namespace: &'a NamespaceView<'a>,
    pub component: &'a ComponentView<'a>,
    pub observed: &'a ObservedState,
    /// The hash of the Installation's plan.
    pub plan_hash: Option<&'a str>,
    /// What this plan has decided so far, by component index.
    pub earlier: &'a [Decision],
    pub now: Timestamp,
    pub decision: Decision,
}

impl<'a> ComponentPlanner<'a> {
    pub fn new(
        namespace: &'a NamespaceView<'a>,
        component: &'a ComponentView<'a>,
        now: Timestamp,
    ) -> Self {
        let (observed, decision) = (component.observed, Decision::default());
        Self { namespace, component, observed, plan_hash: None, earlier: &[], now, decision }
    }

    /// Whether a step is running. No other can start until it has ended.
    pub fn is_busy(&self) -> bool {
        self.observed.step.is_some()
    }

    fn accepts(&self, priority: StepPriority) -> bool {
        let requested = self.decision.step.as_ref().map(StepPriority::of);
        !self.is_busy() && requested.is_none_or(|requested| priority < requested)
    }

    /// Whether `time` has come. If not, has the component planned again then.
    pub fn wait_until(&mut self, time: Timestamp) -> bool {
        if time > self.now {
            self.decision.wake = Some(self.decision.wake.map_or(time, |wake| wake.min(time)));
        }
        time <= self.now
    }

    /// Whether the backoff after the last failure, if any, is over. If not, waits for its end.
    pub fn is_due(&mut self, key: &RetryKey) -> bool {
        self.observed.retries.get(key).is_none_or(|retry| self.wait_until(retry.due))
    }

    /// Requests a step, subject to [`StepPriority`] and to the step's backoff.
    pub fn request(&mut self, step: Step) {
        self.request_with(step, Vec::new());
    }

    /// `events` are published once the step has succeeded.
    pub fn request_with(&mut self, step: Step, events: Vec<Event>) {
        if self.accepts(StepPriority::of(&step))
            && RetryKey::of(&step).iter().all(|key| self.is_due(key))
        {
            self.decision.step = Some(step);
            self.decision.events = events;
        }
    }

    pub fn commit(&mut self, record: Record) {
        self.commit_with(record, None, Vec::new());
    }

    /// `save` is a snapshot that the record names and that is not stored yet.
    pub fn commit_with(
        &mut self,
        record: Record,
        save: Option<StoredSnapshot>,
        events: Vec<Event>,
    ) {
        let save = Vec::from_iter(save);
        self.request_with(Step::Commit { record: Arc::new(record), save }, events);
    }

    /// A stored snapshot if it has been read. If not, requests the read.
    pub fn load_snapshot(&mut self, digest: Digest) -> Option<&'a StoredSnapshot> {
        let loaded = self.observed.snapshots.get(&digest);
        if loaded.is_none() {
            self.request(Step::ReadSnapshot(digest));
        }
        loaded
    }

    pub fn diff_target(&self, snapshot: &StoredSnapshot) -> DiffTarget {
        // A former name that another component has now is that one's.
        let former = self.component.record().into_iter().flat_map(|record| &record.former_names);
        let former_names = former.filter(|name| self.namespace.find(name).is_none());
        DiffTarget {
            snapshot: snapshot.clone(),
            ignore: self.component.drift_ignore(),
            former_names: former_names.cloned().collect(),
            health_rules: self.component.health_rules().cloned().unwrap_or_default(),
        }
    }

    /// What has been observed of a snapshot's objects so far.
    pub fn cache(&self, diff_target: &DiffTarget) -> Option<&'a LiveCache> {
        self.observed.cache.as_ref().filter(|cache| cache.is_for(diff_target))
    }

    /// Requests a read of every object that is unread or stale. Gives the cache once every object
    /// has been read at least once.
    pub fn observe_all(&mut self, diff_target: &DiffTarget) -> Option<&'a LiveCache> {
        self.observe(diff_target, |_| true);
        self.cache(diff_target).filter(|cache| cache.is_complete())
    }

    /// Requests a read of those `wanted` objects that are unread or stale.
    pub fn observe(&mut self, diff_target: &DiffTarget, wanted: impl Fn(&ObjectId) -> bool) {
        if !self.accepts(StepPriority::Observe) {
            return;
        }
        let mut ids: Vec<ObjectId> = Vec::new();
        if let Some(cache) = self.cache(diff_target) {
            ids.extend(cache.stale.keys().cloned());
            for (id, until) in &cache.lagging {
                if !cache.stale.contains_key(id) && self.wait_until(*until) {
                    ids.push(id.clone());
                }
            }
        } else {
            ids.extend(diff_target.snapshot.content.objects().iter().map(Manifest::id).cloned());
        }
        ids.retain(|id| wanted(id) && self.is_due(&RetryKey::Observe(id.clone())));
        // A chart of hooks alone has nothing to read, but only the step gives it a cache.
        let lacks_empty_cache =
            diff_target.snapshot.content.objects().is_empty() && self.cache(diff_target).is_none();
        if !ids.is_empty() || lacks_empty_cache {
            self.request(Step::Observe { diff_target: diff_target.clone(), ids });
        }
    }

    /// Says that a preparation is still wanted, and gives its results so far.
    pub fn want_preparation(&mut self, key: PreparationKey) -> Option<&'a PreparationState> {
        let state = self.observed.preparation(&key);
        self.decision.preparations.push((key, None));
        state
    }

    /// Starts work for the preparation that was last wanted, unless some is running, or has failed
    /// too recently or for good. Gives the fault of the last try.
    pub fn prepare(
        &mut self,
        state: Option<&PreparationState>,
        work: impl FnOnce(&Self) -> Preparation,
    ) -> Result<(), Fault> {
        let retry = state.and_then(|state| state.retry.as_ref());
        let is_running = state.is_some_and(|state| state.is_running);
        if !is_running
            && retry.is_none_or(|it| it.fault.retry != Retry::Never && self.wait_until(it.due))
        {
            let work = work(self);
            if let Some((_, preparation)) = self.decision.preparations.last_mut() {
                *preparation = Some(work);
            }
        }
        retry.map_or(Ok(()), |retry| Err(retry.fault.clone()))
    }

    /// The report of the approval gate or else the window gate, if one is closed.
    pub fn check_approval_and_window(
        &mut self,
        migration_needs_approval: bool,
        is_disruptive: bool,
    ) -> Option<ComponentReport> {
        let Self { namespace, component, plan_hash, now, .. } = *self;
        if let Some(report) =
            gates::approval(namespace, component, plan_hash, migration_needs_approval)
        {
            return Some(report);
        }
        let (report, opens) = gates::window(component, now, is_disruptive)?;
        if let Some(opens) = opens {
            self.wait_until(opens);
        }
        Some(report)
    }

    pub fn evidence(&self) -> DeletionEvidence<'a> {
        DeletionEvidence::new(self.namespace, self.component)
    }

    /// Also has the other components rendered, as a prune or an uninstall needs.
    pub fn evidence_with_claims(&mut self) -> DeletionEvidence<'a> {
        self.decision.needs_claims = true;
        self.evidence()
    }
}
