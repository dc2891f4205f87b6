//! Slows down the correction of an object that another writer keeps changing back.

use jiff::{SignedDuration, Timestamp};
use stanchion_api::observation::Drift;
use stanchion_model::Backoff;

/// How many corrections in a row are made with no delay.
const IMMEDIATE_CORRECTIONS: u32 = 5;
const BACKOFF: Backoff = Backoff::from_millis(10_000, 300_000);
/// A correction that lasts this long resets the count.
const RESET_AFTER: SignedDuration = SignedDuration::from_secs(60);

#[derive(Clone, Debug)]
pub(crate) struct DriftBackoff {
    /// `None` if the object keeps being deleted.
    pub drift: Option<Box<Drift>>,
    corrections: u32,
    last: Timestamp,
}

impl DriftBackoff {
    /// Counts one more correction. Only corrections of the same fields add up.
    pub fn after(previous: Option<&Self>, drift: Option<Box<Drift>>, now: Timestamp) -> Self {
        let paths = |drift: &Option<Box<Drift>>| drift.as_ref().map(|drift| drift.paths.clone());
        let earlier = match previous {
            Some(it) if now < it.expires() && paths(&it.drift) == paths(&drift) => it.corrections,
            _ => 0,
        };
        Self { corrections: earlier + 1, drift, last: now }
    }

    pub fn next_correction(&self) -> Timestamp {
        match self.corrections.checked_sub(IMMEDIATE_CORRECTIONS) {
            Some(excess) => self.last + BACKOFF.delay(excess, self.last),
            None => self.last,
        }
    }

    pub fn expires(&self) -> Timestamp {
        self.next_correction() + RESET_AFTER
    }

    pub fn is_slowing(&self, now: Timestamp) -> bool {
        self.corrections >= IMMEDIATE_CORRECTIONS && now < self.expires()
    }
}
