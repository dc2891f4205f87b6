//! The sandbox of one render: its limits, its temporary folders and its subprocesses.

mod limits;
mod memory_gate;
mod process;
mod scratch;
mod usage;

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    time::{Duration, Instant},
};

pub use limits::RenderLimits;
use memory_gate::GatePermit;
pub use memory_gate::MemoryGate;
pub use process::{Invocation, ProcessError};
pub use scratch::ScratchDir;
use stanchion_api::{Fault, Reason};
use stanchion_source::memory;

use crate::fault::{out_of_memory, render_failed};

/// A render with more bytes than this in one text, or in all its objects, runs exclusively.
const EXCLUSIVE_ABOVE: usize = 16 << 20;

/// Enforces the limits of one render, and runs its subprocesses.
pub struct RenderSandbox {
    pub limits: RenderLimits,
    /// Dead once the future that waits for this render has been dropped.
    caller: Weak<()>,
    state: Mutex<SandboxState>,
}

struct SandboxState {
    permit: GatePermit,
    /// Advanced by the time spent waiting for other renders, which does not count toward the limit.
    started: Instant,
}

impl RenderSandbox {
    /// Blocks while another render runs exclusively. The render continues only while `caller` is
    /// alive.
    pub fn open(limits: RenderLimits, gate: &Arc<MemoryGate>, caller: Weak<()>) -> Self {
        let state = SandboxState { permit: gate.acquire(), started: Instant::now() };
        Self { limits, caller, state: Mutex::new(state) }
    }

    /// Call before allocating this many bytes. For a large amount, blocks until the other renders
    /// have ended.
    pub fn reserve(&self, bytes: usize) {
        if bytes > EXCLUSIVE_ABOVE {
            self.run_exclusively();
        }
    }

    /// Call before allocating this many more bytes. Fails if the process lacks them even once the
    /// other renders have ended.
    pub fn ensure_free(&self, bytes: usize) -> Result<(), Fault> {
        if self.has_free(bytes) {
            return Ok(());
        }
        self.run_exclusively();
        if self.has_free(bytes) { Ok(()) } else { Err(out_of_memory()) }
    }

    fn has_free(&self, bytes: usize) -> bool {
        let subprocess_memory = self.state().permit.subprocess_memory();
        bytes.saturating_add(subprocess_memory) as u64 <= memory::free()
    }

    /// [`Self::reserve`] for a YAML text that is seldom long. Aliases aside, each byte takes at
    /// most 256 bytes once parsed.
    pub fn reserve_for_yaml(&self, text: &[u8]) {
        self.reserve(text.len().saturating_mul(256));
    }

    pub fn run_exclusively(&self) {
        let (mut state, since) = (self.state(), Instant::now());
        state.permit.make_exclusive();
        state.started += since.elapsed();
    }

    /// The contents of a file that a program wrote.
    pub fn collect(&self, scratch: &ScratchDir, name: &str) -> Result<Vec<u8>, Fault> {
        let size = scratch.size(name) as usize;
        self.reserve(size);
        self.ensure_free(size)?;
        scratch.read(name)
    }

    fn state(&self) -> MutexGuard<'_, SandboxState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn elapsed(&self) -> Duration {
        self.state().started.elapsed()
    }

    /// Fails once the time is up, or nobody waits for the result.
    pub fn check_time(&self) -> Result<(), Fault> {
        if self.caller.strong_count() == 0 {
            return Err(Reason::RenderFailed.transient("the render was abandoned"));
        }
        if self.elapsed() > self.limits.time {
            return Err(render_failed(format!(
                "the render did not finish within {} s and was stopped; \
                 look for an endless loop in the package, or split it",
                self.limits.time.as_secs()
            )));
        }
        Ok(())
    }
}
