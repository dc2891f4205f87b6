//! The `oci` source, and charts in a registry.

mod challenge;
mod client;
mod manifest;
mod referrers;
mod repository;
mod signature;
mod tag;
mod token;

use manifest::{Descriptor, OciManifest};
use repository::OciRepository;
use stanchion_api::{Fault, Reason};
use stanchion_model::Digest;

use crate::{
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
    let manifest = match cached_manifest(context, &mut repository).await? {
        Some(manifest) => manifest,
        None => {
            // By tag even when pinned, so that a tag that has moved is reported.
            let tag::TaggedManifest { tag, manifest } =
                tag::resolve(context, &mut repository).await?;
            context.check_pin(manifest.digest())?;
            signature::check(context, &mut repository, manifest.digest()).await?;
            context.cache.put(&manifest).await;
            // With a pin, the answer may have come over plain HTTP.
            if !context.is_pinned() {
                context.recent_tag.set(tag, manifest.digest());
            }
            manifest
        }
    };
    let artifact = artifact(context, &mut repository, &manifest).await?;
    let mut parts = Vec::new();
    for (position, layer) in artifact.content().iter().enumerate() {
        let blob = cached_layer(context, &mut repository, layer).await?;
        parts.push(match layer.annotation(TITLE).filter(|title| !title.is_empty()) {
            Some(title) if artifact.content().len() > 1 => SourceFile::file(title, blob),
            Some(title) => SourceFile::manifest(title, blob),
            None => SourceFile::manifest(&format!("layer-{position:03}"), blob),
        });
    }
    Ok(Download { digest: manifest.digest(), parts, warning: None })
}

/// The archive of a chart that a Helm index lists with an `oci://` URL, and its manifest's digest.
pub async fn chart_of_index(
    context: &FetchContext<'_>,
    endpoint: &SourceEndpoint,
) -> Result<(SourceBlob, Digest), Fault> {
    let mut repository = OciRepository::open(context, endpoint)?;
    let manifest = tag::resolve(context, &mut repository).await?.manifest;
    signature::check(context, &mut repository, manifest.digest()).await?;
    match artifact(context, &mut repository, &manifest).await?.content() {
        [chart] => Ok((repository.layer(chart, limits::DOWNLOAD).await?, manifest.digest())),
        _ => Err(refused(context, "is an artifact but not a chart; use an `oci` source for it")),
    }
}

/// The verified manifest of the pin. With no pin, the one pulled last, if the tag has not moved.
async fn cached_manifest(
    context: &FetchContext<'_>,
    repository: &mut OciRepository<'_>,
) -> Result<Option<SourceBlob>, Fault> {
    if context.is_pinned() {
        return Ok(context.cache.get(context.request.digest).await);
    }
    let Some(last) = context.recent_tag.get() else { return Ok(None) };
    if !last.is_fresh {
        if repository.digest_of(&last.tag).await? != Some(last.digest) {
            return Ok(None);
        }
        context.recent_tag.set(last.tag, last.digest);
    }
    Ok(context.cache.get(Some(last.digest)).await)
}

/// The chart among the manifests that an index lists, as Helm finds it beside a project's images.
async fn chart_within(
    context: &FetchContext<'_>,
    repository: &mut OciRepository<'_>,
    index: &OciManifest,
) -> Result<OciManifest, Fault> {
    let mut charts = Vec::new();
    let listed = index.manifests();
    for listed in if listed.len() > limits::CANDIDATES { &[] } else { listed } {
        let blob = match context.cache.attachments().get(Some(listed.digest)).await {
            Some(blob) => blob,
            None => {
                let blob = repository.listed_manifest(listed).await?;
                context.cache.attachments().put(&blob).await;
                blob
            }
        };
        let manifest = OciManifest::parse(&blob.load().await?);
        charts.extend(manifest.filter(|manifest| manifest.chart().is_some()));
    }
    charts.dedup_by_key(|manifest| manifest.chart().map(|layer| layer.digest));
    match <[_; 1]>::try_from(charts) {
        Ok([chart]) => Ok(chart),
        Err(_) => Err(refused(
            context,
            &format!(
                "is an image index, which must list one chart among at most {} manifests",
                limits::CANDIDATES
            ),
        )),
    }
}

async fn artifact(
    context: &FetchContext<'_>,
    repository: &mut OciRepository<'_>,
    manifest: &SourceBlob,
) -> Result<OciManifest, Fault> {
    let mut artifact = OciManifest::parse(&manifest.load().await?).unwrap_or_default();
    if artifact.layers().is_empty() && !artifact.manifests().is_empty() {
        artifact = chart_within(context, repository, &artifact).await?;
    }
    let layers = artifact.content();
    let size = layers.iter().fold(0, |total: u64, layer| total.saturating_add(layer.size));
    if layers.is_empty() {
        return Err(refused(
            context,
            "is not an artifact with SHA-256 layers; check the reference",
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
