//! The planner for a VirtualCluster, which has three *parts*: two Installations and a Secret.
//!
//! `NAME-control-plane` installs the vcluster chart on the host. Once the cluster's API answers, its
//! kubeconfig is published as `NAME-kubeconfig`, which is the target of `NAME-components` and of the
//! control plane of each child. Routes, repairs and rollbacks work as for any Installation.
//!
//! [`plan`] classifies the cluster as a `VirtualClusterState`, and one `match` picks the actions.

mod access;
mod action;
mod children;
mod claims;
mod names;
mod observed;
mod parts;
mod reconcile;
mod state;
mod teardown;
#[cfg(test)]
mod tests;
mod tree;
mod values;

use jiff::Timestamp;
use stanchion_api::{Reason, VirtualClusterStatus};

pub use self::{
    access::ApiAccess,
    action::{VirtualClusterAction, VirtualClusterPlan},
    names::{InstallationRole, LABEL, secret_name},
    observed::{DeletionScope, ObservedVirtualCluster},
    parts::{chart_of, orphaned_control_plane_owner},
    tree::{VirtualClusterTree, VirtualClusterView},
};
use self::{action::NotReady, state::VirtualClusterState};

pub fn plan(
    cluster: VirtualClusterView,
    observed: &ObservedVirtualCluster,
    now: Timestamp,
) -> VirtualClusterPlan {
    let mut actions = Vec::new();
    let (ready, reason, message) = match plan_actions(cluster, observed, &mut actions) {
        Ok(()) => (true, Reason::Ready, "its API answers, and every component is ready".to_owned()),
        Err(NotReady { reason, message }) => (false, reason, message),
    };
    let answer = observed.access.as_ref().ok();
    let status = VirtualClusterStatus {
        observed_generation: cluster.generation(),
        conditions: stanchion_api::conditions(ready, reason, &message, cluster.generation(), now),
        version: cluster.installed_version(observed.control_plane.as_ref()),
        kubernetes_version: answer.map(|(_, version)| version.clone()),
        endpoint: answer.map(|(access, _)| access.endpoint.clone()),
        node_selector: cluster.node_selector().unwrap_or_default(),
    };
    VirtualClusterPlan { actions, status }
}

/// Only an active cluster can be ready.
fn plan_actions(
    cluster: VirtualClusterView,
    observed: &ObservedVirtualCluster,
    actions: &mut Vec<VirtualClusterAction>,
) -> Result<(), NotReady> {
    use VirtualClusterState as State;

    let not_ready = match State::classify(cluster, observed) {
        State::DeletedWithStanchion => teardown::remove_finalizer(actions),
        State::DeletedWithNamespace => {
            teardown::orphan_installations(cluster, observed, actions);
            teardown::remove_finalizer(actions)
        }
        State::Suspended => reconcile::suspend(cluster, observed, actions),
        State::NameTaken(foreign) => NotReady::new(
            Reason::OwnershipConflict,
            format!(
                "{} exists and is not this VirtualCluster's; delete it, or use another name",
                foreign.id()
            ),
        ),
        State::Active => return reconcile::all_parts(cluster, observed, actions),
        State::DeletionBlocked(message) => {
            teardown::keep_kubeconfig(cluster, observed, actions);
            NotReady::new(Reason::DeletionBlocked, message)
        }
        State::DeletingChildren => {
            teardown::keep_kubeconfig(cluster, observed, actions);
            children::delete(cluster, actions)
        }
        State::DeletingComponents(live) => {
            teardown::keep_kubeconfig(cluster, observed, actions);
            teardown::delete_components(cluster, observed, live, actions)
        }
        State::DeletingControlPlane(live) => {
            teardown::delete_control_plane(cluster, observed, live, actions)
        }
        State::ControlPlaneOrphaned => teardown::recreate_control_plane(cluster, actions),
        State::Finalizing => {
            claims::purge_backing_store(cluster, observed, actions)?;
            let secret = cluster.owned(observed.secret.as_ref());
            actions.extend(secret.cloned().map(VirtualClusterAction::Delete));
            teardown::remove_finalizer(actions)
        }
    };
    Err(not_ready)
}
