//! The objects that a component's migrations backed up.

use std::num::NonZero;

use serde::Serialize;
use stanchion_api::meta::Owner;
use stanchion_cluster::{Cluster, store::Store};
use stanchion_model::Object;

use super::{error::Error, record::read_record};

/// The fields that tie a saved object to the original, and would keep it from being applied.
const INSTANCE_FIELDS: [&str; 8] = [
    "/metadata/uid",
    "/metadata/resourceVersion",
    "/metadata/generation",
    "/metadata/creationTimestamp",
    "/metadata/deletionTimestamp",
    "/metadata/deletionGracePeriodSeconds",
    "/metadata/ownerReferences",
    "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration",
];

/// What one run of a migration backed up.
#[derive(Serialize)]
pub struct MigrationBackup {
    /// How many runs have a backup. A migration runs again after a rollback.
    pub runs: usize,
    /// Ready to be applied. Secrets are not redacted.
    pub objects: Vec<Object>,
}

/// Without `migration`, reads the latest migration that made a backup. `run` counts from 1.
pub async fn read(
    cluster: &Cluster,
    operator_namespace: &str,
    owner: &Owner,
    migration: Option<&str>,
    run: NonZero<usize>,
) -> Result<MigrationBackup, Error> {
    let record = read_record(cluster, operator_namespace, owner).await?;
    let mut steps: Vec<_> = record.ledger.0.iter().filter(|step| step.backup.is_some()).collect();
    if let Some(name) = migration {
        steps.retain(|step| step.key.migration == name);
    }
    let Some(latest) = steps.last().map(|step| &step.key) else {
        return Err(Error::NoBackup {
            owner: owner.clone(),
            migration: migration.map(String::from),
        });
    };
    steps.retain(|step| {
        step.key.version == latest.version && step.key.migration == latest.migration
    });
    let runs = steps.iter().map(|step| step.backups().count()).max().unwrap_or_default();
    if run.get() > runs {
        return Err(Error::NoBackupOfRun { migration: latest.migration.clone(), runs });
    }

    let store = Store::new(cluster.clone(), operator_namespace);
    let mut objects = Vec::new();
    for step in steps {
        let Some(digest) = step.backups().nth(run.get() - 1) else { continue };
        objects.extend(store.load::<Vec<Object>>(owner, digest).await?);
    }
    for object in &mut objects {
        for pointer in INSTANCE_FIELDS {
            object.remove(pointer);
        }
    }
    Ok(MigrationBackup { runs, objects })
}
