//! The end-to-end tests, in one binary because each binary takes long to link.
//!
//! Run them with `cargo xtask test`. The harness is this package's library.

mod alone;
mod apply;
mod bad_input;
mod bundles;
mod commands;
mod connections;
mod drift;
mod drift_policy;
mod fleet;
mod former_installers;
mod given_away;
mod harness;
mod health;
mod identity;
mod leadership;
mod lockout;
mod migrations;
mod observability;
mod order;
mod outages;
mod planning;
mod probation;
mod secrecy;
mod shared_fields;
mod sources;
mod status;
mod tenants;
mod uninstall;
mod upgrades;
mod virtual_clusters;
