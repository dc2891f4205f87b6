//! Plans every component of one namespace.

use jiff::Timestamp;
use stanchion_api::{InstallationStatus, Phase, Reason};

use super::{claims, component::reconcile, health, planner::ComponentPlanner};
use crate::{
    decision::Decision,
    state::{Freshness, InstallationKey, World, in_namespace},
    status,
    view::{ComponentView, NamespaceView},
};

#[derive(Debug)]
pub(crate) struct InstallationDecisions {
    pub key: InstallationKey,
    /// By component name.
    pub decisions: Vec<(String, Decision)>,
    pub status: Option<InstallationStatus>,
}

/// Leaves out the Installations that are not resolved.
pub(crate) fn plan(world: &World, name: &str, now: Timestamp) -> Vec<InstallationDecisions> {
    let mut namespace = NamespaceView::new(world, name);
    let operator = namespace.components.iter().find(|it| is_moving_operator(&namespace, it, now));
    namespace.moving_operator = operator.map(|operator| operator.index);

    let mut decisions: Vec<Decision> = Vec::with_capacity(namespace.components.len());
    let mut planned = Vec::new();
    for (key, state) in in_namespace(world, name) {
        let Some(resolved) = &state.resolved else { continue };
        let components = namespace.components_of(&key.name);
        if state.freshness != Freshness::Current {
            decisions.resize_with(decisions.len() + components.len(), Decision::default);
            continue;
        }
        let plan = status::plan_status(&namespace, components);
        for component in components {
            let mut planner = ComponentPlanner {
                plan_hash: plan.as_ref().map(|plan| plan.hash.as_str()),
                earlier: &decisions,
                ..ComponentPlanner::new(&namespace, component, now)
            };
            let report = reconcile(&mut planner);
            let health = health::assess(&mut planner);
            decisions.push(Decision { report, health, ..planner.decision });
        }
        let generation = resolved.generation;
        let status =
            status::from_decisions(&namespace, components, &decisions, generation, plan, now);
        planned.push((key, components, status));
    }
    claims::render_where_needed(&namespace, &mut decisions, now);

    let mut all = Vec::new();
    for (key, components, status) in planned {
        let take = |it: &ComponentView| {
            (it.owner.component.clone(), std::mem::take(&mut decisions[it.index]))
        };
        let decisions = components.iter().map(take).collect();
        all.push(InstallationDecisions { key: key.clone(), decisions, status });
    }
    all
}

/// Whether a component is the operator and is making progress, so that the others must wait.
///
/// This reconciles the component and discards the decision. An operator that has failed, was
/// refused, or waits for a person or for another component thus holds up no other.
fn is_moving_operator(
    namespace: &NamespaceView,
    component: &ComponentView,
    now: Timestamp,
) -> bool {
    if !component.policy.is_operator
        || component.is_in_sync()
        || component.freshness == Freshness::Unreadable
    {
        return false;
    }
    let plan =
        status::plan_status(namespace, namespace.components_of(&component.owner.installation));
    let mut planner = ComponentPlanner {
        plan_hash: plan.as_ref().map(|plan| plan.hash.as_str()),
        ..ComponentPlanner::new(namespace, component, now)
    };
    reconcile(&mut planner).is_some_and(|report| {
        report.reason == Reason::Progressing
            && matches!(report.phase, Phase::Installing | Phase::Upgrading | Phase::RollingBack)
    })
}
