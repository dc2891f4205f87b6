//! The `helm` source: a chart from a repository with an index, or from a registry.

mod index;
mod stream;

use stanchion_api::{Fault, HelmSource, Reason};
use stanchion_model::Digest;

use crate::{
    blob::Blob,
    file,
    job::{Download, Job},
    limits,
    net::Get,
    oci,
    place::{Place, show},
    tree::Part,
};

pub async fn download(job: &Job<'_>, source: &HelmSource) -> Result<Download, Fault> {
    if source.repository.starts_with("oci://") {
        return oci::download(job, &within(&source.repository, &source.chart)).await;
    }
    let blob = match job.cache.get(job.request.digest).await {
        Some(blob) => blob,
        None => {
            let blob = from_repository(job, source).await?;
            job.cache.put(&blob).await;
            blob
        }
    };
    Ok(Download { digest: blob.digest(), parts: vec![Part::file("chart", blob)] })
}

async fn from_repository(job: &Job<'_>, source: &HelmSource) -> Result<Blob, Fault> {
    let index = Place::of_source(&within(&source.repository, "index.yaml"), job.request)?;
    let entry = find(job, &index, &source.chart).await?;
    let faulty = |cause: &str| {
        Reason::SourceUnavailable.persistent(format!(
            "{} lists version {} of {} {cause}; rebuild the index",
            show(&index.url),
            job.request.version,
            source.chart
        ))
    };
    let listed = entry.digest().map_err(|_| faulty("with a digest that is not a SHA-256"))?;
    let place = index.of_link(entry.url().ok_or_else(|| faulty("without a URL"))?, job.request)?;
    let check = |blob: &Blob| {
        job.check_pin(blob.digest())?;
        let (chart, version) = (&source.chart, &job.request.version);
        job.keep(|copy| copy.chart(&index.url, chart, version, &place.url, blob.digest()));
        check_listed(job, listed, blob.digest())
    };
    if place.url.scheme() == "oci" {
        let blob = oci::chart_of_index(job, &place).await?;
        return check(&blob).map(|()| blob);
    }
    // Without a pin, the index came over TLS, so its digest is as good as one.
    let pinned = job.is_pinned() || listed.is_some();
    let blob = file::get(job, &place, pinned, limits::DOWNLOAD).await?;
    check(&blob)?;
    file::check_signature(job, &place, &blob).await?;
    Ok(blob)
}

async fn find(job: &Job<'_>, place: &Place, chart: &str) -> Result<index::Entry, Fault> {
    let reply = job.http.get(Get::of(place, job.is_pinned())).await?.success()?;
    let (chart, version) = (chart.to_owned(), job.request.version.clone());
    let search = stream::read(reply, move |body| index::search(body, &chart, &version)).await?;
    let search = search.map_err(|unreadable| {
        Reason::SourceUnavailable.persistent(format!(
            "{} is not a Helm index ({unreadable}); check `repository`",
            show(&place.url)
        ))
    })?;
    search.found.ok_or_else(|| search.nearest.fault(&job.name))
}

fn check_listed(job: &Job<'_>, listed: Option<Digest>, found: Digest) -> Result<(), Fault> {
    match listed {
        Some(listed) if listed != found => Err(Reason::DigestMismatch.terminal(format!(
            "{} has the digest {found}, but its index lists {listed}; \
             have the index rebuilt, or use the archive as a `url` source and set `digest` to accept it",
            job.name
        ))),
        _ => Ok(()),
    }
}

/// A name inside a repository, before the repository's query.
fn within(repository: &str, name: &str) -> String {
    let (base, query) = repository.split_at(repository.find('?').unwrap_or(repository.len()));
    format!("{}/{name}{query}", base.trim_end_matches('/'))
}
