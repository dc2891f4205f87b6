//! What the operator would do, found by running the planner itself against a fake executor.
//!
//! A [`Simulation`] hands reads, renders and dry runs to its caller, and takes every write for a
//! success. No rule is written here a second time, so a plan cannot differ from the operator's.

mod diff;
mod fake_cluster;
mod fake_executor;
mod field_change;
mod hop_log;
mod offline;
mod result;
mod routes;
mod simulation;

pub use diff::{DiffContext, Difference, Effect};
pub use field_change::FieldChange;
pub use offline::{faults, for_any_kubernetes};
pub use result::{SimulatedHop, SimulatedPlan};
pub use routes::{AssumedInstallation, Routes, routes};
pub use simulation::Simulation;
