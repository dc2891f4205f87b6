//! Carries out one step or preparation for one component.
//!
//! The planner chooses the step. A choice that depends on what the step has just read is a pure
//! function in `decide`.

mod context;

mod operation;
mod prepare;
mod scrub;
mod step;
mod storage_check;

use std::collections::BTreeSet;

use stanchion_model::GroupKind;
use stanchion_plan::driver::{WorkRequest, WorkResult};
use tracing::{Instrument, debug};

pub use self::context::{ExecutionContext, PackageTools};
pub(crate) use self::prepare::{RenderContext, render};
use crate::concurrency::catch_panic;

pub struct Execution {
    /// Scrubbed of secrets.
    pub result: WorkResult,
    /// The kinds of the component's objects that the Installation's own identity read or wrote. A
    /// watch uses the operator's credentials, so no other kind may be watched for a tenant.
    pub kinds: BTreeSet<GroupKind>,
}

/// Logs only the name of the work and its scrubbed fault: a step holds rendered Secrets.
pub async fn run(context: ExecutionContext, request: WorkRequest) -> Execution {
    let work = async {
        match request {
            WorkRequest::Step(step, _) => {
                let name = step::name(&step);
                debug!(step = name, "step started");
                let result = catch_panic(step::run(&context, step)).await;
                match &result {
                    Ok(outcome) => {
                        debug!(step = name, outcome = step::summary(outcome), "step ended")
                    }
                    Err(fault) => debug!(step = name, %fault, "step failed"),
                }
                WorkResult::Step(result)
            }
            WorkRequest::Preparation(key, preparation) => {
                let name = prepare::name(&preparation);
                debug!(preparation = name, "preparation started");
                let result = catch_panic(prepare::run(&context, preparation)).await;
                match &result {
                    Ok(_) => debug!(preparation = name, "preparation ended"),
                    Err(fault) => debug!(preparation = name, %fault, "preparation failed"),
                }
                WorkResult::Preparation(key, Box::new(result))
            }
        }
    };
    let result = work.instrument(context.span.clone()).await;
    Execution { result, kinds: context.into_accessed_kinds() }
}
