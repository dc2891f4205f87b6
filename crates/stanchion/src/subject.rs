//! What a command is aimed at: an Installation, or one of its components.

use std::{collections::BTreeSet, fmt};

use anyhow::{Context, bail, ensure};
use serde_json::json;
use stanchion_api::{API_VERSION, meta};
use stanchion_cluster::Patch;
use stanchion_fleet::virtual_cluster;
use stanchion_model::{Object, ObjectId, enumerate};

use crate::globals::Connection;

/// Not a name that starts with `kubectl`, whose fields a GitOps controller may take away.
const FIELD_MANAGER: &str = "stanchion-cli";

#[derive(clap::Args)]
pub struct Subject {
    /// The Installation's name
    pub installation: String,
    /// Only this component [default: all]
    pub component: Option<String>,
}

impl Subject {
    /// The Installation, which is known to have the component.
    pub async fn read(&self, connection: &Connection) -> anyhow::Result<Object> {
        let Connection { cluster, namespace, .. } = connection;
        let id = ObjectId::new(API_VERSION, "Installation", Some(namespace), &self.installation);
        let Some(installation) = cluster.get(API_VERSION, &id).await? else {
            bail!(
                "there is no Installation {} in the namespace {namespace}; `status -A` lists all",
                self.installation
            );
        };
        if let Some(component) = &self.component {
            let known = components(&installation);
            ensure!(
                known.contains(component.as_str()),
                "{} has no component {component}; it has {}",
                self.installation,
                enumerate(known)
            );
        }
        Ok(installation)
    }

    /// Sets the annotation of an instruction, such as `retry`, in its form for this subject.
    pub fn instruct(&self, instruction: &str, value: &str) -> Patch {
        let component = self.component.as_deref();
        let [all, one] = meta::instruction_keys(instruction, component.unwrap_or_default());
        let key = if component.is_some() { one } else { all };
        Patch::merge(json!({"metadata": {"annotations": {key: value}}}))
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.component {
            Some(component) => write!(f, "{component} of {}", self.installation),
            None => f.write_str(&self.installation),
        }
    }
}

/// Those that it lists, and those that are still being uninstalled.
fn components(installation: &Object) -> BTreeSet<&str> {
    let lists = ["/spec/components", "/status/components"].map(|list| installation.list(list));
    lists.into_iter().flatten().filter_map(|component| component["name"].as_str()).collect()
}

pub async fn patch_object(
    connection: &Connection,
    live: &Object,
    patch: Patch,
) -> anyhow::Result<()> {
    let amended = connection.cluster.patch_object(live, patch.by(FIELD_MANAGER)).await;
    amended.map(drop).with_context(|| format!("changing {}", live.id()))
}

/// Whether the status describes the spec as it is now.
pub fn is_observed(resource: &Object) -> bool {
    resource["status"]["observedGeneration"] == resource["metadata"]["generation"]
}

/// The kind and name of the resource that writes this Installation's spec, if one does.
pub fn maker(installation: &Object) -> Option<(&str, &str)> {
    let makers = [("InstallationSet", meta::SET), ("VirtualCluster", virtual_cluster::LABEL)];
    makers.into_iter().find_map(|(kind, label)| Some((kind, installation.label(label)?)))
}
