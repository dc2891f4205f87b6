//! The objects that a VirtualCluster is made of.
//!
//! They are known by a label and have no owner reference: the garbage collector would delete them
//! in any order, and at once after a restore from backup.

use std::collections::BTreeMap;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::{Value, json};
use stanchion_api::{
    API_VERSION, ClusterTarget, Component, DeletionPolicy, Fault, InstallationSpec,
    InstallationStatus, Json, KubeconfigReference, Reason, VirtualClusterSpec,
};
use stanchion_model::{Object, Version};

use super::{
    ApiAccess, NotReady, ObservedVirtualCluster, VirtualClusterAction, VirtualClusterView, values,
};

/// Label on each part: the name of its VirtualCluster.
pub const LABEL: &str = "stanchion.dev/virtual-cluster";
/// The component of the control plane, and so the Bundle that it has by default.
const CHART: &str = "vcluster";
/// Labels that say who may prune an object, which is not true of its parts.
const NOT_CARRIED: [&str; 2] = ["stanchion.dev/", "applyset.kubernetes.io/"];

/// One of the two Installations.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum InstallationRole {
    ControlPlane,
    Components,
}

impl InstallationRole {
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

/// Changes some of an Installation's spec.
pub(super) fn adjust(
    live: &Object,
    actions: &mut Vec<VirtualClusterAction>,
    change: impl FnOnce(&mut InstallationSpec),
) {
    let Some(before) = spec_of(live) else { return };
    let mut after = before.clone();
    change(&mut after);
    if after != before {
        actions.push(VirtualClusterAction::Respecify(live.clone(), Box::new(after)));
    }
}

/// The VirtualCluster whose control plane this is, if it is going and is to leave all in place.
pub fn orphaned_control_plane_owner(installation: &Object) -> Option<&str> {
    let cluster = installation.label(LABEL).filter(|_| installation.is_terminating())?;
    let spec = spec_of(installation)?;
    let leaves_all = spec.deletion_policy == DeletionPolicy::Orphan && !spec.suspend;
    (leaves_all && installation.name() == InstallationRole::ControlPlane.name(cluster))
        .then_some(cluster)
}

/// What an Installation says of its current spec, if that is anything but ready.
pub(super) fn check_ready(installation: &Object) -> Result<(), NotReady> {
    let status = InstallationStatus::deserialize(&installation["status"]).unwrap_or_default();
    let name = installation.name();
    match status.readiness(installation) {
        Some(ready) if ready.status == "True" => Ok(()),
        Some(ready) => {
            Err(NotReady::new(ready.reason, format!("Installation {name}: {}", ready.message)))
        }
        None => Err(NotReady::new(Reason::Progressing, format!("waiting for Installation {name}"))),
    }
}

impl VirtualClusterView<'_> {
    /// The object, if it is a part of this one.
    pub(super) fn own(self, found: Option<&Object>) -> Option<&Object> {
        found.filter(|object| object.label(LABEL) == Some(self.name()))
    }

    /// Those of its two Installations that exist.
    pub(super) fn installations(self, observed: &ObservedVirtualCluster) -> Vec<&Object> {
        let both = [&observed.control_plane, &observed.components];
        both.into_iter().filter_map(|found| self.own(found.as_ref())).collect()
    }

    /// Whether something shows that what runs under its name on the host is its own.
    pub fn has_run(self, observed: &ObservedVirtualCluster) -> bool {
        self.installed_version(observed.control_plane.as_ref()).is_some()
            || self.own(observed.secret.as_ref()).is_some()
    }

    /// The version of the chart that last became healthy. Until there is one, what runs under its
    /// name on the host may be someone else's.
    pub fn installed_version(self, control_plane: Option<&Object>) -> Option<Version> {
        self.own(control_plane)?.text("/status/components/0/version")?.parse().ok()
    }

    pub(super) fn control_plane(self) -> Result<InstallationSpec, Fault> {
        let chart = Component {
            namespace: Some(self.host_namespace().as_str().into()),
            values: Some(Json(values::of(self)?)),
            ..chart_of(self.name(), self.spec)
        };
        Ok(self.on_host(vec![chart]))
    }

    /// The policy is `Orphan` until the teardown, which alone spares the claims of the workloads.
    pub(super) fn on_host(self, components: Vec<Component>) -> InstallationSpec {
        InstallationSpec {
            components,
            target: self.host(),
            service_account_name: self.spec.service_account_name.clone(),
            deletion_policy: DeletionPolicy::Orphan,
            mirrors: self.spec.mirrors.clone(),
            ..InstallationSpec::default()
        }
    }

    pub(super) fn components(self) -> InstallationSpec {
        InstallationSpec {
            target: Some(target_of(self.name())),
            deletion_policy: self.spec.deletion_policy,
            ..self.on_host(self.spec.components.clone())
        }
    }

    pub(super) fn installation(self, part: InstallationRole, spec: &InstallationSpec) -> Object {
        let (name, namespace) = (part.name(self.name()), self.object.namespace());
        let metadata =
            json!({"name": name, "namespace": namespace, "labels": {LABEL: self.name()}});
        Object::new(API_VERSION, "Installation", metadata).with("spec", json!(spec))
    }

    /// The Secret as it should be, keeping what others have added to `live` beside labels and data.
    pub(super) fn secret(self, access: &ApiAccess, live: Option<&Object>) -> Object {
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
