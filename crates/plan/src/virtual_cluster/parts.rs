//! The objects that a VirtualCluster is made of.
//!
//! They are known by a label and have no owner reference: the garbage collector would delete them
//! in any order, and at once after a restore from backup.

use std::collections::BTreeMap;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::{Value, json};
use stanchion_api::{
    API_VERSION, ClusterTarget, Component, Fault, InstallationSpec, InstallationStatus, Json,
    KubeconfigReference, Reason, VirtualClusterSpec,
};
use stanchion_model::{Object, Version, values};

use super::{Access, Holdup, Member};

/// Label on each part: the name of its VirtualCluster.
pub const LABEL: &str = "stanchion.dev/virtual-cluster";
/// The component of the control plane, and so the Bundle that it has by default.
const CHART: &str = "vcluster";
/// Labels that say who may prune an object, which is not true of its parts.
const NOT_CARRIED: [&str; 2] = ["stanchion.dev/", "applyset.kubernetes.io/"];

/// One of the two Installations.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    ControlPlane,
    Components,
}

impl Part {
    pub fn name(self, cluster: &str) -> String {
        match self {
            Self::ControlPlane => format!("{cluster}-control-plane"),
            Self::Components => format!("{cluster}-components"),
        }
    }
}

pub fn secret_name(cluster: &str) -> String {
    format!("{cluster}-kubeconfig")
}

/// The component of the control plane, but for what depends on where it runs.
pub fn chart_of(cluster: &str, spec: &VirtualClusterSpec) -> Component {
    Component {
        name: CHART.into(),
        bundle: spec.bundle.clone(),
        version: Some(spec.version.clone()),
        digest: spec.digest,
        release_name: Some(cluster.to_owned()),
        values: spec.values.clone(),
        ..Component::default()
    }
}

pub(super) fn target_of(cluster: &str) -> ClusterTarget {
    let kubeconfig_secret_ref = KubeconfigReference { name: secret_name(cluster), key: None };
    ClusterTarget { kubeconfig_secret_ref }
}

pub(super) fn spec_of(installation: &Object) -> Option<InstallationSpec> {
    InstallationSpec::deserialize(&installation["spec"]).ok()
}

/// What an Installation says of its current spec, if that is anything but ready.
pub(super) fn holdup_of(installation: &Object) -> Result<(), Holdup> {
    let status = InstallationStatus::deserialize(&installation["status"]).unwrap_or_default();
    let ready = status.conditions.into_iter().find(|condition| {
        condition.aspect == "Ready"
            && installation["metadata"]["generation"] == condition.observed_generation
    });
    let name = installation.name();
    match ready {
        Some(ready) if ready.status == "True" => Ok(()),
        Some(ready) => {
            Err(Holdup::new(ready.reason, format!("Installation {name}: {}", ready.message)))
        }
        None => Err(Holdup::new(Reason::Progressing, format!("waiting for Installation {name}"))),
    }
}

impl Member<'_> {
    /// The object, if it is a part of this one.
    pub(super) fn own(self, found: Option<&Object>) -> Option<&Object> {
        found.filter(|object| object.label(LABEL) == Some(self.name()))
    }

    /// The version of the chart that last became healthy. Until there is one, what runs under its
    /// name on the host may be someone else's.
    pub fn installed(self, control_plane: Option<&Object>) -> Option<Version> {
        self.own(control_plane)?.text("/status/components/0/version")?.parse().ok()
    }

    pub(super) fn control_plane(self) -> Result<InstallationSpec, Fault> {
        let chart = Component {
            namespace: Some(self.host_namespace().as_str().into()),
            values: Some(Json(self.values()?)),
            ..chart_of(self.name(), self.spec)
        };
        Ok(self.installation_spec(vec![chart], self.host()))
    }

    pub(super) fn components(self) -> InstallationSpec {
        self.installation_spec(self.spec.components.clone(), Some(target_of(self.name())))
    }

    fn installation_spec(
        self,
        components: Vec<Component>,
        target: Option<ClusterTarget>,
    ) -> InstallationSpec {
        InstallationSpec {
            components,
            target,
            service_account_name: self.spec.service_account_name.clone(),
            deletion_policy: self.spec.deletion_policy,
            mirrors: self.spec.mirrors.clone(),
            ..InstallationSpec::default()
        }
    }

    /// The user's values, over the switch that placement needs and under the placement itself.
    fn values(self) -> Result<Value, Fault> {
        let selector = self.node_selector()?;
        let mut all = json!({});
        // Otherwise vcluster makes up nodes, which lack the labels.
        if !selector.is_empty() || self.has_selective_descendant() {
            all = json!({"sync": {"fromHost": {"nodes": {"enabled": true}}}});
        }
        if let Some(Json(given)) = &self.spec.values {
            values::merge(&mut all, given.clone());
        }
        if !selector.is_empty() {
            let pods = json!({"scheduling": {"nodeSelector": selector}});
            let store = json!({"etcd": {"deploy": {"statefulSet": pods}}});
            let placement = json!({
                "controlPlane": {"statefulSet": pods, "backingStore": store},
                "sync": {"fromHost": {"nodes": {"selector": {"labels": selector}}}},
            });
            values::merge(&mut all, placement);
        }
        Ok(all)
    }

    pub(super) fn installation(self, part: Part, spec: &InstallationSpec) -> Object {
        let (name, namespace) = (part.name(self.name()), self.object.namespace());
        let metadata =
            json!({"name": name, "namespace": namespace, "labels": {LABEL: self.name()}});
        Object::new(API_VERSION, "Installation", metadata).with("spec", json!(spec))
    }

    /// The Secret as it should be, keeping what others have added to `live` beside labels and data.
    pub(super) fn secret(self, access: &Access, live: Option<&Object>) -> Object {
        let own = self.object["metadata"]["labels"].as_object().into_iter().flatten();
        let mut labels: BTreeMap<&str, Value> = own
            .filter(|(key, _)| !NOT_CARRIED.iter().any(|prefix| key.starts_with(prefix)))
            .map(|(key, value)| (key.as_str(), value.clone()))
            .collect();
        labels.insert(LABEL, self.name().into());
        let mut secret = live.cloned().unwrap_or_else(|| {
            let (name, namespace) = (secret_name(self.name()), self.object.namespace());
            Object::new("v1", "Secret", json!({"name": name, "namespace": namespace}))
        });
        secret.json_mut()["metadata"]["labels"] = json!(labels);
        secret.with("data", json!({"value": BASE64_STANDARD.encode(access.kubeconfig())}))
    }
}
