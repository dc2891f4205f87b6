//! The state machine of a component.
//!
//! `state` lists the states and says which one a component is in, and `component` has the `match`
//! that acts on it. `namespace` does that for every component of a namespace.

mod claims;
mod component;
mod drift;
mod health;
mod hop;
mod mirrors;
mod namespace;
mod planner;
mod preflight;
mod prepare;
mod rename;
mod start;
mod state;
mod uninstall;

pub(crate) use namespace::{InstallationDecisions, plan};
