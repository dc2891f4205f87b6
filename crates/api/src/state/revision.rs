//! One render of a component that a hop has applied, or is to apply.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use stanchion_model::{Digest, Version};

use crate::schema::is_default;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub number: u64,
    pub version: Version,
    /// Of the source.
    pub digest: Digest,
    /// A digest of all else that went into the render.
    #[serde(rename = "recipe")]
    pub render_digest: Digest,
    /// Names the stored [`Snapshot`](crate::snapshot::Snapshot).
    pub snapshot: Digest,
    /// A provider's Cluster API contract.
    #[serde(default, skip_serializing_if = "is_default")]
    pub contract: Option<String>,
    pub started: Timestamp,
}
