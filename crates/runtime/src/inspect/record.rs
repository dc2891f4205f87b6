//! Reads a component's record from the state store, and explains a missing one.

use stanchion_api::{meta::Owner, state::Record};
use stanchion_cluster::{Cluster, store::Store};

use super::{error::Error, installation::InstallationRef};

pub(super) async fn read_record(
    cluster: &Cluster,
    operator_namespace: &str,
    owner: &Owner,
) -> Result<Record, Error> {
    match Store::new(cluster.clone(), operator_namespace).get(owner).await? {
        Some(record) => Ok(record),
        None => Err(explain_missing_record(cluster, operator_namespace, &owner.into()).await),
    }
}

/// Reports a wrong name in preference to the missing record that follows from it.
pub(super) async fn explain_missing_record(
    cluster: &Cluster,
    operator_namespace: &str,
    installation: &InstallationRef,
) -> Error {
    if let Err(error) = installation.get(cluster).await {
        return error;
    }
    let operator_namespace = operator_namespace.to_owned();
    Error::NoRecord { of: installation.to_string(), operator_namespace }
}
