//! Keeps or deletes the PersistentVolumeClaims of a VirtualCluster that is being deleted. They are
//! in no inventory, so uninstalling the control plane neither protects nor purges them.

use serde_json::Value;
use stanchion_api::DeletionPolicy;
use stanchion_model::Object;

use super::{
    action::{NotReady, VirtualClusterAction},
    observed::ObservedVirtualCluster,
    tree::VirtualClusterView,
};

/// With `Delete`, protects the workloads' claims. This must come before the control plane is
/// deleted.
pub(super) fn keep_workload_claims(
    cluster: VirtualClusterView,
    observed: &ObservedVirtualCluster,
    actions: &mut Vec<VirtualClusterAction>,
) -> Result<(), NotReady> {
    // Protecting a claim is safe whoever owns it. If the claims cannot be listed, wait only for a
    // cluster that has run.
    if cluster.spec.deletion_policy == DeletionPolicy::Delete
        && (observed.claims.is_ok() || cluster.has_run(observed))
    {
        let kept =
            listed(observed)?.iter().filter_map(|claim| without_service_owner(cluster, claim));
        actions.extend(kept.map(VirtualClusterAction::ReplaceOnHost));
    }
    Ok(())
}

/// With `Purge`, deletes the control plane's own claims once it is gone, as their namespace may
/// stay.
pub(super) fn purge_backing_store(
    cluster: VirtualClusterView,
    observed: &ObservedVirtualCluster,
    actions: &mut Vec<VirtualClusterAction>,
) -> Result<(), NotReady> {
    // If the cluster never ran, the claims with its name may be someone else's.
    if cluster.spec.deletion_policy == DeletionPolicy::Purge && cluster.has_run(observed) {
        let own = listed(observed)?.iter().filter(|claim| is_backing_store(cluster, claim));
        actions.extend(own.cloned().map(VirtualClusterAction::DeleteOnHost));
    }
    Ok(())
}

fn listed(observed: &ObservedVirtualCluster) -> Result<&[Object], NotReady> {
    observed.claims.as_deref().map_err(|fault| {
        NotReady::new(fault.reason, format!("{}; deletionPolicy: Orphan lets it go", fault.message))
    })
}

/// The claim without vcluster's Service among its owners, or `None` if it has no such owner.
/// vcluster makes its Service the owner of all that it copies to the host, so the garbage collector
/// would delete the workloads' claims along with that Service.
fn without_service_owner(cluster: VirtualClusterView, claim: &Object) -> Option<Object> {
    let owners = claim.list("/metadata/ownerReferences");
    let is_service = |owner: &&Value| owner["kind"] == "Service" && owner["name"] == cluster.name();
    owners.iter().find(is_service)?;
    let mut claim = claim.clone();
    claim.json_mut()["metadata"]["ownerReferences"] =
        owners.iter().filter(|owner| !is_service(owner)).cloned().collect();
    Some(claim)
}

fn is_backing_store(cluster: VirtualClusterView, claim: &Object) -> bool {
    claim.label("release") == Some(cluster.name())
        && matches!(claim.label("app"), Some("vcluster" | "vcluster-etcd"))
}
