//! Finds one version of one chart in an `index.yaml`, and keeps nothing else of it.

use std::{fmt, io::BufRead};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use stanchion_model::{Digest, Version};

use crate::{backend::nearest::NearestVersions, util::limits};

/// An entry as it is written. A version without quotes keeps its text, so `1.10` is not `1.1`.
#[derive(Deserialize)]
struct WrittenEntry {
    version: Option<String>,
    digest: Option<String>,
    urls: Option<Vec<Option<String>>>,
}

pub struct IndexEntry {
    pub version: Version,
    /// False for a version that is written short or with leading zeros.
    pub is_semver: bool,
    pub digest: ListedDigest,
    pub url: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ListedDigest {
    Missing,
    Sha256(Digest),
    Other,
}

impl WrittenEntry {
    /// Like Helm, passes over an entry that has no version.
    fn parse(self) -> Option<IndexEntry> {
        let version = self.version?;
        let digest = match self.digest.unwrap_or_default().trim().to_ascii_lowercase().as_str() {
            "" => ListedDigest::Missing,
            text => format!("sha256:{}", text.trim_start_matches("sha256:"))
                .parse()
                .map_or(ListedDigest::Other, ListedDigest::Sha256),
        };
        Some(IndexEntry {
            is_semver: version.parse::<Version>().is_ok(),
            version: Version::of_chart(&version).ok()?,
            digest,
            url: self.urls.into_iter().flatten().flatten().find(|url| !url.is_empty()),
        })
    }
}

pub struct IndexSearch {
    chart: String,
    version: Version,
    /// The entries of the version and of its builds.
    pub found: Vec<IndexEntry>,
    pub nearest: NearestVersions,
}

/// Only the line: a parser's message quotes its input, which may come from any URL.
#[derive(Debug, thiserror::Error)]
#[error("it cannot be read at line {0}")]
pub struct UnreadableIndex(u64);

pub fn search(
    body: &mut dyn BufRead,
    chart: &str,
    version: &Version,
) -> Result<IndexSearch, UnreadableIndex> {
    let nearest = NearestVersions::to(version);
    let mut search =
        IndexSearch { chart: chart.into(), version: version.clone(), found: Vec::new(), nearest };
    let seed = IndexVisitor { level: IndexLevel::Index, search: &mut search };
    // `helm repo index --json` writes one long line, which a YAML parser would hold whole.
    if body.fill_buf().is_ok_and(is_json) {
        seed.deserialize(&mut serde_json::Deserializer::from_reader(body))
            .map_err(|error| UnreadableIndex(error.line() as u64))?;
    } else {
        // The download's limit bounds these; the limits on depth and on aliases stay.
        let size = limits::DOWNLOAD as usize;
        let options = serde_saphyr::options! {
            budget: serde_saphyr::budget! {
                max_events: size,
                max_nodes: size,
                max_total_scalar_bytes: size,
            },
            with_snippet: false,
        };
        serde_saphyr::with_deserializer_from_reader_with_options(body, options, |yaml| {
            seed.deserialize(yaml)
        })
        .map_err(|error| UnreadableIndex(error.location().map_or(1, |location| location.line())))?;
    }
    Ok(search)
}

/// YAML may start with a brace too, but then not with a key in quotes.
fn is_json(start: &[u8]) -> bool {
    let rest = start.trim_ascii_start().strip_prefix(b"{").map(<[u8]>::trim_ascii_start);
    matches!(rest, Some([] | [b'"', ..]))
}

/// One level of the way down to `entries.CHART[]`.
struct IndexVisitor<'a> {
    level: IndexLevel,
    search: &'a mut IndexSearch,
}

#[derive(Clone, Copy, PartialEq)]
enum IndexLevel {
    Index,
    Charts,
    Versions,
}

impl<'de> DeserializeSeed<'de> for IndexVisitor<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for IndexVisitor<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Helm index")
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        if self.level == IndexLevel::Index { Err(E::missing_field("entries")) } else { Ok(()) }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let mut has_entries = self.level != IndexLevel::Index;
        while let Some(key) = map.next_key::<String>()? {
            let level = match self.level {
                IndexLevel::Index if key == "entries" => IndexLevel::Charts,
                IndexLevel::Charts if key == self.search.chart => IndexLevel::Versions,
                _ => {
                    map.next_value::<IgnoredAny>()?;
                    continue;
                }
            };
            has_entries = true;
            map.next_value_seed(IndexVisitor { level, search: &mut *self.search })?;
        }
        if has_entries { Ok(()) } else { Err(A::Error::missing_field("entries")) }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        if self.level != IndexLevel::Versions {
            return Err(A::Error::custom("a list in place of a map"));
        }
        while let Some(entry) = entries.next_element::<Option<WrittenEntry>>()? {
            let Some(entry) = entry.and_then(WrittenEntry::parse) else { continue };
            let IndexSearch { version, found, nearest, .. } = &mut *self.search;
            if !entry.version.satisfies(version) {
                nearest.offer(entry.version);
                continue;
            }
            // Counted apart, so that many builds do not crowd out the version itself.
            let is_exact = entry.version == *version;
            let alike = found.iter().filter(|other| (other.version == *version) == is_exact);
            if alike.count() < limits::CANDIDATES {
                found.push(entry);
            }
        }
        Ok(())
    }
}
