//! Takes a component that is out of sync as far as a recorded hop: gates, fetch, render, preflight.

use stanchion_api::{
    Fault, Phase, Reason, Retry,
    snapshot::Inputs,
    state::{Hop, Record},
};
use stanchion_model::{Digest, Version};

use super::{hop, planner::ComponentPlanner, preflight, start};
use crate::{
    decision::ComponentReport,
    rules::{
        gates, migrations,
        sources::{self, SourceDigests},
    },
    spec::{DesiredState, rewrite},
    state::{PreparationStage, PreparationState},
    step::Preparation,
    view::{ComponentView, NextHop},
};

/// How far the fetch of all sources of a component's route has got.
pub(super) enum RouteFetch<'a> {
    Pending,
    Failed(Fault),
    /// With the digest of each version, if they had to be fetched.
    Passed(Option<&'a SourceDigests>),
}

pub(super) fn fetch_route<'a>(planner: &mut ComponentPlanner<'a>) -> RouteFetch<'a> {
    let ComponentPlanner { namespace, component, .. } = *planner;
    let (Some(key), Some(desired)) =
        (sources::route_fetch_key(namespace, component), component.desired())
    else {
        return RouteFetch::Passed(None);
    };
    // The plan keeps its hash while an approval has its sources fetched again.
    if sources::finished_fetch(component, &key).is_none()
        && let Some(earlier) = sources::fetch_before_approval(component, &key)
    {
        planner.want_preparation(earlier.key.clone());
    }

    let state = planner.want_preparation(key);
    if let Some(digests) = state.and_then(|state| state.fetched.as_ref()) {
        return RouteFetch::Passed(Some(digests));
    }
    let request = |version| sources::render_request(component, desired, version, Inputs::default());
    let fetch = |_: &_| {
        Preparation::Fetch(
            namespace.remaining_versions(component).into_iter().map(request).collect(),
        )
    };
    match planner.prepare(state, fetch) {
        Ok(()) => RouteFetch::Pending,
        Err(fault) => RouteFetch::Failed(fault),
    }
}

/// Prepares the next hop, and starts it once nothing is in the way. The report is the first of:
///
/// 1. the dependency that the hop waits for; nothing is rendered meanwhile;
/// 2. a fault of the fetch, the render or preflight;
/// 3. the approval or the window that the hop waits for; it is rendered and checked meanwhile;
/// 4. what is being prepared.
pub(super) fn next_hop<'a>(
    planner: &mut ComponentPlanner<'a>,
    route: RouteFetch<'a>,
) -> Option<ComponentReport> {
    let ComponentPlanner { namespace, component, .. } = *planner;
    let desired = component.desired()?;
    let next = load_next_hop(planner, desired, namespace.next_version(component)?)?;
    let is_installed = component.versions.installed.is_some();

    // A hop that stopped only to render again has passed the gates.
    let between_renders = component
        .halted_hop()
        .filter(|hop| hop.target_digest == desired.target_digest && hop.is_between_renders());
    let mut closed_gate = None;
    if between_renders.is_none() {
        if let Some(report) = gates::dependencies(namespace, component, &next) {
            return Some(report);
        }
        let needs_approval = migrations::due(component, &next).iter().any(|it| it.needs_approval);
        // A hop that was interrupted halfway is not left like that until the next window.
        let was_interrupted =
            component.halted_hop().is_some() && component.record()?.failure.is_none();
        closed_gate =
            planner.check_approval_and_window(needs_approval, is_installed && !was_interrupted);
    }
    let is_route_final = namespace.is_route_final(component);
    let may_start = closed_gate.is_none() && is_route_final;

    let activity = match route {
        RouteFetch::Failed(fault) => return Some(ComponentReport::of(&fault, Phase::Pending)),
        RouteFetch::Pending => "checking the sources of its route".to_owned(),
        // Only the component's name has changed, which needs no render. Any hop relabels first.
        RouteFetch::Passed(_) if component.runs_requested_revision() => {
            if may_start {
                start::begin_prune(planner, desired);
            }
            "marking its objects with its new name".to_owned()
        }
        RouteFetch::Passed(digests) => {
            let stage = if closed_gate.is_some() {
                PreparationStage::Preview
            } else {
                PreparationStage::Start
            };
            let state = planner.want_preparation(component.preparation_key(next.version, stage));
            if let Err(fault) = render_check_and_start(planner, &next, state, digests, may_start) {
                return refused(planner, fault, state, between_renders);
            }
            format!("preparing {}", next.version)
        }
    };

    if closed_gate.is_some() {
        return closed_gate;
    }
    let phase = if is_installed { Phase::Upgrading } else { Phase::Installing };
    is_route_final.then(|| ComponentReport::progressing(phase, activity))
}

/// `None` until the snapshots that the hop is compared with have been read.
fn load_next_hop<'a>(
    planner: &mut ComponentPlanner<'a>,
    desired: &'a DesiredState,
    version: &'a Version,
) -> Option<NextHop<'a>> {
    let healthy = planner.component.healthy_revision().map(|revision| revision.snapshot);
    let halted = planner.component.halted_hop();
    let baseline = halted.map_or(healthy, Hop::in_place);
    let mut load = |digest: Option<Digest>| match digest {
        Some(digest) => planner.load_snapshot(digest).map(Some),
        None => Some(None),
    };
    let (healthy, halted) = (load(healthy)?, load(halted.map(|hop| hop.to.snapshot))?);
    Some(NextHop {
        desired,
        version,
        baseline: load(baseline)?,
        healthy,
        previous: healthy.or(halted),
    })
}

/// Requests whichever of the three comes next.
fn render_check_and_start(
    planner: &mut ComponentPlanner,
    next: &NextHop,
    state: Option<&PreparationState>,
    fetched: Option<&SourceDigests>,
    may_start: bool,
) -> Result<(), Fault> {
    let component = planner.component;
    let Some(state @ PreparationState { rendered: Some(rendered), .. }) = state else {
        return planner.prepare(state, |_| {
            let inputs = inputs(component, next);
            let mut request =
                sources::render_request(component, next.desired, next.version, inputs);
            // An unpinned source must still be the one that the fetch of the route verified.
            request.digest = request.digest.or_else(|| fetched?.get(next.version).copied());
            Preparation::Render(Box::new(request))
        });
    };
    if let Some(result) = preflight::run(planner, next, &rendered.snapshot, state)?
        && may_start
    {
        start::begin(planner, next, rendered, &result);
    }
    Ok(())
}

/// New values arrive with the last hop. The hops before it get the values last applied, rewritten.
fn inputs(component: &ComponentView, next: &NextHop) -> Inputs {
    let mut inputs = next.desired.inputs.clone();
    if next.is_last() {
        return inputs;
    }
    if let Some(previous) = next.previous {
        let before = &previous.content.inputs;
        inputs.values = before.values.clone();
        inputs.patches = before.patches.clone();
        inputs.secrets.extend(&before.secrets);
        // A variable that only the new spec sets may be one that this hop needs too.
        if let Some(variables) = &before.variables {
            inputs.variables.get_or_insert_default().extend(variables.clone());
        }
    } else if let Some(existing) = &component.observed.existing
        && let Some(values) = &existing.helm_values
    {
        inputs.values = values.clone();
        inputs.secrets.add_values(values);
    }
    rewrite::apply(&mut inputs.values, &next.desired.bundle.migrations_between(None, next.version));
    inputs
}

/// Reports a fault of the render or of preflight. A transient fault that outlasts the timeout needs
/// a person. An upgrade that is `between_renders` has applied CRDs, so it fails like any hop.
fn refused(
    planner: &mut ComponentPlanner,
    mut fault: Fault,
    state: Option<&PreparationState>,
    between_renders: Option<&Hop>,
) -> Option<ComponentReport> {
    let begun_upgrade = match (planner.component.record(), between_renders) {
        (Some(record @ Record { healthy: Some(_), .. }), Some(hop)) => Some((record, hop)),
        _ => None,
    };
    if fault.retry == Retry::Soon
        && (fault.reason == Reason::Progressing || begun_upgrade.is_some())
    {
        let limit = planner.component.policy.timeout;
        let has_timed_out = state.is_some_and(|state| state.elapsed > limit.get());
        planner.decision.timed = !has_timed_out;
        if has_timed_out {
            let message = format!("preflight has not passed within {limit}: {}", fault.message);
            fault = Reason::PreflightFailed.persistent(message);
        }
    }
    if let Some((record, hop)) = begun_upgrade
        && fault.retry != Retry::Soon
    {
        hop::fail_between_renders(planner, record, hop, &fault.message);
        return None;
    }
    Some(ComponentReport::of(&fault, Phase::Pending))
}
