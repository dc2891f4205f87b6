//! The check that a storage migration makes before it writes.

use stanchion_api::{Risk, observation::VersionDrop};
use stanchion_cluster::Error;
use stanchion_model::{Object, ObjectId, crd};

use crate::execute::{context::ExecutionContext, storage_check::StorageChange};

/// The CRD that the hop will apply once the versions are out of use.
pub(super) fn definition_after(context: &ExecutionContext, drop: &VersionDrop) -> Option<Object> {
    let id = ObjectId::of_crd(&drop.crd);
    let rendered = context.snapshots.iter().filter_map(|snapshot| snapshot.get(&id));
    rendered.map(|manifest| manifest.unpack()).find(|next| {
        let versions = crd::versions(next);
        crd::storage_version(next) == Some(&drop.successor)
            && drop.versions.iter().all(|dropped| !versions.contains(&dropped.as_str()))
    })
}

pub(super) async fn has_objects(
    context: &ExecutionContext,
    definition: &Object,
) -> Result<bool, Error> {
    let resource = context.cluster().preferred(&crd::defined_kind(definition)).await?;
    let first = context.cluster().list(resource, None, None).next_page().await?;
    Ok(first.is_some_and(|page| !page.is_empty()))
}

/// Fails unless no object loses data by being stored as `version`, or the user has consented.
/// Preflight is not enough: objects may have been written since.
pub(super) async fn ensure_lossless(
    context: &ExecutionContext,
    live: &Object,
    version: &str,
    next: Option<&Object>,
) -> Result<(), Error> {
    let listed = context.installation.resolved.components.get(&context.owner.component);
    let asked = listed.and_then(|listed| listed.spec.version.as_ref());
    if listed.is_some_and(|listed| listed.allows(Risk::UnsafeCrdChange)) {
        return Ok(());
    }
    let change =
        StorageChange { cluster: context.cluster(), live, rewritten_as: Some(version), next };
    let Some(harm) = change.harm().await? else { return Ok(()) };
    let asked = asked.map_or("VERSION".to_owned(), ToString::to_string);
    Err(Error::refused(
        422,
        format!("{harm}; to go ahead, add allow: [{{action: UnsafeCrdChange, version: {asked}}}]"),
    ))
}
