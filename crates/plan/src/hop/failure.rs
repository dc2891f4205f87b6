//! What becomes of a hop that fails: one rollback, or a hold.

use std::collections::BTreeMap;

use stanchion_api::{
    OnFailure, Reason,
    sight::VersionDrop,
    snapshot::Snapshot,
    state::{EntryState, Failure, Hop, Purpose, Record, Revision, Task},
};
use stanchion_model::Manifest;

use super::{At, interruption::has_other_goal, progress::entry_of};
use crate::{Notice, Stored, turn::Turn};

/// `effect`: whether the task at the cursor may have changed something.
pub(super) fn fail(turn: &mut Turn, at: At, cause: &str, effect: bool) {
    turn.decision.step = None;
    if !turn.is_free() {
        return;
    }
    let At { hop, task, .. } = at;
    let mut record = at.record.clone();
    if let Some(entry) = entry_of(&mut record, task) {
        entry.state = EntryState::Failed;
        entry.at = turn.now;
        entry.effect &= effect || entry.tainted;
        entry.output = cause.to_owned();
    }
    // It was the old wish that failed, and that must not stall the new one.
    if hop.purpose != Purpose::Uninstall && has_other_goal(turn, hop) {
        record.hop = Some(Hop { halted: true, ..hop.clone() });
        record.failure = None;
        return turn.commit(record, None, Vec::new());
    }
    let (reason, message) = explain(at, cause);
    let failure = |reason, message| {
        Some(Failure {
            attempt: turn.me.attempt().unwrap_or(hop.goal),
            retry: turn.me.retry(),
            reason,
            message,
        })
    };
    let holds = turn.me.listed.is_some_and(|listed| listed.spec.on_failure == OnFailure::Hold);

    let held = match at.record.healthy.as_ref().filter(|_| hop.purpose == Purpose::Advance) {
        None => String::new(),
        Some(healthy) if is_untouched(&record, hop, healthy) => {
            record.hop = None;
            record.ledger.reopen(|entry| entry.key.version > healthy.version);
            record.inventory.retain(|id| is_still_listed(turn, at, healthy, id));
            record.failure = failure(reason, format!("{message}. Nothing was changed"));
            return turn.commit(record, None, Vec::new());
        }
        Some(_) if holds => ". It is held, as onFailure is Hold".to_owned(),
        Some(healthy) => match crossed(&record, hop) {
            Some(why) => format!(". It is held, not rolled back: {why}"),
            None => {
                record.failure = failure(
                    Reason::RolledBack,
                    format!("{message}. It was rolled back to {}", healthy.version),
                );
                return roll_back(turn, record, hop, healthy, message);
            }
        },
    };
    record.hop = Some(Hop { halted: true, ..hop.clone() });
    record.failure = failure(reason, message + &held);
    turn.commit(record, None, Vec::new());
}

fn explain(at: At, cause: &str) -> (Reason, String) {
    let version = &at.hop.to.version;
    if let Some(earlier) =
        at.record.failure.as_ref().filter(|_| at.hop.purpose == Purpose::Rollback)
    {
        let (why, _) = earlier.message.rsplit_once(". It was").unwrap_or((&earlier.message, ""));
        return (
            Reason::RollbackFailed,
            format!("the rollback to {version} failed: {cause}. It was begun because {why}"),
        );
    }
    let (reason, what) = match at.task {
        Task::Migrate { key, action, .. } => {
            (Reason::MigrationFailed, format!("{key}, `{}`, failed", action.verb()))
        }
        Task::DropVersions(VersionDrop { crd, .. }) => {
            (Reason::MigrationFailed, format!("the storage migration of {crd} failed"))
        }
        Task::Hook { id, .. } => (Reason::HookFailed, format!("the hook {id} of {version} failed")),
        Task::ClearHooks { .. } => {
            (Reason::HookFailed, format!("the hooks of {version} could not be deleted"))
        }
        Task::Recheck { .. } => (
            Reason::PreflightFailed,
            format!("{version} failed preflight after its migrations and hooks"),
        ),
        Task::AwaitHealth | Task::Verify { .. } => {
            (Reason::HealthCheckFailed, format!("{version} did not become healthy"))
        }
        _ => (Reason::ApplyFailed, format!("{version} could not be applied")),
    };
    (reason, format!("{what}: {cause}"))
}

/// Whether the cluster is still as the healthy revision left it.
fn is_untouched(record: &Record, hop: &Hop, healthy: &Revision) -> bool {
    hop.baseline == Some(healthy.snapshot)
        && hop.started().all(|task| matches!(task, Task::Migrate { .. }))
        && record.ledger.effects_above(&healthy.version).next().is_none()
        && hop.crossed.is_none()
}

/// Drops the intents of a hop that made nothing, so that they block no other component.
fn is_still_listed(
    turn: &Turn,
    at: At,
    healthy: &Revision,
    id: &stanchion_model::ObjectId,
) -> bool {
    let has = |digest| turn.seen.snapshots.get(&digest).map(|stored| stored.content.has(id));
    has(at.hop.to.snapshot) != Some(true) || has(healthy.snapshot) != Some(false)
}

/// Why the healthy revision can no longer be restored, if it cannot.
pub(crate) fn crossed(record: &Record, hop: &Hop) -> Option<String> {
    let mut effects = record.ledger.effects_above(record.installed()?);
    let migration = effects
        .find(|entry| !entry.reversible)
        .map(|entry| format!("{} is irreversible", entry.key));
    let storage = hop.started().find_map(|task| match task {
        Task::DropVersions(VersionDrop { crd, stored: true, .. }) => {
            Some(format!("the stored objects of {crd} were migrated"))
        }
        Task::LayFoundations { irreversible, .. } | Task::Apply { irreversible } => {
            irreversible.clone()
        }
        _ => None,
    });
    migration.or(storage).or_else(|| hop.crossed.clone())
}

fn roll_back(turn: &mut Turn, mut record: Record, hop: &Hop, healthy: &Revision, why: String) {
    let mut load = |digest| turn.snapshot(digest).map(|stored| &*stored.content);
    let Some((old, new)) = load(healthy.snapshot).zip(load(hop.to.snapshot)) else { return };
    let Some(baseline) = hop.baseline.map_or(Some(old), load) else { return };

    // Objects may already use what the newer CRDs added, so those stay.
    let founded =
        hop.tasks[..hop.cursor].iter().any(|task| matches!(task, Task::LayFoundations { .. }));
    let applied = new.objects().iter().filter(|manifest| {
        hop.is_applied()
            || turn.seen.has_applied(manifest)
            || (founded && new.render.chart_crds.contains(&manifest.id().name))
    });
    let crds =
        baseline.objects().iter().chain(applied).filter(|manifest| manifest.id().kind.is_crd());
    let objects: BTreeMap<_, &Manifest> =
        old.objects().iter().chain(crds).map(|manifest| (manifest.id(), manifest)).collect();
    let mut restored = Snapshot::clone(old);
    restored.render.objects = objects.into_values().cloned().collect();
    let restored = Stored::from(restored);

    record.ledger.reopen(|entry| entry.key.version > healthy.version);
    record.inventory.extend(restored.content.everything().map(|manifest| manifest.id().clone()));
    record.hop = Some(Hop {
        purpose: Purpose::Rollback,
        from: Some(hop.to.version.clone()),
        to: Revision { snapshot: restored.digest, ..healthy.clone() },
        baseline: hop.in_place(),
        tasks: vec![Task::Apply { irreversible: None }, Task::Prune],
        cursor: 0,

        ..hop.clone()
    });
    turn.commit(record, Some(restored), vec![Notice::new("RollbackStarted", why)]);
}
