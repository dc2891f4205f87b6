//! How long to wait before trying again.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    time::Duration,
};

/// Exponential backoff with jitter. It reads no clock and draws no random number, so the planner
/// can use it.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    pub first: Duration,
    pub longest: Duration,
}

impl Backoff {
    pub const fn from_millis(first: u64, longest: u64) -> Self {
        Self { first: Duration::from_millis(first), longest: Duration::from_millis(longest) }
    }

    /// The wait after `retries` earlier retries: `first`, doubled for each up to `longest`, less a
    /// jitter of up to a quarter.
    ///
    /// `seed` decides the jitter. Callers that fail together, such as the clusters of a fleet, must
    /// pass different ones, or they retry in step.
    pub fn delay(self, retries: u32, seed: impl Hash) -> Duration {
        let full = self.first.saturating_mul(2_u32.saturating_pow(retries)).min(self.longest);
        let mut hasher = DefaultHasher::new();
        (seed, retries).hash(&mut hasher);
        full - full / 4096 * (hasher.finish() % 1024) as u32
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    const BACKOFF: Backoff = Backoff::from_millis(1_000, 60_000);

    #[test]
    fn the_delay_doubles_up_to_the_limit_less_a_quarter_at_most() {
        for (retries, seconds) in [(0, 1), (1, 2), (5, 32), (6, 60), (40, 60), (u32::MAX, 60)] {
            let full = Duration::from_secs(seconds);
            for seed in 0..100 {
                let delay = BACKOFF.delay(retries, seed);
                assert!((full * 3 / 4..=full).contains(&delay), "{delay:?} after {retries}");
            }
        }
    }

    #[test]
    fn seeds_spread_the_retries_and_one_seed_always_gives_one_delay() {
        let seconds = BTreeSet::from_iter((0..100).map(|seed| BACKOFF.delay(9, seed).as_secs()));
        assert!(seconds.len() >= 12, "{seconds:?}");
        assert_eq!(BACKOFF.delay(3, "a"), BACKOFF.delay(3, "a"));
    }
}
