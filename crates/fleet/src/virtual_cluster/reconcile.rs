//! Keeps the parts of a VirtualCluster as declared.

use stanchion_api::{InstallationSpec, Reason};
use stanchion_model::Object;

use super::{
    InstallationRole, LABEL, NotReady, ObservedVirtualCluster, VirtualClusterAction,
    VirtualClusterView,
    parts::{adjust, check_ready, spec_of},
};

pub(super) fn plan(
    me: VirtualClusterView,
    observed: &ObservedVirtualCluster,
    actions: &mut Vec<VirtualClusterAction>,
) -> Result<(), NotReady> {
    if me.spec.suspend {
        return Err(suspend(me, observed, actions));
    }
    for part in
        [&observed.control_plane, &observed.components, &observed.secret].into_iter().flatten()
    {
        if me.own(Some(part)).is_none() {
            let message = format!(
                "{} exists and is not this VirtualCluster's; delete it, or use another name",
                part.id()
            );
            return Err(NotReady::new(Reason::OwnershipConflict, message));
        }
    }
    // An edit that is refused leaves the cluster running, so the rest is kept up all the same.
    let control_plane = control_plane(me, observed, actions);
    let published = publish(me, observed, actions);
    let is_reachable = observed.secret.is_some() || observed.access.is_ok();
    let components = match &observed.components {
        None if me.spec.components.is_empty() || !is_reachable => Ok(()),
        live => declare(me, InstallationRole::Components, live.as_ref(), me.components(), actions),
    };
    control_plane.and(published).and(components)
}

/// Passes on the suspension, and nothing else.
pub(super) fn suspend(
    me: VirtualClusterView,
    observed: &ObservedVirtualCluster,
    actions: &mut Vec<VirtualClusterAction>,
) -> NotReady {
    for live in me.installations(observed) {
        adjust(live, actions, |spec| spec.suspend = true);
    }
    NotReady::new(Reason::Suspended, "suspended; set suspend: false to resume")
}

fn control_plane(
    me: VirtualClusterView,
    observed: &ObservedVirtualCluster,
    actions: &mut Vec<VirtualClusterAction>,
) -> Result<(), NotReady> {
    let spec = me.control_plane()?;
    if observed.control_plane.is_none() {
        may_start(me, observed)?;
    }
    declare(me, InstallationRole::ControlPlane, observed.control_plane.as_ref(), spec, actions)
}

fn may_start(me: VirtualClusterView, observed: &ObservedVirtualCluster) -> Result<(), NotReady> {
    let older = me.namespace_conflicts().into_iter().find(|rival| rival.is_older_than(me));
    if let Some(rival) = observed.settled_rival.as_deref().or(older.map(VirtualClusterView::name)) {
        let message = format!(
            "VirtualCluster {rival} has the namespace {}, which can hold only one; create this one again with another spec.namespace",
            me.host_namespace()
        );
        return Err(NotReady::new(Reason::OwnershipConflict, message));
    }
    let publisher = observed.parent_secret.as_ref().and_then(|secret| secret.label(LABEL));
    match me.spec.parent.as_deref() {
        Some(parent) if publisher != Some(parent) => Err(NotReady::new(
            Reason::DependencyNotReady,
            format!("waiting for the API of its parent {parent}"),
        )),
        _ => Ok(()),
    }
}

fn declare(
    me: VirtualClusterView,
    part: InstallationRole,
    live: Option<&Object>,
    spec: InstallationSpec,
    actions: &mut Vec<VirtualClusterAction>,
) -> Result<(), NotReady> {
    let name = part.name(me.name());
    match live {
        None => actions.push(VirtualClusterAction::Create(me.installation(part, &spec))),
        Some(live) if spec_of(live).as_ref() != Some(&spec) => {
            actions.push(VirtualClusterAction::Respecify(live.clone(), Box::new(spec)));
        }
        Some(live) if live.is_terminating() => {
            let message =
                format!("Installation {name} was deleted, and is made again once it has gone");
            return Err(NotReady::new(Reason::Progressing, message));
        }
        Some(live) => return check_ready(live),
    }
    Err(NotReady::new(Reason::Progressing, format!("waiting for Installation {name}")))
}

/// Only a kubeconfig that has worked is published, and it stays while the API is away.
pub(super) fn publish(
    me: VirtualClusterView,
    observed: &ObservedVirtualCluster,
    actions: &mut Vec<VirtualClusterAction>,
) -> Result<(), NotReady> {
    let (access, _) = observed.access.as_ref().map_err(Clone::clone)?;
    let secret = me.secret(access, observed.secret.as_ref());
    match &observed.secret {
        None => actions.push(VirtualClusterAction::Create(secret)),
        Some(live) if *live != secret => actions.push(VirtualClusterAction::Replace(secret)),
        Some(_) => {}
    }
    Ok(())
}
