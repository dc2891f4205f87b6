//! The recent revisions of components, and the migration steps that have run.

use jiff::Timestamp;
use serde::Serialize;
use stanchion_api::{
    meta::Owner,
    state::{Hop, Purpose, Record, Revision, StepState},
};
use stanchion_cluster::{Cluster, store::Store};
use stanchion_model::{Digest, Version};

use super::{error::Error, installation::InstallationRef, record::explain_missing_record};

/// The part of a record that is for users, in a shape that does not change with the record's.
#[derive(Serialize)]
pub struct ComponentHistory {
    pub component: String,
    /// Oldest first.
    pub revisions: Vec<RevisionSummary>,
    pub migrations: Vec<MigrationStepSummary>,
}

#[derive(Serialize)]
pub struct RevisionSummary {
    pub revision: u64,
    pub version: Version,
    pub state: RevisionState,
    pub started: Timestamp,
    pub digest: Digest,
}

/// The names of the variants are printed.
#[derive(Clone, Copy, Debug, Serialize)]
pub enum RevisionState {
    Superseded,
    Current,
    Progressing,
    Halted,
    RollingBack,
    Pruning,
    Uninstalling,
}

#[derive(Serialize)]
pub struct MigrationStepSummary {
    pub migration: String,
    pub version: Version,
    pub step: usize,
    pub state: StepState,
    pub at: Timestamp,
    pub backup: bool,
}

/// Also works after the Installation is deleted, for as long as its records remain.
pub async fn read(
    cluster: &Cluster,
    operator_namespace: &str,
    installation: &InstallationRef,
) -> Result<Vec<ComponentHistory>, Error> {
    let store = Store::new(cluster.clone(), operator_namespace);
    let InstallationRef { namespace, name, component } = installation;
    let components = match component {
        Some(component) => vec![component.clone()],
        None => store.components(namespace, name).await?,
    };
    let mut histories = Vec::new();
    for component in components {
        if let Some(record) = store.get(&Owner::new(namespace, name, &component)).await? {
            histories.push(ComponentHistory::new(component, record));
        }
    }
    if histories.is_empty() {
        return Err(explain_missing_record(cluster, operator_namespace, installation).await);
    }
    Ok(histories)
}

impl ComponentHistory {
    fn new(component: String, record: Record) -> Self {
        let mut revisions = Vec::new();
        for revision in record.history.iter().rev() {
            revisions.push(RevisionSummary::new(revision, RevisionState::Superseded));
        }
        if let Some(revision) = &record.healthy {
            revisions.push(RevisionSummary::new(revision, RevisionState::Current));
        }
        if let Some(hop) = &record.hop {
            revisions.push(RevisionSummary::new(&hop.to, RevisionState::of(hop)));
        }
        let steps = record.ledger.0.into_iter().map(|entry| MigrationStepSummary {
            migration: entry.key.migration,
            version: entry.key.version,
            step: entry.key.step,
            state: entry.state,
            at: entry.at,
            backup: entry.backup.is_some(),
        });
        Self { component, revisions, migrations: steps.collect() }
    }
}

impl RevisionSummary {
    fn new(revision: &Revision, state: RevisionState) -> Self {
        Self {
            revision: revision.number,
            version: revision.version.clone(),
            state,
            started: revision.started,
            digest: revision.digest,
        }
    }
}

impl RevisionState {
    fn of(hop: &Hop) -> Self {
        if hop.halted {
            return Self::Halted;
        }
        match hop.purpose {
            Purpose::Advance => Self::Progressing,
            Purpose::Rollback => Self::RollingBack,
            Purpose::DeferredPrune => Self::Pruning,
            Purpose::Uninstall => Self::Uninstalling,
        }
    }
}
