//! The volume claims of a VirtualCluster that is being deleted. They are in no inventory, so the
//! engine neither keeps nor purges them.

use serde_json::Value;
use stanchion_api::DeletionPolicy;
use stanchion_model::Object;

use super::{NotReady, ObservedVirtualCluster, VirtualClusterAction, VirtualClusterView};

/// For `Delete`, before the control plane goes.
pub(super) fn spare(
    me: VirtualClusterView,
    observed: &ObservedVirtualCluster,
    actions: &mut Vec<VirtualClusterAction>,
) -> Result<(), NotReady> {
    // Sparing a claim is safe whoever it belongs to, but not worth a wait if nothing ever ran.
    if me.spec.deletion_policy == DeletionPolicy::Delete
        && (observed.claims.is_ok() || me.has_run(observed))
    {
        let spared = listed(observed)?.iter().filter_map(|claim| disowned(me, claim));
        actions.extend(spared.map(VirtualClusterAction::ReplaceOnHost));
    }
    Ok(())
}

/// For `Purge`, after the control plane has gone. Its namespace may be one that stays.
pub(super) fn purge(
    me: VirtualClusterView,
    observed: &ObservedVirtualCluster,
    actions: &mut Vec<VirtualClusterAction>,
) -> Result<(), NotReady> {
    // Otherwise the volumes under its name may be someone else's.
    if me.spec.deletion_policy == DeletionPolicy::Purge && me.has_run(observed) {
        let own = listed(observed)?.iter().filter(|claim| is_backing_store(me, claim));
        actions.extend(own.cloned().map(VirtualClusterAction::DeleteOnHost));
    }
    Ok(())
}

fn listed(observed: &ObservedVirtualCluster) -> Result<&[Object], NotReady> {
    observed.claims.as_deref().map_err(|fault| {
        NotReady::new(fault.reason, format!("{}; deletionPolicy: Orphan lets it go", fault.message))
    })
}

/// vcluster makes its Service the owner of all that it copies to the host, so the claims of the
/// workloads inside would be collected with it. This is such a claim without that owner.
fn disowned(me: VirtualClusterView, claim: &Object) -> Option<Object> {
    let owners = claim.list("/metadata/ownerReferences");
    let is_service = |owner: &&Value| owner["kind"] == "Service" && owner["name"] == me.name();
    owners.iter().find(is_service)?;
    let mut claim = claim.clone();
    claim.json_mut()["metadata"]["ownerReferences"] =
        owners.iter().filter(|owner| !is_service(owner)).cloned().collect();
    Some(claim)
}

fn is_backing_store(me: VirtualClusterView, claim: &Object) -> bool {
    claim.label("release") == Some(me.name())
        && matches!(claim.label("app"), Some("vcluster" | "vcluster-etcd"))
}
