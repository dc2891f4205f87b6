//! Small renders work side by side. One that turns out large goes on alone.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

#[derive(Default)]
pub struct Floor {
    crowd: Mutex<Crowd>,
    thinned: Condvar,
}

#[derive(Default)]
struct Crowd {
    small: usize,
    large: bool,
    /// The bytes that all subprocesses took when they were last measured.
    subprocesses: usize,
}

/// One render's place on the floor, until this is dropped.
pub struct Place {
    floor: Arc<Floor>,
    is_large: bool,
    subprocess: usize,
}

impl Floor {
    /// Blocks while a large render works, but not for one that only waits.
    pub fn enter(self: &Arc<Self>) -> Place {
        self.wait_while(|crowd| crowd.large).small += 1;
        Place { floor: self.clone(), is_large: false, subprocess: 0 }
    }

    fn crowd(&self) -> MutexGuard<'_, Crowd> {
        self.crowd.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_while(&self, holds: fn(&mut Crowd) -> bool) -> MutexGuard<'_, Crowd> {
        self.thinned.wait_while(self.crowd(), holds).unwrap_or_else(PoisonError::into_inner)
    }
}

impl Place {
    /// Blocks until every other render has ended, or waits here too.
    pub fn clear_the_floor(&mut self) {
        if !self.is_large {
            self.leave();
            self.floor.wait_while(|crowd| crowd.large || crowd.small > 0).large = true;
            self.is_large = true;
        }
    }

    pub fn is_alone(&self) -> bool {
        self.is_large
    }

    /// Notes the memory that this render's subprocess takes now.
    pub fn note_subprocess(&mut self, bytes: usize) {
        let mut crowd = self.floor.crowd();
        crowd.subprocesses = crowd.subprocesses - self.subprocess + bytes;
        self.subprocess = bytes;
    }

    /// The memory of the subprocesses of all renders.
    pub fn subprocesses(&self) -> usize {
        self.floor.crowd().subprocesses
    }

    fn leave(&self) {
        match self.is_large {
            true => self.floor.crowd().large = false,
            false => self.floor.crowd().small -= 1,
        }
        self.floor.thinned.notify_all();
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.leave();
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::mpsc, thread, time::Duration};

    use super::*;

    #[test]
    fn two_that_grow_take_turns_and_nobody_joins_them() {
        let floor = Arc::<Floor>::default();
        let (sender, admitted) = mpsc::channel();
        let nobody = || admitted.recv_timeout(Duration::from_millis(100)).is_err();
        let next = || admitted.recv_timeout(Duration::from_secs(20)).unwrap();
        for mut place in [floor.enter(), floor.enter()] {
            let sender = sender.clone();
            thread::spawn(move || {
                place.clear_the_floor();
                sender.send(place).unwrap();
            });
        }
        let first = next();
        assert!(nobody());
        drop(first);
        let second = next();
        thread::spawn(move || sender.send(floor.enter()).unwrap());
        assert!(nobody());
        drop(second);
        assert!(!next().is_large);
    }
}
