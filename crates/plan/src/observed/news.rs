//! What is learned from watches and from time: not how things are, only what must be read again.

use std::collections::HashMap;

use jiff::SignedDuration;
use stanchion_api::observation::Observation;
use stanchion_model::{GroupKind, ObjectId};

use super::{ObservedState, view::News};

const REREAD_SECONDS: i64 = 5;

impl ObservedState {
    /// A watch reports an object's new `resourceVersion`, or `None` if it left the watch.
    /// Says whether to plan now. The end of a step under way brings a plan anyway.
    pub fn on_watch_event(&mut self, id: &ObjectId, version: Option<&str>) -> bool {
        let listed = self.record().is_some_and(|record| record.inventory.contains(id));
        if listed {
            self.hear(id, version);
            self.task.poked = true;
            self.task.quiet_since = None;
        }
        listed && self.step.is_none()
    }

    /// A watch has listed all labelled objects of a kind, with their `resourceVersion`s.
    /// Says whether any must be read again.
    pub fn on_relist(&mut self, kind: &GroupKind, listed: &HashMap<ObjectId, String>) -> bool {
        let Some(view) = &mut self.view else { return false };
        let snapshot = view.diff_target.snapshot.content.clone();
        for id in
            snapshot.objects().iter().map(|manifest| manifest.id()).filter(|id| id.kind == *kind)
        {
            let autoscaled = matches!(view.observations.get(id), Some(Observation::Present(seen)) if seen.autoscaled);
            view.hear(
                id,
                listed
                    .get(id)
                    .filter(|_| !autoscaled)
                    .cloned()
                    .map_or(News::Unknown, News::Version),
            );
        }
        !view.stale.is_empty()
    }

    /// Counts time in which the API server was seen to be there. No watch tells why a workload's
    /// pods do not start, so one that is waited for is read again now and then. Says whether to
    /// plan now.
    pub fn count_time(&mut self, time: SignedDuration) -> bool {
        if !self.timed {
            return false;
        }
        let round = |spent: SignedDuration| spent.as_secs() / REREAD_SECONDS;
        let before = round(self.spent);
        self.spent += time;
        for candidate in self.candidates.iter_mut().filter(|it| it.setback.is_some()) {
            candidate.spent += time;
        }
        if let Some(view) = self.view.as_mut().filter(|_| round(self.spent) > before) {
            let workloads = view.troubled.iter().filter(|id| id.kind.group == "apps");
            view.stale.extend(workloads.map(|id| (id.clone(), News::Unknown)));
        }
        true
    }

    pub(super) fn hear(&mut self, id: &ObjectId, version: Option<&str>) {
        if let Some(view) = &mut self.view {
            view.hear(
                id,
                version.map_or(News::Unknown, |version| News::Version(version.to_owned())),
            );
        }
    }

    /// Someone else has changed the stored record. No step may be under way.
    pub fn invalidate_record(&mut self) {
        self.recalled = false;
        self.hurry();
    }

    /// The cluster or the connection to it is a new one, whose watches start with the next reads.
    pub fn invalidate_cache(&mut self) {
        self.view = None;
    }
}
