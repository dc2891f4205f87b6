//! Names and reads the Installation that a view or an action is about.

use std::{collections::BTreeSet, fmt};

use serde::Serialize;
use stanchion_api::{API_VERSION, meta};
use stanchion_cluster::Cluster;
use stanchion_fleet::virtual_cluster;
use stanchion_model::{Object, ObjectId, enumerate};

use super::error::Error;

/// A whole Installation, or one of its components.
#[derive(Clone, Debug)]
pub struct InstallationRef {
    pub namespace: String,
    pub name: String,
    /// `None` for all components.
    pub component: Option<String>,
}

impl InstallationRef {
    pub fn id(&self) -> ObjectId {
        ObjectId::new(API_VERSION, "Installation", Some(&self.namespace), &self.name)
    }

    /// Reads the Installation. Fails if the Installation or the component does not exist.
    pub async fn get(&self, cluster: &Cluster) -> Result<Object, Error> {
        let Self { namespace, name, component } = self;
        let Some(installation) = cluster.get(API_VERSION, &self.id()).await? else {
            return Err(Error::NoInstallation { namespace: namespace.clone(), name: name.clone() });
        };
        let known = component_names(&installation);
        if let Some(component) = component
            && !known.contains(component.as_str())
        {
            return Err(Error::NoComponent {
                installation: name.clone(),
                component: component.clone(),
                known: enumerate(known),
            });
        }
        Ok(installation)
    }
}

impl From<&meta::Owner> for InstallationRef {
    fn from(owner: &meta::Owner) -> Self {
        let meta::Owner { namespace, installation, component } = owner.clone();
        Self { namespace, name: installation, component: Some(component) }
    }
}

impl fmt::Display for InstallationRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.component {
            Some(component) => write!(f, "{component} of {}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// The InstallationSet or VirtualCluster that writes an Installation's spec.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SpecManager {
    pub kind: &'static str,
    pub name: String,
}

impl SpecManager {
    /// `None` for an Installation that a user wrote.
    pub(crate) fn of(installation: &Object) -> Option<Self> {
        let labels = [("InstallationSet", meta::SET), ("VirtualCluster", virtual_cluster::LABEL)];
        labels.into_iter().find_map(|(kind, label)| {
            Some(Self { kind, name: installation.label(label)?.to_owned() })
        })
    }
}

/// Whether a resource's status describes its current spec.
pub(crate) fn is_observed(resource: &Object) -> bool {
    resource["status"]["observedGeneration"] == resource["metadata"]["generation"]
}

/// The components in the spec, and those that are still being uninstalled.
fn component_names(installation: &Object) -> BTreeSet<&str> {
    let lists = ["/spec/components", "/status/components"].map(|list| installation.list(list));
    lists.into_iter().flatten().filter_map(|component| component["name"].as_str()).collect()
}
