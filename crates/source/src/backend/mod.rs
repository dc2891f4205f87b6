//! One module for each kind of source. Each downloads and verifies, and none unpacks.

mod config_map;
mod helm;
mod nearest;
mod oci;
mod url;

pub use config_map::digest_of_config_map;
use stanchion_api::{Fault, SourceKind};

pub use self::url::metadata as metadata_beside;
use crate::fetch_context::{Download, FetchContext};

pub async fn download(context: &FetchContext<'_>) -> Result<Download, Fault> {
    match context.request.source.kind()? {
        SourceKind::Url(url) => url::download(context, url).await,
        SourceKind::Helm(chart) => helm::download(context, chart).await,
        SourceKind::Oci(reference) => oci::download(context, reference).await,
        SourceKind::ConfigMap(_) => config_map::read(context),
    }
}
