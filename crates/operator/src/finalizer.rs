//! The finalizer that keeps one of Stanchion's resources until its cleanup is done.

use serde_json::{Value, json};
use stanchion_api::{Fault, Reason, meta::FINALIZER};
use stanchion_cluster::{Cluster, Patch};
use stanchion_model::Object;

pub(crate) fn is_on(resource: &Object) -> bool {
    resource.list("/metadata/finalizers").iter().any(|name| name == FINALIZER)
}

pub(crate) async fn add(hub: &Cluster, resource: &Object) -> Result<(), Fault> {
    if is_on(resource) || resource.is_terminating() {
        return Ok(());
    }
    set(hub, resource, true).await
}

pub(crate) async fn remove(hub: &Cluster, resource: &Object) -> Result<(), Fault> {
    set(hub, resource, false).await
}

/// Tests the list itself, since a `resourceVersion` would be outdated by every write of the status.
async fn set(hub: &Cluster, resource: &Object, on: bool) -> Result<(), Fault> {
    let others =
        resource.list("/metadata/finalizers").iter().filter(|name| *name != FINALIZER).cloned();
    let finalizers: Vec<Value> = others.chain(on.then(|| FINALIZER.into())).collect();
    let operations = json!([
        {"op": "test", "path": "/metadata/uid", "value": resource.uid()},
        {"op": "test", "path": "/metadata/finalizers", "value": resource["metadata"]["finalizers"]},
        {"op": "add", "path": "/metadata/finalizers", "value": finalizers},
    ]);
    match hub.patch_object(resource, Patch::json(operations)).await {
        Err(error) if error.is_denied() => {
            Err(Reason::Forbidden.persistent(format!("setting the finalizer {FINALIZER}: {error}")))
        }
        Err(error) if on || !error.is_absence() => {
            Err(Reason::TargetUnreachable.transient(format!("setting the finalizer: {error}")))
        }
        _ => Ok(()),
    }
}
