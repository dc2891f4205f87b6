//! Keeps the state records, in Secrets of the operator's namespace.
//!
//! A component has one head Secret, which holds its record, and immutable chunk Secrets, which
//! hold its snapshots and backups under their digests. Chunks are written first, so the one
//! compare-and-swap write of the head commits everything or nothing.

mod blob;
mod chunk;
mod damage;

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    sync::{Mutex, MutexGuard, PoisonError},
};

pub use blob::{Blob, Packer};
pub use damage::{Damage, Repair};
use serde_json::{Value, json};
use stanchion_api::{
    Fault, Reason,
    meta::{self, Owner},
    state::{FORMAT, Record},
};
use stanchion_model::{Digest, Object, ObjectId};
use tokio::sync::{Notify, RwLock};

use crate::{Cluster, Error, Propagation};

const SECRET_TYPE: &str = "stanchion.dev/state";
/// Label: `head` or `chunk`.
const PART: &str = "stanchion.dev/state";
/// Labels: hashes of the names, which may be too long for a label.
const INSTALLATION: &str = "stanchion.dev/installation-hash";
const COMPONENT: &str = "stanchion.dev/component-hash";
const FORMAT_KEY: &str = "stanchion.dev/format";
/// Annotation: the digest of a record that is too large for its head, and is kept in chunks.
const OVERFLOW: &str = "stanchion.dev/record";

pub struct Store {
    cluster: Cluster,
    namespace: String,
    heads: Mutex<HashMap<Owner, Head>>,
    /// The `resourceVersion` at which each chunk, by name, is taken to be intact.
    intact: Mutex<HashMap<String, String>>,
    unchecked: Mutex<damage::Unchecked>,
    check_is_due: Notify,
    /// Commits share this, and a repair holds it alone, so that it brings back no swept chunk.
    commits: RwLock<()>,
}

/// A head as it was last read or written.
#[derive(Default)]
struct Head {
    uid: String,
    /// Its latest `resourceVersion`s, newest first.
    versions: VecDeque<String>,
    /// The blobs that it names, and those of them that are backups.
    blobs: BTreeSet<Digest>,
    backups: BTreeSet<Digest>,
    /// The blobs that it named when its chunks were last swept.
    swept_for: Option<BTreeSet<Digest>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The digest of a head's record, if that is kept in chunks.
fn overflow(head: &Object) -> Option<Digest> {
    head.annotation(OVERFLOW)?.parse().ok()
}

fn hash(text: impl AsRef<[u8]>) -> String {
    Digest::of(text).short(20)
}

fn head_name(owner: &Owner) -> String {
    format!("state.{}.{}", owner.component, hash(owner.to_string()))
}

fn of_installation(namespace: &str, name: &str) -> String {
    hash(format!("{namespace}/{name}"))
}

fn failed(error: Error) -> Fault {
    error.fault(Reason::StateUnavailable, "reaching the state Secrets")
}

fn check_format(head: &Object) -> Result<(), Fault> {
    let (id, format) = (head.id(), head.annotation(FORMAT_KEY).unwrap_or("none"));
    if format.parse::<u32>().is_ok_and(|format| format <= FORMAT) {
        return Ok(());
    }
    Err(Reason::StateUnreadable.persistent(format!(
        "{id} has the state format {format}, and this release reads up to {FORMAT}; run a newer Stanchion"
    )))
}

impl Store {
    pub fn new(cluster: Cluster, namespace: &str) -> Self {
        Self {
            cluster,
            namespace: namespace.to_owned(),
            heads: Mutex::default(),
            intact: Mutex::default(),
            unchecked: Mutex::default(),
            check_is_due: Notify::new(),
            commits: RwLock::default(),
        }
    }

    fn heads(&self) -> MutexGuard<'_, HashMap<Owner, Head>> {
        lock(&self.heads)
    }

    /// The Secret that holds a component's record.
    pub fn head_id(&self, owner: &Owner) -> ObjectId {
        self.id(&head_name(owner))
    }

    fn id(&self, name: &str) -> ObjectId {
        ObjectId::new("v1", "Secret", Some(&self.namespace), name)
    }

    /// Whether a watch's news of a head (`None`: it was deleted) is only the echo of what this store did.
    pub fn knows(&self, owner: &Owner, version: Option<&str>) -> bool {
        match (self.heads().get(owner), version) {
            (Some(head), Some(version)) => head.versions.iter().any(|known| known == version),
            (head, version) => head.is_none() && version.is_none(),
        }
    }

    fn secret(&self, owner: &Owner, name: &str, part: &str) -> Object {
        let labels = json!({PART: part, INSTALLATION: of_installation(&owner.namespace, &owner.installation), COMPONENT: hash(owner.to_string())});
        let annotations = json!({meta::OWNER: owner.to_string(), FORMAT_KEY: FORMAT.to_string()});
        let metadata = json!({"name": name, "namespace": self.namespace, "labels": labels, "annotations": annotations});
        Object::new("v1", "Secret", metadata).with("type", SECRET_TYPE.into())
    }

    /// The metadata of the state Secrets that match.
    async fn survey(&self, selector: &str) -> Result<Vec<Object>, Fault> {
        let secrets = self.cluster.resource("v1", "Secret").await.map_err(failed)?;
        self.cluster
            .list(secrets, Some(&self.namespace), Some(selector))
            .metadata_only()
            .all()
            .await
            .map_err(failed)
    }

    /// Fails unless the records can be listed, and this release knows the format of each.
    pub async fn check_formats(&self) -> Result<(), Fault> {
        self.survey(&format!("{PART}=head")).await?.iter().try_for_each(check_format)
    }

    /// The names of an Installation's components that have a record.
    pub async fn components(
        &self,
        namespace: &str,
        installation: &str,
    ) -> Result<Vec<String>, Fault> {
        let heads = self
            .survey(&format!(
                "{PART}=head,{INSTALLATION}={}",
                of_installation(namespace, installation)
            ))
            .await?;
        let owners =
            heads.iter().filter_map(|head| head.annotation(meta::OWNER)?.parse::<Owner>().ok());
        Ok(owners.map(|owner| owner.component).collect())
    }

    pub async fn get(&self, owner: &Owner) -> Result<Option<Record>, Fault> {
        let id = self.head_id(owner);
        let Some(head) = self.cluster.get("v1", &id).await.map_err(failed)? else {
            self.heads().remove(owner);
            return Ok(None);
        };
        check_format(&head)?;
        let record = match overflow(&head) {
            Some(digest) => self.load(owner, digest).await?,
            None => blob::unpack(&blob::contents(&head), None).ok_or_else(|| blob::damaged(&id))?,
        };
        self.note(owner, &head, &record);
        self.doubt_chunks();
        Ok(Some(record))
    }

    fn note(&self, owner: &Owner, stored: &Object, record: &Record) {
        let mut heads = self.heads();
        let head = heads.entry(owner.clone()).or_default();
        head.uid = stored.uid().to_owned();
        head.versions.push_front(stored.resource_version().to_owned());
        head.versions.truncate(8);
        head.blobs = record.blobs();
        head.blobs.extend(overflow(stored));
        head.backups = record.ledger.0.iter().filter_map(|entry| entry.backup).collect();
    }

    /// Fails if the stored record is not the one that was last recalled or committed.
    pub async fn commit(&self, owner: &Owner, record: &Record) -> Result<(), Fault> {
        let _commit = self.commits.read().await;
        let mut head = self.secret(owner, &head_name(owner), "head");
        let mut blobs = record.blobs();
        let packed = Blob::of(record);
        if packed.bytes().len() <= chunk::CHUNK_BYTES {
            head = blob::fill(head, packed.bytes());
        } else {
            self.save(owner, &packed).await?;
            head.set_annotation(OVERFLOW, &packed.digest().to_string());
            blobs.insert(packed.digest());
        }
        let expected = self.heads().get(owner).and_then(|head| head.versions.front().cloned());
        let stored = match expected {
            Some(version) => {
                head.json_mut()["metadata"]["resourceVersion"] = Value::from(version);
                self.cluster.replace(&head).await
            }
            None => self.cluster.create(&head).await,
        };
        self.note(owner, &stored.map_err(failed)?, record);

        // What a failed sweep leaves, the next one finds.
        let swept = self.heads().get(owner).is_some_and(|head| {
            head.swept_for.as_ref().is_some_and(|before| before.is_subset(&blobs))
        });
        if swept || self.sweep(owner, &blobs).await.is_ok() {
            self.heads().entry(owner.clone()).or_default().swept_for = Some(blobs);
        }
        Ok(())
    }

    /// Retires a component's record, with its snapshots and backups.
    pub async fn delete(&self, owner: &Owner) -> Result<(), Fault> {
        let _commit = self.commits.read().await;
        let uid = self.heads().get(owner).map(|head| head.uid.clone());
        if let Some(uid) = uid {
            let mut head = self.secret(owner, &head_name(owner), "head");
            head.json_mut()["metadata"]["uid"] = uid.into();
            self.cluster.delete(&head, Propagation::Background).await.map_err(failed)?;
            self.heads().remove(owner);
        }
        self.sweep(owner, &BTreeSet::new()).await
    }

    /// Deletes whatever an interrupted [`Self::delete`] left of an Installation.
    pub async fn retire(&self, namespace: &str, installation: &str) -> Result<(), Fault> {
        let chunks = self
            .survey(&format!(
                "{PART}=chunk,{INSTALLATION}={}",
                of_installation(namespace, installation)
            ))
            .await?;
        self.delete_all(chunks).await
    }

    async fn delete_all(&self, secrets: Vec<Object>) -> Result<(), Fault> {
        for secret in &secrets {
            self.cluster.delete(secret, Propagation::Background).await.map_err(failed)?;
            lock(&self.intact).remove(secret.name());
        }
        Ok(())
    }
}
