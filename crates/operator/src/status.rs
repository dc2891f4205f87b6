//! Reads and writes the status of Stanchion's resources.

use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;
use stanchion_api::{
    Fault, InstallationSetStatus, InstallationStatus, StatusCondition, VirtualClusterStatus,
    conditions, keep_transition_times,
};
use stanchion_cluster::{Cluster, Error, Patch};
use stanchion_model::Object;
use stanchion_runtime::resolve::generation;

pub(crate) trait ResourceStatus: PartialEq + Serialize + DeserializeOwned {
    fn conditions_mut(&mut self) -> &mut Vec<StatusCondition>;
}

impl ResourceStatus for InstallationStatus {
    fn conditions_mut(&mut self) -> &mut Vec<StatusCondition> {
        &mut self.conditions
    }
}

impl ResourceStatus for InstallationSetStatus {
    fn conditions_mut(&mut self) -> &mut Vec<StatusCondition> {
        &mut self.conditions
    }
}

impl ResourceStatus for VirtualClusterStatus {
    fn conditions_mut(&mut self) -> &mut Vec<StatusCondition> {
        &mut self.conditions
    }
}

pub(crate) fn stored<S: ResourceStatus>(resource: &Object) -> Option<S> {
    S::deserialize(&resource["status"]).ok()
}

/// Writes `status` unless the resource has it already, and gives the resource if it wrote.
/// Conditions that have not changed keep their transition times.
pub(crate) async fn write<S: ResourceStatus>(
    hub: &Cluster,
    resource: &Object,
    status: &mut S,
) -> Result<Option<Object>, Error> {
    if let Some(mut current) = stored::<S>(resource) {
        keep_transition_times(current.conditions_mut(), status.conditions_mut());
        if current == *status {
            return Ok(None);
        }
    }
    let operations = json!([
        {"op": "test", "path": "/metadata/uid", "value": resource.uid()},
        {"op": "add", "path": "/status", "value": status},
    ]);
    hub.patch_object(resource, Patch::json(operations).on("/status")).await.map(Some)
}

/// The conditions of a resource that could not be reconciled.
pub(crate) fn failed_conditions(resource: &Object, fault: &Fault) -> Vec<StatusCondition> {
    conditions(false, fault.reason, &fault.message, generation(resource), Timestamp::now())
}
