//! Turns a source into verified files: fetches, checks digests and signatures, unpacks and caches.
//!
//! Everything that arrives is treated as hostile until its digest has been checked, and as
//! oversized until it has been measured. This API is internal to Stanchion and may change in any
//! release.

mod archive;
mod blob;
mod cache;
mod config_map;
mod copy;
mod cosign;
mod credentials;
mod fetcher;
mod file;
mod helm;
mod job;
mod limits;
pub mod memory;
mod nearest;
mod net;
mod oci;
mod place;
mod request;
mod room;
mod tree;
mod volume;

pub use config_map::digest_of_config_map;
pub use copy::Copy;
pub use fetcher::Fetcher;
pub use request::{Access, Data, FetchRequest};
