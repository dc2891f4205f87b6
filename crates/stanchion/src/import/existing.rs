//! The Installations that already exist. Applying a file with the name of one would replace its
//! list of components, and so uninstall them.

use anyhow::Context;
use stanchion_api::API_VERSION;
use stanchion_cluster::Cluster;
use stanchion_model::{Digest, Object};

use super::names::unique_name;

/// `None` if the user may not list Installations.
pub struct ExistingInstallations(Option<Vec<Object>>);

impl ExistingInstallations {
    pub async fn list(cluster: &Cluster, namespace: &str) -> anyhow::Result<Self> {
        match cluster.list_all(API_VERSION, "Installation", Some(namespace), None).await {
            // Stanchion is not installed yet.
            Err(error) if error.is_absence() => Ok(Self(Some(Vec::new()))),
            Err(error) if error.is_unauthorized_by_rbac() => Ok(Self(None)),
            listed => Ok(Self(Some(listed.context("listing the Installations")?))),
        }
    }

    /// A name that no Installation has and, if that is not `wanted`, the reason.
    pub fn free_name(&self, wanted: &str) -> (String, Option<String>) {
        let (name, cause) = match &self.0 {
            Some(all) if all.iter().all(|each| each.name() != wanted) => {
                return (wanted.to_owned(), None);
            }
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
        (name, Some(why))
    }

    /// The name of the Installation that is about to adopt a release or a provider.
    pub fn adopter_of(&self, namespace: &str, name: &str) -> Option<&str> {
        let adopts = |component: &serde_json::Value| {
            let release = component.get("releaseName").unwrap_or(&component["name"]);
            let placed_in = component.get("namespace").unwrap_or(&component["name"]);
            component["adopt"] == true && *release == name && *placed_in == namespace
        };
        let mut local = self.0.iter().flatten().filter(|each| each["spec"]["target"].is_null());
        local.find(|each| each.list("/spec/components").iter().any(adopts)).map(Object::name)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_component_adopts_the_release_that_its_name_stands_for_by_default() {
        let spec = json!({"components": [{"name": "dex", "adopt": true}]});
        let installation = Object::new(API_VERSION, "Installation", json!({"name": "platform"}));
        let existing = ExistingInstallations(Some(vec![installation.with("spec", spec)]));
        assert_eq!(existing.adopter_of("dex", "dex"), Some("platform"));
        assert_eq!(existing.adopter_of("other", "dex"), None);
    }
}
