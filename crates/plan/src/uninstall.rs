//! Starts the removal of a component that is no longer listed.

use stanchion_api::{
    DeletionPolicy, Phase, Reason,
    snapshot::HookEvent,
    state::{Hop, Purpose, Record, Revision, Task},
};
use stanchion_model::{Digest, enumerate};

use crate::{
    Notice, Report, Step,
    change::{gate, itinerary},
    graph::Cause,
    handover::{self, Outlook},
    member::Member,
    turn::Turn,
    wave::Wave,
};

pub(crate) fn begin(turn: &mut Turn, record: &Record) -> Report {
    let me = turn.me;
    let report = |reason, message: String| Report::unready(Phase::Uninstalling, reason, message);
    let starting = report(Reason::Progressing, "uninstalling".to_owned());
    let orphan = me.policy() == DeletionPolicy::Orphan;
    // Deleting the Installation is consent enough, and cannot be taken back.
    if let Some(closed) = gate::consent(turn, false, true).filter(|_| !me.declared.deleting) {
        return closed;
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
    // What is being handed over goes on running, so it is not being deleted as far as hooks go.
    let runs_hooks = !orphan
        && match handover::outlook(turn.scope, turn.index) {
            Outlook::Unknown => return starting,
            Outlook::Doubtful(sibling) => {
                return report(Reason::DeletionBlocked, handover::doubt(sibling));
            }
            Outlook::Clear(wanted) => {
                !record.inventory.iter().any(|id| Wave::of(id) == Wave::Workload && wanted.has(id))
            }
        };
    if !turn.scope.is_known(me) {
        return starting;
    }

    let Some(last) = record.healthy.as_ref().or(record.hop.as_ref().map(|hop| &hop.to)) else {
        turn.offer(Step::Forget, Vec::new());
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
    let tasks = [before, vec![Task::Remove], after, vec![Task::Vacate]].concat();
    let baseline = record.hop.as_ref().map_or(Some(last.snapshot), Hop::in_place);
    let takes = record.hop.take().map(|hop| hop.takes).unwrap_or_default();
    record.hop =
        Some(Hop { baseline, takes, ..Hop::new(Purpose::Uninstall, to, Digest::of(""), tasks) });
    let notice = Notice::new(
        "UninstallStarted",
        format!("uninstalling with deletionPolicy {:?}", me.policy()),
    );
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
