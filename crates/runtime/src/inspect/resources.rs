//! Lists Stanchion's resources and their drift Events, and finds each resource's parent.

use k8s_openapi::api::core::v1::Event;
use serde::Deserialize;
use stanchion_api::API_VERSION;
use stanchion_cluster::Cluster;
use stanchion_model::Object;

use super::{error::Error, installation::SpecManager};

/// The kinds that have a status, and so appear in the status tree.
pub const KINDS: [&str; 3] = ["Installation", "InstallationSet", "VirtualCluster"];

pub(super) struct StatusResources {
    pub objects: Vec<Object>,
    /// The `DriftCorrected` Events, oldest first.
    pub drift_events: Vec<Event>,
}

impl StatusResources {
    pub async fn list(cluster: &Cluster, namespace: Option<&str>) -> Result<Self, Error> {
        let mut objects = Vec::new();
        for kind in KINDS {
            // A user who may read Installations need not have the right to read the other kinds.
            let is_optional = kind != "Installation";
            match cluster.list_all(API_VERSION, kind, namespace, None).await {
                Ok(listed) => objects.extend(listed),
                Err(error)
                    if is_optional && (error.is_absence() || error.is_unauthorized_by_rbac()) => {}
                Err(error) if error.is_absence() => return Err(Error::NotInstalled),
                Err(source) => return Err(Error::Listing { kind, source }),
            }
        }
        Ok(Self { objects, drift_events: list_drift_events(cluster, namespace).await? })
    }

    /// The virtual cluster that `child` is nested in, or else the resource that writes its spec.
    pub fn parent(&self, child: &Object) -> Option<&Object> {
        let (kind, name) = match child.text("/spec/parent") {
            Some(host) => ("VirtualCluster", host.to_owned()),
            None => SpecManager::of(child).map(|manager| (manager.kind, manager.name))?,
        };
        self.objects.iter().find(|other| {
            other.namespace() == child.namespace() && other.kind() == kind && other.name() == name
        })
    }
}

async fn list_drift_events(
    cluster: &Cluster,
    namespace: Option<&str>,
) -> Result<Vec<Event>, Error> {
    let listing = cluster.list(cluster.resource("v1", "Event").await?, namespace, None);
    let objects = match listing.having("reason=DriftCorrected").all().await {
        Ok(objects) => objects,
        Err(error) if error.is_unauthorized_by_rbac() => Vec::new(),
        Err(source) => return Err(Error::Listing { kind: "Event", source }),
    };
    let mut events: Vec<_> =
        objects.iter().filter_map(|object| Event::deserialize(object.json()).ok()).collect();
    events.sort_by(|a, b| a.last_timestamp.cmp(&b.last_timestamp));
    Ok(events)
}
