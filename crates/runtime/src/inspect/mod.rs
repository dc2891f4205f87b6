//! Read-only views of Stanchion's resources and state, as data for a front end to present.
//!
//! Every read goes through the `Cluster` that the caller passes, or through a `Preview` of that
//! cluster, so a view shows only what that identity may read. Errors say what is wrong, and leave
//! advice about flags to the command line.

pub mod advice;
pub mod backup;
mod error;
pub mod history;
mod installation;
mod kubeconfig;
pub mod logs;
pub mod outdated;
pub mod plan;
mod record;
pub mod resources;
pub mod routes;
pub mod status;
pub mod text;

pub use error::Error;
pub(crate) use installation::is_observed;
pub use installation::{InstallationRef, SpecManager};
pub use kubeconfig::kubeconfig;
