//! The `tracing` spans that say what a log line is about. They hold only names and versions.
//!
//! No field is called `name`: the JSON log has the span's own name under that key.

use stanchion_api::state::{Hop, Record, Task};
use tracing::{Span, debug_span, field::display};

use crate::state::InstallationKey;

pub fn installation(key: &InstallationKey) -> Span {
    debug_span!("installation", installation = %key)
}

/// Nests `installation` and `component`, then `hop` and `task` if the record has them.
pub fn component(key: &InstallationKey, name: &str, record: Option<&Record>) -> Span {
    let installation = installation(key);
    let component = debug_span!(parent: &installation, "component", component = name);
    let Some(hop) = record.and_then(|record| record.hop.as_ref()) else { return component };
    let Hop { from, to, purpose, .. } = hop;
    let from = from.as_ref().map(display);
    let hop_span = debug_span!(parent: &component, "hop", from, to = %to.version, ?purpose);
    match hop.task() {
        Some(task) => debug_span!(parent: &hop_span, "task", task = task_name(task)),
        None => hop_span,
    }
}

/// A task's fields are left out, because a migration's patch or Job can hold a secret.
pub(super) fn task_name(task: &Task) -> &'static str {
    match task {
        Task::Migrate { .. } => "Migrate",
        Task::Recheck { .. } => "Recheck",
        Task::ApplyPrerequisites { .. } => "ApplyPrerequisites",
        Task::Hook { .. } => "Hook",
        Task::ClearHooks { .. } => "ClearHooks",
        Task::ScaleDown { .. } => "ScaleDown",
        Task::Apply { .. } => "Apply",
        Task::Verify { .. } => "Verify",
        Task::ReleaseJobs { .. } => "ReleaseJobs",
        Task::DropVersions(_) => "DropVersions",
        Task::Unknown(_) => "Unknown",
        Task::RenderAgain => "RenderAgain",
        Task::AwaitHealth => "AwaitHealth",
        Task::Prune => "Prune",
        Task::Remove => "Remove",
        Task::RemoveRemaining => "RemoveRemaining",
    }
}
