//! Takes in watch events and the passing of time. They only say what must be read again.

use std::collections::HashMap;

use jiff::SignedDuration;
use stanchion_api::observation::Observation;
use stanchion_model::{GroupKind, Manifest, ObjectId};

use super::{cache::WatchHint, observed::ObservedState};

/// No watch tells why a workload's pods do not start, so a hop reads the workload again this often.
const REREAD_SECONDS: i64 = 5;

impl ObservedState {
    /// A watch reports an object's new `resourceVersion`, or `None` if the object left the watch.
    /// Says whether to plan now. The end of a running step brings a plan anyway.
    pub fn on_watch_event(&mut self, id: &ObjectId, version: Option<&str>) -> bool {
        if self.record().is_none_or(|record| !record.inventory.contains(id)) {
            return false;
        }
        self.mark_stale(id, version);
        self.task.changed_during_step = true;
        self.task.last_poll = None;
        self.step.is_none()
    }

    /// A watch has listed all labelled objects of a kind, with their `resourceVersion`s.
    /// Says whether any object must be read again.
    pub fn on_relist(&mut self, kind: &GroupKind, listed: &HashMap<ObjectId, String>) -> bool {
        let Some(cache) = &mut self.cache else { return false };
        let snapshot = cache.diff_target.snapshot.content.clone();
        for id in snapshot.objects().iter().map(Manifest::id).filter(|id| id.kind == *kind) {
            // No watch reports the removal of another writer's HorizontalPodAutoscaler.
            let is_autoscaled = matches!(cache.observations.get(id), Some(Observation::Present(it)) if it.autoscaled);
            let hint = match listed.get(id) {
                Some(version) if !is_autoscaled => WatchHint::ResourceVersion(version.clone()),
                _ => WatchHint::Unknown,
            };
            cache.invalidate(id, hint);
        }
        !cache.stale.is_empty()
    }

    /// Counts time, during which the API server was reachable, toward the timeout. Says whether
    /// to plan now.
    pub fn count_time(&mut self, time: SignedDuration) -> bool {
        if !self.timed {
            return false;
        }
        let period = |elapsed: SignedDuration| elapsed.as_secs() / REREAD_SECONDS;
        let before = period(self.elapsed);
        self.elapsed += time;
        for preparation in self.preparations.iter_mut().filter(|it| it.retry.is_some()) {
            preparation.elapsed += time;
        }
        if period(self.elapsed) > before
            && let Some(cache) = &mut self.cache
        {
            let workloads = cache.abnormal.iter().filter(|id| id.kind.group == "apps");
            cache.stale.extend(workloads.map(|id| (id.clone(), WatchHint::Unknown)));
        }
        true
    }

    pub(super) fn mark_stale(&mut self, id: &ObjectId, version: Option<&str>) {
        if let Some(cache) = &mut self.cache {
            let hint =
                version.map_or(WatchHint::Unknown, |it| WatchHint::ResourceVersion(it.into()));
            cache.invalidate(id, hint);
        }
    }

    /// Another writer has changed the stored record. Call this only while no step runs.
    pub fn invalidate_record(&mut self) {
        self.record_is_fresh = false;
        self.retry_now();
    }

    /// The cluster or the connection to it is a new one, whose watches start with the next reads.
    pub fn invalidate_cache(&mut self) {
        self.cache = None;
    }
}
