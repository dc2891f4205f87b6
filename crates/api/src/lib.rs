//! What Stanchion stores in a cluster: its resources, their reasons, its marks and the state record.
//!
//! The resources are a public contract; these Rust types are internal to Stanchion and may change
//! in any release. Nothing here does I/O or reads a clock.

mod bundle;
pub mod catalog;
mod component;
pub mod health;
pub mod images;
mod installation;
pub mod intent;
pub mod meta;
mod migration;
pub mod observation;
mod policy;
mod reason;
mod refusal;
mod schema;
mod set;
pub mod snapshot;
mod source;
mod stack;
pub mod state;
mod status;
mod virtual_cluster;

pub use bundle::*;
pub use component::*;
pub use installation::*;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSON,
};
use kube::CustomResourceExt;
pub use migration::*;
pub use policy::*;
pub use reason::*;
pub use refusal::*;
pub use schema::{Json, Name, Pointer};
pub use set::*;
pub use source::*;
pub use stack::*;
pub use status::*;
pub use virtual_cluster::*;

pub const API_VERSION: &str = "stanchion.dev/v1alpha1";

/// The name of the operator's Deployment, and of the component that manages the operator itself.
pub const OPERATOR_NAME: &str = "stanchion";

/// The definitions of all of Stanchion's resources.
pub fn crds() -> Vec<CustomResourceDefinition> {
    let mut crds = vec![
        Bundle::crd(),
        Installation::crd(),
        InstallationSet::crd(),
        Stack::crd(),
        VirtualCluster::crd(),
    ];
    let versions = crds.iter_mut().flat_map(|crd| &mut crd.spec.versions);
    let fields = versions.filter_map(|version| {
        version.schema.as_mut()?.open_api_v3_schema.as_mut()?.properties.as_mut()
    });
    // With no status at all, kstatus readers would take a new resource for a ready one.
    for status in fields.filter_map(|fields| fields.get_mut("status")) {
        status.default = Some(JSON(serde_json::json!({"observedGeneration": -1})));
    }
    crds
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    fn undescribed(schema: &Value, path: &str, found: &mut Vec<String>) {
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let path = format!("{path}.{name}");
            if field["description"].as_str().is_none_or(str::is_empty) {
                found.push(path.clone());
            }
            undescribed(field, &path, found);
            undescribed(&field["items"], &path, found);
        }
    }

    #[test]
    fn every_field_has_a_description() {
        let mut found = Vec::new();
        for crd in super::crds() {
            let schema = serde_json::to_value(&crd.spec.versions[0].schema).unwrap();
            for (name, part) in schema["openAPIV3Schema"]["properties"].as_object().unwrap() {
                undescribed(part, &format!("{}.{name}", crd.spec.names.kind), &mut found);
            }
        }
        assert_eq!(found, Vec::<String>::new());
    }
}
