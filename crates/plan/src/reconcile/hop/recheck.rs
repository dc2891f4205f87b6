//! The task that runs preflight again, once migrations and hooks may have fixed what it refused.

use stanchion_api::{
    Fault, RefusalStage,
    observation::{Finding, FindingKind},
};

use super::task::{HopCursor, TaskStatus, describe};
use crate::{
    reconcile::{planner::ComponentPlanner, preflight::request_dry_run},
    rules::preflight,
    state::{PreparationKey, PreparationStage, PreparationState},
};

/// Admission and quotas lag behind what a migration or a hook has just done. This many runs of
/// preflight give them about five seconds.
const PREFLIGHTS: u32 = 3;

pub(super) fn run(planner: &mut ComponentPlanner, at: HopCursor, crds_only: bool) -> TaskStatus {
    let findings = match dry_run(planner, at) {
        Ok(Some(findings)) => findings,
        Ok(None) => return TaskStatus::Waiting(describe(at.task)),
        Err(fault) => return TaskStatus::of(&fault),
    };
    let checked = findings.iter().filter(|finding| !crds_only || finding.id.kind.is_crd());
    let refusal = |finding| Some((finding, preflight::refusal(planner.component, finding)?));
    let refused = checked.filter_map(refusal).min_by_key(|(finding, _)| may_lag(finding));
    let Some((finding, fault)) = refused else { return TaskStatus::DONE };

    let key = preparation_key(planner, at);
    match planner.observed.preparation(&key) {
        Some(state) if may_lag(finding) && state.preflights < PREFLIGHTS => {
            if planner.wait_until(state.next_preflight) {
                _ = request(planner, at, Some(state));
            }
            TaskStatus::Waiting(fault.message)
        }
        _ => TaskStatus::Failed(fault.message),
    }
}

fn may_lag(Finding { id, kind }: &Finding) -> bool {
    let (FindingKind::Rejected(fault) | FindingKind::Immutable(fault)) = kind else { return false };
    fault.refusal().is_some_and(|it| it.stage != RefusalStage::Validation || id.kind.is_custom())
}

/// What a dry run of the hop's render finds now; `None` while that is pending.
pub(super) fn dry_run<'a>(
    planner: &mut ComponentPlanner<'a>,
    at: HopCursor,
) -> Result<Option<&'a [Finding]>, Fault> {
    if at.load_snapshots(planner).is_none() {
        return Ok(None);
    }
    let state = planner.want_preparation(preparation_key(planner, at));
    let findings = state.and_then(|state| state.findings.as_deref());
    if findings.is_none() {
        request(planner, at, state)?;
    }
    Ok(findings)
}

fn preparation_key(planner: &ComponentPlanner, at: HopCursor) -> PreparationKey {
    let stage = PreparationStage::Recheck { task: at.hop.cursor };
    planner.component.preparation_key(&at.hop.to.version, stage)
}

fn request(
    planner: &mut ComponentPlanner,
    at: HopCursor,
    state: Option<&PreparationState>,
) -> Result<(), Fault> {
    let Some((to, baseline)) = at.load_snapshots(planner) else { return Ok(()) };
    request_dry_run(planner, state, to, baseline, &at.record.placement.namespace, Vec::new())
}
