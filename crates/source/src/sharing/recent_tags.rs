//! Where the tags of unpinned OCI sources pointed when they were last pulled. Registries ration
//! pulls, and a fleet asks for one chart many times at once.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use stanchion_api::meta::Owner;
use stanchion_model::Digest;

use crate::util::limits;

/// Clones share them.
#[derive(Clone, Default)]
pub struct RecentTags(Arc<Mutex<HashMap<Digest, TagAnswer>>>);

struct TagAnswer {
    tag: String,
    digest: Digest,
    at: Instant,
    given_to: BTreeSet<Owner>,
}

/// The tag of one source, for one caller.
pub struct RecentTag {
    all: RecentTags,
    key: Digest,
    owner: Option<Owner>,
}

pub struct LastPull {
    pub tag: String,
    pub digest: Digest,
    /// Whether it may be used without asking the registry. Never for a component that has had it:
    /// one that asks again, after a retry or an approval, wants to know whether the tag has moved.
    pub is_fresh: bool,
}

impl RecentTags {
    pub fn of(&self, key: Digest, owner: Option<&Owner>) -> RecentTag {
        RecentTag { all: self.clone(), key, owner: owner.cloned() }
    }
}

impl RecentTag {
    pub fn get(&self) -> Option<LastPull> {
        let all = self.all();
        let answer = all.get(&self.key)?;
        let is_news = self.owner.as_ref().is_some_and(|owner| !answer.given_to.contains(owner));
        let is_fresh = is_news && answer.at.elapsed() < limits::TAG_REUSE;
        Some(LastPull { tag: answer.tag.clone(), digest: answer.digest, is_fresh })
    }

    /// Call with what the registry has just said.
    pub fn set(&self, tag: String, digest: Digest) {
        let mut all = self.all();
        let answer = TagAnswer { tag, digest, at: Instant::now(), given_to: BTreeSet::new() };
        all.insert(self.key, answer);
        if all.len() > limits::REMEMBERED_TAGS
            && let Some((&oldest, _)) = all.iter().min_by_key(|(_, answer)| answer.at)
        {
            all.remove(&oldest);
        }
    }

    pub fn mark_given(&self) {
        if let Some(answer) = self.all().get_mut(&self.key)
            && answer.at.elapsed() < limits::TAG_REUSE
        {
            answer.given_to.extend(self.owner.clone());
        }
    }

    fn all(&self) -> MutexGuard<'_, HashMap<Digest, TagAnswer>> {
        self.all.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
