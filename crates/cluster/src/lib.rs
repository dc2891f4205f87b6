//! One handle for a cluster: discovery, objects, apply, health, watches and the state store.
//!
//! This API is internal to Stanchion and may change in any release.

mod apply;
mod apply_plan;
mod config;
mod connection;
mod decide;
mod discovery;
mod drift;
mod dry_run;
mod error;
mod fence;
mod field_manager;
mod forecast;
pub mod health;
pub mod helm;
mod listing;
mod newer_crd;
mod normalize;
mod objects;
mod orphan;
mod patch;
pub mod pods;
mod quota;
mod rejection;
mod remove;
mod rename;
mod replacement;
mod request;
mod resource;
mod resource_manager;
mod spoke;
pub mod store;
mod throttle;
mod traffic;
mod transport;
pub mod watch;

pub use apply::HELD_TTL;
pub use config::Config;
pub use connection::Cluster;
pub use decide::is_aggregation_leftover;
pub use dry_run::DryRun;
pub use error::{ApiStatus, Error};
pub use fence::Fence;
pub use field_manager::MIGRATION_MANAGER;
pub use listing::Listing;
pub use newer_crd::newer_crd;
pub use normalize::{MergeLoss, NormalizeReport, normalize, normalize_with_schema};
pub use objects::Propagation;
pub use patch::Patch;
pub use rejection::Rejection;
pub use resource::Resource;
pub use resource_manager::ResourceManager;
pub use traffic::Traffic;
pub use transport::ProxyVariables;
