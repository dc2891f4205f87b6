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
/// Links that lead to links, as on Linux.
pub const LINK_DEPTH: usize = 40;
/// The length of all paths that are visited to follow a package's links.
pub const LINK_PATH_BYTES: u64 = 16 * MIB;
/// What the links outside a kustomization's folder may add to it.
pub const OPTIONAL_LINKS: u64 = 16 * MIB;
pub const PATH_BYTES: usize = 1024;
/// As many as a render will search for schemas.
pub const SUBCHART_DEPTH: usize = 8;
pub const LAYERS: usize = 256;
pub const SIGNATURES: usize = 64;
pub const REDIRECTS: usize = 10;
/// Of one list of tags or referrers, which together are at most a `DOCUMENT`.
pub const PAGES: usize = 100;
/// The tags, or the manifests of an index, that are read to find one version.
pub const CANDIDATES: usize = 16;

/// A larger download goes to disk.
pub const DOWNLOAD_IN_MEMORY: u64 = 64 << 10;
/// All unpacked packages together, unless there is only one.
pub const MEMORY_BUDGET: u64 = 64 * MIB;
/// The share of that budget which a package takes until it has been measured.
pub const FIRST_PERMIT: u64 = 8 * MIB;

pub const CONNECT: Duration = Duration::from_secs(10);
pub const READ: Duration = Duration::from_secs(30);
pub const FETCH: Duration = Duration::from_secs(300);
/// The longest `Retry-After` that is obeyed in full.
pub const RETRY_AFTER: Duration = Duration::from_secs(900);
/// A request sleeps through a `Retry-After` up to this long, `SHORT_WAITS` times.
pub const SHORT_WAIT: Duration = Duration::from_secs(5);
pub const SHORT_WAITS: usize = 2;
/// How long a registry's answer about a tag serves other components too.
pub const TAG_REUSE: Duration = Duration::from_secs(10);
pub const REMEMBERED_TAGS: usize = 1024;
