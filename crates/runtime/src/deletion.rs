//! Finds out why one of Stanchion's resources is being deleted.
//!
//! All reads use the operator's own rights, since a ServiceAccount goes with its namespace.

use stanchion_api::{API_VERSION, Fault, Reason, meta};
use stanchion_fleet::{rollout::annotations::RELEASED, virtual_cluster};
use stanchion_model::{Object, ObjectId};

use crate::clusters::ClusterCache;
pub use crate::decide::deletion::DeletionCause;

/// `None` if the Installation is not being deleted.
pub async fn cause_for_installation(
    clusters: &ClusterCache,
    installation: &Object,
) -> Result<Option<DeletionCause>, Fault> {
    if !installation.is_terminating() {
        return Ok(None);
    }
    let cause = if will_be_recreated(clusters, installation).await? {
        DeletionCause::Recreated
    } else if is_stanchion_being_removed(clusters).await? {
        DeletionCause::StanchionRemoved
    } else if is_leaving_set(clusters, installation).await? {
        DeletionCause::LeftSet
    } else if is_namespace_terminating(clusters, installation).await? {
        DeletionCause::NamespaceDeleted
    } else {
        DeletionCause::Direct
    };
    Ok(Some(cause))
}

/// For a VirtualCluster or its control plane's Installation. `None` if that is not being deleted.
pub async fn cause_for_virtual_cluster(
    clusters: &ClusterCache,
    object: &Object,
) -> Result<Option<DeletionCause>, Fault> {
    if !object.is_terminating() {
        return Ok(None);
    }
    let crd = ObjectId::of_crd("virtualclusters.stanchion.dev");
    let cause =
        if is_stanchion_being_removed(clusters).await? || is_terminating(clusters, &crd).await? {
            DeletionCause::StanchionRemoved
        } else if is_namespace_terminating(clusters, object).await? {
            DeletionCause::NamespaceDeleted
        } else {
            DeletionCause::Direct
        };
    Ok(Some(cause))
}

/// Whether the Namespace that holds `object` is being deleted.
pub async fn is_namespace_terminating(
    clusters: &ClusterCache,
    object: &Object,
) -> Result<bool, Fault> {
    is_terminating(clusters, &ObjectId::of_namespace(object.namespace().unwrap_or_default())).await
}

/// Whether a set has marked one of its Installations as orphaned.
pub fn is_released(installation: &Object) -> bool {
    installation.annotation(RELEASED).is_some()
}

async fn will_be_recreated(clusters: &ClusterCache, installation: &Object) -> Result<bool, Fault> {
    let Some(name) = virtual_cluster::orphaned_control_plane_owner(installation) else {
        return Ok(false);
    };
    let id = ObjectId::new(API_VERSION, "VirtualCluster", installation.namespace(), name);
    let found = clusters.hub().get(API_VERSION, &id).await;
    let found = found
        .map_err(|error| error.fault(Reason::TargetUnreachable, format_args!("reading {id}")))?;
    let Some(cluster) = found else { return Ok(false) };
    if cluster.is_terminating() && cluster["spec"]["deletionPolicy"] == "Orphan" {
        return Ok(false);
    }
    Ok(cause_for_virtual_cluster(clusters, installation).await? == Some(DeletionCause::Direct))
}

async fn is_stanchion_being_removed(clusters: &ClusterCache) -> Result<bool, Fault> {
    Ok(is_terminating(clusters, &ObjectId::of_crd("installations.stanchion.dev")).await?
        || is_terminating(clusters, &ObjectId::of_crd("bundles.stanchion.dev")).await?
        || is_terminating(clusters, &ObjectId::of_namespace(clusters.operator_namespace())).await?)
}

async fn is_leaving_set(clusters: &ClusterCache, installation: &Object) -> Result<bool, Fault> {
    let Some(name) = installation.label(meta::SET).filter(|name| !name.is_empty()) else {
        return Ok(false);
    };
    // A namespace's objects are deleted in no fixed order, so the set may be gone, or yet to go.
    if is_released(installation) || is_namespace_terminating(clusters, installation).await? {
        return Ok(true);
    }
    let id = ObjectId::new(API_VERSION, "InstallationSet", installation.namespace(), name);
    let found = clusters.hub().find(&id).await;
    let set = found.map_err(|error| error.fault(Reason::TargetUnreachable, "reading its set"))?;
    Ok(set.is_some_and(|set| set.is_terminating()))
}

/// An object that is gone counts too.
async fn is_terminating(clusters: &ClusterCache, id: &ObjectId) -> Result<bool, Fault> {
    let found = clusters.hub().find(id).await;
    let found = found
        .map_err(|error| error.fault(Reason::TargetUnreachable, format_args!("reading {id}")))?;
    Ok(found.is_none_or(|object| object.is_terminating()))
}
