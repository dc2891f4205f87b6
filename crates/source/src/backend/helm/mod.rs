//! The `helm` source: a chart from a repository with an index, or from a registry.

mod index;
mod stream;

use stanchion_api::{Fault, HelmSource, Reason};
use stanchion_model::Digest;

use crate::{
    backend::{oci, url},
    content::{blob::SourceBlob, tree::SourceFile},
    fetch_context::{Download, FetchContext},
    http::{
        GetRequest,
        endpoint::{SourceEndpoint, display_url},
    },
    util::limits,
};

pub async fn download(context: &FetchContext<'_>, source: &HelmSource) -> Result<Download, Fault> {
    if source.repository.starts_with("oci://") {
        return oci::download(context, &within(&source.repository, &source.chart)).await;
    }
    let blob = match context.cache.get(context.request.digest).await {
        Some(blob) => blob,
        None => {
            let blob = from_repository(context, source).await?;
            context.cache.put(&blob).await;
            blob
        }
    };
    Ok(Download { digest: blob.digest(), parts: vec![SourceFile::file("chart", blob)] })
}

async fn from_repository(
    context: &FetchContext<'_>,
    source: &HelmSource,
) -> Result<SourceBlob, Fault> {
    let index =
        SourceEndpoint::of_source(&within(&source.repository, "index.yaml"), context.request)?;
    let entry = find(context, &index, &source.chart).await?;
    let faulty = |cause: &str| {
        Reason::SourceUnavailable.persistent(format!(
            "{} lists version {} of {} {cause}; rebuild the index",
            display_url(&index.url),
            context.request.version,
            source.chart
        ))
    };
    let listed = entry.digest().map_err(|_| faulty("with a digest that is not a SHA-256"))?;
    let endpoint =
        index.of_link(entry.url().ok_or_else(|| faulty("without a URL"))?, context.request)?;
    let check = |blob: &SourceBlob| {
        context.check_pin(blob.digest())?;
        let (chart, version) = (&source.chart, &context.request.version);
        context.add_to_mirror(|copy| {
            copy.chart(&index.url, chart, version, &endpoint.url, blob.digest())
        });
        check_listed(context, listed, blob.digest())
    };
    if endpoint.url.scheme() == "oci" {
        let blob = oci::chart_of_index(context, &endpoint).await?;
        return check(&blob).map(|()| blob);
    }
    // Without a pin, the index came over TLS, so its digest is as good as one.
    let pinned = context.is_pinned() || listed.is_some();
    let blob = url::get(context, &endpoint, pinned, limits::DOWNLOAD).await?;
    check(&blob)?;
    url::check_signature(context, &endpoint, &blob).await?;
    Ok(blob)
}

async fn find(
    context: &FetchContext<'_>,
    endpoint: &SourceEndpoint,
    chart: &str,
) -> Result<index::IndexEntry, Fault> {
    let response =
        context.http.get(GetRequest::of(endpoint, context.is_pinned())).await?.success()?;
    let (chart, version) = (chart.to_owned(), context.request.version.clone());
    let search = stream::read(response, move |body| index::search(body, &chart, &version)).await?;
    let search = search.map_err(|unreadable| {
        Reason::SourceUnavailable.persistent(format!(
            "{} is not a Helm index ({unreadable}); check `repository`",
            display_url(&endpoint.url)
        ))
    })?;
    search.found.ok_or_else(|| search.nearest.fault(&context.name))
}

fn check_listed(
    context: &FetchContext<'_>,
    listed: Option<Digest>,
    found: Digest,
) -> Result<(), Fault> {
    match listed {
        Some(listed) if listed != found => Err(Reason::DigestMismatch.terminal(format!(
            "{} has the digest {found}, but its index lists {listed}; \
             have the index rebuilt, or use the archive as a `url` source and set `digest` to accept it",
            context.name
        ))),
        _ => Ok(()),
    }
}

/// A name inside a repository, before the repository's query.
fn within(repository: &str, name: &str) -> String {
    let (base, query) = repository.split_at(repository.find('?').unwrap_or(repository.len()));
    format!("{}/{name}{query}", base.trim_end_matches('/'))
}
