//! Keeps the parts of a VirtualCluster as declared.

use stanchion_api::{InstallationSpec, Reason};
use stanchion_model::Object;

use super::{
    Action, Holdup, LABEL, Member, Part, Seen,
    parts::{adjust, holdup_of, spec_of},
};

pub(super) fn plan(me: Member, seen: &Seen, actions: &mut Vec<Action>) -> Result<(), Holdup> {
    if me.spec.suspend {
        return Err(suspend(me, seen, actions));
    }
    for part in [&seen.control_plane, &seen.components, &seen.secret].into_iter().flatten() {
        if me.own(Some(part)).is_none() {
            let message = format!(
                "{} exists and is not this VirtualCluster's; delete it, or use another name",
                part.id()
            );
            return Err(Holdup::new(Reason::OwnershipConflict, message));
        }
    }
    // An edit that is refused leaves the cluster running, so the rest is kept up all the same.
    let control_plane = control_plane(me, seen, actions);
    let published = publish(me, seen, actions);
    let is_reachable = seen.secret.is_some() || seen.access.is_ok();
    let components = match &seen.components {
        None if me.spec.components.is_empty() || !is_reachable => Ok(()),
        live => declare(me, Part::Components, live.as_ref(), me.components(), actions),
    };
    control_plane.and(published).and(components)
}

/// Passes on the suspension, and nothing else.
pub(super) fn suspend(me: Member, seen: &Seen, actions: &mut Vec<Action>) -> Holdup {
    for live in me.installations(seen) {
        adjust(live, actions, |spec| spec.suspend = true);
    }
    Holdup::new(Reason::Suspended, "suspended; set suspend: false to resume")
}

fn control_plane(me: Member, seen: &Seen, actions: &mut Vec<Action>) -> Result<(), Holdup> {
    let spec = me.control_plane()?;
    if seen.control_plane.is_none() {
        may_start(me, seen)?;
    }
    declare(me, Part::ControlPlane, seen.control_plane.as_ref(), spec, actions)
}

fn may_start(me: Member, seen: &Seen) -> Result<(), Holdup> {
    let older = me.rivals().into_iter().find(|rival| rival.is_older_than(me));
    if let Some(rival) = seen.settled_rival.as_deref().or(older.map(Member::name)) {
        let message = format!(
            "VirtualCluster {rival} has the namespace {}, which can hold only one; create this one again with another spec.namespace",
            me.host_namespace()
        );
        return Err(Holdup::new(Reason::OwnershipConflict, message));
    }
    let publisher = seen.parent_secret.as_ref().and_then(|secret| secret.label(LABEL));
    match me.spec.parent.as_deref() {
        Some(parent) if publisher != Some(parent) => Err(Holdup::new(
            Reason::DependencyNotReady,
            format!("waiting for the API of its parent {parent}"),
        )),
        _ => Ok(()),
    }
}

fn declare(
    me: Member,
    part: Part,
    live: Option<&Object>,
    spec: InstallationSpec,
    actions: &mut Vec<Action>,
) -> Result<(), Holdup> {
    let name = part.name(me.name());
    match live {
        None => actions.push(Action::Create(me.installation(part, &spec))),
        Some(live) if spec_of(live).as_ref() != Some(&spec) => {
            actions.push(Action::Respecify(live.clone(), Box::new(spec)));
        }
        Some(live) if live.is_terminating() => {
            let message =
                format!("Installation {name} was deleted, and is made again once it has gone");
            return Err(Holdup::new(Reason::Progressing, message));
        }
        Some(live) => return holdup_of(live),
    }
    Err(Holdup::new(Reason::Progressing, format!("waiting for Installation {name}")))
}

/// Only a kubeconfig that has worked is published, and it stays while the API is away.
pub(super) fn publish(me: Member, seen: &Seen, actions: &mut Vec<Action>) -> Result<(), Holdup> {
    let (access, _) = seen.access.as_ref().map_err(Clone::clone)?;
    let secret = me.secret(access, seen.secret.as_ref());
    match &seen.secret {
        None => actions.push(Action::Create(secret)),
        Some(live) if *live != secret => actions.push(Action::Replace(secret)),
        Some(_) => {}
    }
    Ok(())
}
