//! May a change start? It passes three gates, in this order: dependencies, approval, window.
//!
//! Each function gives the report of a closed gate, and `None` for an open one.

use jiff::Timestamp;
use stanchion_api::{Approval, Phase, Reason};

use super::{remote_crds, sources};
use crate::{
    decision::ComponentReport,
    spec::window::{self, Opening},
    view::{ComponentView, DependencyKind, NamespaceView, NextHop},
};

pub(crate) fn dependencies(
    namespace: &NamespaceView,
    component: &ComponentView,
    next: &NextHop,
) -> Option<ComponentReport> {
    let message = format!("waiting for {}", awaited(namespace, component, next)?);
    Some(ComponentReport::unready(Phase::Pending, Reason::DependencyNotReady, message))
}

fn awaited(namespace: &NamespaceView, component: &ComponentView, next: &NextHop) -> Option<String> {
    if let Some(reference) = &namespace.graph.node(component.index).unread {
        return Some(format!("the Installation of {reference} to be read"));
    }
    if let Some(operator) = namespace.moving_operator
        && operator != component.index
    {
        let name = component.name_for(&namespace.components[operator]);
        return Some(format!("{name} to move first, as it is the operator"));
    }

    let position = namespace.route_position(component);
    let later_hops = position.map_or(&[][..], |position| &namespace.route[position..]);
    for (dependency, kind) in namespace.dependencies(component) {
        let name = || component.name_for(dependency);
        let requested = dependency.requested().map(|requested| &requested.version);

        let provides_crds = remote_crds::is_provided_by(component, dependency);
        if provides_crds && dependency.versions.installed.is_none_or(|it| it < next.version) {
            return Some(format!("{} to run {} or later", name(), next.version));
        }
        // If the hub's component targets a later version, it may be waiting for this spoke's
        // storage migration. Requiring it to be ready, not just healthy, would deadlock both.
        let targets_later = provides_crds && requested.is_some_and(|it| it > next.version);
        // The route puts a requirement's hop after this one only where the reverse breaks a rule.
        let moves_later = kind == DependencyKind::Requires
            && later_hops.iter().any(|(index, _)| *index == dependency.index);

        let must_be_ready = next.is_last() && !moves_later && !targets_later;
        if must_be_ready && !dependency.is_ready() {
            let version = requested.map(|version| format!(" at {version}")).unwrap_or_default();
            return Some(format!("{} to be healthy{version}", name()));
        }
        if !must_be_ready && !dependency.is_healthy() {
            return Some(format!("{} to be healthy", name()));
        }
    }

    // Components that `requires` links move one at a time, in the route's order.
    let position = position?;
    let dependents = namespace.dependents(component);
    let dependents = dependents.filter(|(it, _)| !has_failed_but_accepts(it, component, next));
    let (first, _) =
        namespace.dependencies(component).chain(dependents).find(|(other, kind)| {
            let is_earlier = || namespace.route_position(other).is_some_and(|it| it < position);
            *kind == DependencyKind::Requires && (other.active_hop().is_some() || is_earlier())
        })?;
    Some(format!("{} to move first, so that every requirement holds", component.name_for(first)))
}

/// Whether a dependent has failed, at a version that also works with the next hop's version.
fn has_failed_but_accepts(
    dependent: &ComponentView,
    component: &ComponentView,
    next: &NextHop,
) -> bool {
    if dependent.active_failure().is_none() {
        return false;
    }
    let (Some(requested), Some(version), Some(bundle)) =
        (dependent.requested(), dependent.versions.route_start, component.bundle_name())
    else {
        return true;
    };
    requested.bundle.requires_at(version).get(bundle).is_none_or(|range| range.allows(next.version))
}

/// `plan_hash` is `None` while the sources that go into it are being fetched.
pub(crate) fn approval(
    namespace: &NamespaceView,
    component: &ComponentView,
    plan_hash: Option<&str>,
    migration_needs_approval: bool,
) -> Option<ComponentReport> {
    let is_manual = component.installation.spec.approval == Approval::Manual;
    if !is_manual && !migration_needs_approval {
        return None;
    }
    let fetching = || {
        let message = "fetching the sources that have no digest, for the plan's hash";
        ComponentReport::progressing(Phase::Pending, message)
    };
    let Some(hash) = plan_hash else { return Some(fetching()) };

    let approved = component.installation.instruction("approved-plan", &component.owner.component);
    if !approved.iter().flatten().any(|approved| approved == hash) {
        let why = if is_manual { "" } else { "a migration needs approval: " };
        let message = format!(
            "{why}read status.plan, then annotate the Installation with stanchion.dev/approved-plan={hash}"
        );
        return Some(ComponentReport::unready(Phase::Pending, Reason::AwaitingApproval, message));
    }

    let siblings = namespace.components_of(&component.owner.installation);
    if !siblings.iter().all(|it| sources::is_fetched_since_approval(namespace, it)) {
        return Some(fetching());
    }
    None
}

/// Also gives when the gate opens. A change that is not disruptive, such as a first install,
/// ignores the windows, but an invalid window stops any change.
pub(crate) fn window(
    component: &ComponentView,
    now: Timestamp,
    is_disruptive: bool,
) -> Option<(ComponentReport, Option<Timestamp>)> {
    match window::next(&component.installation.spec.windows, now) {
        Err(why) => Some((ComponentReport::unready(Phase::Failed, Reason::InvalidSpec, why), None)),
        Ok(Opening::At(opens)) if is_disruptive => {
            let message = format!("waiting for the next window, which opens at {opens}");
            let report = ComponentReport::unready(Phase::Pending, Reason::OutsideWindow, message);
            Some((report, Some(opens)))
        }
        Ok(_) => None,
    }
}
