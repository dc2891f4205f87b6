//! The `url` source, and the files that lie beside one.

use reqwest::StatusCode;
use stanchion_api::{Fault, Reason};

use crate::{
    blob::Blob,
    cosign::{Keys, Signature},
    job::{Download, Job, check_metadata},
    limits,
    net::Get,
    place::Place,
    tree::{METADATA, Part},
};

/// Where `cosign sign-blob`'s output is looked for, after the file's own name.
const SIGNATURE_SUFFIXES: [&str; 3] = [".sigstore.json", ".sig", ".bundle"];

pub async fn download(job: &Job<'_>, url: &str) -> Result<Download, Fault> {
    let place = Place::of_source(url, job.request)?;
    let blob = match job.cache.get(job.request.digest).await {
        Some(blob) => blob,
        None => {
            let blob = get(job, &place, job.is_pinned(), limits::DOWNLOAD).await?;
            job.check_pin(blob.digest())?;
            check_signature(job, &place, &blob).await?;
            job.cache.put(&blob).await;
            blob
        }
    };
    let name = match place.file_name() {
        "" => "manifests.yaml",
        name => name,
    };
    Ok(Download { digest: blob.digest(), parts: vec![Part::manifest(name, blob)] })
}

/// The `metadata.yaml` beside a provider's components.
pub async fn metadata(job: &Job<'_>, url: &str) -> Result<Vec<u8>, Fault> {
    if let Some(blob) = job.cache.attachments().get(job.request.metadata_digest).await {
        return Ok(blob.load().await?.into());
    }
    let place = Place::of_source(url, job.request)?.beside(METADATA);
    let blob = get(job, &place, job.is_pinned(), limits::DOCUMENT).await?;
    check_metadata(job, blob.digest())?;
    job.cache.attachments().put(&blob).await;
    Ok(blob.load().await?.into())
}

pub async fn get(job: &Job<'_>, place: &Place, pinned: bool, limit: u64) -> Result<Blob, Fault> {
    let reply = job.http.get(Get::of(place, pinned)).await?;
    let blob = reply.success()?.blob(limit).await?;
    job.keep(|copy| copy.file(&place.url, &blob));
    Ok(blob)
}

/// If the source asks for one, checks the detached signature beside a file.
pub async fn check_signature(job: &Job<'_>, place: &Place, blob: &Blob) -> Result<(), Fault> {
    let Some(keys) = &job.keys else { return Ok(()) };
    let mut found = false;
    for suffix in SIGNATURE_SUFFIXES {
        let beside = place.beside(&format!("{}{suffix}", place.file_name()));
        let reply = job.http.get(Get::of(&beside, true)).await?;
        // Object stores answer 403 for a missing file, to those who may not list the bucket.
        if matches!(reply.status(), StatusCode::NOT_FOUND | StatusCode::FORBIDDEN) {
            continue;
        }
        found = true;
        let text = reply.success()?.bytes(limits::DOCUMENT).await?;
        let _claim = job.room.claim(blob.size()).await;
        if keys.verify_any(Signature::detached(&text, blob.load().await?, blob.digest())).await? {
            job.keep(|copy| copy.file(&beside.url, &Blob::of(text)));
            return Ok(());
        }
    }
    if found {
        return Err(Keys::mismatch(&job.name));
    }
    Err(Reason::SignatureInvalid.persistent(format!(
        "{} has no signature beside it; publish the output of `cosign sign-blob` as {}{}",
        job.name,
        place.file_name(),
        SIGNATURE_SUFFIXES[0]
    )))
}
