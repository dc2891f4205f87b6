//! What a component's migration steps reported.

use jiff::Timestamp;
use serde::Serialize;
use stanchion_api::{
    meta::Owner,
    state::{StepKey, StepState, Task},
};
use stanchion_cluster::Cluster;
use stanchion_model::ObjectId;

use super::{error::Error, record::read_record};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MigrationStepLog {
    pub step: StepKey,
    pub state: StepState,
    pub at: Timestamp,
    /// For a Job, the end of its log. Untrusted: escape this text before showing it.
    pub output: String,
    /// The step's Job while the step is in progress, and its log is not in `output` yet.
    pub running_job: Option<ObjectId>,
}

/// The steps of one migration, or of all, in the order in which they ran.
pub async fn read(
    cluster: &Cluster,
    operator_namespace: &str,
    owner: &Owner,
    migration: Option<&str>,
) -> Result<Vec<MigrationStepLog>, Error> {
    let record = read_record(cluster, operator_namespace, owner).await?;
    let current_task = record.hop.as_ref().and_then(|hop| hop.task());
    let mut logs = Vec::new();
    for entry in record.ledger.0 {
        if migration.is_some_and(|name| name != entry.key.migration) {
            continue;
        }
        let running_job = match current_task {
            Some(Task::Migrate { key, job, .. })
                if *key == entry.key && entry.state == StepState::Started =>
            {
                job.clone()
            }
            _ => None,
        };
        logs.push(MigrationStepLog {
            step: entry.key,
            state: entry.state,
            at: entry.at,
            output: entry.output,
            running_job,
        });
    }
    if logs.is_empty() {
        let (component, migration) = (owner.component.clone(), migration.map(String::from));
        return Err(Error::NoMigration { component, migration });
    }
    Ok(logs)
}
