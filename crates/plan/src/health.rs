//! The health of what runs now, whatever the component waits for.

use stanchion_api::{
    ComponentHealth,
    observation::{Health, Observation},
    state::{Hop, Record, Task},
};

use crate::{
    member::ailment,
    observed::{Slot, View},
    turn::Turn,
};

type Verdict = (ComponentHealth, String);

/// `None` until the objects have been read.
pub(crate) fn observe(turn: &mut Turn) -> Option<Verdict> {
    let me = turn.me;
    let unknown = |why: &str| Some((ComponentHealth::Unknown, why.to_owned()));
    let mut setbacks = me.seen.setbacks.iter();
    let unread = setbacks
        .find(|(slot, _)| matches!(slot, Slot::ReadRecord | Slot::ReadSnapshot | Slot::Read(_)));
    let unread = unread.map(|(_, setback)| &setback.fault.message);
    let verdict = match me.record() {
        None if me.seen.recalled => return unknown("nothing is installed"),
        None => None,
        Some(record) if record.cluster != me.resolved.target.uid => {
            return unknown("its record is of another cluster");
        }
        Some(record) => match me.active_hop().filter(|_| !me.is_suspended()) {
            Some(hop) => Some(in_hop(turn, hop)),
            None => at_rest(turn, record),
        },
    };
    match (verdict, unread) {
        (None | Some((ComponentHealth::Healthy, _)), Some(why)) => unknown(why),
        (verdict, _) => verdict,
    }
}

fn in_hop(turn: &mut Turn, hop: &Hop) -> Verdict {
    let changing = || (ComponentHealth::Progressing, "its objects are being changed".to_owned());
    let Some(snapshot) = hop.in_place().and_then(|digest| turn.seen.snapshots.get(&digest)) else {
        return changing();
    };
    let diff_target = turn.diff_target(snapshot);
    // There is one view, and the tasks that apply need it for the new render.
    let applies = matches!(hop.task(), Some(Task::ApplyPrerequisites { .. } | Task::Apply { .. }));
    if !applies && (turn.view(&diff_target).is_some() || turn.seen.task.waiting_for.is_some()) {
        turn.look(&diff_target);
    }
    let view = turn.view(&diff_target).filter(|view| view.is_complete());
    view.map_or_else(changing, |view| judge(view, ComponentHealth::Progressing))
}

fn at_rest(turn: &mut Turn, record: &Record) -> Option<Verdict> {
    let Some(digest) = record.running_snapshot() else {
        return Some(match record.hop {
            Some(_) => (ComponentHealth::Degraded, "it is not wholly installed".to_owned()),
            None => (ComponentHealth::Unknown, "nothing is installed".to_owned()),
        });
    };
    let snapshot = turn.snapshot(digest)?;
    let view = turn.look(&turn.diff_target(snapshot))?;
    // With `wait: false` nothing has been seen healthy, so its objects get the timeout to start.
    let starts = !turn.me.waits()
        && record.hop.is_none()
        && !view.troubled.is_empty()
        && !turn.reached(record.healthy.as_ref()?.started + turn.me.time_limit().get());
    Some(judge(view, if starts { ComponentHealth::Progressing } else { ComponentHealth::Degraded }))
}

/// The worst of the objects. `unready` is the health of one that may yet come right.
fn judge(view: &View, unready: ComponentHealth) -> Verdict {
    let ailing = view.troubles().filter_map(|(id, observation)| {
        let why = ailment(id, observation)?;
        Some(match observation {
            Observation::Unreadable(_) => (ComponentHealth::Unknown, why.to_owned()),
            Observation::Present(seen) if matches!(seen.health, Health::Failed(_)) => {
                (ComponentHealth::Degraded, format!("{id} has failed: {why}"))
            }
            Observation::Present(_) | Observation::Absent => {
                (unready, format!("{id} is not healthy: {why}"))
            }
        })
    });
    let worst = ailing.min_by_key(|(health, _)| std::cmp::Reverse(*health));
    worst.unwrap_or((ComponentHealth::Healthy, String::new()))
}
