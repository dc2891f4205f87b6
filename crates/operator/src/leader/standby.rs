//! What a process does until it leads.

use std::sync::Arc;

use stanchion_cluster::{Error, Fence};
use stanchion_model::Object;
use tokio::time::{Instant, sleep};

use super::{
    Candidate, POLL,
    lease::{self, Sighting},
    probation::{Action, Holder, PROBATION, Probation},
};

/// What a standby has seen of the Lease so far.
#[derive(Default)]
struct Seen {
    sighting: Option<Sighting>,
    free_since: Option<Instant>,
}

enum Attempt {
    /// The Lease as it was written, and until when it allows writes.
    Won(Object, Instant),
    /// What to log.
    StandingBy(String),
}

impl Candidate {
    /// Waits until this process leads, and gives its right to write.
    pub async fn win(&mut self) -> Arc<Fence> {
        let (mut seen, mut last_said) = (Seen::default(), String::new());
        loop {
            let news = match self.bounded(self.try_to_win(&mut seen)).await {
                Ok(Attempt::Won(lease, deadline)) => {
                    tracing::info!(identity = self.claim.identity, "leading");
                    if self.needs_probation() {
                        tracing::info!("on probation for {PROBATION:?}");
                    }
                    (self.held, self.has_led) = (Some(lease), true);
                    return Fence::until(deadline);
                }
                Ok(Attempt::StandingBy(news)) => news,
                Err(error) => format!("cannot take {}: {error}", self.claim.id),
            };
            if news != last_said {
                tracing::info!(identity = self.claim.identity, "{news}");
                last_said = news;
            }
            sleep(POLL).await;
        }
    }

    async fn try_to_win(&self, seen: &mut Seen) -> Result<Attempt, Error> {
        let lease = self.read().await?;
        let holder = self.holder(seen, lease.as_ref());
        let probation = lease.as_ref().and_then(Probation::on);
        let is_exempt = match (&probation, &self.revision) {
            (Some(probation), Some(revision)) => probation.has_passed(revision),
            // Unless the Lease was only deleted, nobody is there who would step aside.
            _ => lease.is_some() || seen.sighting.is_none(),
        };
        if is_exempt {
            self.passed.send_replace(true);
        }

        let (mut probation, pod) = (probation.unwrap_or_default(), &self.claim.identity);
        let mut news = match &seen.sighting {
            Some(sighting) => format!("standing by while {} leads", sighting.holder()),
            None => "standing by, to let another pod take the Lease".to_owned(),
        };
        if self.needs_probation() && probation.has_failed(pod) {
            news += "; this pod failed its probation and stays unready, so delete it to try again";
        }
        match (probation.action(pod, self.needs_probation(), holder), lease) {
            (Action::Take, lease) => {
                probation.asking = None;
                let has_passed = !self.needs_probation();
                let (lease, deadline) = self.write(lease.as_ref(), probation, has_passed).await?;
                return Ok(Attempt::Won(lease, deadline));
            }
            // A release that cannot read the state must not be handed the work.
            (Action::Ask, Some(mut lease)) if self.store.check_formats().await.is_ok() => {
                probation.ask(pod);
                probation.write_to(&mut lease);
                self.hub.replace(&lease).await?;
                tracing::info!(
                    identity = pod,
                    "asked for the Lease, for this revision's probation"
                );
            }
            (Action::Vacate, Some(lease)) => drop(self.hub.replace(&lease::vacated(lease)).await?),
            _ => {}
        }
        Ok(Attempt::StandingBy(news))
    }

    /// Takes in one more look at the Lease.
    fn holder(&self, seen: &mut Seen, lease: Option<&Object>) -> Holder {
        let now = Instant::now();
        seen.sighting = Sighting::after(seen.sighting.take(), lease, now);
        if !seen.sighting.as_ref().is_some_and(|sighting| sighting.binds(now)) {
            return Holder::Nobody { since: now - *seen.free_since.get_or_insert(now) };
        }
        seen.free_since = None;
        match lease {
            Some(lease) if self.claim.is_on(lease) => Holder::ThisProcess,
            Some(lease) if !self.has_led && self.claim.inherits(lease) => Holder::EarlierProcess,
            _ => Holder::Other,
        }
    }
}
