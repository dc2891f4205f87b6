//! An Installation's status.

mod installation;
mod plan;

pub(crate) use installation::from_decisions;
pub use installation::unreadable;
pub(crate) use plan::{plan_status, plan_step};
