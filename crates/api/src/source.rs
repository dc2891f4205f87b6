//! Where a component's bytes come from.

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stanchion_model::Version;

use crate::{Fault, Reason, schema::is_default};

/// Exactly one of `url`, `helm`, `oci` and `configMapRef`. `{version}` is replaced by the version,
/// without a `v`.
#[derive(KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[x_kube(validation = Rule::new("(has(self.url) ? 1 : 0) + (has(self.helm) ? 1 : 0) + (has(self.oci) ? 1 : 0) + (has(self.configMapRef) ? 1 : 0) == 1")
    .message("give exactly one of url, helm, oci and configMapRef"))]
#[serde(rename_all = "camelCase")]
pub struct Source {
    /// An HTTP(S) URL of YAML, JSON or a `.tar.gz`. Plain `http://` needs a digest.
    #[schemars(length(max = 2048), pattern("^https?://"))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub url: Option<String>,
    /// A Helm chart.
    #[serde(default, skip_serializing_if = "is_default")]
    pub helm: Option<HelmSource>,
    /// An OCI artifact, as `oci://registry/repository`. The tag is the version.
    #[schemars(length(max = 2048))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub oci: Option<String>,
    /// A ConfigMap of this namespace: its keys in order, with gzip allowed in `binaryData`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub config_map_ref: Option<Reference>,
    /// The file or folder to use, inside an archive.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: Option<String>,
    /// A Secret of this namespace with `username` and `password`, `token`, or `.dockerconfigjson`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub credentials_secret_ref: Option<Reference>,
    /// A Secret of this namespace whose `ca.crt` is trusted on top of the system's roots.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ca_secret_ref: Option<Reference>,
    /// Require a cosign signature.
    #[serde(default, skip_serializing_if = "is_default")]
    pub verify: Option<Verify>,
}

/// The one backend that a [`Source`] names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SourceKind<'a> {
    Url(&'a str),
    Helm(&'a HelmSource),
    Oci(&'a str),
    ConfigMap(&'a Reference),
}

impl Source {
    /// Fails unless exactly one backend is named. The CRD's rule ensures that, but not for a file.
    pub fn kind(&self) -> Result<SourceKind<'_>, Fault> {
        match (&self.url, &self.helm, &self.oci, &self.config_map_ref) {
            (Some(url), None, None, None) => Ok(SourceKind::Url(url)),
            (None, Some(chart), None, None) => Ok(SourceKind::Helm(chart)),
            (None, None, Some(reference), None) => Ok(SourceKind::Oci(reference)),
            (None, None, None, Some(config_map)) => Ok(SourceKind::ConfigMap(config_map)),
            _ => Err(Reason::InvalidSpec
                .terminal("a source needs exactly one of url, helm, oci and configMapRef")),
        }
    }

    /// This source with `{version}` filled in.
    pub fn at(&self, version: &Version) -> Self {
        let mut source = self.clone();
        // Every field is named, so that a new one does not compile until it is dealt with here.
        let Self {
            url,
            helm,
            oci,
            config_map_ref,
            path,
            credentials_secret_ref: _,
            ca_secret_ref: _,
            verify: _,
        } = &mut source;
        let helm = helm.iter_mut().flat_map(|helm| [&mut helm.repository, &mut helm.chart]);
        let config_map = config_map_ref.iter_mut().map(|reference| &mut reference.name);
        let plain = [url, oci, path].into_iter().flatten();
        for text in helm.chain(config_map).chain(plain) {
            *text = text.replace("{version}", &version.to_string());
        }
        source
    }

    /// Names the place that the bytes come from. A URL may hold credentials: keep it out of messages.
    pub fn location(&self) -> String {
        match self.kind() {
            Ok(SourceKind::Url(url) | SourceKind::Oci(url)) => url.to_owned(),
            Ok(SourceKind::Helm(helm)) => format!("{} of {}", helm.chart, helm.repository),
            Ok(SourceKind::ConfigMap(config_map)) => format!("ConfigMap {}", config_map.name),
            Err(_) => String::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HelmSource {
    /// The URL of a repository with an `index.yaml`, or `oci://registry/path`.
    #[schemars(length(max = 2048), pattern("^(https?|oci)://"))]
    pub repository: String,
    /// The chart's name.
    pub chart: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verify {
    /// A Secret of this namespace whose keys that end in `.pub` are cosign public keys.
    pub public_key_secret_ref: Reference,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reference {
    /// The object's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_has_a_kind_only_if_it_names_exactly_one_backend() {
        let url = Source { url: Some("https://a.test/x".into()), ..Source::default() };
        assert_eq!(url.kind(), Ok(SourceKind::Url("https://a.test/x")));
        for invalid in [Source::default(), Source { oci: Some("oci://a.test/x".into()), ..url }] {
            assert_eq!(invalid.kind().unwrap_err().reason, Reason::InvalidSpec);
        }
    }
}
