//! Renders components only to learn their claims, when another component's decision needs those.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::planner::ComponentPlanner;
use crate::{
    decision::Decision,
    rules::sources,
    state::{Freshness, PreparationStage},
    step::Preparation,
    view::{NamespaceView, stored_claims},
};

/// Adds to the decisions of all components on the clusters where some decision needs claims.
pub(super) fn render_where_needed(
    namespace: &NamespaceView,
    decisions: &mut [Decision],
    now: Timestamp,
) {
    let waiting = namespace.components.iter().filter(|it| decisions[it.index].needs_claims);
    let clusters = BTreeSet::from_iter(waiting.map(|component| component.cluster()));
    for component in &namespace.components {
        if clusters.contains(component.cluster())
            && component.freshness == Freshness::Current
            && component.observed.record_is_fresh
        {
            let decision = std::mem::take(&mut decisions[component.index]);
            let mut planner =
                ComponentPlanner { decision, ..ComponentPlanner::new(namespace, component, now) };
            render(&mut planner);
            decisions[component.index] = planner.decision;
        }
    }
}

fn render(planner: &mut ComponentPlanner) {
    let ComponentPlanner { namespace, component, .. } = *planner;
    let Some(requested) = component.requested() else { return };
    if let Some((digest, _)) = stored_claims(component) {
        planner.load_snapshot(digest);
        return;
    }

    let version = &requested.version;
    let dependencies_in_sync =
        namespace.dependencies(component).filter(|(it, _)| it.is_in_sync()).count();
    let key = component.preparation_key(version, PreparationStage::Claims { dependencies_in_sync });
    let mut wanted = planner.decision.preparations.iter();
    let next_hop_renders_it = wanted.any(|(key, _)| key.stage.renders() && key.version == *version);
    if next_hop_renders_it && !planner.observed.is_preparing(&key) {
        return;
    }

    let state = planner.want_preparation(key);
    if state.is_none_or(|state| state.rendered.is_none()) {
        // A fault makes the claims `Unknown`, which the component that needs them reports.
        _ = planner.prepare(state, |_| {
            let inputs = requested.inputs.clone();
            Preparation::Render(Box::new(sources::render_request(
                component, requested, version, inputs,
            )))
        });
    }
}
