//! How long an API has been seen not to answer.

use std::time::{Duration, Instant};

/// Any longer between two questions, and it was the operator or the hub that was away.
const LONGEST_GAP: Duration = super::AT_REST.saturating_mul(2);

#[derive(Default)]
pub(super) struct Silence {
    length: Duration,
    last_asked: Option<Instant>,
}

impl Silence {
    /// Notes how one more question went, and gives the length so far.
    pub fn after(&mut self, answered: bool, now: Instant) -> Duration {
        if answered {
            *self = Self::default();
        } else if let Some(before) = self.last_asked.replace(now) {
            self.length += now.duration_since(before).min(LONGEST_GAP);
        }
        self.length
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_ends_it_and_a_time_without_questions_counts_for_little() {
        let (start, mut silence) = (Instant::now(), Silence::default());
        let asked = [(0, false), (20, false), (3600, false), (3610, true), (3620, false)];
        let lengths = asked.map(|(second, answered)| {
            silence.after(answered, start + Duration::from_secs(second)).as_secs()
        });
        assert_eq!(lengths, [0, 20, 60, 0, 0]);
    }
}
