//! Keeps the state records, in Secrets of the operator's namespace.
//!
//! A component has one head Secret, which holds its record, and immutable chunk Secrets, which
//! hold its snapshots and backups under their digests. Chunks are written first, so the one
//! compare-and-swap write of the head commits everything or nothing.

mod blob;
mod chunk;
mod damage;
mod handle;
mod naming;
mod record;

pub use blob::{Blob, Packer};
pub use damage::{Damage, RepairOutcome};
pub use handle::Store;
