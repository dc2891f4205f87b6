//! Takes a chart through its life under the real Helm and under Stanchion, and tells what differs.
//!
//! The process must run inside a lab cluster with no node, which is Stanchion's side. Helm gets a
//! second one. No pod runs on either, so health is not compared. Only what `docs/helm.md` lists may
//! differ.

mod chart;
mod compare;
mod control_plane;
mod helm;
mod hook_pods;
mod hooks;
mod listed;
mod oracle;
mod socket;
mod stage;
mod stanchion;

pub use chart::{Chart, ChartVersion};
pub use oracle::Oracle;
pub use stage::{Stage, StageReport};
