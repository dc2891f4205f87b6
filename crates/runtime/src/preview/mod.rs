//! The operator's resolving, rendering and preflight, for the command line. Nothing is written.

mod live;
mod plan;
mod resolved;
mod setup;

pub use plan::PlanPreview;
pub use resolved::Resolved;
pub use setup::Preview;

pub use crate::resolve::vet;
