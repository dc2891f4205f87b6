//! What every kind of source works with, and what it hands back.

use std::sync::{Arc, Mutex, PoisonError};

use stanchion_api::{Fault, Reason};
use stanchion_model::Digest;

use crate::{Copy, FetchRequest, cache::Scope, cosign::Keys, net::Http, room::Room, tree::Part};

/// One fetch.
pub struct Job<'a> {
    pub request: &'a FetchRequest,
    /// The source, as messages may name it.
    pub name: String,
    pub http: Http,
    pub cache: Scope,
    pub room: Arc<Room>,
    /// Present if a signature is required.
    pub keys: Option<Keys>,
    /// Present if what is downloaded is to be kept, for a mirror.
    pub copy: Option<Mutex<Copy>>,
}

/// A source's bytes: verified, not yet unpacked.
pub struct Download {
    pub digest: Digest,
    pub parts: Vec<Part>,
}

impl Job<'_> {
    pub fn keep(&self, add: impl FnOnce(&mut Copy)) {
        if let Some(copy) = &self.copy {
            add(&mut copy.lock().unwrap_or_else(PoisonError::into_inner));
        }
    }

    /// Whether the bytes will be checked, so that they may travel over plain HTTP.
    pub fn is_pinned(&self) -> bool {
        self.request.digest.is_some()
    }

    pub fn check_pin(&self, found: Digest) -> Result<(), Fault> {
        match self.request.digest {
            Some(pinned) if pinned != found => Err(Reason::DigestMismatch.terminal(format!(
                "{} has the digest {found}, but version {} is pinned to {pinned}; \
                 if `digest` is left over from another version, `stanchion lock --update` replaces it; \
                 if the bytes changed and you trust them, set `digest` to theirs to accept them",
                self.name, self.request.version
            ))),
            _ => Ok(()),
        }
    }
}

pub fn check_metadata(job: &Job<'_>, found: Digest) -> Result<(), Fault> {
    match job.request.metadata_digest {
        Some(pinned) if pinned != found => Err(Reason::DigestMismatch.terminal(format!(
            "the metadata.yaml of {} has the digest {found}, but was pinned to {pinned}; \
             restore that file, or ask for another version",
            job.name
        ))),
        _ => Ok(()),
    }
}

/// Runs work that would hold up the async threads. A panic in a parser ends only this fetch.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Fault> + Send + 'static,
) -> Result<T, Fault> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|_| {
        Err(Reason::SourceUnavailable.persistent("reading the source was cut short; see the log"))
    })
}
