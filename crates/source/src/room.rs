//! The memory that the packages of one process share, from unpacking until they are rendered.
//!
//! Whoever holds a claim waits neither for another claim nor for a source's server.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::SeqCst},
};

use tokio::sync::Notify;

use crate::limits;

#[derive(Default)]
pub struct Room {
    claimed: AtomicU64,
    freed: Notify,
}

/// Bytes of the room, until this is dropped.
pub struct Claim {
    room: Arc<Room>,
    bytes: u64,
}

impl Room {
    /// A claim of the whole room or more waits until it is alone. There is no queue, so smaller
    /// ones pass it meanwhile.
    pub async fn claim(self: &Arc<Self>, bytes: u64) -> Claim {
        let bytes = bytes.min(limits::ROOM);
        let add = |claimed| Some(claimed + bytes).filter(|sum| *sum <= limits::ROOM);
        loop {
            let freed = self.freed.notified();
            if self.claimed.fetch_update(SeqCst, SeqCst, add).is_ok() {
                return Claim { room: self.clone(), bytes };
            }
            freed.await;
        }
    }
}

impl Claim {
    /// How much its holder may take.
    pub fn allowance(&self) -> u64 {
        if self.bytes == limits::ROOM { u64::MAX } else { self.bytes }
    }

    pub fn shrink_to(&mut self, bytes: u64) {
        let spare = self.bytes.saturating_sub(bytes);
        self.bytes -= spare;
        self.room.claimed.fetch_sub(spare, SeqCst);
        self.room.freed.notify_waiters();
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}
