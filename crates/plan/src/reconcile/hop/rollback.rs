//! Carries out a rollback: a hop that runs preflight, puts back all that it can, and awaits health.
//!
//! Whether to roll back is decided in `rules::rollback`.

use stanchion_api::{
    Fault, Reason,
    observation::{Finding, FindingKind},
    snapshot::{Hook, HookEvent, Render, Snapshot},
    state::{FailedHop, Hop, Purpose, Record, Revision, Task},
};
use stanchion_model::{Manifest, ObjectId, enumerate};

use super::{
    progress::{self, TaskOutput},
    recheck, rollback_message,
    task::{HopCursor, TaskStatus, describe},
};
use crate::{
    event::EventReason,
    reconcile::planner::ComponentPlanner,
    rules::{deletion::RemovalCause, hooks},
    step::StoredSnapshot,
};

/// Replaces a hop, whose failure is in `record`, with one back to the healthy revision.
pub(super) fn begin(
    planner: &mut ComponentPlanner,
    mut record: Record,
    failed: &Hop,
    healthy: &Revision,
) {
    let Some(restored) = snapshot_to_restore(planner, failed, healthy) else { return };
    let cause = record.failure.as_ref().map(|failure| failure.message.clone()).unwrap_or_default();
    let to = Revision { snapshot: restored.digest, ..healthy.clone() };
    let mut hop = Hop {
        from: Some(failed.to.version.clone()),
        baseline: failed.in_place(),
        taken_over: failed.taken_over.clone(),
        leftovers: failed.leftovers.clone(),
        undoes: Some(FailedHop {
            snapshot: failed.to.snapshot,
            cause: cause.clone(),
            unrestored: Vec::new(),
        }),
        ..Hop::new(Purpose::Rollback, to, failed.target_digest, Vec::new())
    };
    hop.tasks = tasks(&hop, &restored.content);

    // The status shows this only once the hop has ended. But in a self-upgrade, the first release
    // may be the operator to end the hop, and it leaves the failure as it finds it.
    rollback_message::set_outcome(&mut record, &hop);
    record.ledger.reopen(|entry| !entry.reversible && entry.key.version > healthy.version);
    record.inventory.extend(restored.content.everything().map(Manifest::id).cloned());
    record.hop = Some(hop);
    planner.commit_with(record, Some(restored), vec![EventReason::RollbackStarted.with(cause)]);
}

/// The healthy render, but with the newer CRDs: objects may already use what those added. As under
/// Helm, what the failed version's hooks made stays too.
fn snapshot_to_restore(
    planner: &mut ComponentPlanner,
    failed: &Hop,
    healthy: &Revision,
) -> Option<StoredSnapshot> {
    let mut load = |digest| planner.load_snapshot(digest).map(|stored| &*stored.content);
    let (old, new) = (load(healthy.snapshot)?, load(failed.to.snapshot)?);
    let baseline = failed.baseline.map_or(Some(old), load)?;

    let mut done = failed.tasks.iter().take(failed.cursor);
    let has_prerequisites = done.any(|task| matches!(task, Task::ApplyPrerequisites { .. }));
    let applied = new.objects().iter().filter(|manifest| {
        failed.is_applied()
            || planner.observed.has_applied(manifest)
            || (has_prerequisites && new.render.chart_crds.contains(&manifest.id().name))
    });
    let crds = baseline.objects().iter().chain(applied).filter(|it| it.id().kind.is_crd());
    let crds = crds.filter(|it| !new.is_create_only(it.id()));
    let mut restored = old.with_objects(crds);
    // A CRD that a later `crds/` has brought must not pass for one of the old chart's templates.
    let is_brought = |id: &&ObjectId| {
        old.get(id).is_none() && (new.is_chart_crd(id) || baseline.is_chart_crd(id))
    };
    let brought = restored.objects().iter().map(Manifest::id).filter(is_brought);
    let brought = Vec::from_iter(brought.map(|id| id.name.clone()));
    restored.render.chart_crds.extend(brought);
    restored.render.keep_hooks_of(&new.render);
    // `hook-succeeded` does not delete the hook that failed, whose log says why.
    if let Some(Task::Hook { event, id }) = failed.task()
        && let Some(hook) = new.hook(id, *event)
    {
        let hooks = vec![Hook { delete_on_success: hook.delete_on_failure, ..hook.clone() }];
        restored.render.keep_hooks_of(&Render { hooks, ..Render::default() });
    }
    Some(restored.into())
}

/// The Bundle's own health rules are left out: they may describe the version that failed.
fn tasks(hop: &Hop, restored: &Snapshot) -> Vec<Task> {
    let hooks = |event| hooks::tasks(&hop.hooks(restored, event), event);
    let mut tasks = vec![Task::Recheck { crds_only: false }];
    tasks.extend(hooks(HookEvent::PreUpgrade));
    tasks.extend([Task::Apply { irreversible: None }, Task::AwaitHealth]);
    tasks.extend(hooks(HookEvent::PostUpgrade));

    let jobs = tasks.iter().filter_map(|task| match task {
        Task::Hook { id, .. } if id.kind.is_job() => Some(id.clone()),
        _ => None,
    });
    let ids = Vec::from_iter(jobs);
    if !ids.is_empty() {
        tasks.push(Task::ReleaseJobs { ids });
    }
    tasks.push(Task::Prune);
    tasks
}

/// Dry-runs the rollback, and gives up on the objects that would cost data to put back. Any other
/// refusal may come from a webhook or policy of the failed version, so the apply tries those anyway.
pub(super) fn check(planner: &mut ComponentPlanner, at: HopCursor) -> TaskStatus {
    let findings = match recheck::dry_run(planner, at) {
        Ok(Some(findings)) => findings,
        Ok(None) => return TaskStatus::Waiting(describe(at.task)),
        Err(fault) if fault.reason == Reason::TargetUnreachable => return TaskStatus::of(&fault),
        Err(_) => return TaskStatus::DONE,
    };
    // Charts use a hook to delete an object whose immutable field changes.
    let runs_a_hook = matches!(at.hop.tasks.get(at.hop.cursor + 1), Some(Task::Hook { .. }));
    let evidence = planner.evidence();

    let mut unrestored = Vec::new();
    for Finding { id, kind } in findings {
        let why = match kind {
            FindingKind::UnsafeCrdChange(why) => why.clone(),
            FindingKind::DropsVersions(drop) if drop.stored => {
                format!("it stores objects as {}", drop.versions.join(", "))
            }
            FindingKind::Immutable(Fault { message: why, .. })
                if !runs_a_hook && evidence.decide(id, RemovalCause::Recreate).is_err() =>
            {
                why.clone()
            }
            _ => continue,
        };
        unrestored.push((id.clone(), why));
    }
    if unrestored.is_empty() { TaskStatus::DONE } else { TaskStatus::DoneExcept(unrestored) }
}

/// Ends the task, with some objects as the failed hop left them. The restored snapshot has them like
/// that too, or they would count as drift that can never be corrected.
pub(super) fn complete_without(
    planner: &mut ComponentPlanner,
    at: HopCursor,
    objects: Vec<(ObjectId, String)>,
) {
    let mut hop = at.hop.clone();
    let failed = hop.undoes.get_or_insert_with(|| FailedHop {
        snapshot: at.hop.baseline.unwrap_or(at.hop.to.snapshot),
        cause: String::new(),
        unrestored: Vec::new(),
    });
    let Some(to) = planner.load_snapshot(at.hop.to.snapshot) else { return };
    let Some(newer) = planner.load_snapshot(failed.snapshot) else { return };

    let left = objects.iter().filter_map(|(id, _)| newer.content.get(id));
    let mut snapshot = to.content.with_objects(left);
    let ids = enumerate(objects.iter().map(|(id, _)| id));
    snapshot.render.warnings.push(format!("a rollback could not put back {ids}"));
    let snapshot = StoredSnapshot::from(snapshot);
    failed.unrestored.extend(objects);
    hop.to.snapshot = snapshot.digest;

    let mut record = at.record.clone();
    rollback_message::set_outcome(&mut record, &hop);
    let result = TaskOutput { save: Some(snapshot), ..TaskOutput::default() };
    progress::complete(planner, HopCursor { record: &record, hop: &hop, ..at }, result);
}
