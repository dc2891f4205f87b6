//! Why a view cannot be given.

use stanchion_api::{Fault, meta::Owner};
use stanchion_model::ObjectId;

use super::text::count;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Stanchion is not installed in this cluster")]
    NotInstalled,
    #[error("there is no Installation {name} in the namespace {namespace}")]
    NoInstallation { namespace: String, name: String },
    #[error("{installation} has no component {component}; it has {known}")]
    NoComponent { installation: String, component: String, known: String },
    /// The Installation exists, but has no state in the namespace that was given as the operator's.
    #[error("{of} has no record in {operator_namespace}")]
    NoRecord { of: String, operator_namespace: String },
    #[error("{component} has run no migration{}", suffix(" ", migration.as_deref()))]
    NoMigration { component: String, migration: Option<String> },
    #[error("{owner} has no backup{}", suffix(" of ", migration.as_deref()))]
    NoBackup { owner: Owner, migration: Option<String> },
    #[error("{migration} has {}", count(*runs, "backup"))]
    NoBackupOfRun { migration: String, runs: usize },
    #[error("there is no VirtualCluster {name} in the namespace {namespace}")]
    NoVirtualCluster { namespace: String, name: String },
    #[error("{name} has no kubeconfig yet")]
    NoKubeconfig { name: String },
    #[error("{0} has no key `value`")]
    EmptyKubeconfigSecret(ObjectId),
    #[error("listing {kind}s")]
    Listing { kind: &'static str, source: stanchion_cluster::Error },
    #[error(transparent)]
    Cluster(#[from] stanchion_cluster::Error),
    #[error(transparent)]
    Store(#[from] Fault),
}

fn suffix(separator: &str, name: Option<&str>) -> String {
    name.map(|name| format!("{separator}{name}")).unwrap_or_default()
}
