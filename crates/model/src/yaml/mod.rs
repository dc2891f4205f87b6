//! YAML and JSON, read as Kubernetes reads them.
//!
//! Kubernetes speaks YAML 1.1, where `yes` is true and `0644` is 420, so a YAML 1.2 loader would
//! install something other than what `kubectl apply` does. A library parses the syntax; what the
//! scalars mean, and how much memory a document may take, is decided here.

mod document;
mod encoding;
mod error;
mod location;
mod scalar;
mod stream;
#[cfg(test)]
mod tests;
mod tree;
mod write;

pub use document::{Document, DuplicateKey};
pub use encoding::{Encoding, decode};
pub use error::Error;
pub use location::{NodeLocation, NodeLocations, Position};
pub use stream::{Documents, documents, from_str};
pub use write::{escape_json, to_string};
