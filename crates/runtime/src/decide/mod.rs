//! The choices that depend on what a step has just read, and so cannot be the planner's.
//!
//! All of them are pure functions: no I/O and no clock.

pub(crate) mod deletion;
pub(crate) mod job;
pub(crate) mod merge_loss;
pub(crate) mod preflight;
pub(crate) mod storage;
