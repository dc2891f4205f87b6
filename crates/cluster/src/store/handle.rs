//! The store itself: what it remembers of the state Secrets, and the requests that all its parts make.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    sync::{Mutex, MutexGuard, PoisonError},
};

use serde_json::json;
use stanchion_api::{
    Fault, Reason,
    meta::{self, Owner},
    state::FORMAT,
};
use stanchion_model::{Digest, Object, ObjectId};
use tokio::sync::{Notify, RwLock};

use super::naming::{
    COMPONENT_LABEL, FORMAT_ANNOTATION, INSTALLATION_LABEL, ROLE_LABEL, SECRET_TYPE, hash,
    head_name, installation_hash,
};
use crate::{Cluster, Error, Propagation};

pub struct Store {
    pub(super) cluster: Cluster,
    pub(super) namespace: String,
    pub(super) heads: Mutex<HashMap<Owner, CachedHead>>,
    /// The `resourceVersion` at which each chunk, by name, is taken to be intact.
    pub(super) intact: Mutex<HashMap<String, String>>,
    pub(super) pending_checks: Mutex<PendingChecks>,
    pub(super) check_is_due: Notify,
    /// Commits share this lock and a repair holds it alone, or the repair could bring back a chunk
    /// that a commit has just pruned.
    pub(super) commits: RwLock<()>,
}

/// A head as it was last read or written.
#[derive(Default)]
pub(super) struct CachedHead {
    pub(super) uid: String,
    /// The latest `resourceVersion`s, newest first.
    pub(super) versions: VecDeque<String>,
    /// The blobs that the record names, and those of them that are backups.
    pub(super) blobs: BTreeSet<Digest>,
    pub(super) backups: BTreeSet<Digest>,
    /// The blobs that the record named when its chunks were last pruned.
    pub(super) pruned_for: Option<BTreeSet<Digest>>,
}

/// What has happened to the chunks since they were last checked.
#[derive(Default)]
pub(super) struct PendingChecks {
    /// The latest `resourceVersion` of each chunk that changed, by name; `None` if it was deleted.
    pub(super) changed: HashMap<String, Option<String>>,
    /// Whether there may be changes that no watch reported.
    pub(super) everything: bool,
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn state_fault(error: Error) -> Fault {
    error.fault(Reason::StateUnavailable, "reaching the state Secrets")
}

impl Store {
    pub fn new(cluster: Cluster, namespace: &str) -> Self {
        Self {
            cluster,
            namespace: namespace.to_owned(),
            heads: Mutex::default(),
            intact: Mutex::default(),
            pending_checks: Mutex::default(),
            check_is_due: Notify::new(),
            commits: RwLock::default(),
        }
    }

    pub(super) fn heads(&self) -> MutexGuard<'_, HashMap<Owner, CachedHead>> {
        lock(&self.heads)
    }

    /// The Secret that holds a component's record.
    pub fn head_id(&self, owner: &Owner) -> ObjectId {
        self.id(&head_name(owner))
    }

    pub(super) fn id(&self, name: &str) -> ObjectId {
        ObjectId::new("v1", "Secret", Some(&self.namespace), name)
    }

    /// Whether a watch event of a head (`None`: it was deleted) is only the echo of what this store did.
    pub fn is_known_version(&self, owner: &Owner, version: Option<&str>) -> bool {
        match (self.heads().get(owner), version) {
            (Some(head), Some(version)) => head.versions.iter().any(|known| known == version),
            (head, version) => head.is_none() && version.is_none(),
        }
    }

    pub(super) fn secret(&self, owner: &Owner, name: &str, role: &str) -> Object {
        let labels = json!({ROLE_LABEL: role, INSTALLATION_LABEL: installation_hash(&owner.namespace, &owner.installation), COMPONENT_LABEL: hash(owner.to_string())});
        let annotations =
            json!({meta::OWNER: owner.to_string(), FORMAT_ANNOTATION: FORMAT.to_string()});
        let metadata = json!({"name": name, "namespace": self.namespace, "labels": labels, "annotations": annotations});
        Object::new("v1", "Secret", metadata).with("type", SECRET_TYPE.into())
    }

    /// The metadata of the state Secrets that match.
    pub(super) async fn list_metadata(&self, selector: &str) -> Result<Vec<Object>, Fault> {
        let secrets = self.cluster.resource("v1", "Secret").await.map_err(state_fault)?;
        self.cluster
            .list(secrets, Some(&self.namespace), Some(selector))
            .metadata_only()
            .all()
            .await
            .map_err(state_fault)
    }

    pub(super) async fn delete_all(&self, secrets: Vec<Object>) -> Result<(), Fault> {
        for secret in &secrets {
            self.cluster.delete(secret, Propagation::Background).await.map_err(state_fault)?;
            lock(&self.intact).remove(secret.name());
        }
        Ok(())
    }
}
