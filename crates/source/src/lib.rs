//! Turns a source into verified files: fetches, checks digests and signatures, unpacks and caches.
//!
//! Everything that arrives is treated as hostile until its digest has been checked, and as
//! oversized until it has been measured. This API is internal to Stanchion and may change in any
//! release.

mod backend;
mod content;
mod fetch_context;
mod fetcher;
mod http;
mod mirror;
mod request;
mod sharing;
mod util;
mod verify;

pub use backend::digest_of_config_map;
pub use fetcher::Fetcher;
pub use mirror::MirrorCopy;
pub use request::{Data, FetchRequest, SourceAccess};
pub use util::memory;
