//! The right to write, which runs out unless it is renewed.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{
    sync::{RwLock, RwLockReadGuard},
    time::{Instant, sleep_until},
};

use crate::Error;

/// Lets writes through until a deadline. Once closed, a fence stays closed, so work that is left over from
/// one term of leadership cannot write in the next.
pub struct Fence {
    deadline: Mutex<Instant>,
    /// Each write in flight holds this for reading.
    writes: RwLock<()>,
}

/// One write's permission.
pub(crate) struct WritePermit<'a> {
    /// How long the write may take.
    pub time: Duration,
    _in_flight: RwLockReadGuard<'a, ()>,
}

impl Fence {
    pub fn until(deadline: Instant) -> Arc<Self> {
        Arc::new(Self { deadline: Mutex::new(deadline), writes: RwLock::new(()) })
    }

    fn deadline(&self) -> MutexGuard<'_, Instant> {
        self.deadline.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn extend(&self, to: Instant) {
        let mut deadline = self.deadline();
        if Instant::now() < *deadline {
            *deadline = to;
        }
    }

    pub fn close(&self) {
        *self.deadline() = Instant::now();
    }

    /// Returns when the deadline has passed.
    pub async fn expired(&self) {
        loop {
            let deadline = *self.deadline();
            if deadline <= Instant::now() {
                return;
            }
            sleep_until(deadline).await;
        }
    }

    /// Closes the fence, and returns when no write is in flight.
    pub async fn drain(&self) {
        self.close();
        drop(self.writes.write().await);
    }

    pub(crate) async fn acquire(&self) -> Result<WritePermit<'_>, Error> {
        let _in_flight = self.writes.read().await;
        match self.deadline().saturating_duration_since(Instant::now()) {
            // Less would be sent as a timeout of 0, which the API server takes for none.
            time if time.as_millis() > 0 => Ok(WritePermit { time, _in_flight }),
            _ => Err(Error::Unreachable("this process no longer leads".to_owned())),
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::timeout;

    use super::*;

    const MOMENT: Duration = Duration::from_millis(20);
    const LONG: Duration = Duration::from_secs(60);

    #[tokio::test]
    async fn a_renewal_that_comes_too_late_does_not_reopen_it() {
        let fence = Fence::until(Instant::now() + MOMENT);
        fence.expired().await;
        fence.extend(Instant::now() + LONG);
        assert!(fence.acquire().await.is_err());
    }

    #[tokio::test]
    async fn draining_waits_for_the_write_in_flight_and_lets_no_other_through() {
        let fence = Fence::until(Instant::now() + LONG);
        let permit = fence.acquire().await.unwrap();
        assert!(permit.time <= LONG);
        assert!(timeout(MOMENT, fence.drain()).await.is_err());
        assert!(fence.acquire().await.is_err());
        drop(permit);
        fence.drain().await;
    }
}
