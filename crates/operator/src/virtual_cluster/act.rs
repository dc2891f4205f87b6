//! Carries out what the planner decided for a VirtualCluster.

use serde_json::json;
use stanchion_api::{Fault, Reason};
use stanchion_cluster::{Cluster, Patch, Propagation};
use stanchion_fleet::virtual_cluster::Action;
use stanchion_model::{Object, Redactor};

use crate::{context::Context, read::finalizer};

/// The clusters that a VirtualCluster acts on, as its identity on each.
pub(super) struct Hands {
    pub home: Cluster,
    pub host: Option<Cluster>,
}

impl Hands {
    /// `false` if the object is no longer as it was read.
    pub async fn carry_out(
        &self,
        context: &Context,
        cluster: &Object,
        action: &Action,
    ) -> Result<bool, Fault> {
        let home = &self.home;
        let host = || {
            let away = || Reason::TargetUnreachable.transient("its host cannot be reached");
            self.host.as_ref().ok_or_else(away)
        };
        let (verb, object, result) = match action {
            Action::Create(new) => ("creating", new, home.create(new).await.map(drop)),
            Action::Replace(new) => ("updating", new, home.replace(new).await.map(drop)),
            Action::Respecify(live, spec) => {
                let operations = json!([
                    {"op": "test", "path": "/metadata/uid", "value": live.uid()},
                    {"op": "add", "path": "/spec", "value": spec},
                ]);
                ("updating", live, home.patch_object(live, Patch::json(operations)).await.map(drop))
            }
            Action::Delete(live) => {
                ("deleting", live, home.delete(live, Propagation::Background).await)
            }
            Action::ReplaceOnHost(new) => ("updating", new, host()?.replace(new).await.map(drop)),
            Action::DeleteOnHost(live) => {
                ("deleting", live, host()?.delete(live, Propagation::Background).await)
            }
            Action::Release => {
                return finalizer::set(&context.hub, cluster, false).await.map(|()| true);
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
