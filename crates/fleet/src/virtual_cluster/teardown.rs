//! The steps of deleting a VirtualCluster. `VirtualClusterState` has their order.

use std::time::Duration;

use serde_json::json;
use stanchion_api::{Component, DeletionPolicy, InstallationSpec, Reason, meta::FINALIZER};
use stanchion_model::Object;

use super::{
    action::{NotReady, VirtualClusterAction},
    claims,
    names::InstallationRole,
    observed::ObservedVirtualCluster,
    parts::{check_ready, update_spec},
    reconcile::publish_kubeconfig,
    tree::VirtualClusterView,
};
use crate::installation::spec_of;

/// How long the cluster's API may fail to answer before its components are orphaned. A restart of
/// the control plane takes less.
pub(super) const GRACE_PERIOD: Duration = Duration::from_secs(120);

/// Keeps the kubeconfig Secret up to date while children or components remain, as they are
/// uninstalled through it.
pub(super) fn keep_kubeconfig(
    cluster: VirtualClusterView,
    observed: &ObservedVirtualCluster,
    actions: &mut Vec<VirtualClusterAction>,
) {
    let has_contents =
        !cluster.children().is_empty() || cluster.owned(observed.components.as_ref()).is_some();
    let is_foreign = observed.secret.is_some() && cluster.owned(observed.secret.as_ref()).is_none();
    if has_contents && !is_foreign {
        // An API that does not answer is reported by the step that needs it.
        publish_kubeconfig(cluster, observed, actions).ok();
    }
}

pub(super) fn delete_components(
    cluster: VirtualClusterView,
    observed: &ObservedVirtualCluster,
    live: &Object,
    actions: &mut Vec<VirtualClusterAction>,
) -> NotReady {
    // Components that stay unreachable go away with the cluster, and must not block that for ever.
    let is_lost = observed.access.is_err() && observed.unanswered_for >= Some(GRACE_PERIOD);
    let policy = if is_lost { DeletionPolicy::Orphan } else { cluster.spec.deletion_policy };
    let waiting = delete_installation(cluster, live, policy, &cluster.spec.components, actions);
    if let Err(fault) = &observed.access
        && policy != DeletionPolicy::Orphan
        && observed.unanswered_for.is_some()
    {
        let message = format!(
            "{}. After {} seconds of this, its components are left inside it",
            fault.message,
            GRACE_PERIOD.as_secs()
        );
        return NotReady::new(Reason::TargetUnreachable, message);
    }
    waiting
}

pub(super) fn delete_control_plane(
    cluster: VirtualClusterView,
    observed: &ObservedVirtualCluster,
    live: &Object,
    actions: &mut Vec<VirtualClusterAction>,
) -> NotReady {
    // An Installation that someone else deleted with `Orphan` may vanish at any moment. Changing its
    // policy now could leave an uninstall half done.
    let orphans = spec_of(live).is_some_and(|spec| spec.deletion_policy == DeletionPolicy::Orphan);
    if live.is_terminating() && orphans {
        return delete_installation(cluster, live, DeletionPolicy::Orphan, &[], actions);
    }
    if let Err(not_ready) = claims::keep_workload_claims(cluster, observed, actions) {
        return not_ready;
    }
    delete_installation(cluster, live, cluster.spec.deletion_policy, &[], actions)
}

/// Creates an empty Installation that takes over the record of an orphaned control plane, only to
/// uninstall it. The Installation has its finalizer from the start, as the next plan deletes it.
pub(super) fn recreate_control_plane(
    cluster: VirtualClusterView,
    actions: &mut Vec<VirtualClusterAction>,
) -> NotReady {
    let spec = InstallationSpec { suspend: true, ..cluster.on_host(Vec::new()) };
    let mut installation = cluster.installation(InstallationRole::ControlPlane, &spec);
    installation.json_mut()["metadata"]["finalizers"] = json!([FINALIZER]);
    let message = format!("waiting for Installation {}", installation.name());
    actions.push(VirtualClusterAction::Create(installation));
    NotReady::new(Reason::Progressing, message)
}

/// For a namespace that is being deleted, where Kubernetes deletes the parts in any order. An
/// uninstall could wait for ever for a kubeconfig that is gone, and the ServiceAccount has no rights
/// left to protect the workloads' volume claims.
pub(super) fn orphan_installations(
    cluster: VirtualClusterView,
    observed: &ObservedVirtualCluster,
    actions: &mut Vec<VirtualClusterAction>,
) {
    for live in cluster.installations(observed) {
        update_spec(live, actions, |spec| prepare_for_deletion(spec, DeletionPolicy::Orphan, &[]));
    }
}

pub(super) fn remove_finalizer(actions: &mut Vec<VirtualClusterAction>) -> NotReady {
    actions.push(VirtualClusterAction::RemoveFinalizer);
    NotReady::new(Reason::Progressing, "deleting")
}

/// The policy, the ServiceAccount and the components' `suspend` still reach an Installation that is
/// being deleted, so that the user can unblock the deletion by editing the VirtualCluster.
fn delete_installation(
    cluster: VirtualClusterView,
    live: &Object,
    policy: DeletionPolicy,
    declared: &[Component],
    actions: &mut Vec<VirtualClusterAction>,
) -> NotReady {
    update_spec(live, actions, |spec| {
        prepare_for_deletion(spec, policy, declared);
        spec.service_account_name.clone_from(&cluster.spec.service_account_name);
    });
    if !live.is_terminating() {
        actions.push(VirtualClusterAction::Delete(live.clone()));
    } else if let Err(not_ready) = check_ready(live) {
        return not_ready;
    }
    NotReady::new(Reason::Progressing, format!("waiting for Installation {} to go", live.name()))
}

/// Sets the policy, and resumes the Installation and each component that `declared` does not suspend.
fn prepare_for_deletion(
    spec: &mut InstallationSpec,
    policy: DeletionPolicy,
    declared: &[Component],
) {
    (spec.deletion_policy, spec.suspend) = (policy, false);
    for component in &mut spec.components {
        component.suspend = declared.iter().any(|each| each.name == component.name && each.suspend);
    }
}
