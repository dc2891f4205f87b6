//! The state of a VirtualCluster, which decides what is done with it.

use stanchion_model::Object;

use super::{
    children,
    observed::{DeletionScope, ObservedVirtualCluster},
    tree::VirtualClusterView,
};

/// In order of priority: the first that applies is the state. From `DeletionBlocked` on, that is
/// also the order of a deletion, which goes from the inside out.
pub(super) enum VirtualClusterState<'a> {
    /// Deleted because Stanchion is being removed. Everything keeps running.
    DeletedWithStanchion,
    /// Deleted because its namespace is. Both Installations are orphaned.
    DeletedWithNamespace,
    /// `suspend: true`, which also pauses a deletion.
    Suspended,
    /// Not deleted, and this object has the name of a part without belonging to the cluster.
    NameTaken(&'a Object),
    /// Not deleted. The parts are created, or kept as declared.
    Active,
    /// The `deletionPolicy` conflicts with that of an ancestor or a descendant, as the message says.
    DeletionBlocked(String),
    DeletingChildren,
    DeletingComponents(&'a Object),
    DeletingControlPlane(&'a Object),
    /// Someone else deleted the control plane's Installation, so it was not uninstalled.
    ControlPlaneOrphaned,
    /// Only volume claims, the kubeconfig Secret and the finalizer can be left.
    Finalizing,
}

impl<'a> VirtualClusterState<'a> {
    pub fn classify(cluster: VirtualClusterView, observed: &'a ObservedVirtualCluster) -> Self {
        let is_deleted = cluster.object.is_terminating();
        if is_deleted {
            match observed.deletion_scope {
                DeletionScope::WithStanchion => return Self::DeletedWithStanchion,
                DeletionScope::WithNamespace => return Self::DeletedWithNamespace,
                DeletionScope::Alone => {}
            }
        }
        if cluster.spec.suspend {
            return Self::Suspended;
        }
        if !is_deleted {
            let parts = [&observed.control_plane, &observed.components, &observed.secret];
            let foreign = parts.into_iter().flatten().find(|it| cluster.owned(Some(it)).is_none());
            return foreign.map_or(Self::Active, Self::NameTaken);
        }
        if let Some(message) = children::deletion_blocker(cluster) {
            return Self::DeletionBlocked(message);
        }
        if !cluster.children().is_empty() {
            return Self::DeletingChildren;
        }
        if let Some(live) = cluster.owned(observed.components.as_ref()) {
            return Self::DeletingComponents(live);
        }
        if let Some(live) = cluster.owned(observed.control_plane.as_ref()) {
            return Self::DeletingControlPlane(live);
        }
        if observed.has_orphaned_record {
            return Self::ControlPlaneOrphaned;
        }
        Self::Finalizing
    }
}
