//! How a hop writes its objects: which existing ones it may overwrite or recreate.

use stanchion_api::intent::{Overwrite, Write};
use stanchion_model::Manifest;

use super::{
    refusal,
    task::{HopCursor, TaskStatus},
};
use crate::{
    reconcile::planner::ComponentPlanner,
    state::RetryKey,
    step::{DiffTarget, Step, StoredSnapshot},
};

pub(super) fn applying() -> TaskStatus {
    TaskStatus::Waiting("applying".to_owned())
}

/// Requests the apply of those objects whose backoff is over, unless one has failed for good.
pub(super) fn request(
    planner: &mut ComponentPlanner,
    at: HopCursor,
    diff_target: DiffTarget,
    baseline: Option<&StoredSnapshot>,
    mut manifests: Vec<&Manifest>,
) -> TaskStatus {
    let key = |manifest: &Manifest| RetryKey::Apply(manifest.id().clone());
    let statuses = manifests.iter().filter_map(|manifest| {
        let fault = planner.observed.fault(&key(manifest))?;
        // A rollback does not fail on one object: `apply` skips it and goes on.
        Some(if at.is_rollback() || refusal::is_retried(planner, at, manifest.id()) {
            TaskStatus::Waiting(fault.message.clone())
        } else if fault.refusal().is_some_and(|refusal| refusal.is_immutable) {
            let (cause, version) = (
                &fault.message,
                planner.component.requested().map_or(&at.hop.to.version, |it| &it.version),
            );
            TaskStatus::Failed(format!(
                "{cause}; to replace it, add allow: [{{action: Recreate, version: {version}}}]"
            ))
        } else {
            TaskStatus::of(fault)
        })
    });
    let status = statuses.max_by_key(TaskStatus::is_failed).unwrap_or_else(applying);
    if status.is_failed() {
        return status;
    }

    manifests.retain(|manifest| planner.is_due(&key(manifest)));
    let writes = Vec::from_iter(manifests.into_iter().map(|it| of(planner, at, baseline, it)));
    if !writes.is_empty() {
        let namespace = at.record.placement.namespace.clone();
        planner.request(Step::Apply { diff_target, writes, namespace });
    }
    status
}

pub(super) fn of(
    planner: &ComponentPlanner,
    at: HopCursor,
    baseline: Option<&StoredSnapshot>,
    manifest: &Manifest,
) -> Write {
    let id = manifest.id();
    let to = planner.observed.snapshots.get(&at.hop.to.snapshot);
    let overwrite = if to.is_some_and(|to| to.content.is_create_only(id)) {
        Overwrite::None
    } else if at.hop.taken_over.contains(id) && !at.is_rollback() {
        Overwrite::Any
    } else if at.is_rollback() || baseline.is_some_and(|old| old.content.get(id).is_some()) {
        Overwrite::Unmarked
    } else {
        Overwrite::Own
    };
    let before = at.previous_snapshot().and_then(|it| planner.observed.snapshots.get(&it));
    Write {
        manifest: manifest.clone(),
        previous: before.and_then(|old| old.content.get(id)).cloned(),
        overwrite,
        recreate: refusal::is_to_be_replaced(planner, at, id),
        run: id.kind.is_job().then(|| at.hop.to.number.to_string()),
    }
}
