//! The parts of an OCI manifest or index that are used. A layer's `urls` are not among them: they
//! would let an artifact send requests anywhere.

use std::collections::BTreeMap;

use serde::Deserialize;
use stanchion_model::{Digest, Version};

/// The second is what Helm wrote before 3.7.
const CHART_LAYERS: [&str; 2] =
    ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct OciManifest {
    layers: Option<Vec<Descriptor>>,
    manifests: Option<Vec<Descriptor>>,
    annotations: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    #[serde(default)]
    pub media_type: String,
    pub artifact_type: Option<String>,
    pub digest: Digest,
    pub size: u64,
    annotations: Option<BTreeMap<String, String>>,
}

impl OciManifest {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok()
    }

    pub fn layers(&self) -> &[Descriptor] {
        self.layers.as_deref().unwrap_or_default()
    }

    /// What an index lists.
    pub fn manifests(&self) -> &[Descriptor] {
        self.manifests.as_deref().unwrap_or_default()
    }

    /// The layers to unpack: of a chart, only its archive and not its provenance.
    pub fn content(&self) -> &[Descriptor] {
        self.chart().map_or(self.layers(), std::slice::from_ref)
    }

    pub fn chart(&self) -> Option<&Descriptor> {
        self.layers().iter().find(|layer| CHART_LAYERS.contains(&&*layer.media_type))
    }

    /// The version that its publisher noted, as `helm push` does.
    pub fn version(&self) -> Option<Version> {
        Version::of_chart(self.annotations.as_ref()?.get("org.opencontainers.image.version")?).ok()
    }
}

impl Descriptor {
    pub fn annotation(&self, name: &str) -> Option<&str> {
        self.annotations.as_ref()?.get(name).map(String::as_str)
    }
}
