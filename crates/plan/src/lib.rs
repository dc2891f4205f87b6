//! The planner: from the spec, the records, what is observed and the time, it decides the next steps.
//!
//! It is pure. The operator calls the [`driver`] after every event, carries out the work that the
//! driver names, and hands the results back.
//!
//! Start reading at `reconcile/state.rs`, which lists the states of a component. Each module
//! imports only those above it:
//!
//! | Module | Holds |
//! |---|---|
//! | `step`, `event` | What the planner asks for, and what comes back |
//! | `spec` | What the user asks for |
//! | `route` | The search for the versions to pass through |
//! | `state` | The planner's input, and how results and watches update it |
//! | `view` | What follows from that input for a component and its namespace |
//! | `decision` | The planner's output for one component |
//! | `rules` | One question each: may it start, be deleted, be rolled back? |
//! | `status` | An Installation's status and plan |
//! | `reconcile` | The state machine, which asks the rules and requests steps |
//! | `driver` | The loop around it |
//! | `simulate` | That loop against a fake executor, for `stanchion plan` |
//!
//! This API is internal to Stanchion and may change in any release.

mod decision;
pub mod driver;
mod event;
mod reconcile;
pub mod route;
mod rules;
pub mod simulate;
mod spec;
mod state;
pub mod status;
mod step;
mod view;

pub use decision::ComponentReport;
pub use event::{Event, EventReason};
pub use spec::{
    ClusterIdentity, DesiredState, ResolvedComponent, ResolvedInstallation, ResolvedReferences,
    rewrite, window,
};
pub use state::{
    Freshness, InstallationKey, InstallationState, ObservedState, PreparationKey, World,
};
pub use step::*;
