//! Is a hop that failed rolled back? [`remediation`] is the one place that decides.

use std::fmt;

use stanchion_api::{
    OnFailure, RollbackRule,
    observation::VersionDrop,
    state::{Hop, Purpose, Record, Revision, Task},
};

use super::interruption::has_spec_changed;
use crate::view::ComponentView;

/// What becomes of a hop that failed.
pub(crate) enum Remediation<'a> {
    /// The spec changed during the hop. Halt the hop and record no failure, so that the new spec
    /// is planned at once.
    Replan,
    /// Halt the hop: it is a first install, a rollback, a prune or an uninstall, so there is no
    /// revision to go back to.
    Halt,
    /// The hop changed nothing. Drop it, and stay at this revision.
    Discard(&'a Revision),
    /// Halt the hop and leave the cluster as it is, although there is a healthy revision.
    Hold(HoldReason),
    RollBack(&'a Revision),
}

pub(crate) enum HoldReason {
    OnFailureHold,
    BundleForbidsRollback,
    Irreversible(String),
}

impl fmt::Display for HoldReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OnFailureHold => f.write_str("as onFailure is Hold"),
            Self::BundleForbidsRollback => f.write_str("as its Bundle says rollback: Never"),
            Self::Irreversible(why) => write!(f, "not rolled back: {why}"),
        }
    }
}

/// The first that applies. `record` has the failed step in its ledger already.
pub(crate) fn remediation<'a>(
    component: &ComponentView<'a>,
    record: &Record,
    hop: &Hop,
) -> Remediation<'a> {
    if hop.purpose != Purpose::Uninstall && has_spec_changed(component, hop) {
        return Remediation::Replan;
    }
    let (Purpose::Advance, Some(healthy)) = (hop.purpose, component.healthy_revision()) else {
        return Remediation::Halt;
    };
    if has_changed_nothing(record, hop, healthy) {
        return Remediation::Discard(healthy);
    }
    if component.listed.is_some_and(|listed| listed.spec.on_failure == OnFailure::Hold) {
        return Remediation::Hold(HoldReason::OnFailureHold);
    }
    let rule = component.requested().map(|requested| requested.bundle.upgrade.rollback);
    if hop.never_rolls_back || rule == Some(RollbackRule::Never) {
        return Remediation::Hold(HoldReason::BundleForbidsRollback);
    }
    if let Some(why) = barrier(record, hop) {
        return Remediation::Hold(HoldReason::Irreversible(why));
    }
    Remediation::RollBack(healthy)
}

/// Whether the cluster is still as the healthy revision left it.
fn has_changed_nothing(record: &Record, hop: &Hop, healthy: &Revision) -> bool {
    hop.baseline == Some(healthy.snapshot)
        && hop.started().all(|task| matches!(task, Task::Migrate { .. }))
        && record.ledger.effects_above(&healthy.version).next().is_none()
        && hop.rollback_barrier.is_none()
}

/// Why the healthy revision can no longer be restored, if it cannot.
pub(crate) fn barrier(record: &Record, hop: &Hop) -> Option<String> {
    let mut effects = record.ledger.effects_above(record.installed()?);
    if let Some(entry) = effects.find(|entry| !entry.reversible) {
        return Some(format!("{} is irreversible", entry.key));
    }
    for task in hop.started() {
        match task {
            Task::DropVersions(VersionDrop { crd, stored: true, .. }) => {
                return Some(format!("the stored objects of {crd} were migrated"));
            }
            Task::ApplyPrerequisites { irreversible: Some(why), .. }
            | Task::Apply { irreversible: Some(why) } => return Some(why.clone()),
            _ => {}
        }
    }
    hop.rollback_barrier.clone()
}
