//! The names, labels and annotations of the state Secrets.

use stanchion_api::meta::Owner;
use stanchion_model::{Digest, Object};

pub(super) const SECRET_TYPE: &str = "stanchion.dev/state";
/// Label: `head` or `chunk`.
pub(super) const ROLE_LABEL: &str = "stanchion.dev/state";
/// Labels: hashes of the names, which may be too long for a label.
pub(super) const INSTALLATION_LABEL: &str = "stanchion.dev/installation-hash";
pub(super) const COMPONENT_LABEL: &str = "stanchion.dev/component-hash";
pub(super) const FORMAT_ANNOTATION: &str = "stanchion.dev/format";
/// Annotation: the digest of a record that is too large for its head, and is kept in chunks.
pub(super) const OVERFLOW_ANNOTATION: &str = "stanchion.dev/record";

/// The digest of a head's record, if that is kept in chunks.
pub(super) fn overflow_digest(head: &Object) -> Option<Digest> {
    head.annotation(OVERFLOW_ANNOTATION)?.parse().ok()
}

pub(super) fn hash(text: impl AsRef<[u8]>) -> String {
    Digest::of(text).short(20)
}

pub(super) fn head_name(owner: &Owner) -> String {
    format!("state.{}.{}", owner.component, hash(owner.to_string()))
}

pub(super) fn installation_hash(namespace: &str, name: &str) -> String {
    hash(format!("{namespace}/{name}"))
}

/// What the names of a blob's chunks start with.
pub(super) fn blob_name(owner: &Owner, digest: Digest) -> String {
    format!("{}.{}", head_name(owner), digest.short(20))
}

pub(super) fn chunk_name(owner: &Owner, digest: Digest, index: usize) -> String {
    format!("{}.{index}", blob_name(owner, digest))
}
