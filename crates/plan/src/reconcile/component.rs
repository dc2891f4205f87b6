//! Acts on the state that a component is in.

use stanchion_api::{
    Phase, Reason,
    observation::{Observation, Ownership},
    state::{Failure, Record},
};

use super::{
    drift, hop, mirrors,
    planner::ComponentPlanner,
    prepare::{self, RouteFetch},
    rename, start,
    state::ComponentState,
    uninstall,
};
use crate::{decision::ComponentReport, event::EventReason, state::RetryKey, step::Step};

/// Requests the component's next step, and gives its report. `None` while too little has been read for one.
pub(super) fn reconcile(planner: &mut ComponentPlanner) -> Option<ComponentReport> {
    let component = planner.component;
    let state = ComponentState::classify(planner.namespace, component);
    planner.decision.cause = state.cause(component);
    // Whatever a removed component does now, another one may turn out to be its new name.
    planner.decision.needs_claims = component.is_removed()
        && component.observed.record_is_fresh
        && component.record().is_some();
    let route =
        if state.fetches_route() { prepare::fetch_route(planner) } else { RouteFetch::Pending };

    let report = match state {
        ComponentState::Loading => {
            planner.request(Step::ReadRecord);
            None
        }
        ComponentState::Renaming(role) => rename::reconcile(planner, role),
        // With no report, the status does not claim the new generation before the policy holds.
        ComponentState::RecordingPolicy(record) => {
            planner.commit(*record);
            None
        }
        ComponentState::Suspended => suspended(planner),
        ComponentState::UnknownTask(task) => Some(unknown_task(task)),
        ComponentState::Relocated(record) => relocated(planner, record),
        ComponentState::DeletingFailedHook(record, id) => {
            hop::delete_failed_hook(planner, record, id);
            None
        }
        ComponentState::InHop(record, hop) => Some(hop::advance(planner, record, hop)),
        ComponentState::Failed(record, failure) => Some(failed(planner, record, failure)),
        ComponentState::Removed(record) => uninstall::begin(planner, record),
        ComponentState::InSync(record) => in_sync(planner, record),
        ComponentState::Adopting => adopting(planner),
        ComponentState::Blocked(fault) => {
            drift::reconcile(planner);
            Some(ComponentReport::of(fault, Phase::Pending))
        }
        ComponentState::OutOfSync => out_of_sync(planner, route),
    };
    unless_the_store_fails(planner, report)
}

/// No hop goes on while the state Secrets cannot be read or written, so that is what the report says.
fn unless_the_store_fails(
    planner: &ComponentPlanner,
    report: Option<ComponentReport>,
) -> Option<ComponentReport> {
    let keys = [RetryKey::ReadRecord, RetryKey::ReadSnapshot, RetryKey::Commit];
    let Some(fault) = keys.iter().find_map(|key| planner.observed.fault(key)) else {
        return report;
    };
    Some(ComponentReport::of(fault, report.map_or(Phase::Pending, |report| report.phase)))
}

fn suspended(planner: &mut ComponentPlanner) -> Option<ComponentReport> {
    let installed = drift::reconcile(planner);
    let (ready, state) = if planner.component.is_removed() {
        (false, "it is not uninstalled".to_owned())
    } else if !planner.component.is_in_sync() {
        (false, "what is asked for is not carried out".to_owned())
    } else {
        installed.map(|report| (report.ready, report.message))?
    };
    let message = format!("suspended: {state}; set suspend: false to resume");
    Some(ComponentReport {
        ready,
        ..ComponentReport::unready(Phase::Suspended, Reason::Suspended, message)
    })
}

fn unknown_task(task: &str) -> ComponentReport {
    let message = format!(
        "its recorded hop has the task {task}, which this release does not know; run the Stanchion that began the hop"
    );
    ComponentReport::unready(Phase::Failed, Reason::StateUnreadable, message)
}

/// The cluster was restored from the recorded one if it has any of the component's objects.
/// Otherwise it is a new one.
fn relocated(planner: &mut ComponentPlanner, record: &Record) -> Option<ComponentReport> {
    let snapshot = planner.load_snapshot(record.snapshots_in_use().next()?)?;
    let cache = planner.observe_all(&planner.diff_target(snapshot))?;

    let is_own = |it: &Observation| matches!(it, Observation::Present(live) if live.ownership == Ownership::This);
    if cache.observations.values().any(is_own) {
        let cluster = planner.component.cluster().to_owned();
        let event =
            EventReason::Restored.with("the cluster was restored; carrying on from the record");
        planner.commit_with(Record { cluster, ..record.clone() }, None, vec![event]);
        return None;
    }
    for observation in cache.observations.values() {
        if let Observation::Unreadable(fault) = observation {
            return Some(ComponentReport::of(fault, Phase::Pending));
        }
    }
    let event = EventReason::NewCluster.with("the cluster is a new one; its old record is retired");
    planner.request_with(Step::DeleteRecord, vec![event]);
    None
}

fn failed(planner: &mut ComponentPlanner, record: &Record, failure: &Failure) -> ComponentReport {
    if let Some(hop) = &record.hop {
        hop::resume_if_healthy(planner, record, hop);
    }
    drift::reconcile(planner);
    let message = format!(
        "{}. To try again, change the inputs or give the annotation retry.stanchion.dev/{} a new value",
        failure.message, planner.component.owner.component
    );
    ComponentReport::unready(Phase::Failed, failure.reason, message)
}

fn in_sync(planner: &mut ComponentPlanner, record: &Record) -> Option<ComponentReport> {
    let ComponentPlanner { namespace, component, .. } = *planner;
    let report = drift::reconcile(planner);
    let (desired, healthy) = (component.desired()?, record.healthy.as_ref()?);

    let can_prune = record.unpruned && hop::can_prune_now(planner, record, healthy);
    let needs = namespace.dependency_names(component);
    let is_record_outdated = record.failure.is_some()
        || record.origin != desired.origin
        || (namespace.is_route_final(component) && record.needs != needs);
    if is_record_outdated {
        let origin = desired.origin.clone();
        planner.commit(Record { failure: None, origin, needs, ..record.clone() });
    } else if can_prune {
        start::begin_prune(planner, desired);
    }

    if let Some(offered) = desired.offered
        && offered != healthy.digest
    {
        let message = format!(
            "its ConfigMap now has the digest {offered}, but {} was installed from {}; restore it, ask for a new version, or set digest to accept it",
            healthy.version, healthy.digest
        );
        return Some(ComponentReport::unready(Phase::Failed, Reason::DigestMismatch, message));
    }
    report
}

/// Detects the version that another installer left, which is where the route starts.
fn adopting(planner: &mut ComponentPlanner) -> Option<ComponentReport> {
    let placement = planner.component.requested()?.placement.clone();
    let provider = planner.component.provider().cloned();
    planner.request(Step::DetectExisting { placement, provider });
    Some(match planner.observed.fault(&RetryKey::DetectExisting) {
        Some(fault) => ComponentReport::of(fault, Phase::Pending),
        None => ComponentReport::progressing(Phase::Pending, "looking for what is installed"),
    })
}

fn out_of_sync<'a>(
    planner: &mut ComponentPlanner<'a>,
    route: RouteFetch<'a>,
) -> Option<ComponentReport> {
    if mirrors::keep_render(planner) {
        return None;
    }
    let report = prepare::next_hop(planner, route);
    // Drift of the installed revision is corrected while the hop waits.
    drift::reconcile(planner);
    report
}
