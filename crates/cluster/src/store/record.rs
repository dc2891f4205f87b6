//! Reads, commits and deletes a component's record.

use std::collections::BTreeSet;

use serde_json::Value;
use stanchion_api::{
    Fault, Reason,
    meta::{self, Owner},
    state::{FORMAT, Record},
};
use stanchion_model::Object;
use tokio::task::spawn_blocking;

use super::{
    Blob, Store, blob, chunk,
    handle::state_fault,
    naming::{
        FORMAT_ANNOTATION, INSTALLATION_LABEL, OVERFLOW_ANNOTATION, ROLE_LABEL, head_name,
        installation_hash, overflow_digest,
    },
};
use crate::Propagation;

fn check_format(head: &Object) -> Result<(), Fault> {
    let (id, format) = (head.id(), head.annotation(FORMAT_ANNOTATION).unwrap_or("none"));
    if format.parse::<u32>().is_ok_and(|format| format <= FORMAT) {
        return Ok(());
    }
    Err(Reason::StateUnreadable.persistent(format!(
        "{id} has the state format {format}, and this release reads up to {FORMAT}; run a newer Stanchion"
    )))
}

/// Compresses off the async threads: the record of a large component takes milliseconds.
async fn pack(record: Record) -> Result<Blob, Fault> {
    spawn_blocking(move || Blob::of(&record)).await.map_err(|_| {
        Reason::StateUnavailable.transient("compressing the record was cut short; see the log")
    })
}

impl Store {
    /// Fails unless the records can be listed, and this release knows the format of each.
    pub async fn check_formats(&self) -> Result<(), Fault> {
        self.list_metadata(&format!("{ROLE_LABEL}=head")).await?.iter().try_for_each(check_format)
    }

    /// The names of an Installation's components that have a record.
    pub async fn components(
        &self,
        namespace: &str,
        installation: &str,
    ) -> Result<Vec<String>, Fault> {
        let heads = self
            .list_metadata(&format!(
                "{ROLE_LABEL}=head,{INSTALLATION_LABEL}={}",
                installation_hash(namespace, installation)
            ))
            .await?;
        let owners =
            heads.iter().filter_map(|head| head.annotation(meta::OWNER)?.parse::<Owner>().ok());
        Ok(owners.map(|owner| owner.component).collect())
    }

    pub async fn get(&self, owner: &Owner) -> Result<Option<Record>, Fault> {
        let id = self.head_id(owner);
        let Some(head) = self.cluster.get("v1", &id).await.map_err(state_fault)? else {
            self.heads().remove(owner);
            return Ok(None);
        };
        check_format(&head)?;
        let record = match overflow_digest(&head) {
            Some(digest) => self.load(owner, digest).await?,
            None => {
                let gzip = blob::contents(&head);
                let unpacked = spawn_blocking(move || blob::unpack(&gzip, None)).await;
                unpacked.ok().flatten().ok_or_else(|| blob::damaged(&id))?
            }
        };
        self.cache_head(owner, &head, &record);
        self.recheck_all_chunks();
        Ok(Some(record))
    }

    fn cache_head(&self, owner: &Owner, stored: &Object, record: &Record) {
        let mut heads = self.heads();
        let head = heads.entry(owner.clone()).or_default();
        head.uid = stored.uid().to_owned();
        head.versions.push_front(stored.resource_version().to_owned());
        head.versions.truncate(8);
        head.blobs = record.blobs();
        head.blobs.extend(overflow_digest(stored));
        head.backups = record.ledger.0.iter().filter_map(|entry| entry.backup).collect();
    }

    /// Fails if the stored record is not the one that was last read or committed.
    pub async fn commit(&self, owner: &Owner, record: &Record) -> Result<(), Fault> {
        let _commit = self.commits.read().await;
        let mut head = self.secret(owner, &head_name(owner), "head");
        let mut blobs = record.blobs();
        let packed = pack(record.clone()).await?;
        if packed.bytes().len() <= chunk::CHUNK_BYTES {
            head = blob::with_contents(head, packed.bytes());
        } else {
            self.save(owner, &packed).await?;
            head.set_annotation(OVERFLOW_ANNOTATION, &packed.digest().to_string());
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
        self.cache_head(owner, &stored.map_err(state_fault)?, record);

        // If deleting the unused chunks fails, the next commit tries again.
        let is_pruned = self.heads().get(owner).is_some_and(|head| {
            head.pruned_for.as_ref().is_some_and(|before| before.is_subset(&blobs))
        });
        if is_pruned || self.prune_chunks(owner, &blobs).await.is_ok() {
            self.heads().entry(owner.clone()).or_default().pruned_for = Some(blobs);
        }
        Ok(())
    }

    /// Deletes a component's record, with its snapshots and backups.
    pub async fn delete(&self, owner: &Owner) -> Result<(), Fault> {
        let _commit = self.commits.read().await;
        let uid = self.heads().get(owner).map(|head| head.uid.clone());
        if let Some(uid) = uid {
            let mut head = self.secret(owner, &head_name(owner), "head");
            head.json_mut()["metadata"]["uid"] = uid.into();
            self.cluster.delete(&head, Propagation::Background).await.map_err(state_fault)?;
            self.heads().remove(owner);
        }
        self.prune_chunks(owner, &BTreeSet::new()).await
    }

    /// Deletes whatever an interrupted [`Self::delete`] left of an Installation.
    pub async fn delete_leftover_chunks(
        &self,
        namespace: &str,
        installation: &str,
    ) -> Result<(), Fault> {
        let chunks = self
            .list_metadata(&format!(
                "{ROLE_LABEL}=chunk,{INSTALLATION_LABEL}={}",
                installation_hash(namespace, installation)
            ))
            .await?;
        self.delete_all(chunks).await
    }
}
