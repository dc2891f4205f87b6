//! Verified downloads on disk, by digest. Any failure of the cache counts as a miss.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Read},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::SystemTime,
};

use stanchion_model::Digest;
use tokio::task::spawn_blocking;

use crate::{
    content::blob::{BlobWriter, SourceBlob},
    request::{FetchRequest, SourceAccess},
    util::{disk::DiskBudget, limits},
};

/// Starts the name of every file here, whole or partial, so that no other is ever evicted.
const PREFIX: &str = "blob-";

#[derive(Clone)]
pub struct Cache {
    folder: PathBuf,
    capacity: u64,
    /// Holds the copies that reads make.
    disk: DiskBudget,
    /// Writes run one at a time, or each would count on the same free space.
    writing: Arc<Mutex<()>>,
}

/// The part of the cache that one request may see.
pub struct CacheScope {
    cache: Cache,
    key: Digest,
}

impl Cache {
    pub fn new(folder: PathBuf, capacity: u64, disk: DiskBudget) -> Self {
        Self { folder, capacity, disk, writing: Arc::default() }
    }

    /// A hit skips the server's access check and the signature, so it needs the same credentials
    /// and keys as the download had. A hit needs the same source and version too, or a digest left
    /// over from the last version would bring back that version instead of a mismatch.
    pub fn scope(&self, request: &FetchRequest) -> CacheScope {
        let SourceAccess { credentials, ca, mirror_ca, public_keys, config_map: _ } =
            &request.access;
        let route = (&request.mirrors, request.credentials_reach_mirrors, mirror_ca);
        let what = (request.source.location(), &request.version);
        let kind = (request.source.helm.is_some(), request.source.url.is_some());
        let key = Digest::of_json(&(what, kind, route, credentials, ca, public_keys));
        CacheScope { cache: self.clone(), key }
    }

    fn write(&self, path: &Path, blob: &SourceBlob) -> io::Result<()> {
        let _writing = self.writing.lock().unwrap_or_else(PoisonError::into_inner);
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        self.evict_down_to(self.capacity.saturating_sub(on_disk(blob.size())))?;
        let mut partial = tempfile::NamedTempFile::with_prefix_in(PREFIX, &self.folder)?;
        io::copy(&mut blob.reader(), &mut partial)?;
        partial.persist(path)?;
        Ok(())
    }

    /// Keeps the most recently used.
    fn evict_down_to(&self, capacity: u64) -> io::Result<()> {
        let mut files: Vec<_> = fs::read_dir(&self.folder)?
            .flatten()
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX))
            .filter_map(|entry| {
                let metadata = entry.metadata().ok()?;
                Some((metadata.modified().ok()?, on_disk(metadata.len()), entry.path()))
            })
            .collect();
        files.sort();
        let mut kept = 0;
        for (_, size, path) in files.into_iter().rev() {
            kept += size;
            if kept > capacity
                && let Err(error) = fs::remove_file(path)
                && error.kind() != io::ErrorKind::NotFound
            {
                return Err(error);
            }
        }
        Ok(())
    }
}

impl CacheScope {
    /// The same for two requests only if each may have what the other fetched.
    pub fn key(&self) -> Digest {
        self.key
    }

    /// For layers and `metadata.yaml`. They have no signature of their own, so a pin must never
    /// find one in place of the file or manifest that was signed.
    pub fn attachments(&self) -> Self {
        Self { cache: self.cache.clone(), key: Digest::of(self.key.hex()) }
    }

    pub async fn get(&self, digest: Option<Digest>) -> Option<SourceBlob> {
        let digest = digest?;
        let path = self.path(digest);
        let writer = BlobWriter::new(self.cache.disk.empty_reservation("cache"));
        spawn_blocking(move || read(&path, writer))
            .await
            .ok()?
            .ok()
            .filter(|blob| blob.digest() == digest)
    }

    /// Call only once the blob has passed every check, its signature too.
    pub async fn put(&self, blob: &SourceBlob) {
        self.write(self.path(blob.digest()), blob.clone()).await;
    }

    /// The warning that came with a download. A hit asks no server, and must not lose it.
    pub async fn warning(&self, digest: Digest) -> Option<String> {
        let path = self.path(digest).with_extension("warning");
        let read = move || {
            let file = File::open(path)?;
            file.set_modified(SystemTime::now()).ok();
            io::read_to_string(file)
        };
        spawn_blocking(read).await.ok()?.ok()
    }

    pub async fn set_warning(&self, digest: Digest, warning: Option<String>) {
        let path = self.path(digest).with_extension("warning");
        match warning {
            Some(warning) => self.write(path, SourceBlob::of(warning)).await,
            None => drop(tokio::fs::remove_file(path).await),
        }
    }

    async fn write(&self, path: PathBuf, blob: SourceBlob) {
        let cache = self.cache.clone();
        if let Ok(Err(error)) = spawn_blocking(move || cache.write(&path, &blob)).await {
            tracing::warn!(%error, folder = %self.cache.folder.display(), "a download was not cached");
        }
    }

    fn path(&self, digest: Digest) -> PathBuf {
        self.cache.folder.join(format!("{PREFIX}{}-{}", self.key.hex(), digest.hex()))
    }
}

fn read(path: &Path, mut writer: BlobWriter) -> io::Result<SourceBlob> {
    let file = File::open(path)?;
    // On a read-only disk the bytes are still good.
    file.set_modified(SystemTime::now()).ok();
    writer.reserve(file.metadata()?.len().min(limits::DOWNLOAD))?;
    io::copy(&mut file.take(limits::DOWNLOAD), &mut writer)?;
    Ok(writer.finish())
}

/// Counting whole blocks bounds the number of files as well.
fn on_disk(size: u64) -> u64 {
    size.max(1).next_multiple_of(4096)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test]
    async fn the_least_recently_used_goes_first_and_foreign_files_stay() {
        let folder = tempfile::tempdir().unwrap();
        let foreign = folder.path().join("notes");
        fs::write(&foreign, "mine").unwrap();
        let scope = CacheScope {
            cache: Cache::new(folder.path().into(), 2 * 4096, DiskBudget::default()),
            key: Digest::of(""),
        };
        let tick = || tokio::time::sleep(Duration::from_millis(20));
        for text in ["a", "b", "c"] {
            scope.put(&SourceBlob::of(text)).await;
            tick().await;
            assert!(scope.get(Some(Digest::of("a"))).await.is_some());
            tick().await;
        }
        assert!(scope.get(Some(Digest::of("b"))).await.is_none());
        assert!(scope.get(Some(Digest::of("c"))).await.is_some());
        assert!(foreign.exists());
    }
}
