//! The entries of a kubeconfig. They hold secrets, so none is `Debug`.

use std::{collections::BTreeMap, path::PathBuf};

use serde::Deserialize;
use serde_json::Value;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct ContextEntry {
    pub cluster: String,
    pub user: String,
    pub namespace: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(crate) struct ClusterEntry {
    pub server: String,
    pub certificate_authority: Option<PathBuf>,
    pub certificate_authority_data: Option<String>,
    pub tls_server_name: Option<String>,
    pub insecure_skip_tls_verify: bool,
    pub proxy_url: Option<String>,
    pub disable_compression: bool,
    pub extensions: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(crate) struct UserEntry {
    pub token: Option<String>,
    #[serde(rename = "tokenFile")]
    pub token_file: Option<PathBuf>,
    pub username: Option<String>,
    pub password: Option<String>,
    pub client_certificate: Option<PathBuf>,
    pub client_certificate_data: Option<String>,
    pub client_key: Option<PathBuf>,
    pub client_key_data: Option<String>,
    pub auth_provider: Option<AuthProvider>,
    pub exec: Option<ExecConfig>,
    #[serde(rename = "as")]
    pub as_user: Option<String>,
    pub as_uid: Option<String>,
    pub as_groups: Vec<String>,
    pub as_user_extra: BTreeMap<String, Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct AuthProvider {
    pub name: String,
    pub config: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ExecConfig {
    pub api_version: String,
    pub command: PathBuf,
    pub args: Vec<String>,
    pub env: Vec<ExecVariable>,
    pub install_hint: Option<String>,
    pub provide_cluster_info: bool,
    pub interactive_mode: InteractiveMode,
}

#[derive(Deserialize)]
pub(crate) struct ExecVariable {
    pub name: String,
    pub value: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub(crate) enum InteractiveMode {
    Never,
    #[default]
    IfAvailable,
    Always,
}
