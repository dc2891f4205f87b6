//! The memory that the packages of one process share, from unpacking until they are rendered.
//!
//! A fetch that holds a permit waits neither for another permit nor for a source's server.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::SeqCst},
};

use tokio::sync::Notify;

use crate::util::limits;

#[derive(Default)]
pub struct MemoryBudget {
    acquired: AtomicU64,
    freed: Notify,
}

/// Bytes of the budget, which are released on drop.
pub struct Permit {
    memory_budget: Arc<MemoryBudget>,
    bytes: u64,
}

impl MemoryBudget {
    /// A request for the whole budget or more waits until no other permit is held. Unlike tokio's
    /// `Semaphore`, this has no queue, so smaller requests overtake a large one that waits.
    pub async fn acquire(self: &Arc<Self>, bytes: u64) -> Permit {
        let bytes = bytes.min(limits::MEMORY_BUDGET);
        let add = |acquired| Some(acquired + bytes).filter(|sum| *sum <= limits::MEMORY_BUDGET);
        loop {
            let freed = self.freed.notified();
            if self.acquired.fetch_update(SeqCst, SeqCst, add).is_ok() {
                return Permit { memory_budget: self.clone(), bytes };
            }
            freed.await;
        }
    }
}

impl Permit {
    /// How many bytes the holder may use. Whoever holds the whole budget is not limited by it.
    pub fn allowance(&self) -> u64 {
        if self.bytes == limits::MEMORY_BUDGET { u64::MAX } else { self.bytes }
    }

    pub fn shrink_to(&mut self, bytes: u64) {
        let spare = self.bytes.saturating_sub(bytes);
        self.bytes -= spare;
        self.memory_budget.acquired.fetch_sub(spare, SeqCst);
        self.memory_budget.freed.notify_waiters();
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}
