//! Starts the uninstall of a component that was removed from the spec.

use stanchion_api::{
    DeletionPolicy, Phase, Reason,
    snapshot::HookEvent,
    state::{Hop, Purpose, Record, Revision, Task},
};
use stanchion_model::{Digest, ObjectId, enumerate};

use super::{hop, planner::ComponentPlanner, start};
use crate::{
    decision::ComponentReport,
    event::EventReason,
    rules::{
        deletion::{DeletionEvidence, RemovalCause},
        deletion_policy, hooks,
    },
    spec::ApplyOrder,
    step::Step,
    view::{ComponentView, DependencyKind, NamespaceView},
};

/// An uninstall waits, in this order, for approval and a window, for the components that depend on
/// this one, for those whose purge must spare what it leaves, and until every object may be removed.
pub(super) fn begin(planner: &mut ComponentPlanner, record: &Record) -> Option<ComponentReport> {
    let ComponentPlanner { namespace, component, .. } = *planner;
    let report = |reason, message| ComponentReport::unready(Phase::Uninstalling, reason, message);
    if !namespace.is_route_final(component) {
        return None;
    }
    // Deleting the Installation is consent enough, and cannot be taken back.
    if !component.installation.deleting
        && let Some(closed_gate) = planner.check_approval_and_window(false, true)
    {
        return Some(closed_gate);
    }

    let dependents = dependents(namespace, component);
    if component.policy.deletion != DeletionPolicy::Orphan && !dependents.is_empty() {
        // Waiting for dependents that are removed too is the usual order, and blocks nothing.
        let are_all_removed = dependents.iter().all(|dependent| dependent.is_removed());
        let reason =
            if are_all_removed { Reason::DependencyNotReady } else { Reason::DeletionBlocked };
        let names = enumerate(dependents.iter().map(|dependent| component.name_for(dependent)));
        return Some(report(reason, format!("waiting until it is no longer needed by {names}")));
    }

    if let Some(sibling) = deletion_policy::unwarned_sibling(namespace, component) {
        let name = component.name_for(sibling);
        let message = format!("waiting for {name} to record what its purge must keep");
        return Some(report(Reason::Progressing, message));
    }

    // While any object stays, all do: one that is handed over may need the rest to run.
    let evidence = planner.evidence_with_claims();
    for id in record.inventory.iter().chain([&ObjectId::of_namespace(&record.placement.namespace)])
    {
        if let Err(keep) = evidence.decide(id, RemovalCause::Uninstall) {
            hop::poll_other_namespace(planner, &keep);
            let reason =
                if keep.is_brief() { Reason::Progressing } else { Reason::DeletionBlocked };
            return Some(report(reason, keep.to_string()));
        }
    }

    record_hop(planner, record, &evidence);
    Some(report(Reason::Progressing, "uninstalling".to_owned()))
}

/// The components that must go first: those that are removed too, and those that are installed and
/// name this one in `dependsOn`.
fn dependents<'a>(
    namespace: &'a NamespaceView,
    component: &ComponentView,
) -> Vec<&'a ComponentView<'a>> {
    let must_go_first = |(dependent, kind): &(&ComponentView, DependencyKind)| {
        if dependent.is_removed() {
            // Records from different times can name each other, and must not wait for ever.
            return !namespace.depends_on(component, dependent);
        }
        *kind == DependencyKind::DependsOn && dependent.record().is_some()
    };
    namespace.dependents(component).filter(must_go_first).map(|(dependent, _)| dependent).collect()
}

fn record_hop(planner: &mut ComponentPlanner, record: &Record, evidence: &DeletionEvidence) {
    let (component, policy) = (planner.component, planner.component.policy.deletion);
    let Some(last) = record.healthy.as_ref().or(record.hop.as_ref().map(|hop| &hop.to)) else {
        return planner.request(Step::DeleteRecord);
    };

    // A workload that was handed over goes on running, so its delete hooks must not run.
    let mut workloads =
        record.inventory.iter().filter(|id| ApplyOrder::of(id) == ApplyOrder::Workload);
    let runs_hooks = policy != DeletionPolicy::Orphan
        && record.healthy.is_some()
        && !workloads.any(|id| evidence.is_claimed(id));
    let (mut before, mut after) = (Vec::new(), Vec::new());
    if runs_hooks {
        let Some(snapshot) = planner.load_snapshot(last.snapshot) else { return };
        before = hooks::tasks_for_event(&snapshot.content, HookEvent::PreDelete);
        after = hooks::tasks_for_event(&snapshot.content, HookEvent::PostDelete);
    }
    let tasks = [before, vec![Task::Remove], after, vec![Task::RemoveRemaining]].concat();

    let mut record = record.clone();
    record.last_revision += 1;
    record.failure = None;
    // An earlier uninstall that was called off may have taken the hooks out of the inventory.
    for task in &tasks {
        if let Task::Hook { id, .. } = task {
            record.inventory.insert(id.clone());
        }
    }
    let to = Revision { number: record.last_revision, ..last.clone() };
    let mut hop = Hop {
        baseline: record.hop.as_ref().map_or(Some(last.snapshot), Hop::in_place),
        ..Hop::new(Purpose::Uninstall, to, Digest::of(""), tasks)
    };
    start::carry_over_from_halted_hop(component, &mut hop);
    record.hop = Some(hop);

    let message = format!("uninstalling with deletionPolicy {policy:?}");
    planner.commit_with(record, None, vec![EventReason::UninstallStarted.with(message)]);
}
