//! The `oci` source, and charts in a registry.

mod challenge;
mod manifest;
mod repository;
mod signature;

use manifest::{Descriptor, Manifest};
use repository::Repository;
use stanchion_api::{Fault, Reason};

use crate::{
    blob::Blob,
    job::{Download, Job},
    limits,
    nearest::Nearest,
    place::Place,
    tree::Part,
};

/// The name of the file that `oras push` made a layer of.
const TITLE: &str = "org.opencontainers.image.title";

pub async fn download(job: &Job<'_>, reference: &str) -> Result<Download, Fault> {
    if !reference.contains("://") {
        return Err(Reason::InvalidSpec.terminal("`oci` must be written oci://registry/name"));
    }
    let mut repository = Repository::open(job, &Place::of_source(reference, job.request)?)?;
    let manifest = match job.cache.get(job.request.digest).await {
        Some(manifest) => manifest,
        None => {
            // By tag even when pinned, so that a tag that has moved is reported.
            let manifest = tagged(job, &mut repository).await?;
            job.check_pin(manifest.digest())?;
            signature::check(job, &mut repository, manifest.digest()).await?;
            job.cache.put(&manifest).await;
            manifest
        }
    };
    let artifact = artifact(job, &manifest).await?;
    let mut parts = Vec::new();
    for (position, layer) in artifact.content().iter().enumerate() {
        let blob = cached_layer(job, &mut repository, layer).await?;
        parts.push(match layer.annotation(TITLE).filter(|title| !title.is_empty()) {
            Some(title) if artifact.content().len() > 1 => Part::file(title, blob),
            Some(title) => Part::manifest(title, blob),
            None => Part::manifest(&format!("layer-{position:03}"), blob),
        });
    }
    Ok(Download { digest: manifest.digest(), parts })
}

/// The archive of a chart that a Helm index lists with an `oci://` URL.
pub async fn chart_of_index(job: &Job<'_>, place: &Place) -> Result<Blob, Fault> {
    let mut repository = Repository::open(job, place)?;
    let manifest = tagged(job, &mut repository).await?;
    signature::check(job, &mut repository, manifest.digest()).await?;
    match artifact(job, &manifest).await?.content() {
        [chart] => repository.layer(chart, limits::DOWNLOAD).await,
        _ => Err(refused(job, "is an artifact but not a chart; use an `oci` source for it")),
    }
}

/// The manifest of the version. A tag cannot hold a `+`, for which Helm writes `_`.
async fn tagged(job: &Job<'_>, repository: &mut Repository<'_>) -> Result<Blob, Fault> {
    let version = &job.request.version;
    let tags = match &repository.tag {
        Some(tag) => vec![tag.clone()],
        None => vec![version.to_string(), format!("v{version}")],
    };
    let mut first = None;
    for tag in tags {
        match repository.manifest(&tag.replace('+', "_")).await? {
            // Some publishers push both spellings, as different manifests: the pin tells which.
            Some(other) if job.check_pin(other.digest()).is_err() => first = first.or(Some(other)),
            Some(manifest) => return Ok(manifest),
            None => {}
        }
    }
    if let Some(manifest) = first {
        return Ok(manifest);
    }
    let mut nearest = Nearest::to(version);
    for tag in repository.tags().await {
        if let Ok(version) = tag.replace('_', "+").parse() {
            nearest.offer(version);
        }
    }
    Err(nearest.fault(&job.name))
}

async fn artifact(job: &Job<'_>, manifest: &Blob) -> Result<Manifest, Fault> {
    let artifact = Manifest::parse(&manifest.load().await?).unwrap_or_default();
    let layers = artifact.content();
    let size = layers.iter().fold(0, |total: u64, layer| total.saturating_add(layer.size));
    if layers.is_empty() {
        return Err(refused(job, "is not an artifact with SHA-256 layers; is it an image index?"));
    }
    if layers.len() > limits::LAYERS || size > limits::DOWNLOAD {
        let (count, mib) = (limits::LAYERS, limits::DOWNLOAD / limits::MIB);
        let cause =
            format!("is over the limit of {count} layers or {mib} MiB; push something smaller");
        return Err(refused(job, &cause));
    }
    Ok(artifact)
}

async fn cached_layer(
    job: &Job<'_>,
    repository: &mut Repository<'_>,
    layer: &Descriptor,
) -> Result<Blob, Fault> {
    // The sizes were added up against the limit, so a cached layer must have its listed size too.
    let cached = job.cache.attachments().get(Some(layer.digest)).await;
    if let Some(blob) = cached.filter(|blob| blob.size() == layer.size) {
        return Ok(blob);
    }
    let blob = repository.layer(layer, limits::DOWNLOAD).await?;
    job.cache.attachments().put(&blob).await;
    Ok(blob)
}

fn refused(job: &Job<'_>, cause: &str) -> Fault {
    Reason::SourceRefused.terminal(format!("{} {cause}", job.name))
}
