//! Deletes a VirtualCluster from the inside out: children, components, control plane, kubeconfig.

use std::time::Duration;

use serde_json::json;
use stanchion_api::{Component, DeletionPolicy, InstallationSpec, Reason, meta::FINALIZER};
use stanchion_model::Object;

use super::{
    DeletionScope, InstallationRole, NotReady, ObservedVirtualCluster, VirtualClusterAction,
    VirtualClusterView, children, claims,
    parts::{adjust, check_ready, spec_of},
    upkeep::{publish, suspend},
};

/// How long an API may be silent before its components are given up. It outlasts a restart.
pub(super) const GRACE: Duration = Duration::from_secs(120);

pub(super) fn plan(
    me: VirtualClusterView,
    observed: &ObservedVirtualCluster,
    actions: &mut Vec<VirtualClusterAction>,
) -> NotReady {
    let done = match observed.surroundings {
        DeletionScope::Alone if me.spec.suspend => Err(suspend(me, observed, actions)),
        DeletionScope::Alone => take_apart(me, observed, actions),
        DeletionScope::WithNamespace => {
            abandon(me, observed, actions);
            Ok(())
        }
        DeletionScope::WithStanchion => Ok(()),
    };
    done.err().unwrap_or_else(|| {
        actions.push(VirtualClusterAction::Release);
        NotReady::new(Reason::Progressing, "deleting")
    })
}

fn take_apart(
    me: VirtualClusterView,
    observed: &ObservedVirtualCluster,
    actions: &mut Vec<VirtualClusterAction>,
) -> Result<(), NotReady> {
    let secret = me.own(observed.secret.as_ref());
    let is_inhabited = !me.children().is_empty() || me.own(observed.components.as_ref()).is_some();
    if is_inhabited && secret == observed.secret.as_ref() {
        // What is inside is uninstalled through the kubeconfig.
        publish(me, observed, actions).ok();
    }
    children::await_consent(me)?;
    children::delete(me, actions)?;
    remove_components(me, observed, actions)?;
    remove_control_plane(me, observed, actions)?;
    claims::purge(me, observed, actions)?;
    actions.extend(secret.cloned().map(VirtualClusterAction::Delete));
    Ok(())
}

fn remove_components(
    me: VirtualClusterView,
    observed: &ObservedVirtualCluster,
    actions: &mut Vec<VirtualClusterAction>,
) -> Result<(), NotReady> {
    let Some(live) = me.own(observed.components.as_ref()) else { return Ok(()) };
    // What stays out of reach goes down with the cluster, and must not hold that up for ever.
    let is_lost = observed.access.is_err() && observed.silence >= Some(GRACE);
    let policy = if is_lost { DeletionPolicy::Orphan } else { me.spec.deletion_policy };
    let waiting = uninstall(me, live, policy, &me.spec.components, actions);
    Err(match &observed.access {
        Err(fault) if policy != DeletionPolicy::Orphan && observed.silence.is_some() => {
            NotReady::new(
                Reason::TargetUnreachable,
                format!(
                    "{}. After {} seconds of this, its components are left inside it",
                    fault.message,
                    GRACE.as_secs()
                ),
            )
        }
        _ => waiting,
    })
}

fn remove_control_plane(
    me: VirtualClusterView,
    observed: &ObservedVirtualCluster,
    actions: &mut Vec<VirtualClusterAction>,
) -> Result<(), NotReady> {
    let Some(live) = me.own(observed.control_plane.as_ref()) else {
        if !observed.has_stray_record {
            return Ok(());
        }
        let stand_in = stand_in(me);
        let waiting = format!("waiting for Installation {}", stand_in.name());
        actions.push(VirtualClusterAction::Create(stand_in));
        return Err(NotReady::new(Reason::Progressing, waiting));
    };
    // One that someone else deleted may be let go at any moment, so nothing is begun with it.
    let orphans = spec_of(live).is_some_and(|spec| spec.deletion_policy == DeletionPolicy::Orphan);
    if live.is_terminating() && orphans {
        return Err(uninstall(me, live, DeletionPolicy::Orphan, &[], actions));
    }
    claims::spare(me, observed, actions)?;
    Err(uninstall(me, live, me.spec.deletion_policy, &[], actions))
}

/// Takes up the record of a control plane whose Installation was deleted, only to uninstall it. It
/// has its finalizer from the start, as it is deleted next.
fn stand_in(me: VirtualClusterView) -> Object {
    let spec = InstallationSpec { suspend: true, ..me.on_host(Vec::new()) };
    let mut installation = me.installation(InstallationRole::ControlPlane, &spec);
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
    me: VirtualClusterView,
    live: &Object,
    policy: DeletionPolicy,
    declared: &[Component],
    actions: &mut Vec<VirtualClusterAction>,
) -> NotReady {
    adjust(live, actions, |spec| {
        let_go(spec, policy, declared);
        spec.service_account_name.clone_from(&me.spec.service_account_name);
    });
    if !live.is_terminating() {
        actions.push(VirtualClusterAction::Delete(live.clone()));
    }
    let waiting = format!("waiting for Installation {} to go", live.name());
    let obstacle = check_ready(live).err().filter(|_| live.is_terminating());
    obstacle.unwrap_or_else(|| NotReady::new(Reason::Progressing, waiting))
}

/// Kubernetes deletes the parts itself, in any order. One that reaches its cluster through a
/// kubeconfig would then wait for that for ever, and no right is left to spare a claim with.
fn abandon(
    me: VirtualClusterView,
    observed: &ObservedVirtualCluster,
    actions: &mut Vec<VirtualClusterAction>,
) {
    for live in me.installations(observed) {
        adjust(live, actions, |spec| let_go(spec, DeletionPolicy::Orphan, &[]));
    }
}
