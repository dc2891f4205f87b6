//! A rollback: it is checked first, puts back all that it can, and is waited for like any hop.

use std::collections::BTreeMap;

use stanchion_api::{
    Reason,
    observation::FindingKind,
    snapshot::{HookEvent, Snapshot},
    state::{FailedHop, Hop, Purpose, Record, Revision, Task},
};
use stanchion_model::{Manifest, ObjectId, enumerate};

use super::{At, Status, apply, progress::complete};
use crate::{
    EventReason, StoredSnapshot,
    change::itinerary,
    deletion::{Cause, Evidence},
    turn::Turn,
};

/// Replaces a hop, whose failure is in `record`, with the way back to the healthy revision.
pub(super) fn begin(turn: &mut Turn, mut record: Record, failed: &Hop, healthy: &Revision) {
    let Some(restored) = restored(turn, failed, healthy) else { return };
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
    // Nobody is shown this before the hop has arrived, but the operator of format 1 may be the one
    // to end it, and leaves the failure as it finds it.
    conclude(&mut record, &hop);
    record.ledger.reopen(|entry| !entry.reversible && entry.key.version > healthy.version);
    record.inventory.extend(restored.content.everything().map(|manifest| manifest.id().clone()));
    record.hop = Some(hop);
    turn.commit(record, Some(restored), vec![EventReason::RollbackStarted.with(cause)]);
}

/// The healthy render, but with the newer CRDs: objects may already use what those added. As under
/// Helm, what the failed version's hooks made stays too.
fn restored(turn: &mut Turn, failed: &Hop, healthy: &Revision) -> Option<StoredSnapshot> {
    let mut load = |digest| turn.snapshot(digest).map(|stored| &*stored.content);
    let (old, new) = (load(healthy.snapshot)?, load(failed.to.snapshot)?);
    let baseline = failed.baseline.map_or(Some(old), load)?;

    let mut done = failed.tasks.iter().take(failed.cursor);
    let founded = done.any(|task| matches!(task, Task::ApplyPrerequisites { .. }));
    let applied = new.objects().iter().filter(|manifest| {
        failed.is_applied()
            || turn.seen.has_applied(manifest)
            || (founded && new.render.chart_crds.contains(&manifest.id().name))
    });
    let crds = baseline.objects().iter().chain(applied).filter(|it| it.id().kind.is_crd());
    let mut restored = with_objects(old, crds);
    restored.render.keep_hooks_of(&new.render);
    Some(restored.into())
}

fn with_objects<'a>(snapshot: &'a Snapshot, newer: impl Iterator<Item = &'a Manifest>) -> Snapshot {
    let all = snapshot.objects().iter().chain(newer);
    let objects: BTreeMap<_, _> = all.map(|manifest| (manifest.id(), manifest)).collect();
    let mut merged = snapshot.clone();
    merged.render.objects = objects.into_values().cloned().collect();
    merged
}

/// The Bundle's own health rules are left out: they may describe the version that failed.
fn tasks(hop: &Hop, restored: &Snapshot) -> Vec<Task> {
    let hooks = |event| itinerary::hook_tasks(&hop.hooks(restored, event), event);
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

/// Dry-runs the rollback, and sets aside what would cost data to put back. Any other refusal may
/// come from a webhook or policy of the failed version, so the apply tries those objects anyway.
pub(super) fn check(turn: &mut Turn, at: At) -> Status {
    let findings = match apply::dry_run(turn, at) {
        Ok(findings) => findings,
        Err(Some(fault)) if fault.reason != Reason::TargetUnreachable => return Status::DONE,
        Err(fault) => return apply::awaiting_dry_run(fault),
    };
    // Charts delete an object in a hook where it cannot be changed.
    let is_hooked = matches!(at.hop.tasks.get(at.hop.cursor + 1), Some(Task::Hook { .. }));
    let evidence = Evidence::new(turn.scope, turn.index);
    let left = findings.iter().filter_map(|finding| match &finding.kind {
        FindingKind::UnsafeCrdChange(why) => Some((finding.id.clone(), why.clone())),
        FindingKind::DropsVersions(drop) if drop.stored => {
            Some((finding.id.clone(), format!("it stores objects as {}", drop.versions.join(", "))))
        }
        FindingKind::Immutable(why) if !is_hooked => evidence
            .decide(&finding.id, Cause::Recreate)
            .err()
            .map(|_| (finding.id.clone(), why.clone())),
        _ => None,
    });
    let left = Vec::from_iter(left);
    if left.is_empty() { Status::DONE } else { Status::DoneExcept(left) }
}

/// Whether the rollback has given up on an object.
pub(super) fn leaves(hop: &Hop, id: &ObjectId) -> bool {
    hop.undoes.iter().flat_map(|failed| &failed.unrestored).any(|(left, _)| left == id)
}

/// Ends the task, with some objects as the failed hop left them. The restored snapshot says so too,
/// or their drift could never be repaired.
pub(super) fn leave_behind(turn: &mut Turn, at: At, objects: Vec<(ObjectId, String)>) {
    turn.decision.step = None;
    let mut hop = at.hop.clone();
    let failed = hop.undoes.get_or_insert_with(|| FailedHop {
        snapshot: at.hop.baseline.unwrap_or(at.hop.to.snapshot),
        cause: String::new(),
        unrestored: Vec::new(),
    });
    let Some((to, newer)) = turn.snapshot(at.hop.to.snapshot).zip(turn.snapshot(failed.snapshot))
    else {
        return;
    };
    let left = objects.iter().filter_map(|(id, _)| newer.content.get(id));
    let mut snapshot = with_objects(&to.content, left);
    let ids = enumerate(objects.iter().map(|(id, _)| id));
    snapshot.render.warnings.push(format!("a rollback could not put back {ids}"));
    let snapshot = StoredSnapshot::from(snapshot);
    failed.unrestored.extend(objects);
    hop.to.snapshot = snapshot.digest;
    let mut record = at.record.clone();
    conclude(&mut record, &hop);
    complete(turn, At { record: &record, hop: &hop, ..at }, String::new(), None, Some(snapshot));
}

/// Words the recorded failure as it stands once the rollback has arrived.
pub(super) fn conclude(record: &mut Record, hop: &Hop) {
    let Some((failure, failed)) = record.failure.as_mut().zip(hop.undoes.as_ref()) else { return };
    let version = &hop.to.version;
    (failure.reason, failure.message) = if failed.unrestored.is_empty() {
        (Reason::RolledBack, format!("{}. It was rolled back to {version}", failed.cause))
    } else {
        let what = format!("the rollback to {version} put back all but {}", unrestored(failed));
        (Reason::RollbackFailed, format!("{what}. It was begun because {}", failed.cause))
    };
}

/// Adds to the news of a failed rollback what else it left, and why it was begun.
pub(super) fn with_cause(hop: &Hop, mut message: String) -> String {
    if let Some(failed) = &hop.undoes {
        if !failed.unrestored.is_empty() {
            message += &format!(". It could not put back {}", unrestored(failed));
        }
        message += &format!(". It was begun because {}", failed.cause);
    }
    message
}

fn unrestored(failed: &FailedHop) -> String {
    enumerate(failed.unrestored.iter().map(|(id, why)| format!("{id} ({why})")))
}
