//! What a process does until it leads.

use std::sync::Arc;

use stanchion_cluster::{Error, Fence};
use stanchion_model::Object;
use tokio::time::{Instant, sleep};

use super::{
    LeaderElector, POLL,
    lease::{self, ObservedLease},
    probation::{LeaseAction, LeaseHolder, PROBATION, Probation},
};

/// What a standby has seen of the Lease so far.
#[derive(Default)]
struct StandbyState {
    observed: Option<ObservedLease>,
    free_since: Option<Instant>,
}

enum AcquireResult {
    /// The Lease as it was written, and until when it allows writes.
    Acquired(Object, Instant),
    /// What to log.
    StandingBy(String),
}

impl LeaderElector {
    /// Waits until this process leads, and gives its right to write.
    pub async fn acquire(&mut self) -> Arc<Fence> {
        let (mut state, mut last_logged) = (StandbyState::default(), String::new());
        loop {
            let message = match self.with_timeout(self.try_acquire(&mut state)).await {
                Ok(AcquireResult::Acquired(lease, deadline)) => {
                    tracing::info!(identity = self.lock.identity, "leading");
                    if self.needs_probation() {
                        tracing::info!("on probation for {PROBATION:?}");
                    }
                    (self.held, self.has_led) = (Some(lease), true);
                    return Fence::until(deadline);
                }
                Ok(AcquireResult::StandingBy(message)) => message,
                Err(error) => format!("cannot take {}: {error}", self.lock.id),
            };
            if message != last_logged {
                tracing::info!(identity = self.lock.identity, "{message}");
                last_logged = message;
            }
            sleep(POLL).await;
        }
    }

    async fn try_acquire(&self, state: &mut StandbyState) -> Result<AcquireResult, Error> {
        let lease = self.read().await?;
        let holder = self.holder(state, lease.as_ref());
        let probation = lease.as_ref().and_then(Probation::on);
        let is_exempt = match (&probation, &self.revision) {
            (Some(probation), Some(revision)) => probation.has_passed(revision),
            // Unless the Lease was only deleted, nobody is there who would step aside.
            _ => lease.is_some() || state.observed.is_none(),
        };
        if is_exempt {
            self.passed.send_replace(true);
        }

        let (mut probation, pod) = (probation.unwrap_or_default(), &self.lock.identity);
        let mut message = match &state.observed {
            Some(observed) => format!("standing by while {} leads", observed.holder()),
            None => "standing by, to let another pod take the Lease".to_owned(),
        };
        if self.needs_probation() && probation.has_failed(pod) {
            message +=
                "; this pod failed its probation and stays unready, so delete it to try again";
        }
        match (probation.action(pod, self.needs_probation(), holder), lease) {
            (LeaseAction::Take, lease) => {
                probation.asking = None;
                let has_passed = !self.needs_probation();
                let (lease, deadline) = self.write(lease.as_ref(), probation, has_passed).await?;
                return Ok(AcquireResult::Acquired(lease, deadline));
            }
            // A release that cannot read the state must not be handed the work.
            (LeaseAction::Ask, Some(mut lease)) if self.store.check_formats().await.is_ok() => {
                probation.ask(pod);
                probation.write_to(&mut lease);
                self.hub.replace(&lease).await?;
                tracing::info!(
                    identity = pod,
                    "asked for the Lease, for this revision's probation"
                );
            }
            (LeaseAction::Release, Some(lease)) => {
                drop(self.hub.replace(&lease::released(lease)).await?)
            }
            _ => {}
        }
        Ok(AcquireResult::StandingBy(message))
    }

    /// Takes in one more read of the Lease.
    fn holder(&self, state: &mut StandbyState, lease: Option<&Object>) -> LeaseHolder {
        let now = Instant::now();
        state.observed = ObservedLease::after(state.observed.take(), lease, now);
        if !state.observed.as_ref().is_some_and(|observed| observed.is_unexpired(now)) {
            return LeaseHolder::Nobody { since: now - *state.free_since.get_or_insert(now) };
        }
        state.free_since = None;
        match lease {
            Some(lease) if self.lock.holds(lease) => LeaseHolder::ThisProcess,
            Some(lease) if !self.has_led && self.lock.has_same_identity(lease) => {
                LeaseHolder::EarlierProcess
            }
            _ => LeaseHolder::Other,
        }
    }
}
