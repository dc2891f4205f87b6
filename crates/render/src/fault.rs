//! The faults that several steps of a render share.

use stanchion_api::{Fault, Reason};
use stanchion_source::memory;

/// A fault of the package or its inputs, which no retry can fix.
pub fn render_failed(message: impl Into<String>) -> Fault {
    Reason::RenderFailed.terminal(message)
}

/// Not terminal: the memory may be free later, as when another component is removed.
pub fn out_of_memory() -> Fault {
    Reason::RenderFailed.persistent(format!("the render {}", memory::shortage()))
}
