//! What a simulation finds.

use std::collections::BTreeSet;

use stanchion_api::{PlanStep, intent::RemovalAction, state::Task};
use stanchion_model::ObjectId;

use crate::{
    decision::ComponentReport,
    step::{RenderRequest, StoredSnapshot},
};

/// What would become of one Installation.
#[derive(Debug, Default)]
pub struct SimulatedPlan {
    /// `None` if there is nothing to do.
    pub hash: Option<String>,
    /// The steps of `status.plan`, each with what it would do, unless it could not start.
    pub steps: Vec<(PlanStep, Option<SimulatedHop>)>,
    /// By component: the approvals and windows that the simulation skipped.
    pub waits: Vec<(String, ComponentReport)>,
    /// By component: why it would not end up as requested.
    pub obstacles: Vec<(String, ComponentReport)>,
    pub warnings: Vec<(String, String)>,
}

/// One hop or uninstall.
#[derive(Clone, Debug, Default)]
pub struct SimulatedHop {
    /// The tasks that are still to run.
    pub tasks: Vec<Task>,
    pub before: Option<StoredSnapshot>,
    /// `None` for an uninstall.
    pub after: Option<StoredSnapshot>,
    /// What `after` was rendered from; `None` if the operator has rendered it already.
    pub render_request: Option<RenderRequest>,
    /// The existing objects that the hop takes over.
    pub taken_over: BTreeSet<ObjectId>,
    /// The objects that are deleted and made again, because an immutable field changes.
    pub replaced: BTreeSet<ObjectId>,
    pub removed: Vec<(ObjectId, RemovalAction)>,
    /// The objects that preflight could not check, and why.
    pub unchecked: Vec<(ObjectId, String)>,
    /// The hop follows another of its component, so no dry run could check it.
    pub untried: bool,
}
