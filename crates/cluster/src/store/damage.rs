//! Finds the blobs that a record names and that someone else has deleted or damaged.
//!
//! A watch event for a chunk costs a request only if a record names the chunk and its
//! `resourceVersion` is not the one that this store wrote or read. So the store's own writes cost none.

use std::{collections::HashMap, mem};

use stanchion_api::{Fault, meta::Owner};
use stanchion_model::{Digest, Object, ObjectId};

use super::{
    Blob, Store,
    chunk::chunk_count,
    handle::{PendingChecks, lock, state_fault},
    naming::{ROLE_LABEL, blob_name, chunk_name},
};

/// A blob of a component's record, with a chunk that is missing or damaged.
#[derive(Clone, Debug)]
pub struct Damage {
    pub owner: Owner,
    pub digest: Digest,
    pub is_backup: bool,
}

impl Damage {
    /// The names of its Secrets, as a pattern.
    pub fn secrets(&self) -> String {
        blob_name(&self.owner, self.digest) + ".*"
    }
}

pub enum RepairOutcome {
    Rewritten,
    /// The record still names the blob, and there was nothing to write it from.
    Impossible,
    /// The record has dropped the blob, or someone else has changed or deleted the record.
    Needless,
}

impl Store {
    /// Takes a watch event of any Secret. `version` is `None` if it was deleted.
    pub fn on_secret_event(&self, secret: &ObjectId, version: Option<&str>) {
        if secret.namespace.as_ref() == Some(&self.namespace) && secret.name.starts_with("state.") {
            lock(&self.pending_checks)
                .changed
                .insert(secret.name.clone(), version.map(str::to_owned));
            self.check_is_due.notify_one();
        }
    }

    /// Makes the next check list all chunks, as watch events may have been missed.
    pub fn recheck_all_chunks(&self) {
        lock(&self.pending_checks).everything = true;
        self.check_is_due.notify_one();
    }

    /// Returns once [`Self::find_damage`] has something to look at.
    pub async fn chunks_changed(&self) {
        self.check_is_due.notified().await;
    }

    /// Checks what has changed since the last call. After an error, the next call checks everything.
    pub async fn find_damage(&self) -> Result<Vec<Damage>, Fault> {
        let pending_checks = mem::take(&mut *lock(&self.pending_checks));
        self.check(pending_checks).await.inspect_err(|_| self.recheck_all_chunks())
    }

    async fn check(&self, pending_checks: PendingChecks) -> Result<Vec<Damage>, Fault> {
        // Taken before the listing, which then cannot be older than any of their chunks.
        let mut named = self.named_blobs();
        let mut suspects = Vec::new();
        for (name, version) in &pending_checks.changed {
            let is_echo = version.is_some() && lock(&self.intact).get(name) == version.as_ref();
            if !is_echo && let Some((blob, _index)) = name.rsplit_once('.') {
                suspects.extend(named.remove(blob));
            }
        }
        if pending_checks.everything && !named.is_empty() {
            let listed = self.list_metadata(&format!("{ROLE_LABEL}=chunk")).await?;
            let listed = listed.iter().map(|chunk| (chunk.name(), chunk)).collect();
            suspects.extend(named.into_values().filter(|blob| !self.seems_intact(blob, &listed)));
        }
        let mut found = Vec::new();
        for suspect in suspects {
            if self.read_intact(&suspect.owner, suspect.digest).await?.is_none() {
                found.push(suspect);
            }
        }
        Ok(found)
    }

    /// Every blob that a record names, by [`blob_name`], as it would be reported if damaged.
    fn named_blobs(&self) -> HashMap<String, Damage> {
        let mut named = HashMap::new();
        for (owner, head) in self.heads().iter() {
            for &digest in &head.blobs {
                let is_backup = head.backups.contains(&digest);
                let blob = Damage { owner: owner.clone(), digest, is_backup };
                named.insert(blob_name(owner, digest), blob);
            }
        }
        named
    }

    /// Judges by metadata. A backup is read once in any case; a snapshot that this process has not
    /// read is taken on trust, or each start would download the history of every component.
    fn seems_intact(&self, blob: &Damage, listed: &HashMap<&str, &Object>) -> bool {
        let chunk = |index| listed.get(&*chunk_name(&blob.owner, blob.digest, index));
        let total = chunk(0).and_then(|first| chunk_count(first)).unwrap_or(1);
        let mut intact = lock(&self.intact);
        (0..total.max(1)).all(|index| {
            let Some(chunk) = chunk(index) else { return false };
            let version = chunk.resource_version();
            if !blob.is_backup {
                intact.entry(chunk.name().to_owned()).or_insert_with(|| version.to_owned());
            }
            intact.get(chunk.name()).is_some_and(|known| known == version)
        })
    }

    /// Writes a damaged blob again from `copy`, if there is one and the record still needs it.
    pub async fn repair(
        &self,
        damage: &Damage,
        copy: Option<&Blob>,
    ) -> Result<RepairOutcome, Fault> {
        let Damage { owner, digest, .. } = damage;
        let _no_commits = self.commits.write().await;
        let version = match self.heads().get(owner) {
            Some(head) if head.blobs.contains(digest) => head.versions.front().cloned(),
            _ => return Ok(RepairOutcome::Needless),
        };
        // Whoever deletes all of a component's state Secrets must not see some of them return.
        let head =
            self.cluster.get_metadata("v1", &self.head_id(owner)).await.map_err(state_fault)?;
        if head.as_ref().map(Object::resource_version) != version.as_deref() {
            return Ok(RepairOutcome::Needless);
        }
        match copy {
            Some(blob) if blob.digest() == *digest => {
                self.save(owner, blob).await.map(|()| RepairOutcome::Rewritten)
            }
            _ => Ok(RepairOutcome::Impossible),
        }
    }
}
