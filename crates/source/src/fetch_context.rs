//! What every backend is given for one fetch, and what it returns.

use std::sync::{Arc, Mutex, PoisonError};

use stanchion_api::{Fault, Reason};
use stanchion_model::Digest;

use crate::{
    content::{cache::CacheScope, tree::SourceFile},
    http::HttpClient,
    mirror::MirrorCopy,
    request::FetchRequest,
    sharing::recent_tags::RecentTag,
    util::budget::MemoryBudget,
    verify::cosign::PublicKeys,
};

/// The request, clients and limits of one fetch.
pub struct FetchContext<'a> {
    pub request: &'a FetchRequest,
    /// The source, as messages may name it.
    pub name: String,
    pub http: HttpClient,
    pub cache: CacheScope,
    pub recent_tag: RecentTag,
    pub memory_budget: Arc<MemoryBudget>,
    /// Present if a signature is required.
    pub keys: Option<PublicKeys>,
    /// Present if what is downloaded is to be kept, for a mirror.
    pub copy: Option<Mutex<MirrorCopy>>,
}

/// A source's bytes: verified, not yet unpacked.
#[derive(Clone)]
pub struct Download {
    pub digest: Digest,
    pub parts: Vec<SourceFile>,
    pub warning: Option<String>,
}

impl FetchContext<'_> {
    /// Adds to the mirror copy, if one is being made.
    pub fn add_to_mirror(&self, add: impl FnOnce(&mut MirrorCopy)) {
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

    pub fn check_metadata(&self, found: Digest) -> Result<(), Fault> {
        match self.request.metadata_digest {
            Some(pinned) if pinned != found => Err(Reason::DigestMismatch.terminal(format!(
                "the metadata.yaml of {} has the digest {found}, but was pinned to {pinned}; \
             restore that file, or ask for another version",
                self.name
            ))),
            _ => Ok(()),
        }
    }
}
