//! What the operator is to write for one VirtualCluster.

use stanchion_api::{Fault, InstallationSpec, Reason, VirtualClusterStatus};
use stanchion_model::Object;

#[derive(Debug)]
pub struct VirtualClusterPlan {
    /// To be carried out in order, stopping at the first that fails.
    pub actions: Vec<VirtualClusterAction>,
    pub status: VirtualClusterStatus,
}

#[derive(Debug, PartialEq)]
pub enum VirtualClusterAction {
    Create(Object),
    /// Fails if the object has changed since it was read.
    Replace(Object),
    /// Gives an Installation another spec.
    UpdateSpec(Object, Box<InstallationSpec>),
    Delete(Object),
    ReplaceOnHost(Object),
    DeleteOnHost(Object),
    /// Removes the VirtualCluster's finalizer.
    RemoveFinalizer,
}

/// The reason and message of the condition `Ready`, when that is `False`.
pub(super) struct NotReady {
    pub reason: Reason,
    pub message: String,
}

impl NotReady {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}

impl From<Fault> for NotReady {
    fn from(fault: Fault) -> Self {
        Self::new(fault.reason, fault.message)
    }
}
