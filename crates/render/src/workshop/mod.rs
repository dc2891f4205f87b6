//! The bounds within which one render works: its limits, its folders and its subprocesses.

mod floor;
mod process;
mod scratch;
mod usage;

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    time::{Duration, Instant},
};

pub use floor::Floor;
use floor::Place;
pub use process::{Failure, Invocation};
pub use scratch::Scratch;
use stanchion_api::{Fault, Reason};
use stanchion_source::memory;

use crate::refuse;

/// A render with more bytes than this in one text, or in all its objects, goes on alone.
const SMALL: usize = 16 << 20;
/// The most that a render may put out, however high the memory limit is.
const MAX_BYTES: usize = 256 << 20;

/// What one render may take.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub time: Duration,
    /// Bytes of memory, for each subprocess.
    pub memory: usize,
    /// Bytes of output.
    pub bytes: usize,
    pub objects: usize,
}

impl Default for Limits {
    fn default() -> Self {
        // An upgrade holds the old render, the new one, and the text that it is read from.
        let bytes = (memory::limit() / 4).min(MAX_BYTES as u64) as usize;
        Self { time: Duration::from_secs(60), memory: 192 << 20, bytes, objects: 20_000 }
    }
}

impl Limits {
    pub(crate) fn too_large(&self) -> Fault {
        let or_raise = if self.bytes < MAX_BYTES { ", or raise the memory limit" } else { "" };
        refuse(format!(
            "the package renders over {} MiB; split it into several components{or_raise}",
            self.bytes >> 20
        ))
    }
}

pub struct Workshop {
    pub limits: Limits,
    wanted: Weak<()>,
    standing: Mutex<Standing>,
}

struct Standing {
    place: Place,
    /// Moved on by the time spent waiting for other renders.
    opened: Instant,
}

impl Workshop {
    /// Blocks until there is a place on the floor. Work goes on only while `wanted` is alive.
    pub fn open(limits: Limits, floor: &Arc<Floor>, wanted: Weak<()>) -> Self {
        let standing = Standing { place: floor.enter(), opened: Instant::now() };
        Self { limits, wanted, standing: Mutex::new(standing) }
    }

    /// Call before taking that much memory. It may block until the other renders have ended.
    pub fn make_room(&self, bytes: usize) {
        if bytes > SMALL {
            self.go_on_alone();
        }
    }

    /// Call before taking that much more memory. Fails if the process lacks it even once the other
    /// renders have ended.
    pub fn ensure_free(&self, bytes: usize) -> Result<(), Fault> {
        if self.has_free(bytes) {
            return Ok(());
        }
        self.go_on_alone();
        if self.has_free(bytes) { Ok(()) } else { Err(out_of_memory()) }
    }

    fn has_free(&self, bytes: usize) -> bool {
        let subprocesses = self.standing().place.subprocesses();
        bytes.saturating_add(subprocesses) as u64 <= memory::free()
    }

    /// For a text that is seldom long. Aliases aside, a byte takes at most 256 once read.
    pub fn make_room_for_yaml(&self, text: &[u8]) {
        self.make_room(text.len().saturating_mul(256));
    }

    pub fn go_on_alone(&self) {
        let (mut standing, since) = (self.standing(), Instant::now());
        standing.place.clear_the_floor();
        standing.opened += since.elapsed();
    }

    /// The contents of a file that a program wrote.
    pub fn collect(&self, scratch: &Scratch, name: &str) -> Result<Vec<u8>, Fault> {
        let size = scratch.size(name) as usize;
        self.make_room(size);
        self.ensure_free(size)?;
        scratch.read(name)
    }

    fn standing(&self) -> MutexGuard<'_, Standing> {
        self.standing.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn elapsed(&self) -> Duration {
        self.standing().opened.elapsed()
    }

    /// Fails once the time is up, or nobody waits for the result.
    pub fn check_time(&self) -> Result<(), Fault> {
        if self.wanted.strong_count() == 0 {
            return Err(Reason::RenderFailed.transient("the render was abandoned"));
        }
        if self.elapsed() > self.limits.time {
            return Err(refuse(format!(
                "the render did not finish within {} s and was stopped; \
                 look for an endless loop in the package, or split it",
                self.limits.time.as_secs()
            )));
        }
        Ok(())
    }
}

/// Not terminal: the memory may be free later, as when another component is removed.
fn out_of_memory() -> Fault {
    Reason::RenderFailed.persistent(format!("the render {}", memory::shortage()))
}
