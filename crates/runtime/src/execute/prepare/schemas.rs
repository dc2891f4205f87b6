//! Finds the schemas that say what a `null` in a custom resource means.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use stanchion_api::{Fault, Reason, snapshot::Render};
use stanchion_cluster::{Cluster, Error};
use stanchion_model::{GroupKind, Manifest, Object, crd};

/// By kind and API version.
pub(super) type ResourceSchemas = BTreeMap<(GroupKind, String), Value>;

/// Only for the kinds that have a null. A CRD of the render or of `pending_crds` comes before the
/// cluster's.
pub(super) async fn for_nulls(
    cluster: Option<&Cluster>,
    render: &Render,
    pending_crds: &[Manifest],
) -> Result<ResourceSchemas, Fault> {
    let all = || render.objects.iter().chain(render.hooks.iter().map(|hook| &hook.manifest));
    let with_nulls = all().filter(|it| it.id().kind.is_custom() && it.as_json().contains(":null"));
    let wanted = BTreeSet::from_iter(with_nulls.map(|it| (&it.id().kind, it.api_version())));

    let mut schemas = ResourceSchemas::new();
    for (kind, api_version) in wanted {
        let is_of_group = |it: &&Manifest| {
            it.id().kind.is_crd() && crd::group_of(&it.id().name) == Some(&kind.group)
        };
        let own = (all().chain(pending_crds).filter(is_of_group).map(Manifest::unpack))
            .find(|definition| crd::defined_kind(definition) == *kind);
        let definition = match (own, cluster) {
            (None, Some(cluster)) => installed(cluster, api_version, kind).await?,
            (own, _) => own,
        };
        let version = api_version.rsplit('/').next().unwrap_or_default();
        if let Some(schema) = definition.as_ref().and_then(|it| crd::schema(it, version)) {
            schemas.insert((kind.clone(), api_version.to_owned()), schema.clone());
        }
    }
    Ok(schemas)
}

/// A tenant may write a custom resource without the right to read its CRD.
async fn installed(
    cluster: &Cluster,
    api_version: &str,
    kind: &GroupKind,
) -> Result<Option<Object>, Fault> {
    let read =
        async { cluster.find(&cluster.resource(api_version, &kind.kind).await?.crd()).await };
    match read.await {
        Err(Error::NotServed(_)) => Ok(None),
        Err(error) if error.is_unauthorized_by_rbac() => Ok(None),
        found => found.map_err(|error| {
            error.fault(Reason::PreflightFailed, format_args!("reading the CRD of {kind}"))
        }),
    }
}
