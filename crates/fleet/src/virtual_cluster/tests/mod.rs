//! Fixtures for the tests of reconciling and of deleting a VirtualCluster.

mod deletion;
mod reconcile;

use std::time::Duration;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use stanchion_api::API_VERSION;
use stanchion_model::Object;

use super::*;

fn cluster(name: &str, mut spec: Value) -> Object {
    spec["version"] = "0.36.1".into();
    let metadata = json!({"name": name, "namespace": "team", "generation": 1});
    Object::new(API_VERSION, "VirtualCluster", metadata).with("spec", spec)
}

fn deleted(mut object: Object) -> Object {
    object.json_mut()["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
    object
}

fn three_levels() -> Vec<Object> {
    vec![
        cluster("world", json!({})),
        cluster("continent", json!({"parent": "world", "nodeSelector": {"continent": "europe"}})),
        cluster("region", json!({"parent": "continent", "nodeSelector": {"region": "north"}})),
    ]
}

fn nothing_observed() -> ObservedVirtualCluster {
    ObservedVirtualCluster {
        control_plane: None,
        components: None,
        secret: None,
        parent_secret: None,
        host_namespace_holder: None,
        access: Err(Reason::TargetUnreachable.transient("silence")),
        deletion_scope: DeletionScope::Alone,
        unanswered_for: Some(Duration::ZERO),
        claims: Ok(Vec::new()),
        has_orphaned_record: false,
    }
}

fn export(server: &str, authority: &str) -> Object {
    let kubeconfig = json!({
        "clusters": [{"name": "c", "cluster": {"server": server, "certificate-authority-data": authority}}],
        "users": [{"name": "other", "user": {}}, {"name": "u", "user": {"token": "hush"}}],
        "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
        "current-context": "x",
    });
    let data = json!({"config": BASE64_STANDARD.encode(kubeconfig.to_string())});
    Object::new("v1", "Secret", json!({"name": "export"})).with("data", data)
}

fn localhost_export() -> Object {
    export("https://localhost:8443", "Q0E=")
}

fn service(kind: &str, address: &str) -> Object {
    let ports = json!([{"name": "kubelet", "port": 10250}, {"name": "https", "port": 443}]);
    Object::new("v1", "Service", json!({"name": "api"}))
        .with("spec", json!({"type": kind, "clusterIP": address, "ports": ports}))
        .with("status", json!({"loadBalancer": {"ingress": [{"hostname": "lb.example.com"}]}}))
}

/// A cluster whose parts all exist as declared, and are ready.
fn running(me: VirtualClusterView) -> ObservedVirtualCluster {
    let access =
        me.access(Some(&localhost_export()), Some(&service("ClusterIP", "10.0.0.9"))).unwrap();
    let ready = |role, spec| {
        let conditions =
            stanchion_api::conditions(true, Reason::Ready, "", 1, Timestamp::UNIX_EPOCH);
        let status = json!({"observedGeneration": 1, "conditions": conditions});
        let mut installation = me.installation(role, &spec).with("status", status);
        installation.json_mut()["metadata"]["generation"] = 1.into();
        Some(installation)
    };
    ObservedVirtualCluster {
        control_plane: ready(InstallationRole::ControlPlane, me.control_plane().unwrap()),
        components: ready(InstallationRole::Components, me.components()),
        secret: Some(me.secret(&access, None)),
        access: Ok((access, "1.34.3".parse().unwrap())),
        ..nothing_observed()
    }
}

/// The reason in the planned status, and the actions in words.
fn decide(me: VirtualClusterView, observed: &ObservedVirtualCluster) -> (Reason, Vec<String>) {
    let VirtualClusterPlan { actions, status } = plan(me, observed, Timestamp::UNIX_EPOCH);
    let words = |action: &VirtualClusterAction| match action {
        VirtualClusterAction::Create(object) => format!("create {}", object.name()),
        VirtualClusterAction::Replace(object) | VirtualClusterAction::ReplaceOnHost(object) => {
            format!("replace {}", object.name())
        }
        VirtualClusterAction::UpdateSpec(object, spec) => {
            let suspended = if spec.suspend { ", suspended" } else { "" };
            format!("respecify {}: {:?}{suspended}", object.name(), spec.deletion_policy)
        }
        VirtualClusterAction::Delete(object) | VirtualClusterAction::DeleteOnHost(object) => {
            format!("delete {}", object.name())
        }
        VirtualClusterAction::RemoveFinalizer => "release".to_owned(),
    };
    (status.conditions[0].reason, actions.iter().map(words).collect())
}
