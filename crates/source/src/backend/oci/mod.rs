//! The `oci` source, and charts in a registry.

mod challenge;
mod manifest;
mod repository;
mod signature;

use manifest::{Descriptor, OciManifest};
use repository::OciRepository;
use stanchion_api::{Fault, Reason};

use crate::{
    backend::nearest::NearestVersions,
    content::{blob::SourceBlob, tree::SourceFile},
    fetch_context::{Download, FetchContext},
    http::endpoint::SourceEndpoint,
    util::limits,
};

/// The name of the file that `oras push` made a layer of.
const TITLE: &str = "org.opencontainers.image.title";

pub async fn download(context: &FetchContext<'_>, reference: &str) -> Result<Download, Fault> {
    if !reference.contains("://") {
        return Err(Reason::InvalidSpec.terminal("`oci` must be written oci://registry/name"));
    }
    let mut repository =
        OciRepository::open(context, &SourceEndpoint::of_source(reference, context.request)?)?;
    let manifest = match context.cache.get(context.request.digest).await {
        Some(manifest) => manifest,
        None => {
            // By tag even when pinned, so that a tag that has moved is reported.
            let manifest = tagged(context, &mut repository).await?;
            context.check_pin(manifest.digest())?;
            signature::check(context, &mut repository, manifest.digest()).await?;
            context.cache.put(&manifest).await;
            manifest
        }
    };
    let artifact = artifact(context, &manifest).await?;
    let mut parts = Vec::new();
    for (position, layer) in artifact.content().iter().enumerate() {
        let blob = cached_layer(context, &mut repository, layer).await?;
        parts.push(match layer.annotation(TITLE).filter(|title| !title.is_empty()) {
            Some(title) if artifact.content().len() > 1 => SourceFile::file(title, blob),
            Some(title) => SourceFile::manifest(title, blob),
            None => SourceFile::manifest(&format!("layer-{position:03}"), blob),
        });
    }
    Ok(Download { digest: manifest.digest(), parts })
}

/// The archive of a chart that a Helm index lists with an `oci://` URL.
pub async fn chart_of_index(
    context: &FetchContext<'_>,
    endpoint: &SourceEndpoint,
) -> Result<SourceBlob, Fault> {
    let mut repository = OciRepository::open(context, endpoint)?;
    let manifest = tagged(context, &mut repository).await?;
    signature::check(context, &mut repository, manifest.digest()).await?;
    match artifact(context, &manifest).await?.content() {
        [chart] => repository.layer(chart, limits::DOWNLOAD).await,
        _ => Err(refused(context, "is an artifact but not a chart; use an `oci` source for it")),
    }
}

/// The manifest of the version. A tag cannot hold a `+`, for which Helm writes `_`.
async fn tagged(
    context: &FetchContext<'_>,
    repository: &mut OciRepository<'_>,
) -> Result<SourceBlob, Fault> {
    let version = &context.request.version;
    let tags = match &repository.tag {
        Some(tag) => vec![tag.clone()],
        None => vec![version.to_string(), format!("v{version}")],
    };
    let mut first = None;
    for tag in tags {
        match repository.manifest(&tag.replace('+', "_")).await? {
            // Some publishers push both spellings, as different manifests: the pin tells which.
            Some(other) if context.check_pin(other.digest()).is_err() => {
                first.get_or_insert(other);
            }
            Some(manifest) => return Ok(manifest),
            None => {}
        }
    }
    if let Some(manifest) = first {
        return Ok(manifest);
    }
    let mut nearest = NearestVersions::to(version);
    for tag in repository.tags().await {
        if let Ok(version) = tag.replace('_', "+").parse() {
            nearest.offer(version);
        }
    }
    Err(nearest.fault(&context.name))
}

async fn artifact(context: &FetchContext<'_>, manifest: &SourceBlob) -> Result<OciManifest, Fault> {
    let artifact = OciManifest::parse(&manifest.load().await?).unwrap_or_default();
    let layers = artifact.content();
    let size = layers.iter().fold(0, |total: u64, layer| total.saturating_add(layer.size));
    if layers.is_empty() {
        return Err(refused(
            context,
            "is not an artifact with SHA-256 layers; is it an image index?",
        ));
    }
    if layers.len() > limits::LAYERS || size > limits::DOWNLOAD {
        let (count, mib) = (limits::LAYERS, limits::DOWNLOAD / limits::MIB);
        let cause =
            format!("is over the limit of {count} layers or {mib} MiB; push something smaller");
        return Err(refused(context, &cause));
    }
    Ok(artifact)
}

async fn cached_layer(
    context: &FetchContext<'_>,
    repository: &mut OciRepository<'_>,
    layer: &Descriptor,
) -> Result<SourceBlob, Fault> {
    // The sizes were added up against the limit, so a cached layer must have its listed size too.
    let cached = context.cache.attachments().get(Some(layer.digest)).await;
    if let Some(blob) = cached.filter(|blob| blob.size() == layer.size) {
        return Ok(blob);
    }
    let blob = repository.layer(layer, limits::DOWNLOAD).await?;
    context.cache.attachments().put(&blob).await;
    Ok(blob)
}

fn refused(context: &FetchContext<'_>, cause: &str) -> Fault {
    Reason::SourceRefused.terminal(format!("{} {cause}", context.name))
}
