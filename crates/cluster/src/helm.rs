//! Reads the Secrets in which Helm records its releases, and reads the cluster for Helm.

mod lookup;

use std::io::{BufReader, Read};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::Value;
use stanchion_model::{Object, Version};

pub use self::lookup::{HelmOwnership, LookupResponse};

/// Helm's own limit on a chart, unpacked.
const RELEASE_BYTES: u64 = 100 << 20;

#[derive(Deserialize)]
pub struct StoredRelease {
    pub chart: StoredChart,
    /// The values that the user gave.
    #[serde(default)]
    pub config: Value,
}

#[derive(Deserialize)]
pub struct StoredChart {
    pub metadata: ChartMetadata,
}

#[derive(Deserialize)]
pub struct ChartMetadata {
    pub name: String,
    pub version: Version,
}

/// Of one release's Secrets, the one that says what runs. After a failed upgrade, that is the last
/// one that was deployed.
pub fn current(secrets: &[Object]) -> Option<&Object> {
    let installed = secrets.iter().filter(|secret| secret.label("status") != Some("uninstalled"));
    installed.max_by_key(|secret| {
        (
            secret.label("status") == Some("deployed"),
            secret.label("version").and_then(|number| number.parse::<u64>().ok()),
        )
    })
}

/// `None` unless the Secret holds a release with an exact chart version.
pub fn decode(secret: &Object) -> Option<StoredRelease> {
    let stored = BASE64_STANDARD.decode(secret.text("/data/release")?).ok()?;
    let gzip = BASE64_STANDARD.decode(stored).ok()?;
    // Read as a stream, since nearly all of it is the chart's files, which are not wanted.
    let json = flate2::read::GzDecoder::new(gzip.as_slice()).take(RELEASE_BYTES);
    serde_json::from_reader(BufReader::new(json)).ok()
}
