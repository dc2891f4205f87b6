//! What the operator reads for one VirtualCluster.

use std::time::Duration;

use stanchion_api::Fault;
use stanchion_model::{Object, Version};

use super::access::ApiAccess;

pub struct ObservedVirtualCluster {
    /// This and the next two are read by name, and so need not belong to the VirtualCluster.
    pub control_plane: Option<Object>,
    pub components: Option<Object>,
    pub secret: Option<Object>,
    /// The Secret that has the name of the parent's kubeconfig Secret.
    pub parent_secret: Option<Object>,
    /// Another VirtualCluster that asks for the same host namespace, and whose control plane's
    /// Installation exists already.
    pub host_namespace_holder: Option<String>,
    /// A kubeconfig with which the cluster's API has just answered, and its Kubernetes version.
    pub access: Result<(ApiAccess, Version), Fault>,
    pub deletion_scope: DeletionScope,
    // The rest is read only while the VirtualCluster is being deleted.
    /// How long the cluster's API has not answered during the deletion. `None` while the host is
    /// unreachable, since that says nothing about the API.
    pub unanswered_for: Option<Duration>,
    /// The PersistentVolumeClaims in the cluster's namespace on the host.
    pub claims: Result<Vec<Object>, Fault>,
    /// The control plane's Installation is gone, but its record remains.
    pub has_orphaned_record: bool,
}

/// What else is being deleted along with a VirtualCluster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeletionScope {
    Alone,
    /// The VirtualCluster's namespace, and with it every kubeconfig and the ServiceAccount's rights.
    WithNamespace,
    /// Stanchion itself. Removing Stanchion is no request to delete a cluster.
    WithStanchion,
}
