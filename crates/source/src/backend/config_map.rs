//! The `configMapRef` source.

use stanchion_api::{Fault, Reason};
use stanchion_model::Digest;

use crate::{
    content::{blob::SourceBlob, tree::SourceFile},
    fetch_context::{Download, FetchContext},
    request::Data,
};

/// The digest of a ConfigMap's values as stored, joined in the order of their keys. With one key,
/// it is what `sha256sum` prints for that file.
pub fn digest_of_config_map(data: &Data) -> Digest {
    Digest::of(data.values().map(Vec::as_slice).collect::<Vec<_>>().concat())
}

pub fn read(context: &FetchContext<'_>) -> Result<Download, Fault> {
    if context.keys.is_some() {
        return Err(Reason::InvalidSpec.terminal(format!(
            "{} cannot carry a signature; remove `verify` and give a `digest`",
            context.name
        )));
    }
    let data = context.request.access.config_map.as_ref().ok_or_else(|| {
        Reason::ReferenceNotFound.persistent(format!("{} does not exist; create it", context.name))
    })?;
    let digest = digest_of_config_map(data);
    context.check_pin(digest)?;
    let parts =
        data.iter().map(|(key, value)| SourceFile::manifest(key, SourceBlob::of(value.clone())));
    Ok(Download { digest, parts: parts.collect(), warning: None })
}
