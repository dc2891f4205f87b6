//! Holds an Installation until its components are uninstalled.

use serde_json::{Value, json};
use stanchion_api::{Fault, Reason, meta::FINALIZER};
use stanchion_cluster::{Cluster, Patch};
use stanchion_model::Object;

use super::key_of;
use crate::{context::Context, virtual_cluster::surroundings};

pub(crate) fn is_on(installation: &Object) -> bool {
    installation.list("/metadata/finalizers").iter().any(|name| name == FINALIZER)
}

pub(crate) async fn add(hub: &Cluster, installation: &Object) -> Result<(), Fault> {
    match is_on(installation) || installation.is_terminating() {
        true => Ok(()),
        false => set(hub, installation, true).await,
    }
}

/// Retires whatever state is left, and lets the Installation go.
pub(crate) async fn release(context: &Context, installation: &Object) -> Result<(), Fault> {
    if surroundings::is_made_again(context, installation).await? {
        return set(&context.hub, installation, false).await;
    }
    let key = key_of(installation);
    for component in context.store.components(&key.namespace, &key.name).await? {
        let owner = key.owner(&component);
        context.store.get(&owner).await?;
        context.store.delete(&owner).await?;
    }
    context.store.retire(&key.namespace, &key.name).await?;
    set(&context.hub, installation, false).await
}

/// Tests the list itself, since a `resourceVersion` would be outdated by every write of the status.
pub(crate) async fn set(hub: &Cluster, installation: &Object, on: bool) -> Result<(), Fault> {
    let others =
        installation.list("/metadata/finalizers").iter().filter(|name| *name != FINALIZER).cloned();
    let finalizers: Vec<Value> = others.chain(on.then(|| FINALIZER.into())).collect();
    let operations = json!([
        {"op": "test", "path": "/metadata/uid", "value": installation.uid()},
        {"op": "test", "path": "/metadata/finalizers", "value": installation["metadata"]["finalizers"]},
        {"op": "add", "path": "/metadata/finalizers", "value": finalizers},
    ]);
    match hub.patch_object(installation, Patch::json(operations)).await {
        // The failed test of a stale copy is a 422 too, but names no webhook or policy.
        Err(error) if error.code() == Some(403) || error.to_string().contains("denied") => {
            Err(Reason::Forbidden.persistent(format!("setting the finalizer {FINALIZER}: {error}")))
        }
        Err(error) if on || !error.is_absence() => {
            Err(Reason::TargetUnreachable.transient(format!("setting the finalizer: {error}")))
        }
        _ => Ok(()),
    }
}
