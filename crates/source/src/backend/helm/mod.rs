//! The `helm` source: a chart from a repository with an index, or from a registry.

mod index;
mod stream;

use index::{IndexEntry, ListedDigest};
use stanchion_api::{Fault, HelmSource, Reason};
use stanchion_model::Digest;

use crate::{
    backend::{nearest::refuse_several_builds, oci, url},
    content::{blob::SourceBlob, tree::SourceFile},
    fetch_context::{Download, FetchContext},
    http::{
        HttpRequest,
        endpoint::{SourceEndpoint, display_url},
    },
    util::limits,
};

/// As Helm sends it. GitHub's API answers with a description of the file otherwise.
const ACCEPT_CHART: &str = "application/gzip,application/octet-stream";

pub async fn download(context: &FetchContext<'_>, source: &HelmSource) -> Result<Download, Fault> {
    if source.repository.starts_with("oci://") {
        return oci::download(context, &within(&source.repository, &source.chart)).await;
    }
    let (blob, warning) = match context.cache.get(context.request.digest).await {
        Some(blob) => {
            let warning = context.cache.warning(blob.digest()).await;
            (blob, warning)
        }
        None => {
            let (blob, warning) = from_repository(context, source).await?;
            context.cache.set_warning(blob.digest(), warning.clone()).await;
            context.cache.put(&blob).await;
            (blob, warning)
        }
    };
    Ok(Download { digest: blob.digest(), parts: vec![SourceFile::file("chart", blob)], warning })
}

/// The chart's archive, and a warning if the index is wrong about it.
async fn from_repository(
    context: &FetchContext<'_>,
    source: &HelmSource,
) -> Result<(SourceBlob, Option<String>), Fault> {
    let index =
        SourceEndpoint::of_source(&within(&source.repository, "index.yaml"), context.request)?;
    let entry = find(context, &index, &source.chart).await?;
    let (chart, version) = (&source.chart, &context.request.version);
    let link = entry.url.as_ref().ok_or_else(|| {
        Reason::SourceUnavailable.persistent(format!(
            "{} lists version {version} of {chart} without a URL; rebuild the index",
            display_url(&index.url)
        ))
    })?;
    let endpoint = index.of_link(link, context.request)?;
    let is_in_registry = endpoint.url.scheme() == "oci";
    let (blob, manifest) = if is_in_registry {
        let (blob, manifest) = oci::chart_of_index(context, &endpoint).await?;
        (blob, Some(manifest))
    } else {
        // Without a pin, the index came over TLS, so its digest is as good as one.
        let pinned = context.is_pinned() || matches!(entry.digest, ListedDigest::Sha256(_));
        let request = HttpRequest { accept: ACCEPT_CHART, ..HttpRequest::get(&endpoint, pinned) };
        (url::get(context, request, limits::DOWNLOAD).await?, None)
    };
    context.check_pin(blob.digest())?;
    let warning = check_listed(context, entry.digest, blob.digest(), manifest)?;
    if !is_in_registry {
        url::check_signature(context, &endpoint, &blob).await?;
    }
    context
        .add_to_mirror(|copy| copy.chart(&index.url, chart, version, &endpoint.url, blob.digest()));
    Ok((blob, warning))
}

async fn find(
    context: &FetchContext<'_>,
    endpoint: &SourceEndpoint,
    chart: &str,
) -> Result<IndexEntry, Fault> {
    let response =
        context.http.send(HttpRequest::get(endpoint, context.is_pinned())).await?.success()?;
    let (chart, version) = (chart.to_owned(), context.request.version.clone());
    let search = stream::read(response, move |body| index::search(body, &chart, &version)).await?;
    let search = search.map_err(|unreadable| {
        Reason::SourceUnavailable.persistent(format!(
            "{} is not a Helm index ({unreadable}); check `repository`",
            display_url(&endpoint.url)
        ))
    })?;
    let mut found = search.found;
    let pin = context.request.digest.map(ListedDigest::Sha256);
    // The pin tells which of several entries is meant. The version itself comes before its builds.
    found.sort_by_key(|entry| {
        (entry.url.is_none(), Some(entry.digest) != pin, entry.version.clone(), !entry.is_semver)
    });
    if found.first().is_some_and(|entry| Some(entry.digest) != pin) {
        refuse_several_builds(context, found.iter().map(|entry| &entry.version))?;
    }
    found.into_iter().next().ok_or_else(|| search.nearest.fault(&context.name))
}

/// Repositories replace archives without rebuilding their index, and Helm does not notice. A pin
/// has been checked by now, and says more than the index does.
fn check_listed(
    context: &FetchContext<'_>,
    listed: ListedDigest,
    archive: Digest,
    manifest: Option<Digest>,
) -> Result<Option<String>, Fault> {
    let (name, version) = (&context.name, &context.request.version);
    match listed {
        ListedDigest::Missing => Ok(None),
        ListedDigest::Sha256(listed) if listed == archive || Some(listed) == manifest => Ok(None),
        ListedDigest::Sha256(listed) if context.is_pinned() => Ok(Some(format!(
            "the index has a stale digest for {version}: it lists {listed}, \
             but the archive matches the pinned {archive}; have the index rebuilt for {name}"
        ))),
        ListedDigest::Sha256(listed) => Err(Reason::DigestMismatch.terminal(format!(
            "{name} has the digest {archive}, but its index lists {listed}; \
             have the index rebuilt, or if you trust the archive, set `digest` to accept it"
        ))),
        ListedDigest::Other => Ok(Some(format!(
            "the index's digest for {version} is not a SHA-256, and was not checked; \
             have the index rebuilt for {name}"
        ))),
    }
}

/// A name inside a repository, before the repository's query.
fn within(repository: &str, name: &str) -> String {
    let (base, query) = repository.split_at(repository.find('?').unwrap_or(repository.len()));
    format!("{}/{name}{query}", base.trim_end_matches('/'))
}
