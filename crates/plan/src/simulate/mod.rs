//! What the operator would do, found by running the planner itself against a pretended executor.
//!
//! A [`Simulation`] hands reads, renders and dry runs to its caller, and takes every write for a
//! success. No rule is written here a second time, so a forecast cannot part from the operator.

mod diff;
mod pretend;
mod routes;
mod simulation;
mod unaided;

use std::collections::BTreeSet;

pub use diff::{DiffContext, Difference, Effect, FieldChange};
pub use routes::{AssumedInstallation, Routes, routes};
pub use simulation::Simulation;
use stanchion_api::{PlanStep, intent::RemovalAction, state::Task};
use stanchion_model::ObjectId;
pub use unaided::{faults, for_any_kubernetes};

use crate::{ComponentReport, RenderRequest, StoredSnapshot};

/// What would become of one Installation.
#[derive(Debug, Default)]
pub struct SimulatedPlan {
    /// `None` if there is nothing to do.
    pub hash: Option<String>,
    /// The steps of `status.plan`, each with what it would do, unless it could not start.
    pub steps: Vec<(PlanStep, Option<SimulatedHop>)>,
    /// By component: the approvals and windows that were taken for granted.
    pub waits: Vec<(String, ComponentReport)>,
    /// By component: why it would not end up as asked.
    pub obstacles: Vec<(String, ComponentReport)>,
    pub warnings: Vec<(String, String)>,
}

/// One hop or uninstall, as rehearsed.
#[derive(Clone, Debug, Default)]
pub struct SimulatedHop {
    /// Those that are still to run.
    pub tasks: Vec<Task>,
    pub before: Option<StoredSnapshot>,
    /// `None` for an uninstall.
    pub after: Option<StoredSnapshot>,
    /// What `after` was rendered from; `None` if the operator has rendered it already.
    pub recipe: Option<RenderRequest>,
    /// Existing objects that it takes over.
    pub taken: BTreeSet<ObjectId>,
    /// Objects that are deleted and made again, as an immutable field changes.
    pub replaced: BTreeSet<ObjectId>,
    pub removed: Vec<(ObjectId, RemovalAction)>,
    /// Objects that preflight could not check, and why.
    pub unchecked: Vec<(ObjectId, String)>,
    /// It follows another hop of its component, so no dry run could tell anything of it.
    pub untried: bool,
}
