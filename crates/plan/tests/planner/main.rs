//! Tests of the whole planner, against an executor that lives in memory.

#![expect(clippy::unwrap_used, reason = "clippy does not take a test's helpers for tests")]

mod examples;
mod properties;
mod stand_in;
mod stored;
