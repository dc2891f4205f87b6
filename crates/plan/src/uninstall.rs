//! Starts the removal of a component that is no longer listed.

use stanchion_api::{
    DeletionPolicy, Phase, Reason,
    snapshot::HookEvent,
    state::{Hop, Purpose, Record, Revision, Task},
};
use stanchion_model::{Digest, ObjectId, enumerate};

use crate::{
    ComponentReport, EventReason, Step,
    change::{gate, itinerary},
    deletion::{self, Evidence},
    graph::Cause,
    hop,
    member::Member,
    turn::Turn,
    wave::Wave,
};

pub(crate) fn begin(turn: &mut Turn, record: &Record) -> Option<ComponentReport> {
    let me = turn.me;
    let report = |reason, message: String| {
        Some(ComponentReport::unready(Phase::Uninstalling, reason, message))
    };
    let starting = report(Reason::Progressing, "uninstalling".to_owned());
    let orphan = me.policy() == DeletionPolicy::Orphan;
    let evidence = Evidence::gather(turn);
    if !turn.scope.is_known(me) {
        return None;
    }
    // While any object stays, all do: what is handed over may need the rest to run.
    let namespace = ObjectId::of_namespace(&record.placement.namespace);
    let mut all = record.inventory.iter().chain([&namespace]);
    let hold = all.find_map(|id| evidence.decide(id, deletion::Cause::Uninstall).err());
    // Deleting the Installation is consent enough, and cannot be taken back.
    if let Some(closed) = gate::consent(turn, false, true).filter(|_| !me.resolved.deleting) {
        return Some(closed);
    }
    let blockers = dependents(turn);
    if !orphan && !blockers.is_empty() {
        // Waiting for those that are leaving too is the usual order of things, and no cause for alarm.
        let reason = match blockers.iter().all(|blocker| blocker.is_leaving()) {
            true => Reason::DependencyNotReady,
            false => Reason::DeletionBlocked,
        };
        let names = enumerate(blockers.iter().map(|blocker| me.owner.name_for(&blocker.owner)));
        return report(reason, format!("waiting until it is no longer needed by {names}"));
    }
    if let Some(hold) = hold {
        hop::look_again_at(turn, &hold);
        let reason = if hold.is_brief() { Reason::Progressing } else { Reason::DeletionBlocked };
        return report(reason, hold.to_string());
    }
    // What was handed over goes on running, so it is not being deleted as far as hooks go.
    let mut workloads = record.inventory.iter().filter(|id| Wave::of(id) == Wave::Workload);
    let runs_hooks = !orphan && !workloads.any(|id| evidence.is_claimed(id));

    let Some(last) = record.healthy.as_ref().or(record.hop.as_ref().map(|hop| &hop.to)) else {
        turn.offer(Step::DeleteRecord, Vec::new());
        return starting;
    };
    let (mut before, mut after) = (Vec::new(), Vec::new());
    let mut record = record.clone();
    if runs_hooks && record.healthy.is_some() {
        let Some(snapshot) = turn.snapshot(last.snapshot) else { return starting };
        before = itinerary::hooks(&snapshot.content, HookEvent::PreDelete);
        after = itinerary::hooks(&snapshot.content, HookEvent::PostDelete);
    }
    record.last_revision += 1;
    record.failure = None;
    let to = Revision { number: record.last_revision, ..last.clone() };
    let tasks = [before, vec![Task::Remove], after, vec![Task::RemoveRemaining]].concat();
    let baseline = record.hop.as_ref().map_or(Some(last.snapshot), Hop::in_place);
    let rollback_barrier = record.hop.as_ref().and_then(|hop| hop::rollback_barrier(&record, hop));
    let taken_over = record.hop.take().map(|hop| hop.taken_over).unwrap_or_default();
    // An earlier uninstall that was called off may have struck the hooks from the inventory.
    record.inventory.extend(tasks.iter().filter_map(|task| match task {
        Task::Hook { id, .. } => Some(id.clone()),
        _ => None,
    }));
    record.hop = Some(Hop {
        baseline,
        taken_over,
        rollback_barrier,
        floor: itinerary::lowered_floor(me),
        ..Hop::new(Purpose::Uninstall, to, Digest::of(""), tasks)
    });
    let notice = EventReason::UninstallStarted
        .with(format!("uninstalling with deletionPolicy {:?}", me.policy()));
    turn.commit(record, None, vec![notice]);
    starting
}

/// Those that must go first: all that are leaving too, and those that name it in `dependsOn`.
fn dependents<'a>(turn: &Turn<'a>) -> Vec<&'a Member<'a>> {
    let Turn { scope, index, .. } = *turn;
    let blocks = scope.graph.dependents(index).filter(|(other, need)| {
        let dependent = &scope.members[*other];
        match dependent.is_leaving() {
            // Records from different times can name each other, and must not wait for ever.
            true => scope.graph.path(index, *other).is_none(),
            false => need.cause == Cause::DependsOn && dependent.record().is_some(),
        }
    });
    blocks.map(|(other, _)| &scope.members[other]).collect()
}
