//! Finds the tag of a version, however its publisher spelt it.

use std::collections::BTreeSet;

use serde::Deserialize;
use stanchion_api::{Fault, Reason, Retry};
use stanchion_model::Version;

use super::{manifest::OciManifest, repository::OciRepository};
use crate::{
    backend::nearest::{NearestVersions, refuse_several_builds},
    content::blob::SourceBlob,
    fetch_context::FetchContext,
    http::Verb,
    util::limits,
};

pub struct TaggedManifest {
    pub tag: String,
    pub manifest: SourceBlob,
}

/// Some publishers push several spellings, as different manifests: the pin tells which. If it
/// fits none, the first is returned, for the caller to report.
pub async fn resolve(
    context: &FetchContext<'_>,
    repository: &mut OciRepository<'_>,
) -> Result<TaggedManifest, Fault> {
    let version = &context.request.version;
    let usual = match &repository.tag {
        Some(tag) => vec![as_tag(tag)],
        None => vec![as_tag(version), as_tag(format!("v{version}"))],
    };
    let mut first = None;
    for tag in usual.clone() {
        let Some(manifest) = repository.manifest(&tag).await? else { continue };
        if context.check_pin(manifest.digest()).is_ok() {
            return Ok(TaggedManifest { tag, manifest });
        }
        first.get_or_insert(TaggedManifest { tag, manifest });
    }
    if repository.tag.is_some()
        && let Some(first) = first
    {
        return Ok(first);
    }

    let listed = match list(context, repository).await {
        Err(fault) if first.is_some() && fault.retry != Retry::Soon => Vec::new(),
        listed => listed?,
    };
    let mut others =
        if repository.tag.is_none() { spellings(version, &listed) } else { Vec::new() };
    others.retain(|(_, tag)| !usual.contains(tag));
    if !context.is_pinned() {
        refuse_several_builds(context, others.iter().map(|(version, _)| version))?;
    }
    for (_, tag) in others.into_iter().take(limits::CANDIDATES) {
        let Some(manifest) = repository.manifest(tag).await? else { continue };
        let noted = OciManifest::parse(&manifest.load().await?).and_then(|it| it.version());
        if noted.is_some_and(|noted| !noted.satisfies(version)) {
            continue;
        }
        if context.check_pin(manifest.digest()).is_ok() {
            // A mirror is a plain web server, with no list of tags to search.
            repository.add_to_mirror(&format!("manifests/{}", as_tag(version)), &manifest);
            return Ok(TaggedManifest { tag: tag.clone(), manifest });
        }
        first.get_or_insert(TaggedManifest { tag: tag.clone(), manifest });
    }
    first.ok_or_else(|| {
        let mut nearest = NearestVersions::to(version);
        let others = listed.into_iter().filter(|(other, _)| other != version);
        others.for_each(|(other, _)| nearest.offer(other));
        nearest.fault(&context.name)
    })
}

/// A tag cannot hold a `+`, for which Helm writes `_`.
fn as_tag(version: impl ToString) -> String {
    version.to_string().replace('+', "_")
}

/// The tags that are versions. None, if the registry does not list its tags.
async fn list(
    context: &FetchContext<'_>,
    repository: &mut OciRepository<'_>,
) -> Result<Vec<(Version, String)>, Fault> {
    #[derive(Deserialize)]
    struct TagPage {
        tags: Vec<String>,
    }
    let response = repository.send(Verb::Get, "tags/list?n=1000").await?;
    if response.status().is_client_error() && !response.is_transient() || response.status() == 501 {
        return Ok(Vec::new());
    }
    let pages = repository.pages(response).await?.ok_or_else(|| {
        Reason::VersionNotFound.persistent(format!(
            "{} has too many tags to search for version {}; check that and its `digest`, \
             or write the tag out in an `oci` source",
            context.name, context.request.version
        ))
    })?;
    let tags = pages.iter().flat_map(|page| serde_json::from_slice::<TagPage>(page));
    Ok(versions(tags.flat_map(|page| page.tags).collect()))
}

/// Beside `1.2.7`, the tags `1.2` and `1` are aliases that move, and not 1.2.0 and 1.0.0.
fn versions(tags: Vec<String>) -> Vec<(Version, String)> {
    let parse = |tag: String| Some((Version::of_chart(&tag.replace('_', "+")).ok()?, tag));
    let all = Vec::from_iter(tags.into_iter().filter_map(parse));
    let numbers = |tag: &str| tag.split(['-', '_']).next().unwrap_or_default().split('.').count();
    let series = |version: &Version, numbers: usize| {
        (version.major(), (numbers > 1).then_some(version.minor()))
    };
    let extended = all.iter().flat_map(|(version, tag)| {
        (1..numbers(tag)).map(move |shorter| (shorter, series(version, shorter)))
    });
    let extended = BTreeSet::from_iter(extended);
    let is_alias = |version: &Version, tag: &str| {
        extended.contains(&(numbers(tag), series(version, numbers(tag))))
    };
    all.into_iter().filter(|(version, tag)| !is_alias(version, tag)).collect()
}

/// The version itself comes before its builds.
fn spellings<'a>(wanted: &Version, listed: &'a [(Version, String)]) -> Vec<&'a (Version, String)> {
    let mut found = Vec::from_iter(listed.iter().filter(|(version, _)| version.satisfies(wanted)));
    found.sort();
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_tag_is_a_version_unless_a_longer_one_continues_it() {
        let tags =
            ["52.4", "v52.5", "52", "1", "1.2", "1.2.7", "7", "2024.01.15", "3.0.0_b", "latest"];
        let found = versions(tags.map(String::from).into());
        let found = Vec::from_iter(found.iter().map(|(version, _)| version.to_string()));
        assert_eq!(found, ["52.4.0", "52.5.0", "1.2.7", "7.0.0", "2024.1.15", "3.0.0+b"]);
    }
}
