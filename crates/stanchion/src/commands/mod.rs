//! One module for each command: its flags, and how its result is printed.

pub mod approve;
pub mod backup;
pub mod catalog;
pub mod history;
pub mod import;
pub mod install;
pub mod installation_args;
pub mod kubeconfig;
pub mod lock;
pub mod logs;
pub mod mirror;
pub mod operator;
pub mod outdated;
pub mod plan;
pub mod render;
pub mod retry;
pub mod status;
pub mod suspend;
pub mod validate;
