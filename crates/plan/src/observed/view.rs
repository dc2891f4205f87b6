//! The live state of one snapshot's objects.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use stanchion_api::observation::{Health, Observation, Ownership};
use stanchion_model::ObjectId;

use crate::DiffTarget;

/// How long a controller may take to report on an edit of a healthy object.
const LAG: SignedDuration = SignedDuration::from_secs(5);

#[derive(Debug)]
pub(crate) struct View {
    pub diff_target: DiffTarget,
    pub observations: BTreeMap<ObjectId, Observation>,
    /// Those of `sights` that are not in order, so that planning at rest does not read them all.
    pub troubled: BTreeSet<ObjectId>,
    /// What must be read again, with the last news of it.
    pub stale: BTreeMap<ObjectId, News>,
    /// What still counts as healthy while its controller catches up, and until when.
    pub lagging: BTreeMap<ObjectId, Timestamp>,
}

/// What a watch said of an object.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum News {
    Version(String),
    /// Gone, or only no longer labelled: a read must tell.
    Unknown,
}

impl View {
    pub fn new(diff_target: DiffTarget) -> Self {
        let all = diff_target.snapshot.content.objects().iter();
        let stale = all.map(|manifest| (manifest.id().clone(), News::Unknown)).collect();
        Self {
            diff_target,
            observations: BTreeMap::new(),
            troubled: BTreeSet::new(),
            stale,
            lagging: BTreeMap::new(),
        }
    }

    pub fn is_through(&self, diff_target: &DiffTarget) -> bool {
        self.diff_target.snapshot.digest == diff_target.snapshot.digest
            && self.diff_target.ignore == diff_target.ignore
    }

    /// Whether every object has been read at least once.
    pub fn is_complete(&self) -> bool {
        self.observations.len() == self.diff_target.snapshot.content.objects().len()
    }

    pub fn troubles(&self) -> impl Iterator<Item = (&ObjectId, &Observation)> {
        self.troubled.iter().filter_map(|id| self.observations.get_key_value(id))
    }

    pub fn hear(&mut self, id: &ObjectId, news: News) {
        let known = self.observations.get(id).is_some_and(|observation| tells(observation, &news));
        if !known && self.diff_target.snapshot.content.get(id).is_some() {
            self.stale.insert(id.clone(), news);
        }
    }

    /// Annotating a Deployment gives it a new generation, and that alone makes it no less healthy.
    pub fn excuse_lag(&mut self, id: &ObjectId, observation: &mut Observation, now: Timestamp) {
        let until = self.lagging.remove(id).unwrap_or(now + LAG);
        let was_healthy = matches!(self.observations.get(id), Some(Observation::Present(it)) if it.health == Health::Current);
        if let Observation::Present(seen) = observation
            && seen.lagging
            && was_healthy
            && now < until
        {
            seen.health = Health::Current;
            self.lagging.insert(id.clone(), until);
        }
    }

    pub fn see(&mut self, id: ObjectId, observation: Observation) {
        if !matches!(&observation, Observation::Present(seen) if seen.lagging && seen.health == Health::Current)
        {
            self.lagging.remove(&id);
        }
        // The echo of our own write often arrives before its response.
        if self.stale.get(&id).is_some_and(|news| tells(&observation, news)) {
            self.stale.remove(&id);
        }
        let in_order = matches!(&observation, Observation::Present(seen)
            if seen.ownership == Ownership::This && seen.health == Health::Current && seen.drift.is_none());
        if in_order {
            self.troubled.remove(&id);
        } else {
            self.troubled.insert(id.clone());
        }
        self.observations.insert(id, observation);
    }
}

fn tells(observation: &Observation, news: &News) -> bool {
    matches!((observation, news), (Observation::Present(seen), News::Version(version)) if seen.resource_version == *version)
}
