//! Cuts blobs into chunk Secrets, and puts them together again.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use stanchion_api::{Fault, meta::Owner};
use stanchion_model::{Digest, Object, ObjectId};
use tokio::task::spawn_blocking;

use super::{
    Blob, Store,
    blob::{contents, damaged, unpack, with_contents},
    handle::{lock, state_fault},
    naming::{COMPONENT_LABEL, ROLE_LABEL, blob_name, chunk_name, hash},
};
use crate::Propagation;

/// Well under the 1 MiB that a Secret may hold.
pub(super) const CHUNK_BYTES: usize = 768 * 1024;
/// Annotations: the digest of the whole, and how many chunks it has.
const DIGEST: &str = "stanchion.dev/digest";
const CHUNKS: &str = "stanchion.dev/chunks";

/// How many chunks the blob of this chunk has.
pub(super) fn chunk_count(chunk: &Object) -> Option<usize> {
    chunk.annotation(CHUNKS)?.parse().ok()
}

/// The chunks of one blob as they were read, not yet checked against its digest.
#[derive(Default)]
struct ReadChunks {
    gzip: Vec<u8>,
    /// The name and `resourceVersion` of each.
    versions: Vec<(String, String)>,
}

impl Store {
    /// The blob lasts until the next commit of a record that does not name it.
    pub async fn save(&self, owner: &Owner, blob: &Blob) -> Result<(), Fault> {
        let pieces = blob.bytes().chunks(CHUNK_BYTES);
        let (digest, chunk_count) = (blob.digest(), pieces.len());
        let mut is_damaged = false;
        for (index, bytes) in pieces.enumerate() {
            let secret = self.secret(owner, &chunk_name(owner, digest, index), "chunk");
            let mut chunk = with_contents(secret, bytes).with("immutable", true.into());
            chunk.set_annotation(DIGEST, &digest.to_string());
            chunk.set_annotation(CHUNKS, &chunk_count.to_string());
            let stored = match self.cluster.create(&chunk).await {
                Err(error) if error.is_conflict() => {
                    // Another release may have compressed the same JSON to other bytes.
                    if !is_damaged && self.read_intact(owner, digest).await?.is_some() {
                        return Ok(());
                    }
                    is_damaged = true;
                    self.overwrite(&chunk).await?
                }
                result => result.map_err(state_fault)?,
            };
            lock(&self.intact).insert(stored.name().into(), stored.resource_version().into());
        }
        Ok(())
    }

    /// A chunk is immutable, so one that differs is deleted and created again.
    async fn overwrite(&self, chunk: &Object) -> Result<Object, Fault> {
        if let Some(live) = self.cluster.get("v1", &chunk.id()).await.map_err(state_fault)? {
            if live["data"] == chunk["data"] && chunk_count(&live) == chunk_count(chunk) {
                return Ok(live);
            }
            self.cluster.delete(&live, Propagation::Background).await.map_err(state_fault)?;
        }
        self.cluster.create(chunk).await.map_err(state_fault)
    }

    /// The inner error is the chunk that is missing.
    async fn read(
        &self,
        owner: &Owner,
        digest: Digest,
    ) -> Result<Result<ReadChunks, ObjectId>, Fault> {
        let (mut chunks, mut total) = (ReadChunks::default(), 1);
        while chunks.versions.len() < total {
            let id = self.id(&chunk_name(owner, digest, chunks.versions.len()));
            let Some(chunk) = self.cluster.get("v1", &id).await.map_err(state_fault)? else {
                return Ok(Err(id));
            };
            total = chunk_count(&chunk).unwrap_or(total);
            chunks.gzip.extend(contents(&chunk));
            chunks.versions.push((id.name, chunk.resource_version().to_owned()));
        }
        Ok(Ok(chunks))
    }

    /// `None` if a chunk is missing or damaged.
    pub(super) async fn read_intact(
        &self,
        owner: &Owner,
        digest: Digest,
    ) -> Result<Option<Blob>, Fault> {
        let Ok(ReadChunks { gzip, versions }) = self.read(owner, digest).await? else {
            return Ok(None);
        };
        let blob = spawn_blocking(move || Blob::verified(gzip, digest)).await.ok().flatten();
        if blob.is_some() {
            lock(&self.intact).extend(versions);
        }
        Ok(blob)
    }

    pub async fn load<T: DeserializeOwned + Send + 'static>(
        &self,
        owner: &Owner,
        digest: Digest,
    ) -> Result<T, Fault> {
        let ReadChunks { gzip, versions } =
            self.read(owner, digest).await?.map_err(|missing| damaged(&missing))?;
        let Ok(Some(value)) = spawn_blocking(move || unpack(&gzip, Some(digest))).await else {
            return Err(damaged(&self.id(&chunk_name(owner, digest, 0))));
        };
        lock(&self.intact).extend(versions);
        Ok(value)
    }

    /// Saves a blob of one component for another too. One that `from` lacks, or has only in a
    /// damaged state, is skipped.
    pub async fn copy(&self, from: &Owner, to: &Owner, digest: Digest) -> Result<(), Fault> {
        match self.read_intact(from, digest).await? {
            Some(blob) => self.save(to, &blob).await,
            None => Ok(()),
        }
    }

    /// Deletes a component's chunks, except those of the given blobs.
    pub(super) async fn prune_chunks(
        &self,
        owner: &Owner,
        keep: &BTreeSet<Digest>,
    ) -> Result<(), Fault> {
        let mut chunks = self
            .list_metadata(&format!(
                "{ROLE_LABEL}=chunk,{COMPONENT_LABEL}={}",
                hash(owner.to_string())
            ))
            .await?;
        // By name, which unlike an annotation cannot be edited.
        let kept: Vec<_> = keep.iter().map(|digest| blob_name(owner, *digest) + ".").collect();
        chunks.retain(|chunk| !kept.iter().any(|start| chunk.name().starts_with(start)));
        self.delete_all(chunks).await
    }
}
