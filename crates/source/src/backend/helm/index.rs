//! Finds one version of one chart in an `index.yaml`, and keeps nothing else of it.

use std::{fmt, io::BufRead};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use stanchion_model::{Digest, InvalidDigest, Version};

use crate::{backend::nearest::NearestVersions, util::limits};

#[derive(Deserialize)]
pub struct IndexEntry {
    version: Option<String>,
    digest: Option<String>,
    urls: Option<Vec<String>>,
}

impl IndexEntry {
    pub fn url(&self) -> Option<&str> {
        self.urls.as_ref()?.first().map(String::as_str)
    }

    pub fn digest(&self) -> Result<Option<Digest>, InvalidDigest> {
        let text = self.digest.as_deref().filter(|text| !text.is_empty());
        text.map(|text| format!("sha256:{}", text.trim_start_matches("sha256:")).parse())
            .transpose()
    }
}

pub struct IndexSearch {
    chart: String,
    version: Version,
    pub found: Option<IndexEntry>,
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
        IndexSearch { chart: chart.into(), version: version.clone(), found: None, nearest };
    let seed = IndexVisitor { level: IndexLevel::Index, search: &mut search };
    // `helm repo index --json` writes one long line, which a YAML parser would hold whole.
    if body.fill_buf().is_ok_and(|start| start.trim_ascii_start().starts_with(b"{")) {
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
        while let Some(entry) = entries.next_element::<Option<IndexEntry>>()? {
            let version = entry.as_ref().and_then(|entry| entry.version.as_ref()?.parse().ok());
            match version {
                Some(version) if version != self.search.version => {
                    self.search.nearest.offer(version)
                }
                Some(_) if self.search.found.is_none() => self.search.found = entry,
                _ => {}
            }
        }
        Ok(())
    }
}
