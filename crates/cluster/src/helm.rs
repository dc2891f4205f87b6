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
    #[serde(deserialize_with = "chart_version")]
    pub version: Version,
}

fn chart_version<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Version, D::Error> {
    Version::of_chart(&String::deserialize(input)?).map_err(serde::de::Error::custom)
}

/// Of one release's Secrets, the one that says what runs. After a failed upgrade, that is the last
/// one that was deployed. After `helm uninstall --keep-history`, nothing runs.
pub fn current(secrets: &[Object]) -> Option<&Object> {
    let revision = |secret: &Object| secret.label("version")?.parse::<u64>().ok();
    let has_status = |secret: &Object, status: &str| secret.label("status") == Some(status);
    let uninstalled = secrets.iter().filter(|secret| has_status(secret, "uninstalled"));
    let uninstalled_at = uninstalled.map(revision).max();
    let since =
        secrets.iter().filter(|secret| uninstalled_at.is_none_or(|at| revision(secret) > at));
    since.max_by_key(|secret| (has_status(secret, "deployed"), revision(secret)))
}

/// `None` unless the Secret holds a release with an exact chart version.
pub fn decode(secret: &Object) -> Option<StoredRelease> {
    let stored = BASE64_STANDARD.decode(secret.text("/data/release")?).ok()?;
    let gzip = BASE64_STANDARD.decode(stored).ok()?;
    // Read as a stream, since nearly all of it is the chart's files, which are not wanted.
    let json = flate2::read::GzDecoder::new(gzip.as_slice()).take(RELEASE_BYTES);
    serde_json::from_reader(BufReader::new(json)).ok()
}
