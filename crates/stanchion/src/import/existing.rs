//! The Installations that are there already. Applying a file with the name of one would replace
//! its list of components, and so uninstall them.

use anyhow::Context;
use stanchion_api::API_VERSION;
use stanchion_cluster::Cluster;
use stanchion_model::{Digest, Object};

use super::{find::Found, unique_name};

/// `None` if the user may not list them.
pub struct Existing(Option<Vec<Object>>);

impl Existing {
    pub async fn read(cluster: &Cluster, namespace: &str) -> anyhow::Result<Self> {
        match cluster.list_all(API_VERSION, "Installation", Some(namespace), None).await {
            // Stanchion is not installed yet.
            Err(error) if error.is_absence() => Ok(Self(Some(Vec::new()))),
            Err(error) if error.is_unauthorized_by_rbac() => Ok(Self(None)),
            listed => Ok(Self(Some(listed.context("listing the Installations")?))),
        }
    }

    /// A name that none of them has, and why it is not `wanted`.
    pub fn other_name(&self, wanted: &str) -> Option<(String, String)> {
        let (name, cause) = match &self.0 {
            Some(all) if all.iter().all(|each| each.name() != wanted) => return None,
            Some(all) => {
                let mut taken = all.iter().map(|each| each.name().to_owned()).collect();
                (unique_name(wanted, &mut taken), "exists")
            }
            None => {
                let suffix = Digest::of(jiff::Timestamp::now().to_string()).hex();
                (format!("{wanted}-{}", &suffix[..6]), "may exist (you may not list Installations)")
            }
        };
        let why = format!(
            "The Installation {wanted} {cause}, so this one is named {name}. \
             Under the same name it would uninstall the components of {wanted}."
        );
        Some((name, why))
    }

    /// The name of the Installation that is about to adopt a release or a provider.
    pub fn adopter_of(&self, found: &Found) -> Option<&str> {
        let mut local = self.0.iter().flatten().filter(|each| each["spec"]["target"].is_null());
        let adopter = local.find(|installation| {
            installation.list("/spec/components").iter().any(|component| {
                let release = component.get("releaseName").unwrap_or(&component["name"]);
                component["adopt"] == true
                    && *release == found.name
                    && component["namespace"] == found.namespace
            })
        });
        adopter.map(Object::name)
    }
}
