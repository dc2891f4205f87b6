//! One hub and several clusters.

mod definitions;
mod leaving;
mod sets;
mod spokes;
mod tenants;

use stanchion_e2e::*;

/// Creates or replaces a kubeconfig Secret, in the form that Cluster API gives it.
fn register(t: &Test, namespace: &str, name: &str, kubeconfig: &str, labels: Value) {
    let secret = json!({
        "metadata": {"name": name, "namespace": namespace, "labels": labels},
        "type": "cluster.x-k8s.io/secret",
        "stringData": {"value": kubeconfig},
    });
    t.apply(&manifest("v1", "Secret", name, secret));
}

/// Creates an Installation on the cluster of the Secret `secret`.
fn install_on<'t>(t: &'t Test, secret: &str, name: &str, component: Value) -> Installation<'t> {
    let target = json!({"kubeconfigSecretRef": {"name": secret}});
    t.install_in("$SYSTEM", name, json!({"target": target, "components": [component]}))
}

/// Waits until the condition `Ready` gives a reason, and returns its message.
#[track_caller]
fn await_ready_reason(resource: &Object, reason: &str) -> String {
    let found = resource.await_that(&format!("gives the reason {reason}"), |object| {
        let ready = &object["status"]["conditions"][0];
        ready["reason"] == reason && ready["observedGeneration"] == object["metadata"]["generation"]
    });
    found["status"]["conditions"][0]["message"].as_str().unwrap_or_default().to_owned()
}

fn apply_set<'t>(t: &'t Test, namespace: &str, spec: Value) -> Object<'t> {
    let spec = json!({"clusterSelector": {"matchLabels": {"fleet": "edge"}}}).with(spec);
    let fields = json!({"metadata": {"name": "edge", "namespace": namespace}, "spec": spec});
    t.apply(&manifest("stanchion.dev/v1alpha1", "InstallationSet", "edge", fields));
    t.object_in(namespace, "InstallationSet.stanchion.dev", "edge")
}

fn ring(name: &str) -> Value {
    json!({"fleet": "edge", "ring": name})
}

fn ask_for(set: &Object, version: &str) {
    set.edit(
        json!([{"op": "add", "path": "/spec/template/components/0/version", "value": version}]),
    );
}

fn annotate(object: &Object, key: &str, value: &str) {
    object.edit(json!({"metadata": {"annotations": {key: value}}}));
}

fn count_events(installation: &Installation, reason: &str) -> usize {
    installation.events().iter().filter(|(why, _)| why == reason).count()
}
