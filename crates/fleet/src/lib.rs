//! The planners for InstallationSets and VirtualClusters, which only write Installations.
//!
//! Both are pure: the operator reads what they need, and makes the writes that they name.
//!
//! This API is internal to Stanchion and may change in any release.

mod installation;
pub mod rollout;
pub mod virtual_cluster;
