//! The vocabulary that every other crate shares: versions, digests, objects and YAML.
//!
//! Nothing here does I/O or reads a clock. This API is internal to Stanchion and may change in any
//! release.

mod address;
mod backoff;
mod constraint;
pub mod crd;
mod digest;
mod duration;
pub mod expression;
mod id;
mod object;
pub mod package;
mod redact;
mod selector;
mod text;
pub mod tls;
pub mod values;
mod version;
pub mod yaml;

pub use address::{ReservedHost, reserved_host};
pub use backoff::Backoff;
pub use constraint::{Constraint, InvalidConstraint};
pub use digest::{Digest, Hasher, InvalidDigest};
pub use duration::{Duration, InvalidDuration};
pub use id::{GroupKind, ObjectId};
pub use object::{InvalidObject, Manifest, Object};
pub use redact::Redactor;
pub use selector::{InvalidSelector, Selector};
pub use text::{abridge, enumerate};
pub use version::{InvalidVersion, Version};
