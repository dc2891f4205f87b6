//! What a source yields: verified bytes, told apart by their content.

use std::{collections::BTreeMap, fmt};

use crate::Digest;

/// Files by their relative path, which has no `..` and no leading slash.
pub type Files = BTreeMap<String, Vec<u8>>;

pub struct Package {
    /// Of the file or chart archive; for OCI, of the manifest.
    pub digest: Digest,
    pub content: Content,
    /// The `metadata.yaml` beside a Cluster API provider's components.
    pub metadata: Option<Vec<u8>>,
    /// What is wrong with the source, although its bytes passed every check.
    pub warning: Option<String>,
    /// The package's share of the memory budget. Other fetches may wait until it is dropped.
    pub permit: Option<Box<dyn Send + Sync>>,
}

pub enum Content {
    /// A chart, with `Chart.yaml` at the top.
    Chart(Files),
    /// A tree of files, and the folder in it that holds the kustomization (empty for the top).
    Kustomization { files: Files, root: String },
    /// YAML or JSON files, in the order of their names.
    Manifests(Files),
}

impl fmt::Debug for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Package({})", self.digest)
    }
}
