//! Bytes with the digest that they really have. All but the smallest lie on disk, so that a
//! download takes next to no memory, however large or slow it is.

use std::{
    env,
    fs::File,
    io::{self, BufReader, Read, Write},
    os::unix::fs::FileExt,
    sync::Arc,
};

use bytes::Bytes;
use stanchion_api::{Fault, Reason};
use stanchion_model::{Digest, Hasher};

use crate::util::{blocking, disk::DiskReservation, limits};

#[derive(Clone)]
pub struct SourceBlob {
    digest: Digest,
    size: u64,
    storage: BlobStorage,
}

#[derive(Clone)]
enum BlobStorage {
    Memory(Bytes),
    Disk(Arc<SpooledFile>),
}

struct SpooledFile {
    /// The file has no name, so nothing changes it after the check and no crash leaves it behind.
    file: File,
    _space: DiskReservation,
}

impl SourceBlob {
    /// For what is in memory anyway.
    pub fn of(bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        Self {
            digest: Digest::of(&bytes),
            size: bytes.len() as u64,
            storage: BlobStorage::Memory(bytes),
        }
    }

    pub fn digest(&self) -> Digest {
        self.digest
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// Reads from the result block the thread.
    pub fn reader(&self) -> Box<dyn Read + '_> {
        match &self.storage {
            BlobStorage::Memory(bytes) => Box::new(&bytes[..]),
            BlobStorage::Disk(disk) => {
                Box::new(BufReader::new(FileCursor { file: &disk.file, offset: 0 }))
            }
        }
    }

    /// The whole blob in memory. For more than a document, acquire a memory permit first.
    pub async fn load(&self) -> Result<Bytes, Fault> {
        let disk = match &self.storage {
            BlobStorage::Memory(bytes) => return Ok(bytes.clone()),
            BlobStorage::Disk(disk) => disk.clone(),
        };
        let mut bytes = vec![0; self.size as usize];
        blocking(move || {
            disk.file.read_exact_at(&mut bytes, 0).map(|()| bytes.into()).map_err(unusable)
        })
        .await
    }
}

/// Reads a file without moving the position that its other readers share.
struct FileCursor<'a> {
    file: &'a File,
    offset: u64,
}

impl Read for FileCursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|count| self.offset += *count as u64)
    }
}

/// A blob that is being written.
pub struct BlobWriter {
    hasher: Hasher,
    size: u64,
    /// All bytes so far, until they are moved to `file`.
    start: Vec<u8>,
    file: Option<File>,
    space: DiskReservation,
}

impl BlobWriter {
    pub fn new(space: DiskReservation) -> Self {
        Self { hasher: Hasher::default(), size: 0, start: Vec::new(), file: None, space }
    }

    /// Makes sure that the disk budget has room for the blob to grow to `size`.
    pub fn reserve(&mut self, size: u64) -> io::Result<()> {
        if size > limits::DOWNLOAD_IN_MEMORY { self.space.grow_to(size) } else { Ok(()) }
    }

    /// No thread is held between two chunks, however long the server takes.
    pub async fn with(mut self, chunk: Bytes) -> Result<Self, Fault> {
        blocking(move || self.write_all(&chunk).map(|()| self).map_err(unusable)).await
    }

    pub fn finish(self) -> SourceBlob {
        let storage = match self.file {
            Some(file) => BlobStorage::Disk(Arc::new(SpooledFile { file, _space: self.space })),
            None => BlobStorage::Memory(self.start.into()),
        };
        SourceBlob { digest: self.hasher.finish(), size: self.size, storage }
    }
}

impl Write for BlobWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.size += bytes.len() as u64;
        self.reserve(self.size)?;
        if self.file.is_none() && self.size > limits::DOWNLOAD_IN_MEMORY {
            self.file.insert(tempfile::tempfile()?).write_all(&std::mem::take(&mut self.start))?;
        }
        match &mut self.file {
            Some(file) => file.write_all(bytes)?,
            None => self.start.extend(bytes),
        }
        self.hasher.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn unusable(error: io::Error) -> Fault {
    Reason::SourceUnavailable.persistent(format!(
        "cannot keep a download in {}: {error}; make it writable and give it room",
        env::temp_dir().display()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::util::disk::DiskBudget;

    #[tokio::test]
    async fn what_outgrows_memory_moves_to_disk_and_reads_the_same() {
        for (count, is_on_disk) in [(0, false), (2, false), (100, true)] {
            let chunks = Vec::from_iter((0..count).map(|byte| Bytes::from(vec![byte; 1000])));
            let mut writer = BlobWriter::new(DiskBudget::default().empty_reservation("a.test"));
            for chunk in &chunks {
                writer = writer.with(chunk.clone()).await.unwrap();
            }
            let (blob, whole) = (writer.finish(), chunks.concat());
            assert_eq!(matches!(blob.storage, BlobStorage::Disk(_)), is_on_disk);
            assert_eq!(blob.digest(), Digest::of(&whole));
            assert_eq!(blob.load().await.unwrap(), whole);
            for _ in 0..2 {
                assert_eq!(io::read_to_string(blob.reader()).unwrap().as_bytes(), whole);
            }
        }
    }
}
