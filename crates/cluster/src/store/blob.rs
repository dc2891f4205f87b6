//! A value as it is stored: compressed JSON, known by its digest.

use std::io::{self, BufWriter, Read, Write};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;
use stanchion_api::{Fault, Reason};
use stanchion_model::{Digest, Hasher, Object, ObjectId};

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

    /// Stored bytes, if they are those of `digest`.
    pub(super) fn verified(gzip: Vec<u8>, digest: Digest) -> Option<Self> {
        let mut hasher = Hasher::default();
        io::copy(&mut GzDecoder::new(&gzip[..]), &mut hasher).ok()?;
        (hasher.finish() == digest).then_some(Self { digest, gzip })
    }

    /// Of the JSON, so that it does not depend on the compressor.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    pub fn bytes(&self) -> &[u8] {
        &self.gzip
    }
}

pub(super) fn with_contents(secret: Object, bytes: &[u8]) -> Object {
    secret.with("data", json!({"json.gz": BASE64_STANDARD.encode(bytes)}))
}

pub(super) fn contents(secret: &Object) -> Vec<u8> {
    BASE64_STANDARD.decode(secret.text("/data/json.gz").unwrap_or_default()).unwrap_or_default()
}

pub(super) fn unpack<T: DeserializeOwned>(gzip: &[u8], digest: Option<Digest>) -> Option<T> {
    let mut json = Vec::new();
    GzDecoder::new(gzip).read_to_end(&mut json).ok()?;
    if digest.is_some_and(|digest| digest != Digest::of(&json)) {
        return None;
    }
    serde_json::from_slice(&json).ok()
}

pub(super) fn damaged(id: &ObjectId) -> Fault {
    Reason::StateUnreadable.persistent(format!(
        "{id} is missing or damaged; restore it, or delete this component's state Secrets and set adopt: true and adoptedVersion"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blob_is_the_same_whole_or_in_pieces() {
        let value = json!([{"a": 1}, "x".repeat(100_000)]);
        let mut packer = Packer::default();
        for piece in value.to_string().split_inclusive(',') {
            packer.add(piece);
        }
        for blob in [packer.finish(), Blob::of(&value)] {
            assert_eq!(blob.digest(), Digest::of_json(&value));
            assert_eq!(unpack(blob.bytes(), Some(blob.digest())), Some(value.clone()));
        }
    }
}
