//! Creates the parts of a VirtualCluster, and keeps them as declared.

use stanchion_api::{InstallationSpec, Reason};
use stanchion_model::Object;

use super::{
    action::{NotReady, VirtualClusterAction},
    names::{InstallationRole, LABEL},
    observed::ObservedVirtualCluster,
    parts::{check_ready, update_spec},
    tree::VirtualClusterView,
};
use crate::installation::spec_of;

pub(super) fn all_parts(
    cluster: VirtualClusterView,
    observed: &ObservedVirtualCluster,
    actions: &mut Vec<VirtualClusterAction>,
) -> Result<(), NotReady> {
    // The cluster keeps running after an invalid edit, so one part's failure does not stop the
    // others from being reconciled.
    let control_plane = control_plane(cluster, observed, actions);
    let published = publish_kubeconfig(cluster, observed, actions);
    let is_reachable = observed.secret.is_some() || observed.access.is_ok();
    let components = match &observed.components {
        None if cluster.spec.components.is_empty() || !is_reachable => Ok(()),
        live => reconcile_installation(
            cluster,
            InstallationRole::Components,
            live.as_ref(),
            cluster.components(),
            actions,
        ),
    };
    // The status names the first part that is not ready, in this order.
    control_plane?;
    published?;
    components
}

/// Suspends both Installations, and changes nothing else in them.
pub(super) fn suspend(
    cluster: VirtualClusterView,
    observed: &ObservedVirtualCluster,
    actions: &mut Vec<VirtualClusterAction>,
) -> NotReady {
    for live in cluster.installations(observed) {
        update_spec(live, actions, |spec| spec.suspend = true);
    }
    NotReady::new(Reason::Suspended, "suspended; set suspend: false to resume")
}

fn control_plane(
    cluster: VirtualClusterView,
    observed: &ObservedVirtualCluster,
    actions: &mut Vec<VirtualClusterAction>,
) -> Result<(), NotReady> {
    let spec = cluster.control_plane()?;
    if observed.control_plane.is_none() {
        check_may_start(cluster, observed)?;
    }
    reconcile_installation(
        cluster,
        InstallationRole::ControlPlane,
        observed.control_plane.as_ref(),
        spec,
        actions,
    )
}

fn check_may_start(
    cluster: VirtualClusterView,
    observed: &ObservedVirtualCluster,
) -> Result<(), NotReady> {
    if let Some(other) = host_namespace_holder(cluster, observed) {
        let message = format!(
            "VirtualCluster {other} has the namespace {}, which can hold only one; create this one again with another spec.namespace",
            cluster.host_namespace()
        );
        return Err(NotReady::new(Reason::OwnershipConflict, message));
    }
    let publisher = observed.parent_secret.as_ref().and_then(|secret| secret.label(LABEL));
    match cluster.spec.parent.as_deref() {
        Some(parent) if publisher != Some(parent) => Err(NotReady::new(
            Reason::DependencyNotReady,
            format!("waiting for the API of its parent {parent}"),
        )),
        _ => Ok(()),
    }
}

/// Another VirtualCluster with a prior claim to the host namespace: one that has started, or else
/// an older one.
fn host_namespace_holder<'a>(
    cluster: VirtualClusterView<'a>,
    observed: &'a ObservedVirtualCluster,
) -> Option<&'a str> {
    if let Some(started) = &observed.host_namespace_holder {
        return Some(started);
    }
    let older = cluster.namespace_conflicts().into_iter().find(|it| it.is_older_than(cluster));
    older.map(VirtualClusterView::name)
}

fn reconcile_installation(
    cluster: VirtualClusterView,
    role: InstallationRole,
    live: Option<&Object>,
    spec: InstallationSpec,
    actions: &mut Vec<VirtualClusterAction>,
) -> Result<(), NotReady> {
    let name = role.name(cluster.name());
    match live {
        None => actions.push(VirtualClusterAction::Create(cluster.installation(role, &spec))),
        Some(live) if spec_of(live).as_ref() != Some(&spec) => {
            actions.push(VirtualClusterAction::UpdateSpec(live.clone(), Box::new(spec)));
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

/// Publishes only a kubeconfig that has just worked. The Secret stays while the API is down.
pub(super) fn publish_kubeconfig(
    cluster: VirtualClusterView,
    observed: &ObservedVirtualCluster,
    actions: &mut Vec<VirtualClusterAction>,
) -> Result<(), NotReady> {
    let (access, _) = observed.access.as_ref().map_err(Clone::clone)?;
    let secret = cluster.secret(access, observed.secret.as_ref());
    match &observed.secret {
        None => actions.push(VirtualClusterAction::Create(secret)),
        Some(live) if *live != secret => actions.push(VirtualClusterAction::Replace(secret)),
        Some(_) => {}
    }
    Ok(())
}
