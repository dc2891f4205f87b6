//! Names the state that a component is in, and hands it to the module for that state.

use std::collections::BTreeSet;

use stanchion_api::{
    Phase, Reason,
    meta::Owner,
    observation::{Observation, Ownership},
    state::{Failure, Hop, Purpose, Record, Task},
};

use crate::{
    ComponentReport, EventReason, Step,
    change::{self, mirrors, sources},
    hop,
    observed::Slot,
    rename::{self, Role},
    turn::Turn,
    uninstall, upkeep,
};

pub(crate) fn decide(turn: &mut Turn) -> Option<ComponentReport> {
    let report = by_state(turn);
    // Nothing goes on while the store fails, whatever else is the matter.
    let store = [Slot::ReadRecord, Slot::ReadSnapshot, Slot::Commit]
        .iter()
        .find_map(|slot| turn.fault(slot));
    let phase = report.as_ref().map_or(Phase::Pending, |report| report.phase);
    store.map(|fault| ComponentReport::of(fault, phase)).or(report)
}

fn by_state(turn: &mut Turn) -> Option<ComponentReport> {
    let me = turn.me;
    if !turn.seen.recalled {
        turn.offer(Step::ReadRecord, Vec::new());
        return None;
    }
    // Whatever it does now, another component may turn out to be its new name.
    turn.decision.awaits_claims = me.is_leaving() && me.record().is_some();
    match rename::role(turn) {
        // Its hop is stopped first.
        Some(Role::Giving(_) | Role::Unclear(_)) if me.active_hop().is_some() => {}
        Some(Role::Unclear(_)) if me.record().is_some_and(|it| it.failed_hook.is_some()) => {}
        Some(role) => return rename::carry_on(turn, role),
        None => {}
    }
    if me.is_suspended() {
        return suspended(turn);
    }
    let route = sources::check_route(turn);
    if let Some(record) = me.record() {
        if let Some(task) = record.hop.as_ref().and_then(Hop::unknown_task) {
            let message = format!(
                "its recorded hop has the task {task}, which this release does not know; run the Stanchion that began the hop"
            );
            return Some(ComponentReport::unready(Phase::Failed, Reason::StateUnreadable, message));
        }
        if record.cluster != me.resolved.target.uid {
            return relocate(turn, record);
        }
        if let Some(id) = &record.failed_hook {
            hop::delete_failed_hook(turn, record, id);
            return None;
        }
        if let Some(hop) = me.active_hop() {
            return Some(hop::advance(turn, record, hop));
        }
        if let Some(failure) = me.standing_failure() {
            return Some(failed(turn, record, failure));
        }
        if me.is_leaving() {
            return uninstall::begin(turn, record);
        }
        if me.is_current() {
            return rest(turn, record);
        }
        if mirrors::carry_over(turn, record) {
            return None;
        }
    }
    if me.is_adopting() && turn.seen.predecessor.is_none() {
        return change::survey(turn);
    }
    let report = match &me.fault {
        Some(fault) => Some(ComponentReport::of(fault, Phase::Pending)),
        None => change::pursue(turn, route),
    };
    upkeep::maintain(turn);
    report
}

fn suspended(turn: &mut Turn) -> Option<ComponentReport> {
    let me = turn.me;
    let standing = upkeep::maintain(turn);
    let (ready, state) = match (me.is_leaving(), me.is_current()) {
        (true, _) => (false, "it is not uninstalled".to_owned()),
        (false, false) => (false, "what is asked for is not carried out".to_owned()),
        (false, true) => standing.map(|report| (report.ready, report.message))?,
    };
    let message = format!("suspended: {state}; set suspend: false to resume");
    Some(ComponentReport {
        phase: Phase::Suspended,
        reason: Reason::Suspended,
        message,
        ready,
        blocker: None,
    })
}

fn failed(turn: &mut Turn, record: &Record, failure: &Failure) -> ComponentReport {
    if let Some(hop) = &record.hop {
        hop::recover(turn, record, hop);
    }
    upkeep::maintain(turn);
    let message = format!(
        "{}. To try again, change the inputs or give the annotation retry.stanchion.dev/{} a new value",
        failure.message, turn.me.owner.component
    );
    ComponentReport::unready(Phase::Failed, failure.reason, message)
}

fn rest(turn: &mut Turn, record: &Record) -> Option<ComponentReport> {
    let report = upkeep::maintain(turn);
    let (desired, healthy) = (turn.me.desired()?, record.healthy.as_ref()?);
    let needs = needs(turn);
    if record.failure.is_some()
        || record.origin != desired.origin
        || (turn.scope.is_known(turn.me) && record.needs != needs)
    {
        let origin = desired.origin.clone();
        turn.commit(Record { failure: None, origin, needs, ..record.clone() }, None, Vec::new());
    }
    if record.unpruned && hop::can_prune_now(turn, record, healthy) {
        let hop = Hop::new(
            Purpose::DeferredPrune,
            healthy.clone(),
            desired.target_digest,
            vec![Task::Prune],
        );
        turn.commit(Record { hop: Some(hop), ..record.clone() }, None, Vec::new());
    }
    if let Some(offered) = desired.offered.filter(|offered| *offered != healthy.digest) {
        let message = format!(
            "its ConfigMap now has the digest {offered}, but {} was installed from {}; restore it, ask for a new version, or set digest to accept it",
            healthy.version, healthy.digest
        );
        return Some(ComponentReport::unready(Phase::Failed, Reason::DigestMismatch, message));
    }
    report
}

/// What the record should say that the component depends on.
pub(crate) fn needs(turn: &Turn) -> BTreeSet<Owner> {
    turn.scope.graph.needs[turn.index]
        .iter()
        .map(|need| turn.scope.members[need.on].owner.clone())
        .collect()
}

/// The record is of another cluster: either this one was restored from that, or it is new.
fn relocate(turn: &mut Turn, record: &Record) -> Option<ComponentReport> {
    let snapshot = turn.snapshot(record.snapshots_in_use().next()?)?;
    let view = turn.look(&turn.diff_target(snapshot))?;
    let restored = view
        .observations
        .values()
        .any(|observation| matches!(observation, Observation::Present(seen) if seen.ownership == Ownership::This));
    let unreadable = view.observations.values().find_map(|observation| {
        if let Observation::Unreadable(fault) = observation { Some(fault) } else { None }
    });
    if restored {
        let notice =
            EventReason::Restored.with("the cluster was restored; carrying on from the record");
        turn.commit(
            Record { cluster: turn.me.resolved.target.uid.clone(), ..record.clone() },
            None,
            vec![notice],
        );
    } else if let Some(fault) = unreadable {
        return Some(ComponentReport::of(fault, Phase::Pending));
    } else {
        let notice =
            EventReason::NewCluster.with("the cluster is a new one; its old record is retired");
        turn.offer(Step::DeleteRecord, vec![notice]);
    }
    None
}
