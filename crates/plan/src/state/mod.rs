//! The planner's input, and how the results of steps and the watches update it.

mod cache;
mod drift_backoff;
mod observed;
mod preparation;
mod retry;
mod update;
mod watch;
mod world;

pub(crate) use cache::LiveCache;
pub use observed::ObservedState;
pub use preparation::PreparationKey;
pub(crate) use preparation::{PreparationStage, PreparationState};
pub(crate) use retry::{RetryKey, RetryState};
pub use world::{Freshness, InstallationKey, InstallationState, World};
pub(crate) use world::{in_namespace, in_namespace_mut};
