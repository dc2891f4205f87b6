//! Storage version migration: rewrites a CRD's objects, so that it may lose a version.

mod precheck;

use std::time::Duration;

use serde_json::{Value, json};
use stanchion_api::observation::{Progress, VersionDrop};
use stanchion_cluster::{Error, MIGRATION_MANAGER, Patch};
use stanchion_model::{Object, ObjectId, crd};

use self::precheck::{definition_after, ensure_lossless, has_objects};
use super::selection::objects;
use crate::{
    concurrency::fan_out, decide::storage::version_to_restore, execute::context::ExecutionContext,
};

/// No API tells when every API server has begun to store in a CRD's new version.
const SETTLING: Duration = Duration::from_secs(2);

pub(super) async fn migrate_storage(
    context: &ExecutionContext,
    name: &str,
) -> Result<Progress, Error> {
    let Some(definition) = context.cluster().find(&ObjectId::of_crd(name)).await? else {
        return Err(Error::refused(404, format!("there is no CRD {name}")));
    };
    settle(&definition).await;
    ensure_lossless(
        context,
        &definition,
        crd::storage_version(&definition).unwrap_or_default(),
        None,
    )
    .await?;
    rewrite(context, &definition, &[]).await
}

pub(super) async fn drop_versions(
    context: &ExecutionContext,
    drop: &VersionDrop,
) -> Result<Progress, Error> {
    let Some(mut definition) = context.cluster().find(&ObjectId::of_crd(&drop.crd)).await? else {
        return Ok(Progress::done(""));
    };
    let next = definition_after(context, drop);
    let current = crd::storage_version(&definition).unwrap_or_default();
    if drop.versions.iter().any(|version| version == current) {
        let successor = drop.successor.as_str();
        if crd::versions(&definition).contains(&successor) {
            ensure_lossless(context, &definition, successor, next.as_ref()).await?;
        } else if has_objects(context, &definition).await? {
            return Err(Error::refused(
                422,
                format!(
                    "it now has objects, stored as {current}, and knows no {successor}; go by way of a release that has both"
                ),
            ));
        }
        definition = store_as(context, &definition, successor).await?;
    }

    // Only once the CRD stores the new version can a dry run take an object through a
    // conversion webhook and back. So after a switch, the check is made a second time.
    settle(&definition).await;
    let storage = crd::storage_version(&definition).unwrap_or_default();
    if let Err(error) = ensure_lossless(context, &definition, storage, next.as_ref()).await {
        undo_switch(context, drop).await?;
        return Err(error);
    }
    rewrite(context, &definition, &drop.versions).await
}

/// Undoes [`store_as`], an earlier process's too. Left with a storage version that is not
/// checked, the CRD could lose an object's data at anyone's next write.
async fn undo_switch(context: &ExecutionContext, drop: &VersionDrop) -> Result<(), Error> {
    let Some(definition) = context.cluster().find(&ObjectId::of_crd(&drop.crd)).await? else {
        return Ok(());
    };
    if let Some(former) = version_to_restore(&definition, &drop.versions) {
        store_as(context, &definition, former).await?;
    }
    Ok(())
}

/// A version that the CRD does not know is added, which is safe only while it has no objects.
async fn store_as(
    context: &ExecutionContext,
    definition: &Object,
    successor: &str,
) -> Result<Object, Error> {
    let mut versions = definition.list("/spec/versions").to_vec();
    if !crd::versions(definition).contains(&successor) {
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        versions.push(json!({"name": successor, "served": true, "schema": schema}));
    }
    for version in &mut versions {
        version["storage"] = (version["name"] == successor).into();
    }
    let patch = json!({"metadata": {"resourceVersion": definition.resource_version()}, "spec": {"versions": versions}});
    context.cluster().patch_object(definition, Patch::merge(patch).by(MIGRATION_MANAGER)).await
}

async fn rewrite(
    context: &ExecutionContext,
    definition: &Object,
    dropped: &[String],
) -> Result<Progress, Error> {
    let (kind, served) = (crd::defined_kind(definition), crd::served_versions(definition));
    let storage = crd::storage_version(definition).unwrap_or_default();
    let outdated = is_outdated(definition);
    let api_version = format!("{}/{}", kind.group, crd::served_as(definition, storage));
    let former = crd::stored_versions(definition)
        .into_iter()
        .find(|version| *version != storage && served.contains(version))
        .map(|version| format!("{}/{version}", kind.group));
    let former = former.as_deref();
    let successor = &format!("{}/{storage}", kind.group);

    let mut count = 0;
    let mut listing = context.cluster().list(
        context.cluster().resource(&api_version, &kind.kind).await?,
        None,
        None,
    );
    while let Some(page) = listing.next_page().await? {
        for result in
            fan_out(page.into_iter().map(|object| {
                rewrite_object(context, object, dropped, successor, former, outdated)
            }))
            .await
        {
            count += usize::from(result?);
        }
    }
    if outdated {
        // Had the CRD changed meanwhile, some objects might be stored in yet another version.
        let trim = json!([
            {"op": "test", "path": "/metadata/generation", "value": definition["metadata"]["generation"]},
            {"op": "add", "path": "/status/storedVersions", "value": [storage]},
        ]);
        context
            .cluster()
            .patch_object(definition, Patch::json(trim).on("/status").by(MIGRATION_MANAGER))
            .await?;
    }
    Ok(Progress::done(format!("rewrote {} as {storage}", objects(count))))
}

/// Any write stores an object anew. A `managedFields` entry that names a lost version would make
/// every later apply fail, so it is given a version that stays. An object that the new version
/// refuses, which takes consent to get here, is written through the `former` one.
async fn rewrite_object(
    context: &ExecutionContext,
    mut object: Object,
    dropped: &[String],
    successor: &str,
    former: Option<&str>,
    outdated: bool,
) -> Result<bool, Error> {
    loop {
        let mut entries = object.list("/metadata/managedFields").to_vec();
        let is_lost = |entry: &Value| {
            entry["apiVersion"]
                .as_str()
                .and_then(|text| text.rsplit('/').next())
                .is_some_and(|version| dropped.iter().any(|gone| gone == version))
        };
        let mut lost = 0;
        for entry in entries.iter_mut().filter(|entry| is_lost(entry)) {
            entry["apiVersion"] = successor.into();
            lost += 1;
        }
        let patch = match (lost, outdated) {
            (0, false) => return Ok(false),
            (0, true) => json!({}),
            _ => {
                json!({"metadata": {"resourceVersion": object.resource_version(), "managedFields": entries}})
            }
        };
        let patch = || Patch::merge(patch.clone()).by(MIGRATION_MANAGER);
        let mut result = context.cluster().patch_object(&object, patch()).await;
        if let (Err(error), Some(former)) = (&result, former)
            && error.code() == Some(422)
        {
            result = context.cluster().patch(former, &object.id(), patch()).await;
        }
        object = match result {
            Err(error) if error.is_conflict() => {
                match context.cluster().get(object.api_version(), &object.id()).await? {
                    Some(newer) if newer.resource_version() != object.resource_version() => newer,
                    Some(_) => return Err(error),
                    None => return Ok(false),
                }
            }
            Err(error) if error.code() == Some(404) => return Ok(false),
            result => return result.map(|_| true),
        };
    }
}

/// Whether some objects may be stored in another version than the storage version.
fn is_outdated(definition: &Object) -> bool {
    let storage = crd::storage_version(definition);
    crd::stored_versions(definition).into_iter().any(|version| Some(version) != storage)
}

async fn settle(definition: &Object) {
    if is_outdated(definition) {
        tokio::time::sleep(SETTLING).await;
    }
}
