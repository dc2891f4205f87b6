//! Which objects each component is to have once it has arrived. Another component of its namespace
//! and cluster deletes none of those, and may take over those that it gives up.

use std::collections::BTreeSet;

use jiff::Timestamp;
use stanchion_api::{snapshot::Snapshot, state::Purpose};
use stanchion_model::Digest;

use crate::{
    Decision, Freshness, Preparation, change::sources, hop, member::Member, observed::Stage,
    scope::Scope, turn::Turn,
};

#[derive(Clone, Copy)]
pub(crate) enum Claims<'a> {
    /// It is no longer listed.
    Nothing,
    /// What is asked for has been applied.
    Applied(&'a Snapshot),
    /// What is asked for has been rendered, and is yet to be applied.
    RenderResult(&'a Snapshot),
    /// It is being read or rendered.
    Pending,
    /// It cannot be read or rendered.
    Unknown,
}

impl<'a> Claims<'a> {
    pub fn of(member: &Member<'a>) -> Self {
        match member.freshness {
            Freshness::Reading => return Self::Pending,
            Freshness::Unreadable => return Self::Unknown,
            Freshness::Current if member.is_leaving() => return Self::Nothing,
            Freshness::Current => {}
        }
        let unread = if member.is_cut_off() { Self::Unknown } else { Self::Pending };
        let Some(asked) = member.asked() else { return Self::Unknown };
        if !member.seen.recalled {
            return unread;
        }
        if let Some((digest, is_applied)) = stored(member) {
            return match member.seen.snapshots.get(&digest) {
                Some(snapshot) if is_applied => Self::Applied(&snapshot.content),
                Some(snapshot) => Self::RenderResult(&snapshot.content),
                None => unread,
            };
        }
        let candidates = member.seen.candidates.iter().filter(|candidate| {
            let preparation_key = &candidate.preparation_key;
            preparation_key.stage.renders()
                && preparation_key.retry_digest == Some(asked.retry_digest)
                && preparation_key.version == asked.version
        });
        match candidates.clone().find_map(|candidate| candidate.rendered.as_ref()) {
            Some(rendered) => Self::RenderResult(&rendered.snapshot.content),
            None if candidates.clone().any(|it| it.setback.is_some()) => Self::Unknown,
            None => Self::Pending,
        }
    }

    pub fn snapshot(self) -> Option<&'a Snapshot> {
        match self {
            Self::Applied(snapshot) | Self::RenderResult(snapshot) => Some(snapshot),
            Self::Nothing | Self::Pending | Self::Unknown => None,
        }
    }
}

/// The stored snapshot of what is asked for, if there is one, and whether it has been applied.
fn stored(member: &Member) -> Option<(Digest, bool)> {
    let record = member.record().filter(|record| record.cluster == member.resolved.target.uid)?;
    let Some(hop) = &record.hop else {
        let healthy = record.healthy.as_ref().filter(|healthy| member.asks_for(healthy))?;
        return Some((healthy.snapshot, true));
    };
    let is_final =
        hop.purpose != Purpose::Uninstall && member.asks_for(&hop.to) && !hop::renders_again(hop);
    is_final.then(|| (hop.to.snapshot, hop.purpose == Purpose::DeferredPrune || hop.is_applied()))
}

/// The other components of a member's namespace and cluster, with their claims.
pub(crate) fn of_peers<'a>(
    scope: &'a Scope<'a>,
    index: usize,
) -> impl Iterator<Item = (&'a Member<'a>, Claims<'a>)> {
    let me = &scope.members[index];
    let others = scope.members.iter().filter(move |other| !std::ptr::eq(*other, me));
    others.filter(|other| me.shares_cluster_with(other)).map(|other| (other, Claims::of(other)))
}

/// Whether a peer without a record is yet to make its claims known.
pub(crate) fn is_a_new_peer_pending(scope: &Scope, index: usize) -> bool {
    let mut peers = of_peers(scope, index);
    peers.any(|(it, claims)| it.record().is_none() && matches!(claims, Claims::Pending))
}

/// Has every component make its claims known, on the clusters where some decision waits for that.
pub(crate) fn render_where_awaited(scope: &Scope, decisions: &mut [Decision], now: Timestamp) {
    let members = || scope.members.iter().enumerate();
    let waiting = members().filter(|(index, _)| decisions[*index].awaits_claims);
    let clusters = BTreeSet::from_iter(waiting.map(|(_, member)| &member.resolved.target.uid));
    for (index, me) in members().filter(|(_, it)| clusters.contains(&it.resolved.target.uid)) {
        let decision = std::mem::take(&mut decisions[index]);
        let (seen, plan_hash, earlier) = (me.seen, None, &[]);
        let mut turn = Turn { scope, index, me, seen, plan_hash, earlier, now, decision };
        if me.freshness == Freshness::Current && seen.recalled {
            render(&mut turn);
        }
        decisions[index] = turn.decision;
    }
}

fn render(turn: &mut Turn) {
    let Turn { scope, index, me, .. } = *turn;
    let Some(asked) = me.asked() else { return };
    if let Some((digest, _)) = stored(me) {
        turn.snapshot(digest);
        return;
    }
    let needs = scope.graph.needs[index].iter();
    let arrived = needs.filter(|need| scope.members[need.on].is_current()).count();
    let preparation_key = me.preparation_key(&asked.version, Stage::Claims { arrived });
    let mut others = turn.decision.preparations.iter().map(|(other, _)| other);
    let is_next_hop = others.any(|other| other.stage.renders() && other.version == asked.version);
    if is_next_hop && me.seen.candidate(&preparation_key).is_none() {
        return;
    }
    let candidate = turn.aim_at(preparation_key);
    if candidate.is_none_or(|candidate| candidate.rendered.is_none()) {
        turn.prepare(candidate, |_| {
            let recipe = sources::recipe(me, asked, &asked.version, asked.inputs.clone());
            Preparation::Render(Box::new(recipe))
        });
    }
}
