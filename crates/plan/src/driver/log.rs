//! Logs each decision with its cause, at debug level.
//!
//! A line holds names, versions and text that the status shows too.

use std::hash::{DefaultHasher, Hash, Hasher};

use stanchion_api::{intent::RemovalAction, meta::Owner, state::Record};
use stanchion_model::enumerate;
use tracing::{Level, debug, field::display};

use super::spans;
use crate::{
    decision::Decision,
    state::{InstallationKey, ObservedState},
    step::{Operation, Preparation, Step},
};

/// A decision that starts no work and is the same as the last one is not logged again.
pub(super) fn decision(owner: &Owner, observed: &mut ObservedState, decision: &Decision) {
    if !tracing::enabled!(Level::DEBUG) {
        return;
    }
    let Decision { cause, step, report, warning, .. } = decision;
    let status = report.as_ref().map(|report| report.message.as_str());
    let preparations = decision.preparations.iter().filter_map(|(key, work)| {
        let verb = match work.as_ref()? {
            Preparation::Fetch(_) => "fetch the route to",
            Preparation::Render(_) => "render",
            Preparation::Preflight(_) => "run preflight for",
        };
        Some(format!("{verb} {}", key.version))
    });
    let work = Vec::from_iter(step.iter().map(describe).chain(preparations));

    let mut hasher = DefaultHasher::new();
    (cause, status, warning).hash(&mut hasher);
    let previous = std::mem::replace(&mut observed.last_logged, hasher.finish());
    if work.is_empty() && previous == observed.last_logged {
        return;
    }

    let span = spans::component(&InstallationKey::from(owner), &owner.component, observed.record());
    let next = if work.is_empty() { "wait".to_owned() } else { work.join("; ") };
    let reason = report.as_ref().map(|report| display(report.reason));
    span.in_scope(|| {
        debug!(state = cause.state, cause = cause.why, next, reason, status, warning, "decided");
    });
}

fn describe(step: &Step) -> String {
    match step {
        Step::ReadRecord => "read the record".to_owned(),
        Step::ReadSnapshot(digest) => format!("read the snapshot {digest}"),
        Step::DetectExisting { .. } => "detect what is installed".to_owned(),
        Step::Observe { ids, .. } => format!("read {}", enumerate(ids)),
        Step::Apply { writes, .. } => {
            format!("apply {}", enumerate(writes.iter().map(|write| write.manifest.id())))
        }
        // Every object is named, since a deletion cannot be looked up afterwards.
        Step::Remove(removals) => {
            let each = removals.iter().map(|(id, action)| match action {
                RemovalAction::Delete => format!("delete {id} unless it is annotated to be kept"),
                RemovalAction::Purge => format!("purge {id}"),
                RemovalAction::Release => {
                    format!("keep {id}, as it may hold data or be someone else's")
                }
                RemovalAction::Orphan => format!("orphan {id}"),
            });
            Vec::from_iter(each).join(", ")
        }
        Step::Run { operation, .. } => match &**operation {
            Operation::EnsureNamespace => "ensure that the namespace exists".to_owned(),
            Operation::Act { action, .. } => format!("run `{}`", action.verb()),
            Operation::RunJob { id, .. } => format!("run {id}"),
            Operation::DropVersions(drop) => format!("migrate the storage of {}", drop.crd),
            Operation::Hook { write, .. } => format!("run the hook {}", write.manifest.id()),
            Operation::Stop { id, .. } => format!("stop {id}"),
            Operation::Verify(_) => "check the Bundle's health rules".to_owned(),
            Operation::ReleaseJobs(_) => "give the Jobs their time to live".to_owned(),
        },
        Step::DeletePod(pod) => format!("delete {}", pod.id),
        Step::Commit { record, .. } => format!("record {}", describe_record(record)),
        Step::CopyRecord { from, .. } => format!("copy the record of {from}"),
        Step::Relabel { .. } => "label the objects with the component's new name".to_owned(),
        Step::DeleteRecord => "delete the record".to_owned(),
    }
}

fn describe_record(record: &Record) -> String {
    let mut text = match (&record.hop, record.installed()) {
        (Some(hop), _) => {
            let state = if hop.halted { "halted at" } else { "at" };
            let task = hop.task().map_or("its end", spans::task_name);
            format!("a hop ({:?}, {}) {state} {task}", hop.purpose, hop.to.version)
        }
        (None, Some(version)) => format!("{version} as installed"),
        (None, None) => "that nothing is installed".to_owned(),
    };
    if let Some(failure) = &record.failure {
        // While a rollback runs, the failure is already worded for its end.
        let undone = record.active_hop().and_then(|hop| hop.undoes.as_ref());
        text += &format!(", because {}", undone.map_or(&failure.message, |failed| &failed.cause));
    }
    text
}
