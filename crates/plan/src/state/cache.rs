//! The last observation of each object of one snapshot.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use stanchion_api::observation::{Health, Observation, Ownership};
use stanchion_model::ObjectId;

use crate::step::DiffTarget;

/// How long a controller may take to update the status of a healthy object that was edited.
const LAG: SignedDuration = SignedDuration::from_secs(5);

#[derive(Debug)]
pub(crate) struct LiveCache {
    pub diff_target: DiffTarget,
    pub observations: BTreeMap<ObjectId, Observation>,
    /// The objects that are missing, unreadable, unhealthy, drifted or another owner's. An index,
    /// so that a plan at rest does not go through all observations.
    pub abnormal: BTreeSet<ObjectId>,
    /// The objects to read again, each with what its watch last said.
    pub stale: BTreeMap<ObjectId, WatchHint>,
    /// The objects that count as healthy while their controller catches up, and until when.
    pub lagging: BTreeMap<ObjectId, Timestamp>,
}

/// What a watch said of an object.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum WatchHint {
    ResourceVersion(String),
    /// The object is gone, or has only lost its label. A read must tell which.
    Unknown,
}

impl WatchHint {
    fn is_covered_by(&self, observation: &Observation) -> bool {
        match (self, observation) {
            (Self::ResourceVersion(version), Observation::Present(live)) => {
                live.resource_version == *version
            }
            _ => false,
        }
    }
}

impl LiveCache {
    pub fn new(diff_target: DiffTarget) -> Self {
        let all = diff_target.snapshot.content.objects().iter();
        let stale = all.map(|manifest| (manifest.id().clone(), WatchHint::Unknown)).collect();
        Self {
            diff_target,
            observations: BTreeMap::new(),
            abnormal: BTreeSet::new(),
            stale,
            lagging: BTreeMap::new(),
        }
    }

    pub fn is_for(&self, diff_target: &DiffTarget) -> bool {
        self.diff_target.snapshot.digest == diff_target.snapshot.digest
            && self.diff_target.ignore == diff_target.ignore
            && self.diff_target.former_names == diff_target.former_names
            && self.diff_target.health_rules == diff_target.health_rules
    }

    /// Whether every object has been read at least once.
    pub fn is_complete(&self) -> bool {
        self.observations.len() == self.diff_target.snapshot.content.objects().len()
    }

    pub fn abnormal_objects(&self) -> impl Iterator<Item = (&ObjectId, &Observation)> {
        self.abnormal.iter().filter_map(|id| self.observations.get_key_value(id))
    }

    /// Marks an object as stale, unless the hint is of the version that is cached.
    pub fn invalidate(&mut self, id: &ObjectId, hint: WatchHint) {
        let is_cached = self.observations.get(id).is_some_and(|cached| hint.is_covered_by(cached));
        if !is_cached && self.diff_target.snapshot.content.get(id).is_some() {
            self.stale.insert(id.clone(), hint);
        }
    }

    /// Keeps a healthy object healthy for a moment while its `observedGeneration` is behind.
    /// Otherwise merely annotating a Deployment would make the component unhealthy.
    pub fn tolerate_lag(&mut self, id: &ObjectId, observation: &mut Observation, now: Timestamp) {
        let until = self.lagging.remove(id).unwrap_or(now + LAG);
        let was_healthy = matches!(self.observations.get(id), Some(Observation::Present(it)) if it.health == Health::Current);
        if let Observation::Present(live) = observation
            && live.lagging
            && was_healthy
            && now < until
        {
            live.health = Health::Current;
            self.lagging.insert(id.clone(), until);
        }
    }

    pub fn insert(&mut self, id: ObjectId, observation: Observation) {
        let healthy = match &observation {
            Observation::Present(live) if live.health == Health::Current => Some(live),
            _ => None,
        };
        if !healthy.is_some_and(|live| live.lagging) {
            self.lagging.remove(&id);
        }
        // The watch event for Stanchion's own write often arrives before the write's response.
        if self.stale.get(&id).is_some_and(|hint| hint.is_covered_by(&observation)) {
            self.stale.remove(&id);
        }
        if healthy.is_some_and(|live| live.ownership == Ownership::This && live.drift.is_none()) {
            self.abnormal.remove(&id);
        } else {
            self.abnormal.insert(id.clone());
        }
        self.observations.insert(id, observation);
    }
}
