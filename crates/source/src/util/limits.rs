//! Every bound on what a source may cost.

use std::time::Duration;

pub const MIB: u64 = 1 << 20;

/// A file, an index, or all the layers of an artifact.
pub const DOWNLOAD: u64 = 64 * MIB;
/// An OCI manifest, a signature, a token, a list of tags or a `metadata.yaml`.
pub const DOCUMENT: u64 = 4 * MIB;
pub const UNPACKED: u64 = 256 * MIB;
pub const CACHE: u64 = 256 * MIB;
/// All downloads on disk together. With the cache and the renders' files, this fits the pod's 2 GiB.
pub const DISK_BUDGET: u64 = 640 * MIB;

pub const FILES: usize = 100_000;
pub const PATH_BYTES: usize = 1024;
/// As many as a render will search for schemas.
pub const SUBCHART_DEPTH: usize = 8;
pub const LAYERS: usize = 256;
pub const SIGNATURES: usize = 64;
pub const REDIRECTS: usize = 10;

/// A larger download goes to disk.
pub const DOWNLOAD_IN_MEMORY: u64 = 64 << 10;
/// All unpacked packages together, unless there is only one.
pub const MEMORY_BUDGET: u64 = 64 * MIB;
/// The share of that budget which a package takes until it has been measured.
pub const FIRST_PERMIT: u64 = 8 * MIB;

pub const CONNECT: Duration = Duration::from_secs(10);
pub const READ: Duration = Duration::from_secs(30);
pub const FETCH: Duration = Duration::from_secs(300);
