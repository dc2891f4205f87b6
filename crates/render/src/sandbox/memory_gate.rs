//! A shared/exclusive lock on memory. Small renders run side by side. One that turns out to be
//! large upgrades its permit and runs alone, so that two large ones cannot exhaust the pod's
//! memory.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

#[derive(Default)]
pub struct MemoryGate {
    state: Mutex<GateState>,
    released: Condvar,
}

#[derive(Default)]
struct GateState {
    /// How many renders hold a shared permit.
    shared: usize,
    exclusive: bool,
    /// The bytes that all subprocesses took when they were last measured.
    subprocess_memory: usize,
}

/// One render's permit, which is released when this is dropped.
pub struct GatePermit {
    gate: Arc<MemoryGate>,
    is_exclusive: bool,
    subprocess: usize,
}

impl MemoryGate {
    /// A shared permit. Blocks while a render holds the exclusive one, but not while one waits for
    /// it.
    pub fn acquire(self: &Arc<Self>) -> GatePermit {
        self.wait_while(|state| state.exclusive).shared += 1;
        GatePermit { gate: self.clone(), is_exclusive: false, subprocess: 0 }
    }

    fn state(&self) -> MutexGuard<'_, GateState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_while(&self, holds: fn(&mut GateState) -> bool) -> MutexGuard<'_, GateState> {
        self.released.wait_while(self.state(), holds).unwrap_or_else(PoisonError::into_inner)
    }
}

impl GatePermit {
    /// Blocks until every other render has ended, or waits here too.
    pub fn make_exclusive(&mut self) {
        if !self.is_exclusive {
            self.release();
            self.gate.wait_while(|state| state.exclusive || state.shared > 0).exclusive = true;
            self.is_exclusive = true;
        }
    }

    pub fn is_exclusive(&self) -> bool {
        self.is_exclusive
    }

    /// Records the memory that this render's subprocess uses now.
    pub fn record_subprocess_memory(&mut self, bytes: usize) {
        let mut state = self.gate.state();
        state.subprocess_memory = state.subprocess_memory - self.subprocess + bytes;
        self.subprocess = bytes;
    }

    /// The memory of the subprocesses of all renders.
    pub fn subprocess_memory(&self) -> usize {
        self.gate.state().subprocess_memory
    }

    fn release(&self) {
        if self.is_exclusive {
            self.gate.state().exclusive = false;
        } else {
            self.gate.state().shared -= 1;
        }
        self.gate.released.notify_all();
    }
}

impl Drop for GatePermit {
    fn drop(&mut self) {
        self.release();
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::mpsc, thread, time::Duration};

    use super::*;

    #[test]
    fn exclusive_permits_are_held_one_at_a_time_and_block_new_renders() {
        let gate = Arc::<MemoryGate>::default();
        let (sender, admitted) = mpsc::channel();
        let nobody = || admitted.recv_timeout(Duration::from_millis(100)).is_err();
        let next = || admitted.recv_timeout(Duration::from_secs(20)).unwrap();
        for mut permit in [gate.acquire(), gate.acquire()] {
            let sender = sender.clone();
            thread::spawn(move || {
                permit.make_exclusive();
                sender.send(permit).unwrap();
            });
        }
        let first = next();
        assert!(nobody());
        drop(first);
        let second = next();
        thread::spawn(move || sender.send(gate.acquire()).unwrap());
        assert!(nobody());
        drop(second);
        assert!(!next().is_exclusive);
    }
}
