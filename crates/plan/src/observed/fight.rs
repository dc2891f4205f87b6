//! Slows down repairs of an object that something else keeps changing back.

use jiff::{SignedDuration, Timestamp};
use stanchion_api::observation::Drift;

/// Repairs in a row that are made at once.
const FREE_REPAIRS: u32 = 5;
/// A repair that stands for this long ends the fight.
const TRUCE: SignedDuration = SignedDuration::from_secs(60);

#[derive(Clone, Debug)]
pub(crate) struct Fight {
    /// `None` if the object keeps being deleted.
    pub over: Option<Box<Drift>>,
    repairs: u32,
    last: Timestamp,
}

impl Fight {
    pub fn after(previous: Option<&Self>, over: Option<Box<Drift>>, now: Timestamp) -> Self {
        let paths = |drift: &Option<Box<Drift>>| drift.as_ref().map(|drift| drift.paths.clone());
        let same =
            previous.filter(|fight| now < fight.ends() && paths(&fight.over) == paths(&over));
        Self { repairs: same.map_or(1, |fight| fight.repairs + 1), over, last: now }
    }

    pub fn next_repair(&self) -> Timestamp {
        let Some(excess) = self.repairs.checked_sub(FREE_REPAIRS) else { return self.last };
        self.last + SignedDuration::from_secs((10 << excess.min(5)).min(300))
    }

    pub fn ends(&self) -> Timestamp {
        self.next_repair() + TRUCE
    }

    pub fn is_on(&self, now: Timestamp) -> bool {
        self.repairs >= FREE_REPAIRS && now < self.ends()
    }
}
