//! The live state of one snapshot's objects.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use stanchion_api::sight::{Health, Holder, Sight};
use stanchion_model::ObjectId;

use crate::Lens;

/// How long a controller may take to report on an edit of a healthy object.
const LAG: SignedDuration = SignedDuration::from_secs(5);

#[derive(Debug)]
pub(crate) struct View {
    pub lens: Lens,
    pub sights: BTreeMap<ObjectId, Sight>,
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
    pub fn new(lens: Lens) -> Self {
        let all = lens.snapshot.content.objects().iter();
        let stale = all.map(|manifest| (manifest.id().clone(), News::Unknown)).collect();
        Self {
            lens,
            sights: BTreeMap::new(),
            troubled: BTreeSet::new(),
            stale,
            lagging: BTreeMap::new(),
        }
    }

    pub fn is_through(&self, lens: &Lens) -> bool {
        self.lens.snapshot.digest == lens.snapshot.digest && self.lens.ignore == lens.ignore
    }

    /// Whether every object has been read at least once.
    pub fn is_complete(&self) -> bool {
        self.sights.len() == self.lens.snapshot.content.objects().len()
    }

    pub fn troubles(&self) -> impl Iterator<Item = (&ObjectId, &Sight)> {
        self.troubled.iter().filter_map(|id| self.sights.get_key_value(id))
    }

    pub fn hear(&mut self, id: &ObjectId, news: News) {
        let known = self.sights.get(id).is_some_and(|sight| tells(sight, &news));
        if !known && self.lens.snapshot.content.get(id).is_some() {
            self.stale.insert(id.clone(), news);
        }
    }

    /// Annotating a Deployment gives it a new generation, and that alone makes it no less healthy.
    pub fn excuse_lag(&mut self, id: &ObjectId, sight: &mut Sight, now: Timestamp) {
        let until = self.lagging.remove(id).unwrap_or(now + LAG);
        let was_healthy =
            matches!(self.sights.get(id), Some(Sight::Present(it)) if it.health == Health::Current);
        if let Sight::Present(seen) = sight
            && seen.lagging
            && was_healthy
            && now < until
        {
            seen.health = Health::Current;
            self.lagging.insert(id.clone(), until);
        }
    }

    pub fn see(&mut self, id: ObjectId, sight: Sight) {
        if !matches!(&sight, Sight::Present(seen) if seen.lagging && seen.health == Health::Current)
        {
            self.lagging.remove(&id);
        }
        // The echo of our own write often arrives before its response.
        if self.stale.get(&id).is_some_and(|news| tells(&sight, news)) {
            self.stale.remove(&id);
        }
        let in_order = matches!(&sight, Sight::Present(seen)
            if seen.holder == Holder::This && seen.health == Health::Current && seen.drift.is_none());
        if in_order {
            self.troubled.remove(&id);
        } else {
            self.troubled.insert(id.clone());
        }
        self.sights.insert(id, sight);
    }
}

fn tells(sight: &Sight, news: &News) -> bool {
    matches!((sight, news), (Sight::Present(seen), News::Version(version)) if seen.resource_version == *version)
}
