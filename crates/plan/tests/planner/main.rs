//! Tests of the whole planner, against a cluster that lives in memory.

#![expect(clippy::unwrap_used, reason = "clippy does not take a test's helpers for tests")]

mod examples;
mod histories;
mod simulator;
mod stored;
