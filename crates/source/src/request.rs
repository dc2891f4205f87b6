//! What to fetch, and the means to reach it.

use std::collections::BTreeMap;

use stanchion_api::{Mirror, Source};
use stanchion_model::{Digest, Version};

/// The decoded keys of a Secret or ConfigMap.
pub type Data = BTreeMap<String, Vec<u8>>;

/// The contents of the objects that a source refers to. Not `Debug`, as it holds secrets.
#[derive(Clone, Default)]
pub struct SourceAccess {
    pub credentials: Option<Data>,
    pub ca: Option<Data>,
    /// The Installation's CA, which may be a tenant's, and so is trusted only for mirrors.
    pub mirror_ca: Option<Data>,
    pub public_keys: Option<Data>,
    pub config_map: Option<Data>,
}

#[derive(Clone)]
pub struct FetchRequest {
    /// With `{version}` filled in.
    pub source: Source,
    pub version: Version,
    /// Declared, or pinned on first use.
    pub digest: Option<Digest>,
    pub mirrors: Vec<Mirror>,
    /// False where the mirrors are a tenant's and the credentials are the operator's.
    pub credentials_reach_mirrors: bool,
    pub access: SourceAccess,
    /// Also get a Cluster API provider's `metadata.yaml`.
    pub with_metadata: bool,
    /// The pin of that `metadata.yaml`.
    pub metadata_digest: Option<Digest>,
}
