//! All that can happen, as far as the engine is concerned.

use std::{collections::HashMap, sync::Arc};

use jiff::SignedDuration;
use stanchion_api::{Fault, snapshot::Snapshot, state::Record};
use stanchion_cluster::store::Damage;
use stanchion_model::{GroupKind, Object, ObjectId};
use stanchion_plan::{ClusterIdentity, InstallationKey};
use stanchion_runtime::{
    clusters::ConnectionId,
    execute::Execution,
    resolve::{ReferenceVersions, Resolution},
};
use tokio::sync::oneshot;

/// A `version` is a `resourceVersion`, or `None` for an object that has left its watch.
pub(super) enum Message {
    InstallationChanged(Object),
    InstallationRemoved(InstallationKey),
    /// `None` is all namespaces.
    InstallationsListed {
        namespace: Option<String>,
        all: Vec<Object>,
    },
    /// Something on the hub that an Installation could refer to, or a state Secret.
    ReferenceChanged {
        id: ObjectId,
        version: Option<String>,
    },
    /// A watch of references started again, so changes may have been missed.
    ReferencesRelisted(WatchScope),
    /// The versions that the references had after that.
    ReferencesChecked(WatchScope, ReferenceVersions),
    /// An object that a component manages.
    ObjectChanged {
        cluster: ConnectionId,
        id: ObjectId,
        version: Option<String>,
    },
    /// All managed objects of a kind, with their versions.
    ObjectsListed {
        cluster: ConnectionId,
        kind: GroupKind,
        listed: HashMap<ObjectId, String>,
    },
    /// `None` if the cluster did not answer.
    ClusterProbed {
        cluster: ConnectionId,
        identity: Option<ClusterIdentity>,
    },
    /// Time during which the cluster was seen to be up.
    Uptime {
        cluster: ConnectionId,
        time: SignedDuration,
    },
    /// A stored snapshot, backup or record has a chunk that is missing or damaged.
    StateDamaged {
        damage: Damage,
        reply: oneshot::Sender<Option<RepairSource>>,
    },
    /// `uid` tells the Installation from an earlier one of the same name.
    TaskEnded {
        key: InstallationKey,
        uid: String,
        result: TaskResult,
    },
}

pub(super) enum TaskResult {
    Resolved(Box<Resolution>),
    /// The wait before resolving again is over.
    RetryDue,
    Executed {
        component: String,
        execution: Execution,
    },
    Finalized(Result<(), Fault>),
}

/// What one watch of references covers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct WatchScope {
    pub kind: GroupKind,
    /// `None` is all namespaces.
    pub namespace: Option<String>,
}

impl WatchScope {
    pub fn covers(&self, id: &ObjectId) -> bool {
        id.kind == self.kind && (self.namespace.is_none() || self.namespace == id.namespace)
    }
}

/// What the engine has in memory for a damaged blob.
pub(super) struct RepairSource {
    pub installation: Arc<Object>,
    pub snapshot: Option<Arc<Snapshot>>,
    /// A record that is too large for its head Secret is a blob too.
    pub record: Option<Record>,
}
