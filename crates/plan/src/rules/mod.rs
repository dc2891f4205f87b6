//! The planner's rules. Each file answers one question from the views, and requests no step.

pub mod deletion;
pub mod deletion_policy;
pub mod gates;
pub mod hooks;
pub mod interruption;
pub mod migrations;
pub mod preflight;
pub mod remote_crds;
pub mod rollback;
pub mod self_upgrade;
pub mod sources;
pub mod tasks;
