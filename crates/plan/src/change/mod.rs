//! From a wish to a recorded hop: render, preflight, and everything that can make it wait.

pub(crate) mod gate;
pub(crate) mod itinerary;
pub(crate) mod mirrors;
mod ownership;
pub(crate) mod preflight;
mod served;
pub(crate) mod sources;
mod start;

use stanchion_api::{Fault, Phase, Reason, Retry, snapshot::Inputs, state::Hop};
use stanchion_model::Version;

use self::{
    preflight::Verdict,
    sources::{Digests, RouteCheck},
};
use crate::{
    ComponentReport, DesiredState, Preparation, RenderResult, Step, StoredSnapshot, hop,
    observed::{Candidate, Slot, Stage},
    rewrite,
    turn::Turn,
};

/// The hop that is being prepared.
pub(crate) struct Leg<'a> {
    pub desired: &'a DesiredState,
    pub version: &'a Version,
    /// The snapshot that is wholly in place, if one is.
    pub baseline: Option<&'a StoredSnapshot>,
    /// The snapshot of the healthy revision.
    pub healthy: Option<&'a StoredSnapshot>,
    /// The snapshot whose values were last applied, or were about to be.
    pub previous: Option<&'a StoredSnapshot>,
}

impl Leg<'_> {
    pub fn is_last(&self) -> bool {
        *self.version == self.desired.version
    }
}

/// Finds out what version another installer left, which is where the route starts.
pub(crate) fn survey(turn: &mut Turn) -> Option<ComponentReport> {
    let placement = turn.me.asked()?.placement.clone();
    turn.offer(
        Step::DetectExisting { placement, provider: turn.me.provider().cloned() },
        Vec::new(),
    );
    let looking = || {
        ComponentReport::unready(
            Phase::Pending,
            Reason::Progressing,
            "looking for what is installed",
        )
    };
    Some(
        turn.fault(&Slot::DetectExisting)
            .map_or_else(looking, |fault| ComponentReport::of(fault, Phase::Pending)),
    )
}

pub(crate) fn pursue(turn: &mut Turn, route: RouteCheck) -> Option<ComponentReport> {
    let me = turn.me;
    let desired = me.desired()?;
    let version = turn.scope.next_stop(turn.index)?;
    let phase = if me.installed().is_some() { Phase::Upgrading } else { Phase::Installing };
    let leg = leg(turn, desired, version)?;

    // A hop that stopped only to render again has been through the gates.
    let resumed = me
        .halted_hop()
        .filter(|hop| hop.target_digest == desired.target_digest && hop::is_between_renders(hop));
    let mut closed = None;
    if resumed.is_none() {
        if let Some(unready) = gate::dependencies(turn, &leg) {
            return Some(unready);
        }
        let needs_approval = itinerary::due(me, &leg).iter().any(|each| each.needs_approval);
        // What was cut short half-way is not left like that until the next window.
        let is_disruptive = me.installed().is_some()
            && (me.halted_hop().is_none() || me.record()?.failure.is_some());
        closed = gate::consent(turn, needs_approval, is_disruptive);
    }
    let is_known = turn.scope.is_known(me);
    let waiting =
        |what| is_known.then(|| ComponentReport::unready(phase, Reason::Progressing, what));
    let fetched = match route {
        RouteCheck::Passed(fetched) => fetched,
        RouteCheck::Failed(fault) => return Some(ComponentReport::of(&fault, Phase::Pending)),
        RouteCheck::Pending => {
            return closed.or_else(|| waiting("checking the sources of its route".to_owned()));
        }
    };
    let may_start = closed.is_none() && is_known;
    if me.rests_as_asked() {
        if may_start {
            start::after_rename(turn, desired);
        }
        return closed.or_else(|| waiting("marking its objects with its new name".to_owned()));
    }

    let stage = if closed.is_some() { Stage::Preview } else { Stage::Start };
    let candidate = turn.aim_at(me.preparation_key(version, stage));
    let verdict = match render(turn, &leg, candidate, fetched) {
        Ok(Some(rendered)) => match preflight::run(turn, &leg, rendered, candidate) {
            Verdict::Cleared(clearance) if may_start => {
                start::begin(turn, &leg, rendered, clearance);
                Ok(())
            }
            Verdict::Cleared(_) | Verdict::Pending => Ok(()),
            Verdict::Refused(fault) => Err(fault),
        },
        other => other.map(drop),
    };
    match verdict {
        Ok(()) => closed.or_else(|| waiting(format!("preparing {version}"))),
        Err(fault) => refused(turn, fault, candidate, resumed),
    }
}

/// A fault that should pass does so within the timeout, or needs a person. `resumed` has made its
/// first writes, so it fails like any hop.
fn refused(
    turn: &mut Turn,
    mut fault: Fault,
    candidate: Option<&Candidate>,
    resumed: Option<&Hop>,
) -> Option<ComponentReport> {
    let record = turn.me.record();
    let resumed = resumed.zip(record.filter(|record| record.healthy.is_some()));
    if fault.retry == Retry::Soon && (fault.reason == Reason::Progressing || resumed.is_some()) {
        let limit = turn.me.time_limit();
        turn.decision.timed = candidate.is_none_or(|candidate| candidate.spent <= limit.get());
        if !turn.decision.timed {
            fault = Reason::PreflightFailed
                .persistent(format!("preflight has not passed within {limit}: {}", fault.message));
        }
    }
    if let Some((hop, record)) = resumed.filter(|_| fault.retry != Retry::Soon) {
        hop::fail_between_renders(turn, record, hop, &fault.message);
        return None;
    }
    Some(ComponentReport::of(&fault, Phase::Pending))
}

fn leg<'a>(
    turn: &mut Turn<'a>,
    desired: &'a DesiredState,
    version: &'a Version,
) -> Option<Leg<'a>> {
    let record = turn.me.record();
    let healthy = record.and_then(|record| record.healthy.as_ref()).map(|it| it.snapshot);
    let halted = turn.me.halted_hop();
    let baseline = halted.map_or(healthy, Hop::in_place);
    let mut load =
        |digest: Option<_>| digest.map_or(Some(None), |digest| turn.snapshot(digest).map(Some));
    let (healthy, halted) = (load(healthy)?, load(halted.map(|hop| hop.to.snapshot))?);
    Some(Leg { desired, version, baseline: load(baseline)?, healthy, previous: healthy.or(halted) })
}

fn render<'a>(
    turn: &mut Turn,
    leg: &Leg,
    candidate: Option<&'a Candidate>,
    fetched: Option<&Digests>,
) -> Result<Option<&'a RenderResult>, Fault> {
    if let Some(rendered) = candidate.and_then(|candidate| candidate.rendered.as_ref()) {
        return Ok(Some(rendered));
    }
    let fault = turn.prepare(candidate, |turn| {
        let mut recipe = sources::recipe(turn.me, leg.desired, leg.version, inputs(turn, leg));
        recipe.digest = recipe.digest.or_else(|| fetched?.get(leg.version).copied());
        Preparation::Render(Box::new(recipe))
    });
    fault.map_or(Ok(None), Err)
}

/// New values arrive with the last hop. Stops on the way get those last applied, rewritten.
fn inputs(turn: &Turn, leg: &Leg) -> Inputs {
    let mut inputs = leg.desired.inputs.clone();
    if leg.is_last() {
        return inputs;
    }
    if let Some(before) = leg.previous.map(|stored| &stored.content.inputs) {
        inputs.values = before.values.clone();
        inputs.patches = before.patches.clone();
        inputs.secrets.extend(&before.secrets);
        // A variable that only the new spec sets may be one that the stop needs too.
        if let Some(variables) = &before.variables {
            inputs.variables.get_or_insert_default().extend(variables.clone());
        }
    } else if let Some(values) =
        turn.seen.predecessor.as_ref().and_then(|found| found.helm_values.as_ref())
    {
        inputs.values = values.clone();
        inputs.secrets.add_values(values);
    }
    rewrite::apply(&mut inputs.values, &leg.desired.bundle.migrations_between(None, leg.version));
    inputs
}
