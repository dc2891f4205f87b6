//! A VirtualCluster, as two Installations and a Secret.
//!
//! `NAME-control-plane` installs the chart on the host. Once its API answers, the kubeconfig is
//! published as `NAME-kubeconfig`, which is the target of `NAME-components` and of the control plane
//! of each child. Routes, repairs and rollbacks are the engine's, as for any Installation.

mod access;
mod children;
mod claims;
mod parts;
mod teardown;
#[cfg(test)]
mod tests;
mod tree;
mod upkeep;
mod values;

use std::time::Duration;

use jiff::Timestamp;
use stanchion_api::{Fault, InstallationSpec, Reason, VirtualClusterStatus};
use stanchion_model::{Object, Version};

pub use self::{
    access::ApiAccess,
    parts::{InstallationRole, LABEL, chart_of, orphaned_control_plane_owner, secret_name},
    tree::{VirtualClusterTree, VirtualClusterView},
};

pub use self::orphaned_control_plane_owner as bereft_by; // COMPAT
pub use self::{ApiAccess as Access, DeletionScope as Surroundings, InstallationRole as Part}; // COMPAT
pub use self::{ObservedVirtualCluster as Seen, VirtualClusterAction as Action}; // COMPAT
pub use self::{VirtualClusterTree as Family, VirtualClusterView as Member}; // COMPAT

#[rustfmt::skip] // COMPAT
mod compat; // COMPAT

/// What was read for one VirtualCluster.
pub struct ObservedVirtualCluster {
    /// These three are whatever bears the name, which need not be the VirtualCluster's own.
    pub control_plane: Option<Object>,
    pub components: Option<Object>,
    pub secret: Option<Object>,
    /// What bears the name of its parent's Secret.
    pub parent_secret: Option<Object>,
    /// One of [`VirtualClusterView::namespace_conflicts`] whose control plane is declared already.
    pub settled_rival: Option<String>,
    /// A kubeconfig with which its API has just answered, and the version that it gave.
    pub access: Result<(ApiAccess, Version), Fault>,
    pub surroundings: DeletionScope,
    // The rest is read only while it is being deleted.
    /// How long its API has gone without answering since then. `None` while its host is away,
    /// which says nothing about the API.
    pub silence: Option<Duration>,
    /// The claims in its namespace on the host.
    pub claims: Result<Vec<Object>, Fault>,
    /// The Installation of its control plane has gone, and has left its record.
    pub has_stray_record: bool,
}

/// What else is being deleted along with a VirtualCluster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeletionScope {
    Alone,
    /// Its namespace, and with it the rights of its ServiceAccount and every kubeconfig.
    WithNamespace,
    /// Stanchion itself, which is no wish to delete a cluster.
    WithStanchion,
}

/// To be carried out in order, up to the first that fails.
#[derive(Debug, PartialEq)]
pub enum VirtualClusterAction {
    Create(Object),
    /// Fails if the object has changed since it was read.
    Replace(Object),
    /// Gives an Installation another spec.
    Respecify(Object, Box<InstallationSpec>),
    Delete(Object),
    ReplaceOnHost(Object),
    DeleteOnHost(Object),
    /// Takes the finalizer off.
    Release,
}

#[derive(Debug)]
pub struct VirtualClusterPlan {
    pub actions: Vec<VirtualClusterAction>,
    pub status: VirtualClusterStatus,
}

/// Why a VirtualCluster is not ready.
struct NotReady {
    reason: Reason,
    message: String,
}

impl NotReady {
    fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}

impl From<Fault> for NotReady {
    fn from(fault: Fault) -> Self {
        Self::new(fault.reason, fault.message)
    }
}

pub fn plan(
    me: VirtualClusterView,
    observed: &ObservedVirtualCluster,
    now: Timestamp,
) -> VirtualClusterPlan {
    let mut actions = Vec::new();
    let outcome = match me.object.is_terminating() {
        true => Err(teardown::plan(me, observed, &mut actions)),
        false => upkeep::plan(me, observed, &mut actions),
    };
    let (ready, NotReady { reason, message }) = match outcome {
        Ok(()) => {
            (true, NotReady::new(Reason::Ready, "its API answers, and every component is ready"))
        }
        Err(not_ready) => (false, not_ready),
    };
    let answer = observed.access.as_ref().ok();
    let status = VirtualClusterStatus {
        observed_generation: me.generation(),
        conditions: stanchion_api::conditions(ready, reason, &message, me.generation(), now),
        version: me.installed_version(observed.control_plane.as_ref()),
        kubernetes_version: answer.map(|(_, version)| version.clone()),
        endpoint: answer.map(|(access, _)| access.endpoint.clone()),
        node_selector: me.node_selector().unwrap_or_default(),
    };
    VirtualClusterPlan { actions, status }
}
