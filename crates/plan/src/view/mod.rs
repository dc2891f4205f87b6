//! What follows from the planner's input. The views are built anew for each plan.

mod claims;
mod component;
mod dependencies;
mod downgrade;
mod namespace;
mod next_hop;
mod policy;
mod renames;
mod versions;

pub(crate) use claims::{Claims, stored_claims};
pub(crate) use component::{ComponentView, health_problem};
pub(crate) use dependencies::DependencyKind;
pub(crate) use namespace::NamespaceView;
pub(crate) use next_hop::NextHop;
