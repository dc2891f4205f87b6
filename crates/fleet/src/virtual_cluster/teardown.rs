//! Deletes a VirtualCluster from the inside out: children, components, control plane, kubeconfig.

use std::time::Duration;

use serde_json::json;
use stanchion_api::{Component, DeletionPolicy, InstallationSpec, Reason, meta::FINALIZER};
use stanchion_model::Object;

use super::{
    Action, Holdup, Member, Part, Seen, Surroundings, children, claims,
    parts::{adjust, holdup_of, spec_of},
    upkeep::{publish, suspend},
};

/// How long an API may be silent before its components are given up. It outlasts a restart.
pub(super) const GRACE: Duration = Duration::from_secs(120);

pub(super) fn plan(me: Member, seen: &Seen, actions: &mut Vec<Action>) -> Holdup {
    let done = match seen.surroundings {
        Surroundings::Intact if me.spec.suspend => Err(suspend(me, seen, actions)),
        Surroundings::Intact => take_apart(me, seen, actions),
        Surroundings::NamespaceGoing => {
            abandon(me, seen, actions);
            Ok(())
        }
        Surroundings::StanchionGoing => Ok(()),
    };
    done.err().unwrap_or_else(|| {
        actions.push(Action::Release);
        Holdup::new(Reason::Progressing, "deleting")
    })
}

fn take_apart(me: Member, seen: &Seen, actions: &mut Vec<Action>) -> Result<(), Holdup> {
    let secret = me.own(seen.secret.as_ref());
    let is_inhabited = !me.children().is_empty() || me.own(seen.components.as_ref()).is_some();
    if is_inhabited && secret == seen.secret.as_ref() {
        // What is inside is uninstalled through the kubeconfig.
        publish(me, seen, actions).ok();
    }
    children::await_consent(me)?;
    children::delete(me, actions)?;
    remove_components(me, seen, actions)?;
    remove_control_plane(me, seen, actions)?;
    claims::purge(me, seen, actions)?;
    actions.extend(secret.cloned().map(Action::Delete));
    Ok(())
}

fn remove_components(me: Member, seen: &Seen, actions: &mut Vec<Action>) -> Result<(), Holdup> {
    let Some(live) = me.own(seen.components.as_ref()) else { return Ok(()) };
    // What stays out of reach goes down with the cluster, and must not hold that up for ever.
    let is_lost = seen.access.is_err() && seen.silence >= Some(GRACE);
    let policy = if is_lost { DeletionPolicy::Orphan } else { me.spec.deletion_policy };
    let waiting = uninstall(me, live, policy, &me.spec.components, actions);
    Err(match &seen.access {
        Err(fault) if policy != DeletionPolicy::Orphan && seen.silence.is_some() => Holdup::new(
            Reason::TargetUnreachable,
            format!(
                "{}. After {} seconds of this, its components are left inside it",
                fault.message,
                GRACE.as_secs()
            ),
        ),
        _ => waiting,
    })
}

fn remove_control_plane(me: Member, seen: &Seen, actions: &mut Vec<Action>) -> Result<(), Holdup> {
    let Some(live) = me.own(seen.control_plane.as_ref()) else {
        if !seen.has_stray_record {
            return Ok(());
        }
        let stand_in = stand_in(me);
        let waiting = format!("waiting for Installation {}", stand_in.name());
        actions.push(Action::Create(stand_in));
        return Err(Holdup::new(Reason::Progressing, waiting));
    };
    // One that someone else deleted may be let go at any moment, so nothing is begun with it.
    let orphans = spec_of(live).is_some_and(|spec| spec.deletion_policy == DeletionPolicy::Orphan);
    if live.is_terminating() && orphans {
        return Err(uninstall(me, live, DeletionPolicy::Orphan, &[], actions));
    }
    claims::spare(me, seen, actions)?;
    Err(uninstall(me, live, me.spec.deletion_policy, &[], actions))
}

/// Takes up the record of a control plane whose Installation was deleted, only to uninstall it. It
/// has its finalizer from the start, as it is deleted next.
fn stand_in(me: Member) -> Object {
    let spec = InstallationSpec { suspend: true, ..me.on_host(Vec::new()) };
    let mut installation = me.installation(Part::ControlPlane, &spec);
    installation.json_mut()["metadata"]["finalizers"] = json!([FINALIZER]);
    installation
}

/// Sets a policy, and resumes all but the components that `declared` suspends.
fn let_go(spec: &mut InstallationSpec, policy: DeletionPolicy, declared: &[Component]) {
    (spec.deletion_policy, spec.suspend) = (policy, false);
    for component in &mut spec.components {
        component.suspend = declared.iter().any(|each| each.name == component.name && each.suspend);
    }
}

/// What the user can change to unblock a deletion still reaches the Installation.
fn uninstall(
    me: Member,
    live: &Object,
    policy: DeletionPolicy,
    declared: &[Component],
    actions: &mut Vec<Action>,
) -> Holdup {
    adjust(live, actions, |spec| {
        let_go(spec, policy, declared);
        spec.service_account_name.clone_from(&me.spec.service_account_name);
    });
    if !live.is_terminating() {
        actions.push(Action::Delete(live.clone()));
    }
    let waiting = format!("waiting for Installation {} to go", live.name());
    let obstacle = holdup_of(live).err().filter(|_| live.is_terminating());
    obstacle.unwrap_or_else(|| Holdup::new(Reason::Progressing, waiting))
}

/// Kubernetes deletes the parts itself, in any order. One that reaches its cluster through a
/// kubeconfig would then wait for that for ever, and no right is left to spare a claim with.
fn abandon(me: Member, seen: &Seen, actions: &mut Vec<Action>) {
    for live in me.installations(seen) {
        adjust(live, actions, |spec| let_go(spec, DeletionPolicy::Orphan, &[]));
    }
}
