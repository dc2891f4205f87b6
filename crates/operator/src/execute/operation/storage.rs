//! Storage version migration: rewrites a CRD's objects, so that it may lose a version.

mod proof;

use std::time::Duration;

use serde_json::{Value, json};
use stanchion_api::observation::{Progress, VersionDrop};
use stanchion_cluster::{Error, MIGRATION_MANAGER, Patch};
use stanchion_model::{Object, ObjectId, crd};

use super::objects;
use crate::{execute::Executor, task::fan_out};

/// No API tells when every API server has begun to store in a CRD's new version.
const SETTLING: Duration = Duration::from_secs(2);

impl Executor {
    pub(super) async fn migrate_storage(&self, name: &str) -> Result<Progress, Error> {
        let Some(definition) = self.cluster().find(&ObjectId::of_crd(name)).await? else {
            return Err(not_found(name));
        };
        settle(&definition).await;
        self.prove(&definition, crd::storage_version(&definition).unwrap_or_default(), None)
            .await?;
        self.rewrite(&definition, &[]).await
    }

    pub(super) async fn drop_versions(&self, drop: &VersionDrop) -> Result<Progress, Error> {
        let Some(mut definition) = self.cluster().find(&ObjectId::of_crd(&drop.crd)).await? else {
            return Ok(Progress::done(""));
        };
        let next = self.definition_after(drop);
        let current = crd::storage_version(&definition).unwrap_or_default();
        if drop.versions.iter().any(|version| version == current) {
            let successor = drop.successor.as_str();
            if crd::versions(&definition).contains(&successor) {
                self.prove(&definition, successor, next.as_ref()).await?;
            } else if self.has_objects(&definition).await? {
                return Err(refused(format!(
                    "it now has objects, stored as {current}, and knows no {successor}; go by way of a release that has both"
                )));
            }
            definition = self.store_as(&definition, successor).await?;
        }

        // Only once the CRD stores the new version can a dry run take an object through a
        // conversion webhook and back. So after a switch, the proof is made a second time.
        settle(&definition).await;
        let storage = crd::storage_version(&definition).unwrap_or_default();
        if let Err(error) = self.prove(&definition, storage, next.as_ref()).await {
            self.undo_switch(drop).await?;
            return Err(error);
        }
        self.rewrite(&definition, &drop.versions).await
    }

    /// Undoes [`Self::store_as`], an earlier process's too. Left with a storage version that is not
    /// proven, the CRD could lose an object's data at anyone's next write.
    async fn undo_switch(&self, drop: &VersionDrop) -> Result<(), Error> {
        let Some(definition) = self.cluster().find(&ObjectId::of_crd(&drop.crd)).await? else {
            return Ok(());
        };
        let is_switched = definition.list("/metadata/managedFields").iter().any(|entry| {
            entry["manager"] == MIGRATION_MANAGER
                && entry["fieldsV1"]["f:spec"]["f:versions"].is_object()
        });
        let is_dropped = |version: &&str| drop.versions.iter().any(|dropped| dropped == version);
        match crd::stored_versions(&definition).into_iter().rfind(is_dropped) {
            Some(former) if is_switched => self.store_as(&definition, former).await.map(|_| ()),
            _ => Ok(()),
        }
    }

    /// A version that the CRD does not know is added, which is safe only while it has no objects.
    async fn store_as(&self, definition: &Object, successor: &str) -> Result<Object, Error> {
        let mut versions = definition.list("/spec/versions").to_vec();
        if !crd::versions(definition).contains(&successor) {
            let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
            versions.push(json!({"name": successor, "served": true, "schema": schema}));
        }
        versions
            .iter_mut()
            .for_each(|version| version["storage"] = (version["name"] == successor).into());
        let patch = json!({"metadata": {"resourceVersion": definition.resource_version()}, "spec": {"versions": versions}});
        self.cluster().patch_object(definition, Patch::merge(patch).by(MIGRATION_MANAGER)).await
    }

    async fn rewrite(&self, definition: &Object, dropped: &[String]) -> Result<Progress, Error> {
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
        let mut listing = self.cluster().list(
            self.cluster().resource(&api_version, &kind.kind).await?,
            None,
            None,
        );
        while let Some(page) = listing.next_page().await? {
            for result in fan_out(
                page.into_iter()
                    .map(|object| self.touch(object, dropped, successor, former, outdated)),
            )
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
            self.cluster()
                .patch_object(definition, Patch::json(trim).on("/status").by(MIGRATION_MANAGER))
                .await?;
        }
        Ok(Progress::done(format!("rewrote {} as {storage}", objects(count))))
    }

    /// Any write stores an object anew. A `managedFields` entry that names a lost version would make
    /// every later apply fail, so it is given a version that stays. An object that the new version
    /// refuses, which takes consent to get here, is written through the `former` one.
    async fn touch(
        &self,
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
            let lost = entries
                .iter_mut()
                .filter(|entry| is_lost(entry))
                .map(|entry| entry["apiVersion"] = successor.into())
                .count();
            let patch = match (lost, outdated) {
                (0, false) => return Ok(false),
                (0, true) => json!({}),
                _ => {
                    json!({"metadata": {"resourceVersion": object.resource_version(), "managedFields": entries}})
                }
            };
            let patch = || Patch::merge(patch.clone()).by(MIGRATION_MANAGER);
            let mut result = self.cluster().patch_object(&object, patch()).await;
            if let (Err(error), Some(former)) = (&result, former)
                && error.code() == Some(422)
            {
                result = self.cluster().patch(former, &object.id(), patch()).await;
            }
            object = match result {
                Err(error) if error.is_conflict() => {
                    match self.cluster().get(object.api_version(), &object.id()).await? {
                        Some(newer) if newer.resource_version() != object.resource_version() => {
                            newer
                        }
                        Some(_) => return Err(error),
                        None => return Ok(false),
                    }
                }
                Err(error) if error.code() == Some(404) => return Ok(false),
                result => return result.map(|_| true),
            };
        }
    }
}

fn not_found(name: &str) -> Error {
    Error::Refused { code: 404, message: format!("there is no CRD {name}"), missing: None }
}

fn refused(message: String) -> Error {
    Error::Refused { code: 422, message, missing: None }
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
