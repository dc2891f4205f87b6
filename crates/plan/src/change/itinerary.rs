//! The tasks of one hop, in order.

use stanchion_api::{
    Action, Migration, ObjectSelector, ScaleAction, Selection, StorageMigration, When,
    snapshot::{Hook, HookEvent, Snapshot},
    state::{Purpose, Record, StepKey, StepState, Task},
};
use stanchion_model::{Digest, ObjectId, Version};

use super::{Leg, preflight::Clearance};
use crate::{follow, member::Member};

/// The migrations that a hop passes and that still have something to do.
pub(crate) fn due<'a>(me: &Member, leg: &Leg<'a>) -> Vec<&'a Migration> {
    let Some(from) = floor(me) else { return Vec::new() };
    let mut due = leg.desired.bundle.migrations_between(Some(from), leg.version);
    due.retain(|migration| {
        let stepless = migration.steps.is_empty()
            && (migration.needs_approval || !migration.values.is_empty());
        stepless || open_steps(me.record(), migration).next().is_some()
    });
    due
}

/// The version above which migrations are due: lower than the healthy one after half a downgrade.
fn floor<'a>(me: &Member<'a>) -> Option<&'a Version> {
    let installed = me.installed()?;
    // A downgrade that has undone a migration is never rolled back.
    let halted = me.halted_hop().into_iter().filter(|hop| hop.purpose != Purpose::Rollback);
    let visited = halted.flat_map(|hop| {
        let applied = Some(&hop.to.version).filter(|_| hop.has_begun_applying());
        hop.from.iter().chain(&hop.floor).chain(applied)
    });
    visited.chain([installed]).min()
}

/// What a hop that replaces the halted one must remember of [`floor`].
pub(crate) fn lowered_floor(me: &Member) -> Option<Version> {
    floor(me).filter(|floor| Some(*floor) != me.installed()).cloned()
}

fn open_steps<'a>(
    record: Option<&Record>,
    migration: &'a Migration,
) -> impl Iterator<Item = (StepKey, &'a Action)> {
    let steps = migration.steps.iter().zip(1..).map(|(action, step)| {
        (
            StepKey {
                version: migration.version.clone(),
                migration: migration.name.to_string(),
                step,
            },
            action,
        )
    });
    steps.filter(move |(key, _)| record.is_none_or(|record| !record.ledger.is_done(key)))
}

/// An `After` migration that was begun at a version now being left is finished before leaving it.
fn timing(me: &Member, leg: &Leg, migration: &Migration) -> When {
    let mut entries = me.record().into_iter().flat_map(|record| &record.ledger.0);
    let begun = entries.any(|entry| {
        entry.state != StepState::Reopened
            && entry.key.version == migration.version
            && entry.key.migration == *migration.name
    });
    let leaves = me.position().is_some_and(|at| migration.version <= *at && at < leg.version);
    if begun && leaves { When::Before } else { migration.when }
}

/// The steps of the `Before` migrations that are still to run.
pub(crate) fn actions_before<'a>(me: &Member, leg: &Leg<'a>) -> Vec<&'a Action> {
    let before =
        due(me, leg).into_iter().filter(|migration| timing(me, leg, migration) == When::Before);
    before
        .flat_map(|migration| open_steps(me.record(), migration))
        .map(|(_, action)| action)
        .collect()
}

pub(crate) fn hook_events(me: &Member) -> (HookEvent, HookEvent) {
    match me.installed() {
        Some(_) => (HookEvent::PreUpgrade, HookEvent::PostUpgrade),
        None => (HookEvent::PreInstall, HookEvent::PostInstall),
    }
}

/// `record` is the one that will hold the hop.
pub(super) fn tasks(
    me: &Member,
    leg: &Leg,
    record: &Record,
    snapshot: &Snapshot,
    clearance: &Clearance,
) -> Vec<Task> {
    let bundle = &leg.desired.bundle;
    let (pre, post) = hook_events(me);
    let migrations = |when| -> Vec<Task> {
        let due = due(me, leg).into_iter().filter(|migration| timing(me, leg, migration) == when);
        due.flat_map(|migration| {
            open_steps(Some(record), migration).map(move |step| (migration, step))
        })
        .map(|(migration, (key, action))| {
            migrate(me, record, key, action.clone(), migration.reversible, migration.timeout)
        })
        .collect()
    };
    let descends = me
        .installed()
        .is_some_and(|from| !bundle.migrations_between(Some(leg.version), from).is_empty());
    let undoes = descends.then(|| "the downgrade undid a migration".to_owned());
    let restores = |early: bool| {
        let changed = clearance
            .storage_changes
            .iter()
            .find(|(crd, _)| !early || snapshot.render.chart_crds.contains(crd));
        changed.map(|(crd, version)| format!("{crd} now stores its objects as {version}"))
    };

    // Where migrations are to make a CRD's objects fit, they are rewritten only after that.
    let (late, mut tasks): (Vec<_>, Vec<_>) =
        clearance.storage_tasks.iter().cloned().partition(|task| {
            matches!(task, Task::DropVersions(it) if clearance.deferred.contains(&ObjectId::of_crd(&it.crd)))
        });
    tasks.extend(migrations(When::Before));
    if clearance.deferred.iter().any(|id| id.kind.is_crd()) {
        tasks.push(Task::Recheck { crds_only: true });
    }
    tasks.extend(late);
    let changes = snapshot
        .changed_from(leg.baseline.map(|old| &*old.content))
        .any(|id| snapshot.is_foundation(id));
    tasks.push(Task::ApplyPrerequisites { changes, irreversible: restores(true) });
    if clearance.brings_chart_crds {
        tasks.push(Task::RenderAgain);
        return tasks;
    }
    tasks.extend(hooks(snapshot, pre));
    if clearance.deferred.iter().any(|id| !id.kind.is_crd()) {
        tasks.push(Task::Recheck { crds_only: false });
    }
    if let Some(provider) =
        bundle.provider.as_ref().filter(|_| me.position().is_some_and(|at| at != leg.version))
    {
        let target = target(
            "apps/v1",
            "Deployment",
            format!("cluster.x-k8s.io/provider={}", provider.label()),
        );
        tasks.push(Task::ScaleDown { action: Action::Scale(ScaleAction { target, replicas: 0 }) });
    }
    tasks.push(Task::Apply { irreversible: restores(false).or(undoes) });
    tasks.extend(retire_helm_release(me, record));
    tasks.push(Task::AwaitHealth);
    if bundle.upgrade.storage_migration == StorageMigration::Automatic {
        tasks.extend(follow::storage_tasks(snapshot, clearance));
    }
    if !bundle.health.is_empty() {
        tasks.push(Task::Verify { rules: bundle.health.clone() });
    }
    tasks.extend(hooks(snapshot, post));
    tasks.extend(migrations(When::After));

    let rendered =
        snapshot.everything().map(|manifest| manifest.id()).filter(|id| id.kind.is_job());
    let ids: Vec<_> = rendered.chain(tasks.iter().filter_map(Task::job)).cloned().collect();
    if !ids.is_empty() {
        tasks.push(Task::ReleaseJobs { ids });
    }
    if record.inventory.iter().any(|id| !snapshot.has(id)) {
        tasks.push(Task::Prune);
    }
    tasks
}

pub(crate) fn hooks(snapshot: &Snapshot, event: HookEvent) -> Vec<Task> {
    let hooks = snapshot.render.hooks.iter().filter(|hook| hook.events.contains(&event));
    hook_tasks(&Vec::from_iter(hooks), event)
}

pub(crate) fn hook_tasks(hooks: &[&Hook], event: HookEvent) -> Vec<Task> {
    let runs = hooks.iter().map(|hook| Task::Hook { event, id: hook.manifest.id().clone() });
    let clears = hooks.iter().any(|hook| hook.delete_on_success);
    runs.chain(clears.then_some(Task::ClearHooks { event })).collect()
}

fn migrate(
    me: &Member,
    record: &Record,
    key: StepKey,
    action: Action,
    reversible: bool,
    timeout: Option<stanchion_model::Duration>,
) -> Task {
    let job = matches!(action, Action::Job(_)).then(|| {
        // Fixed for the hop, so that a new process finds it; new for a retry, so that it runs again.
        let suffix = Digest::of_json(&(&me.owner, &key, record.last_revision)).short(8);
        let mut stem = format!("{}-{}", me.owner.component, key.migration);
        stem.truncate(48);
        let name = format!("{}-{suffix}", stem.trim_end_matches('-'));
        ObjectId::new("batch/v1", "Job", Some(&record.placement.namespace), &name)
    });
    Task::Migrate { key, action, reversible, timeout, job }
}

/// Only the loss of its Secrets keeps `helm uninstall` from deleting what was adopted.
fn retire_helm_release(me: &Member, record: &Record) -> Vec<Task> {
    let Some(version) = record.adopted.as_ref().filter(|_| record.healthy.is_none()) else {
        return Vec::new();
    };
    let target =
        target("v1", "Secret", format!("owner=helm,name={}", record.placement.release_name));
    let steps = [
        Action::Backup(Selection { target: target.clone() }),
        Action::Delete(Selection { target }),
    ];
    let keyed = steps.into_iter().zip(1..).map(|(action, step)| {
        (
            StepKey { version: version.clone(), migration: "retire-helm-release".to_owned(), step },
            action,
        )
    });
    keyed
        .filter(|(key, _)| !record.ledger.is_done(key))
        .map(|(key, action)| migrate(me, record, key, action, true, None))
        .collect()
}

fn target(api_version: &str, kind: &str, selector: String) -> ObjectSelector {
    ObjectSelector {
        api_version: api_version.into(),
        kind: kind.into(),
        label_selector: Some(selector),
        ..ObjectSelector::default()
    }
}
