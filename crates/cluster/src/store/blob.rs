//! JSON of any size, compressed and cut into Secrets, under its digest.

use std::{
    collections::BTreeSet,
    io::{self, BufWriter, Read, Write},
};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;
use stanchion_api::{Fault, Reason, mark::Owner};
use stanchion_model::{Digest, Hasher, Object, ObjectId};

use super::{COMPONENT, PART, Store, failed, hash, head_name};

/// Well under the 1 MiB that a Secret may hold.
pub(super) const CHUNK_BYTES: usize = 768 * 1024;
/// Annotations: the digest of the whole, and how many chunks it has.
const DIGEST: &str = "stanchion.dev/digest";
const CHUNKS: &str = "stanchion.dev/chunks";

/// A value, ready to store.
pub struct Blob {
    digest: Digest,
    gzip: Vec<u8>,
}

/// Makes a [`Blob`] of JSON that comes in pieces, and keeps none of it uncompressed.
pub struct Packer {
    hasher: Hasher,
    gzip: GzEncoder<Vec<u8>>,
}

impl Default for Packer {
    fn default() -> Self {
        Self { hasher: Hasher::default(), gzip: GzEncoder::new(Vec::new(), Compression::new(3)) }
    }
}

impl Write for Packer {
    fn write(&mut self, json: &[u8]) -> io::Result<usize> {
        self.hasher.write_all(json)?;
        self.gzip.write_all(json)?;
        Ok(json.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Packer {
    pub fn add(&mut self, json: &str) {
        self.write_all(json.as_bytes()).expect("memory can be written");
    }

    /// The least that the blob will take.
    pub fn size(&self) -> usize {
        self.gzip.get_ref().len()
    }

    pub fn finish(self) -> Blob {
        Blob {
            digest: self.hasher.finish(),
            gzip: self.gzip.finish().expect("memory can be written"),
        }
    }
}

impl Blob {
    /// # Panics
    /// If the value has no JSON form.
    pub fn of(value: &impl Serialize) -> Self {
        let mut packer = Packer::default();
        // The compressor is slow on the serialiser's many small writes.
        let mut buffer = BufWriter::new(&mut packer);
        serde_json::to_writer(&mut buffer, value).expect("what is stored is JSON");
        drop(buffer);
        packer.finish()
    }

    /// Of the JSON, so that it does not depend on the compressor.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    pub fn bytes(&self) -> &[u8] {
        &self.gzip
    }
}

pub(super) fn fill(secret: Object, bytes: &[u8]) -> Object {
    secret.with("data", json!({"json.gz": BASE64_STANDARD.encode(bytes)}))
}

pub(super) fn contents(secret: &Object) -> Vec<u8> {
    BASE64_STANDARD.decode(secret.text("/data/json.gz").unwrap_or_default()).unwrap_or_default()
}

pub(super) fn unpack<T: DeserializeOwned>(gzip: &[u8], digest: Option<Digest>) -> Option<T> {
    let mut json = Vec::new();
    GzDecoder::new(gzip).read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json)
        .ok()
        .filter(|_| digest.is_none_or(|digest| digest == Digest::of(&json)))
}

pub(super) fn damaged(id: &ObjectId) -> Fault {
    Reason::StateUnreadable.lasting(format!(
        "{id} is missing or damaged; restore it, or delete this component's state Secrets and set adopt: true and adoptedVersion"
    ))
}

fn chunk_name(owner: &Owner, digest: Digest, index: usize) -> String {
    format!("{}.{}.{index}", head_name(owner), digest.short(20))
}

impl Store {
    /// The blob lasts until the next commit of a record that does not name it.
    pub async fn save(&self, owner: &Owner, blob: &Blob) -> Result<(), Fault> {
        let chunks = blob.gzip.chunks(CHUNK_BYTES);
        let count = chunks.len();
        for (index, bytes) in chunks.enumerate() {
            let mut chunk =
                fill(self.secret(owner, &chunk_name(owner, blob.digest, index), "chunk"), bytes)
                    .with("immutable", true.into());
            chunk.set_annotation(DIGEST, &blob.digest.to_string());
            chunk.set_annotation(CHUNKS, &count.to_string());
            match self.cluster.create(&chunk).await {
                Err(error) if !error.is_conflict() => return Err(failed(error)),
                _ => {}
            }
        }
        Ok(())
    }

    /// The compressed bytes of a blob, or the chunk that is missing.
    async fn read(
        &self,
        owner: &Owner,
        digest: Digest,
    ) -> Result<Result<Vec<u8>, ObjectId>, Fault> {
        let (mut gzip, mut index, mut count) = (Vec::new(), 0, 1);
        while index < count {
            let id = self.id(&chunk_name(owner, digest, index));
            let Some(chunk) = self.cluster.get("v1", &id).await.map_err(failed)? else {
                return Ok(Err(id));
            };
            count = chunk.annotation(CHUNKS).and_then(|count| count.parse().ok()).unwrap_or(count);
            gzip.extend(contents(&chunk));
            index += 1;
        }
        Ok(Ok(gzip))
    }

    pub async fn load<T: DeserializeOwned + Send + 'static>(
        &self,
        owner: &Owner,
        digest: Digest,
    ) -> Result<T, Fault> {
        let gzip = self.read(owner, digest).await?.map_err(|missing| damaged(&missing))?;
        let unpacked = tokio::task::spawn_blocking(move || unpack(&gzip, Some(digest))).await;
        unpacked.ok().flatten().ok_or_else(|| damaged(&self.id(&chunk_name(owner, digest, 0))))
    }

    /// Saves a blob of one component for another too. A blob that `from` lacks is passed over.
    pub async fn copy(&self, from: &Owner, to: &Owner, digest: Digest) -> Result<(), Fault> {
        match self.read(from, digest).await? {
            Ok(gzip) => self.save(to, &Blob { digest, gzip }).await,
            Err(_) => Ok(()),
        }
    }

    /// Deletes a component's chunks, but for those of the given blobs.
    pub(super) async fn sweep(&self, owner: &Owner, keep: &BTreeSet<Digest>) -> Result<(), Fault> {
        let mut chunks =
            self.survey(&format!("{PART}=chunk,{COMPONENT}={}", hash(owner.to_string()))).await?;
        chunks.retain(|chunk| {
            chunk
                .annotation(DIGEST)
                .and_then(|digest| digest.parse().ok())
                .is_none_or(|digest| !keep.contains(&digest))
        });
        self.delete_all(chunks).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blob_is_the_same_whole_or_in_pieces() {
        let value = json!([{"a": 1}, "x".repeat(100_000)]);
        let mut packer = Packer::default();
        value.to_string().split_inclusive(',').for_each(|piece| packer.add(piece));
        for blob in [packer.finish(), Blob::of(&value)] {
            assert_eq!(blob.digest(), Digest::of_json(&value));
            assert_eq!(unpack(blob.bytes(), Some(blob.digest())), Some(value.clone()));
        }
    }
}
