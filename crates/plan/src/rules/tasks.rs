//! Which tasks does a hop to a new revision have, and in what order?

use stanchion_api::{
    Action, ObjectSelector, ScaleAction, Selection, StorageMigration, When,
    snapshot::Snapshot,
    state::{Record, StepKey, Task},
};
use stanchion_model::{Digest, Duration, Manifest, ObjectId};

use super::{hooks, migrations, preflight::PreflightResult, remote_crds};
use crate::view::{ComponentView, NextHop};

/// `record` is the one that will hold the hop.
pub(crate) fn of_hop(
    component: &ComponentView,
    next: &NextHop,
    record: &Record,
    snapshot: &Snapshot,
    preflight: &PreflightResult,
) -> Vec<Task> {
    let bundle = &next.desired.bundle;
    let (pre_hooks, post_hooks) = hooks::events(component);
    let mut tasks = Vec::new();

    // Where migrations are to make a CRD's objects fit, the objects are rewritten only after them.
    let (late_drops, early_drops): (Vec<_>, Vec<_>) = (preflight.version_drops.iter().cloned())
        .partition(|drop| preflight.deferred.contains(&ObjectId::of_crd(&drop.crd)));
    tasks.extend(early_drops.into_iter().map(Task::DropVersions));
    tasks.extend(migration_tasks(component, next, record, When::Before));
    if preflight.deferred.iter().any(|id| id.kind.is_crd()) {
        tasks.push(Task::Recheck { crds_only: true });
    }
    tasks.extend(late_drops.into_iter().map(Task::DropVersions));

    let mut changed = snapshot.changed_from(next.baseline.map(|old| &*old.content));
    tasks.push(Task::ApplyPrerequisites {
        changes: changed.any(|id| snapshot.is_prerequisite(id)),
        irreversible: storage_change(preflight, |crd| snapshot.render.chart_crds.contains(crd)),
    });
    if preflight.brings_chart_crds {
        tasks.push(Task::RenderAgain);
        return tasks;
    }

    tasks.extend(hooks::tasks_for_event(snapshot, pre_hooks));
    if preflight.deferred.iter().any(|id| !id.kind.is_crd()) {
        tasks.push(Task::Recheck { crds_only: false });
    }
    tasks.extend(scale_down_provider(component, next));
    tasks.push(Task::Apply { irreversible: why_apply_is_irreversible(component, next, preflight) });
    tasks.extend(retire_helm_release(component, record));

    tasks.push(Task::AwaitHealth);
    if bundle.upgrade.storage_migration == StorageMigration::Automatic {
        tasks.extend(remote_crds::storage_tasks(snapshot, &preflight.storage_changes));
    }
    if !bundle.health.is_empty() {
        tasks.push(Task::Verify { rules: bundle.health.clone() });
    }
    tasks.extend(hooks::tasks_for_event(snapshot, post_hooks));
    tasks.extend(migration_tasks(component, next, record, When::After));

    let rendered_jobs = snapshot.everything().map(Manifest::id).filter(|id| id.kind.is_job());
    let ids: Vec<_> = rendered_jobs.chain(tasks.iter().filter_map(Task::job)).cloned().collect();
    if !ids.is_empty() {
        tasks.push(Task::ReleaseJobs { ids });
    }
    if record.inventory.iter().any(|id| !snapshot.has(id)) {
        tasks.push(Task::Prune);
    }
    tasks
}

/// Names the first applied CRD that gets a new storage version. No rollback can undo that.
fn storage_change(
    preflight: &PreflightResult,
    is_applied: impl Fn(&String) -> bool,
) -> Option<String> {
    let (crd, version) = preflight.storage_changes.iter().find(|(crd, _)| is_applied(crd))?;
    Some(format!("{crd} now stores its objects as {version}"))
}

fn why_apply_is_irreversible(
    component: &ComponentView,
    next: &NextHop,
    preflight: &PreflightResult,
) -> Option<String> {
    if let Some(why) = storage_change(preflight, |_| true) {
        return Some(why);
    }
    let installed = component.versions.installed?;
    let undone = next.desired.bundle.migrations_between(Some(next.version), installed);
    (!undone.is_empty()).then(|| "the downgrade undid a migration".to_owned())
}

/// Stops a Cluster API provider's old pods before its version changes. They would break its
/// conversion webhooks.
fn scale_down_provider(component: &ComponentView, next: &NextHop) -> Option<Task> {
    let provider = next.desired.bundle.provider.as_ref()?;
    if component.versions.route_start? == next.version {
        return None;
    }
    let labels = format!("cluster.x-k8s.io/provider={}", provider.label());
    let target = select("apps/v1", "Deployment", labels);
    Some(Task::ScaleDown { action: Action::Scale(ScaleAction { target, replicas: 0 }) })
}

fn migration_tasks(
    component: &ComponentView,
    next: &NextHop,
    record: &Record,
    when: When,
) -> Vec<Task> {
    let mut tasks = Vec::new();
    for migration in migrations::due_at(component, next, when) {
        for (key, action) in migrations::open_steps(Some(record), migration) {
            let (reversible, timeout) = (migration.reversible, migration.timeout);
            tasks.push(migration_task(component, record, key, action.clone(), reversible, timeout));
        }
    }
    tasks
}

fn migration_task(
    component: &ComponentView,
    record: &Record,
    key: StepKey,
    action: Action,
    reversible: bool,
    timeout: Option<Duration>,
) -> Task {
    let job = matches!(action, Action::Job(_)).then(|| {
        // The Job's name is fixed for the hop, so that a new process finds the Job. A retry gets a
        // new name, so that the Job runs again.
        let suffix = Digest::of_json(&(&component.owner, &key, record.last_revision)).short(8);
        let mut stem = format!("{}-{}", component.owner.component, key.migration);
        stem.truncate(48);
        let name = format!("{}-{suffix}", stem.trim_end_matches('-'));
        ObjectId::new("batch/v1", "Job", Some(&record.placement.namespace), &name)
    });
    Task::Migrate { key, action, reversible, timeout, job }
}

/// Backs up and deletes the release Secrets of an adopted Helm release. While they exist,
/// `helm uninstall` would delete the adopted objects.
fn retire_helm_release(component: &ComponentView, record: &Record) -> Vec<Task> {
    let (Some(version), None) = (&record.adopted, &record.healthy) else { return Vec::new() };
    let labels = format!("owner=helm,name={}", record.placement.release_name);
    let secrets = Selection { target: select("v1", "Secret", labels) };

    let mut tasks = Vec::new();
    for (step, action) in [(1, Action::Backup(secrets.clone())), (2, Action::Delete(secrets))] {
        let migration = "retire-helm-release".to_owned();
        let key = StepKey { version: version.clone(), migration, step };
        if !record.ledger.is_done(&key) {
            tasks.push(migration_task(component, record, key, action, true, None));
        }
    }
    tasks
}

fn select(api_version: &str, kind: &str, labels: String) -> ObjectSelector {
    ObjectSelector {
        api_version: api_version.into(),
        kind: kind.into(),
        label_selector: Some(labels),
        ..ObjectSelector::default()
    }
}
