//! Reads an Installation and all that it refers to, as the ServiceAccount that it acts as.
//!
//! `installation` is the same with a cluster and without; `connected` adds what needs one.

mod component;
mod connected;
mod installation;
mod references;

pub use component::vet;
pub use connected::{ConnectedInstallation, Resolution, ResolveOutcome, connect, resolve};
pub(crate) use installation::resolve_offline;
pub use installation::{generation, instructions};
pub use references::{ReferenceReader, ReferenceVersion, ReferenceVersions};
