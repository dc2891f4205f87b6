//! The planner's output for one component.

use jiff::Timestamp;
use stanchion_api::{Blocker, ComponentHealth, Fault, Phase, Reason};

use crate::{
    event::Event,
    state::PreparationKey,
    step::{Preparation, Step},
};

/// What to do next for one component, and what its status says.
#[derive(Debug, Default)]
pub(crate) struct Decision {
    pub cause: DecisionCause,
    pub step: Option<Step>,
    /// To publish once `step` has succeeded.
    pub events: Vec<Event>,
    /// The preparations that are still wanted, each with the work to start for it now. The driver
    /// drops any other.
    pub preparations: Vec<(PreparationKey, Option<Preparation>)>,
    /// The decision depends on which objects the other components of the cluster render, so those
    /// must be rendered.
    pub needs_claims: bool,
    /// When to plan again, if nothing happens before.
    pub wake: Option<Timestamp>,
    /// Whether time now counts toward the component's timeout.
    pub timed: bool,
    /// `None` until enough has been read for a report.
    pub report: Option<ComponentReport>,
    /// An entry for `status.components[].warnings`.
    pub warning: Option<String>,
    /// With why it is not healthy; `None` until the component's objects have been read.
    pub health: Option<(ComponentHealth, String)>,
}

/// For the log: the state that the component is in, and why.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash)]
pub(crate) struct DecisionCause {
    pub state: &'static str,
    pub why: &'static str,
}

/// A component's progress toward what is requested, as its status shows it.
#[derive(Clone, Debug, PartialEq)]
pub struct ComponentReport {
    pub phase: Phase,
    pub reason: Reason,
    pub message: String,
    pub ready: bool,
    pub blocker: Option<Blocker>,
}

impl ComponentReport {
    pub(crate) fn ready(reason: Reason, message: String) -> Self {
        Self { phase: Phase::Ready, reason, message, ready: true, blocker: None }
    }

    pub(crate) fn unready(phase: Phase, reason: Reason, message: impl Into<String>) -> Self {
        Self { phase, reason, message: message.into(), ready: false, blocker: None }
    }

    pub(crate) fn progressing(phase: Phase, message: impl Into<String>) -> Self {
        Self::unready(phase, Reason::Progressing, message)
    }

    /// A fault met in `phase`. The phase becomes `Failed` if a person must act.
    pub(crate) fn of(fault: &Fault, phase: Phase) -> Self {
        let phase = if fault.reason.is_stalled() { Phase::Failed } else { phase };
        Self {
            blocker: fault.blocker.clone(),
            ..Self::unready(phase, fault.reason, &fault.message)
        }
    }
}
