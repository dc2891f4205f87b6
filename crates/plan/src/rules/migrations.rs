//! Which migrations does a hop run, and before or after its apply?

use stanchion_api::{
    Action, Migration, When,
    state::{Record, StepKey, StepState},
};

use crate::view::{ComponentView, NextHop};

/// The migrations that a hop passes and that still have something to do.
pub(crate) fn due<'a>(component: &ComponentView, next: &NextHop<'a>) -> Vec<&'a Migration> {
    let Some(floor) = component.versions.migration_floor else { return Vec::new() };
    let mut due = next.desired.bundle.migrations_between(Some(floor), next.version);
    due.retain(|migration| {
        if migration.steps.is_empty() {
            return migration.needs_approval || !migration.values.is_empty();
        }
        open_steps(component.record(), migration).next().is_some()
    });
    due
}

/// Those of [`due`] that run before the apply, or after it.
pub(crate) fn due_at<'a>(
    component: &ComponentView,
    next: &NextHop<'a>,
    when: When,
) -> Vec<&'a Migration> {
    let mut due = due(component, next);
    due.retain(|migration| timing(component, next, migration) == when);
    due
}

/// The steps of a migration that the ledger does not show as done.
pub(crate) fn open_steps<'a>(
    record: Option<&Record>,
    migration: &'a Migration,
) -> impl Iterator<Item = (StepKey, &'a Action)> {
    let key = |step| StepKey {
        version: migration.version.clone(),
        migration: migration.name.to_string(),
        step,
    };
    let steps = (1..).map(key).zip(&migration.steps);
    steps.filter(move |(key, _)| record.is_none_or(|record| !record.ledger.is_done(key)))
}

/// An `After` migration that was begun at the version being left is finished before the next apply.
fn timing(component: &ComponentView, next: &NextHop, migration: &Migration) -> When {
    let mut entries = component.record().into_iter().flat_map(|record| &record.ledger.0);
    let was_begun = entries.any(|entry| {
        entry.state != StepState::Reopened
            && entry.key.version == migration.version
            && entry.key.migration == *migration.name
    });
    let start = component.versions.route_start;
    let is_being_left = start.is_some_and(|it| migration.version <= *it && it < next.version);
    if was_begun && is_being_left { When::Before } else { migration.when }
}
