//! The limits of one render.

use std::time::Duration;

use stanchion_api::Fault;
use stanchion_source::memory;

use crate::fault::render_failed;

/// The most output of a render, however high the memory limit is.
const MAX_BYTES: usize = 256 << 20;

/// What one render may use.
#[derive(Clone, Copy, Debug)]
pub struct RenderLimits {
    pub time: Duration,
    /// Bytes of memory, for each subprocess.
    pub memory: usize,
    /// Bytes of output.
    pub bytes: usize,
    pub objects: usize,
}

impl Default for RenderLimits {
    fn default() -> Self {
        // An upgrade holds the old render, the new one, and the text that it is read from.
        let bytes = (memory::limit() / 4).min(MAX_BYTES as u64) as usize;
        Self { time: Duration::from_secs(60), memory: 192 << 20, bytes, objects: 20_000 }
    }
}

impl RenderLimits {
    pub(crate) fn too_large(&self) -> Fault {
        let or_raise = if self.bytes < MAX_BYTES { ", or raise the memory limit" } else { "" };
        render_failed(format!(
            "the package renders over {} MiB; split it into several components{or_raise}",
            self.bytes >> 20
        ))
    }
}
