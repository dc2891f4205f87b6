//! Carries out what the planner decided for a VirtualCluster.

use serde_json::json;
use stanchion_api::{Fault, Reason};
use stanchion_cluster::{Cluster, Patch, Propagation};
use stanchion_fleet::virtual_cluster::VirtualClusterAction;
use stanchion_model::{Object, Redactor};

use crate::finalizer;

/// The clusters that a VirtualCluster acts on, as its identity on each.
pub(super) struct VirtualClusterClients {
    pub tenant: Cluster,
    pub host: Option<Cluster>,
}

impl VirtualClusterClients {
    /// `false` if the object is no longer as it was read.
    pub async fn carry_out(
        &self,
        hub: &Cluster,
        cluster: &Object,
        action: &VirtualClusterAction,
    ) -> Result<bool, Fault> {
        let tenant = &self.tenant;
        let host = || {
            let unreachable = || Reason::TargetUnreachable.transient("its host cannot be reached");
            self.host.as_ref().ok_or_else(unreachable)
        };
        let (verb, object, result) = match action {
            VirtualClusterAction::Create(new) => {
                ("creating", new, tenant.create(new).await.map(drop))
            }
            VirtualClusterAction::Replace(new) => {
                ("updating", new, tenant.replace(new).await.map(drop))
            }
            VirtualClusterAction::UpdateSpec(live, spec) => {
                let operations = json!([
                    {"op": "test", "path": "/metadata/uid", "value": live.uid()},
                    {"op": "add", "path": "/spec", "value": spec},
                ]);
                (
                    "updating",
                    live,
                    tenant.patch_object(live, Patch::json(operations)).await.map(drop),
                )
            }
            VirtualClusterAction::Delete(live) => {
                ("deleting", live, tenant.delete(live, Propagation::Background).await)
            }
            VirtualClusterAction::ReplaceOnHost(new) => {
                ("updating", new, host()?.replace(new).await.map(drop))
            }
            VirtualClusterAction::DeleteOnHost(live) => {
                ("deleting", live, host()?.delete(live, Propagation::Background).await)
            }
            VirtualClusterAction::RemoveFinalizer => {
                return finalizer::remove(hub, cluster).await.map(|()| true);
            }
        };
        match result {
            Ok(()) => {
                tracing::info!(cluster = %cluster.id(), "{verb} {}", object.id());
                Ok(true)
            }
            Err(error) if error.is_conflict() => Ok(false),
            Err(error) => {
                let fault = error.fault(Reason::ApplyFailed, format!("{verb} {}", object.id()));
                let mut secrets = Redactor::default();
                secrets.add_object(object);
                Err(Fault { message: secrets.redact(&fault.message), ..fault })
            }
        }
    }
}
