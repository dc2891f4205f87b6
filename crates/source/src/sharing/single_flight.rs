//! Runs one of several equal pieces of work that overlap, and gives its result to all.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use stanchion_model::Digest;
use tokio::sync::OnceCell;

pub struct SingleFlight<T>(Mutex<HashMap<Digest, Weak<OnceCell<T>>>>);

impl<T: Clone> SingleFlight<T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// If the caller whose work runs is cancelled, the work of one that waits takes its place.
    pub async fn run(&self, key: Digest, work: impl Future<Output = T>) -> T {
        self.join(key).get_or_init(|| work).await.clone()
    }

    fn join(&self, key: Digest) -> Arc<OnceCell<T>> {
        let mut running = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        running.retain(|_, result| result.upgrade().is_some_and(|result| !result.initialized()));
        let result = running.get(&key).and_then(Weak::upgrade).unwrap_or_default();
        running.insert(key, Arc::downgrade(&result));
        result
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use tokio::task::yield_now;

    use super::*;

    #[tokio::test]
    async fn only_work_that_overlaps_and_has_the_same_key_is_shared() {
        let (flights, key) = (SingleFlight::new(), Digest::of("a"));
        let slow = async {
            yield_now().await;
            1
        };
        let results = tokio::join!(
            biased;
            flights.run(key, slow),
            flights.run(key, ready(2)),
            flights.run(Digest::of("b"), ready(3))
        );
        assert_eq!(results, (1, 1, 3));
        assert_eq!(flights.run(key, ready(4)).await, 4);
    }

    #[tokio::test]
    async fn work_that_is_cancelled_leaves_no_one_waiting() {
        let (flights, key) = (SingleFlight::new(), Digest::of("a"));
        let cancelled = async {
            tokio::select! { biased; _ = flights.run(key, pending()) => {}, () = yield_now() => {} }
        };
        assert_eq!(tokio::join!(biased; cancelled, flights.run(key, ready(2))).1, 2);
    }
}
