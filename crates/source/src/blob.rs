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

use crate::{job::blocking, limits, volume::Reservation};

#[derive(Clone)]
pub struct Blob {
    digest: Digest,
    size: u64,
    body: Body,
}

#[derive(Clone)]
enum Body {
    Memory(Bytes),
    Disk(Arc<OnDisk>),
}

struct OnDisk {
    /// It has no name, so nothing changes it after the check and no crash leaves it behind.
    file: File,
    _space: Reservation,
}

impl Blob {
    /// For what is in memory anyway.
    pub fn of(bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        Self { digest: Digest::of(&bytes), size: bytes.len() as u64, body: Body::Memory(bytes) }
    }

    pub fn digest(&self) -> Digest {
        self.digest
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// Reading it blocks.
    pub fn reader(&self) -> Box<dyn Read + '_> {
        match &self.body {
            Body::Memory(bytes) => Box::new(&bytes[..]),
            Body::Disk(disk) => Box::new(BufReader::new(Cursor { file: &disk.file, offset: 0 })),
        }
    }

    /// All of it in memory. For more than a document, claim room first.
    pub async fn load(&self) -> Result<Bytes, Fault> {
        let disk = match &self.body {
            Body::Memory(bytes) => return Ok(bytes.clone()),
            Body::Disk(disk) => disk.clone(),
        };
        let mut bytes = vec![0; self.size as usize];
        blocking(move || {
            disk.file.read_exact_at(&mut bytes, 0).map(|()| bytes.into()).map_err(unusable)
        })
        .await
    }
}

/// Reads a file without moving the position that its other readers share.
struct Cursor<'a> {
    file: &'a File,
    offset: u64,
}

impl Read for Cursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|count| self.offset += *count as u64)
    }
}

/// A blob that is being written.
pub struct Spool {
    hasher: Hasher,
    size: u64,
    /// All of it, until there is a file.
    start: Vec<u8>,
    file: Option<File>,
    space: Reservation,
}

impl Spool {
    pub fn new(space: Reservation) -> Self {
        Self { hasher: Hasher::default(), size: 0, start: Vec::new(), file: None, space }
    }

    /// Makes sure that the volume has room for the blob to grow to `size`.
    pub fn reserve(&mut self, size: u64) -> io::Result<()> {
        if size > limits::DOWNLOAD_IN_MEMORY { self.space.grow_to(size) } else { Ok(()) }
    }

    /// No thread is held between two chunks, however long the server takes.
    pub async fn with(mut self, chunk: Bytes) -> Result<Self, Fault> {
        blocking(move || self.write_all(&chunk).map(|()| self).map_err(unusable)).await
    }

    pub fn finish(self) -> Blob {
        let body = match self.file {
            Some(file) => Body::Disk(Arc::new(OnDisk { file, _space: self.space })),
            None => Body::Memory(self.start.into()),
        };
        Blob { digest: self.hasher.finish(), size: self.size, body }
    }
}

impl Write for Spool {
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
    use crate::volume::Volume;

    #[tokio::test]
    async fn what_outgrows_memory_moves_to_disk_and_reads_the_same() {
        for (count, is_on_disk) in [(0, false), (2, false), (100, true)] {
            let chunks = Vec::from_iter((0..count).map(|byte| Bytes::from(vec![byte; 1000])));
            let mut spool = Spool::new(Volume::default().empty_reservation("a.test"));
            for chunk in &chunks {
                spool = spool.with(chunk.clone()).await.unwrap();
            }
            let (blob, whole) = (spool.finish(), chunks.concat());
            assert_eq!(matches!(blob.body, Body::Disk(_)), is_on_disk);
            assert_eq!(blob.digest(), Digest::of(&whole));
            assert_eq!(blob.load().await.unwrap(), whole);
            for _ in 0..2 {
                assert_eq!(io::read_to_string(blob.reader()).unwrap().as_bytes(), whole);
            }
        }
    }
}
