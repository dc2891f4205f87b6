//! What a render is made from.

use secrecy::SecretString;
use stanchion_api::{Provider, snapshot::Inputs};
use stanchion_model::{Version, package::Package};

pub struct RenderInput {
    pub package: Package,
    pub version: Version,
    pub namespace: String,
    pub release_name: String,
    pub is_upgrade: bool,
    pub inputs: Inputs,
    pub provider: Option<Provider>,
    /// The contents of a kubeconfig, for Helm's `lookup` and capabilities. `None` renders offline.
    pub kubeconfig: Option<SecretString>,
}
