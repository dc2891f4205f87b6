//! The `url` source, and the files that lie beside one.

use reqwest::StatusCode;
use stanchion_api::{Fault, Reason};

use crate::{
    content::{
        blob::SourceBlob,
        tree::{METADATA, SourceFile},
    },
    fetch_context::{Download, FetchContext},
    http::{HttpRequest, endpoint::SourceEndpoint},
    util::limits,
    verify::cosign::{PublicKeys, Signature},
};

/// Where `cosign sign-blob`'s output is looked for, after the file's own name.
const SIGNATURE_SUFFIXES: [&str; 3] = [".sigstore.json", ".sig", ".bundle"];

pub async fn download(context: &FetchContext<'_>, url: &str) -> Result<Download, Fault> {
    let endpoint = SourceEndpoint::of_source(url, context.request)?;
    let blob = match context.cache.get(context.request.digest).await {
        Some(blob) => blob,
        None => {
            let blob =
                get(context, HttpRequest::get(&endpoint, context.is_pinned()), limits::DOWNLOAD)
                    .await?;
            context.check_pin(blob.digest())?;
            check_signature(context, &endpoint, &blob).await?;
            context.cache.put(&blob).await;
            blob
        }
    };
    let name = match endpoint.file_name() {
        "" => "manifests.yaml",
        name => name,
    };
    Ok(Download {
        digest: blob.digest(),
        parts: vec![SourceFile::manifest(name, blob)],
        warning: None,
    })
}

/// The `metadata.yaml` beside a provider's components.
pub async fn metadata(context: &FetchContext<'_>, url: &str) -> Result<Vec<u8>, Fault> {
    if let Some(blob) = context.cache.attachments().get(context.request.metadata_digest).await {
        return Ok(blob.load().await?.into());
    }
    let endpoint = SourceEndpoint::of_source(url, context.request)?.beside(METADATA);
    let blob =
        get(context, HttpRequest::get(&endpoint, context.is_pinned()), limits::DOCUMENT).await?;
    context.check_metadata(blob.digest())?;
    context.cache.attachments().put(&blob).await;
    Ok(blob.load().await?.into())
}

pub async fn get(
    context: &FetchContext<'_>,
    request: HttpRequest<'_>,
    limit: u64,
) -> Result<SourceBlob, Fault> {
    let response = context.http.send(request).await?;
    let blob = response.success()?.blob(limit).await?;
    context.add_to_mirror(|copy| copy.file(request.url, &blob));
    Ok(blob)
}

/// If the source asks for one, checks the detached signature beside a file.
pub async fn check_signature(
    context: &FetchContext<'_>,
    endpoint: &SourceEndpoint,
    blob: &SourceBlob,
) -> Result<(), Fault> {
    let Some(keys) = &context.keys else { return Ok(()) };
    let mut found = false;
    for suffix in SIGNATURE_SUFFIXES {
        let beside = endpoint.beside(&format!("{}{suffix}", endpoint.file_name()));
        let response = context.http.send(HttpRequest::get(&beside, true)).await?;
        // Object stores answer 403 for a missing file, to those who may not list the bucket.
        if matches!(response.status(), StatusCode::NOT_FOUND | StatusCode::FORBIDDEN) {
            continue;
        }
        found = true;
        let text = response.success()?.bytes(limits::DOCUMENT).await?;
        let _permit = context.memory_budget.acquire(blob.size()).await;
        if keys.verify_any(Signature::detached(&text, blob.load().await?, blob.digest())).await? {
            context.add_to_mirror(|copy| copy.file(&beside.url, &SourceBlob::of(text)));
            return Ok(());
        }
    }
    if found {
        return Err(PublicKeys::mismatch(&context.name));
    }
    Err(Reason::SignatureInvalid.persistent(format!(
        "{} has no signature beside it; publish the output of `cosign sign-blob` as {}{}",
        context.name,
        endpoint.file_name(),
        SIGNATURE_SUFFIXES[0]
    )))
}
