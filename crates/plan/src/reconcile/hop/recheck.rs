//! The task that runs preflight again, once migrations and hooks may have fixed what it refused.

use stanchion_api::{Fault, observation::Finding};

use super::task::{HopCursor, TaskStatus, describe};
use crate::{
    reconcile::{planner::ComponentPlanner, preflight::request_dry_run},
    rules::preflight,
    state::PreparationStage,
};

pub(super) fn run(planner: &mut ComponentPlanner, at: HopCursor, crds_only: bool) -> TaskStatus {
    let findings = match dry_run(planner, at) {
        Ok(Some(findings)) => findings,
        Ok(None) => return TaskStatus::Waiting(describe(at.task)),
        Err(fault) => return TaskStatus::of(&fault),
    };
    let mut checked = findings.iter().filter(|finding| !crds_only || finding.id.kind.is_crd());
    match checked.find_map(|finding| preflight::refusal(planner.component, finding)) {
        Some(fault) => TaskStatus::Failed(fault.message),
        None => TaskStatus::DONE,
    }
}

/// What a dry run of the hop's render finds now; `None` while that is pending.
pub(super) fn dry_run<'a>(
    planner: &mut ComponentPlanner<'a>,
    at: HopCursor,
) -> Result<Option<&'a [Finding]>, Fault> {
    let Some((to, baseline)) = at.load_snapshots(planner) else { return Ok(None) };
    let stage = PreparationStage::Recheck { task: at.hop.cursor };
    let key = planner.component.preparation_key(&at.hop.to.version, stage);
    let state = planner.want_preparation(key);
    let findings = state.and_then(|state| state.findings.as_deref());
    if findings.is_none() {
        request_dry_run(planner, state, to, baseline, &at.record.placement.namespace, Vec::new())?;
    }
    Ok(findings)
}
