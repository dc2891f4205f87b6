//! Builds and recognises the parts of a VirtualCluster.
//!
//! The parts have a label and no owner reference. With one, the garbage collector would delete them
//! in any order, and at once after a restore from backup.

use std::collections::BTreeMap;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use stanchion_api::{
    API_VERSION, Component, DeletionPolicy, Fault, InstallationSpec, Json, Reason,
    VirtualClusterSpec,
};
use stanchion_model::{Object, Version};

use super::{
    access::ApiAccess,
    action::{NotReady, VirtualClusterAction},
    names::{InstallationRole, LABEL, secret_name, target_inside},
    observed::ObservedVirtualCluster,
    tree::VirtualClusterView,
    values,
};
use crate::installation::{first_component_version, spec_of, status_of};

/// The name of the control plane's component, which is also its default Bundle.
const CHART: &str = "vcluster";
/// Prefixes of the labels that are not copied to the kubeconfig Secret. They say who may prune the
/// VirtualCluster, and would let that tool prune the Secret too.
const NOT_COPIED: [&str; 2] = ["stanchion.dev/", "applyset.kubernetes.io/"];

/// The control plane's component, without the namespace and the values that depend on its host.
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

/// Adds an action that applies `change` to an Installation's spec, unless that changes nothing.
pub(super) fn update_spec(
    live: &Object,
    actions: &mut Vec<VirtualClusterAction>,
    change: impl FnOnce(&mut InstallationSpec),
) {
    let Some(before) = spec_of(live) else { return };
    let mut after = before.clone();
    change(&mut after);
    if after != before {
        actions.push(VirtualClusterAction::UpdateSpec(live.clone(), Box::new(after)));
    }
}

/// If this is a control plane's Installation that is being deleted with `Orphan`, and is not
/// suspended: the name of its VirtualCluster.
pub fn orphaned_control_plane_owner(installation: &Object) -> Option<&str> {
    let cluster = installation.label(LABEL)?;
    if !installation.is_terminating()
        || installation.name() != InstallationRole::ControlPlane.name(cluster)
    {
        return None;
    }
    let spec = spec_of(installation)?;
    (spec.deletion_policy == DeletionPolicy::Orphan && !spec.suspend).then_some(cluster)
}

/// Fails unless the Installation is ready with its current spec.
pub(super) fn check_ready(installation: &Object) -> Result<(), NotReady> {
    let status = status_of(installation);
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
    /// The object, if it has this VirtualCluster's label.
    pub(super) fn owned(self, found: Option<&Object>) -> Option<&Object> {
        found.filter(|object| object.label(LABEL) == Some(self.name()))
    }

    /// Those of the cluster's two Installations that exist.
    pub(super) fn installations(self, observed: &ObservedVirtualCluster) -> Vec<&Object> {
        let both = [&observed.control_plane, &observed.components];
        both.into_iter().filter_map(|found| self.owned(found.as_ref())).collect()
    }

    /// Whether there is proof that this VirtualCluster has run. Without that, the objects with its
    /// name on the host may be someone else's.
    pub fn has_run(self, observed: &ObservedVirtualCluster) -> bool {
        self.installed_version(observed.control_plane.as_ref()).is_some()
            || self.owned(observed.secret.as_ref()).is_some()
    }

    /// The version of the chart that last became healthy.
    pub fn installed_version(self, control_plane: Option<&Object>) -> Option<Version> {
        first_component_version(self.owned(control_plane)?)
    }

    pub(super) fn control_plane(self) -> Result<InstallationSpec, Fault> {
        let chart = Component {
            namespace: Some(self.host_namespace().as_str().into()),
            values: Some(Json(values::of(self)?)),
            ..chart_of(self.name(), self.spec)
        };
        Ok(self.on_host(vec![chart]))
    }

    /// The spec of an Installation on the host. Its policy is `Orphan` until the VirtualCluster is
    /// deleted, because only that deletion protects the workloads' volume claims first.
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
            target: Some(target_inside(self.name())),
            deletion_policy: self.spec.deletion_policy,
            ..self.on_host(self.spec.components.clone())
        }
    }

    pub(super) fn installation(self, role: InstallationRole, spec: &InstallationSpec) -> Object {
        let (name, namespace) = (role.name(self.name()), self.object.namespace());
        let metadata =
            json!({"name": name, "namespace": namespace, "labels": {LABEL: self.name()}});
        Object::new(API_VERSION, "Installation", metadata).with("spec", json!(spec))
    }

    /// The desired kubeconfig Secret. It keeps every field of `live` but the labels and the data.
    pub(super) fn secret(self, access: &ApiAccess, live: Option<&Object>) -> Object {
        let own = self.object["metadata"]["labels"].as_object().into_iter().flatten();
        let mut labels: BTreeMap<&str, Value> = own
            .filter(|(key, _)| !NOT_COPIED.iter().any(|prefix| key.starts_with(prefix)))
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
