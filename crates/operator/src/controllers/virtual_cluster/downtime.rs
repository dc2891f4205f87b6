//! How long a virtual API server has been seen not to answer.

use std::time::{Duration, Instant};

/// The longest time between two probes of a virtual cluster's API server.
pub(super) const PROBE_INTERVAL: Duration = Duration::from_secs(20);
/// A longer gap between two probes means that the operator or the hub was down.
const LONGEST_GAP: Duration = PROBE_INTERVAL.saturating_mul(2);

#[derive(Default)]
pub(super) struct Downtime {
    length: Duration,
    last_probed: Option<Instant>,
}

impl Downtime {
    /// Notes how one more probe went, and gives the length so far.
    pub fn record_probe(&mut self, answered: bool, now: Instant) -> Duration {
        if answered {
            *self = Self::default();
        } else if let Some(before) = self.last_probed.replace(now) {
            self.length += now.duration_since(before).min(LONGEST_GAP);
        }
        self.length
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_ends_it_and_a_time_without_probes_counts_for_little() {
        let (start, mut downtime) = (Instant::now(), Downtime::default());
        let probes = [(0, false), (20, false), (3600, false), (3610, true), (3620, false)];
        let lengths = probes.map(|(second, answered)| {
            downtime.record_probe(answered, start + Duration::from_secs(second)).as_secs()
        });
        assert_eq!(lengths, [0, 20, 60, 0, 0]);
    }
}
