//! Finds an artifact's cosign signatures, in both of the places where cosign puts them.

use stanchion_api::{Fault, Reason};
use stanchion_model::Digest;

use super::{
    manifest::{Descriptor, OciManifest},
    referrers,
    repository::OciRepository,
};
use crate::{
    content::blob::SourceBlob,
    fetch_context::FetchContext,
    util::limits,
    verify::cosign::{PublicKeys, Signature},
};

const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";
/// What the list of referrers calls a bundle where the registry has no referrers API.
const UNTYPED: &str = "application/vnd.oci.empty.v1+json";

/// If the source asks for one, checks the signature of the manifest with this digest.
pub async fn check(
    context: &FetchContext<'_>,
    repository: &mut OciRepository<'_>,
    subject: Digest,
) -> Result<(), Fault> {
    let Some(keys) = &context.keys else { return Ok(()) };
    let mut found = false;

    let tagged =
        parse(repository.manifest(&format!("sha256-{}.sig", subject.hex())).await?).await?;
    for layer in newest_small(tagged.layers().iter()) {
        let Some(encoded) = layer.annotation(SIGNATURE_ANNOTATION) else { continue };
        found = true;
        let payload = repository.layer(layer, limits::DOCUMENT).await?;
        let signature = Signature::simple(payload.load().await?, encoded, subject);
        if keys.verify_any(signature.into_iter().collect()).await? {
            return Ok(());
        }
    }

    let referrers = referrers::list(context, repository, subject).await?;
    for referrer in newest_small(referrers.iter().filter(|each| may_be_bundle(each))) {
        let manifest = parse(repository.manifest(&referrer.digest.to_string()).await?).await?;
        let bundles = manifest.layers().iter().filter(|layer| layer.media_type.starts_with(BUNDLE));
        let Some(layer) = newest_small(bundles).next() else { continue };
        found = true;
        let bundle = repository.layer(layer, limits::DOCUMENT).await?;
        if keys.verify_any(Signature::in_bundle(&bundle.load().await?, subject)).await? {
            return Ok(());
        }
    }

    if found {
        return Err(PublicKeys::mismatch(&context.name));
    }
    Err(Reason::SignatureInvalid.persistent(format!(
        "{} has no signature for {subject}; sign it with `cosign sign`, \
         and copy signatures to a mirror too",
        context.name
    )))
}

async fn parse(blob: Option<SourceBlob>) -> Result<OciManifest, Fault> {
    let Some(blob) = blob else { return Ok(OciManifest::default()) };
    Ok(OciManifest::parse(&blob.load().await?).unwrap_or_default())
}

fn may_be_bundle(referrer: &Descriptor) -> bool {
    referrer.artifact_type.as_ref().is_none_or(|kind| kind.starts_with(BUNDLE) || kind == UNTYPED)
}

/// Cosign appends. What is large is an attestation, such as a bill of materials.
fn newest_small<'a>(
    all: impl DoubleEndedIterator<Item = &'a Descriptor>,
) -> std::vec::IntoIter<&'a Descriptor> {
    let small = all.rev().filter(|each| each.size <= limits::DOCUMENT);
    small.take(limits::SIGNATURES).collect::<Vec<_>>().into_iter()
}
