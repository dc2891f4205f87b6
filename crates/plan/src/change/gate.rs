//! What a change waits for: other components, approval, and a window.

use stanchion_api::{Approval, Phase, Reason};

use super::{Leg, sources};
use crate::{
    ComponentReport, follow,
    graph::Cause,
    member::Member,
    turn::Turn,
    window::{self, Opening},
};

pub(crate) fn dependencies(turn: &Turn, leg: &Leg) -> Option<ComponentReport> {
    let Turn { scope, index, me, .. } = *turn;
    let waiting = |what: String| {
        ComponentReport::unready(
            Phase::Pending,
            Reason::DependencyNotReady,
            format!("waiting for {what}"),
        )
    };
    let name = |other: usize| me.owner.name_for(&scope.members[other].owner);
    if let Some(reference) = &scope.graph.unread[index] {
        return Some(waiting(format!("the Installation of {reference} to be read")));
    }

    if let Some(first) = scope.first.filter(|&first| first != index) {
        return Some(waiting(format!("{} to move first, as it is the operator", name(first))));
    }

    let mine = scope.turn_of(index);
    let needs = &scope.graph.needs[index];
    for need in needs {
        let other = &scope.members[need.on];
        // The route puts a requirement's move after ours only where the reverse would break a rule.
        let moves_later = need.cause == Cause::Requires
            && mine
                .is_some_and(|mine| scope.moves[mine..].iter().any(|(mover, _)| *mover == need.on));
        let leads = follow::is_led_by(me, other);
        if leads && other.installed().is_none_or(|installed| installed < leg.version) {
            return Some(waiting(format!("{} to run {} or later", name(need.on), leg.version)));
        }
        // A leader that is bound further may be waiting for this very hop.
        let goes_on = leads && other.asked().is_some_and(|asked| asked.version > *leg.version);
        if leg.is_last() && !moves_later && !goes_on {
            if !other.is_settled() {
                let version =
                    other.asked().map(|asked| format!(" at {}", asked.version)).unwrap_or_default();
                return Some(waiting(format!("{} to be healthy{version}", name(need.on))));
            }
        } else if !other.is_healthy() {
            return Some(waiting(format!("{} to be healthy", name(need.on))));
        }
    }

    let mine = mine?;
    let required = needs.iter().filter(|need| need.cause == Cause::Requires).map(|need| need.on);
    let requiring = scope.graph.dependents(index).filter(|(other, need)| {
        need.cause == Cause::Requires && !is_stuck_but_content(&scope.members[*other], me, leg)
    });
    let requiring = requiring.map(|(other, _)| other);
    let first = required.chain(requiring).find(|&other| {
        scope.members[other].active_hop().is_some()
            || scope.turn_of(other).is_some_and(|theirs| theirs < mine)
    });
    first.map(|other| {
        waiting(format!("{} to move first, so that every requirement holds", name(other)))
    })
}

/// Whether a dependent has failed, and where it stands takes our next version too.
fn is_stuck_but_content(dependent: &Member, me: &Member, leg: &Leg) -> bool {
    let accepts = || {
        let requires = dependent.asked()?.bundle.requires_at(dependent.position()?);
        Some(requires.get(me.bundle_name()?).is_none_or(|range| range.allows(leg.version)))
    };
    dependent.standing_failure().is_some() && accepts() != Some(false)
}

/// `needs_approval`: even under `Automatic`. `installed`: windows apply.
pub(crate) fn consent(
    turn: &mut Turn,
    needs_approval: bool,
    installed: bool,
) -> Option<ComponentReport> {
    let (resolved, name) = (turn.me.resolved, &turn.me.owner.component);
    if needs_approval || resolved.spec.approval == Approval::Manual {
        let fetching = || {
            let message = "fetching the sources that have no digest, for the plan's hash";
            Some(ComponentReport::unready(Phase::Pending, Reason::Progressing, message))
        };
        let Some(hash) = turn.plan_hash else { return fetching() };
        let approved =
            resolved.instruction("approved-plan", name).iter().flatten().any(|given| given == hash);
        if !approved {
            let why = if resolved.spec.approval == Approval::Manual {
                ""
            } else {
                "a migration needs approval: "
            };
            let message = format!(
                "{why}read status.plan, then annotate the Installation with stanchion.dev/approved-plan={hash}"
            );
            return Some(ComponentReport::unready(
                Phase::Pending,
                Reason::AwaitingApproval,
                message,
            ));
        }
        if !turn.scope.family(turn.index).all(|index| sources::is_fresh(turn.scope, index)) {
            return fetching();
        }
    }
    match window::next(&resolved.spec.windows, turn.now) {
        Err(why) => Some(ComponentReport::unready(Phase::Failed, Reason::InvalidSpec, why)),
        Ok(Opening::At(opens)) if installed => {
            turn.reached(opens);
            Some(ComponentReport::unready(
                Phase::Pending,
                Reason::OutsideWindow,
                format!("waiting for the next window, which opens at {opens}"),
            ))
        }
        Ok(_) => None,
    }
}
