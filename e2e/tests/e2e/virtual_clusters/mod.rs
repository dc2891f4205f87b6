//! VirtualClusters, on the chart in `e2e/charts/vcluster`, which runs a real API server in a pod.

mod deletion;
mod life;
mod nesting;
mod refusals;
mod tenants;
mod upstream;

use std::{env, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use stanchion_e2e::*;

const KIND: &str = "VirtualCluster.stanchion.dev";

fn read(path: &str) -> String {
    fs::read_to_string(lab::checkout().join(path)).expect("a file of the checkout")
}

/// Publishes the test chart as the Bundle `vcluster`, with the upgrade rules of the catalog's.
fn shelve(t: &Test, versions: &[&str]) {
    let templates = ["control-plane.yaml", "borrowed.yaml"]
        .map(|name| (format!("templates/{name}"), read(&format!("e2e/charts/vcluster/{name}"))));
    let files = templates.each_ref().map(|(path, text)| (path.as_str(), text.as_str()));
    let release = |version: &&str| json!({"version": version, "digest": t.chart("vcluster", version, &files)});
    // The node is this machine, so the pod can borrow the programs from it.
    let program = |name| {
        let path = env::var_os("PATH").unwrap_or_default();
        env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.exists())
    };
    let programs = json!({"etcd": program("etcd"), "kube-apiserver": program("kube-apiserver")});
    // kube-apiserver needs no library, but names the system's loader all the same.
    let libraries = lab::run(&mut t.command("ldd", "/bin/sh"), "").expect("its libraries");
    let loader = libraries
        .lines()
        .filter_map(|line| line.split_whitespace().next())
        .find(|file| file.starts_with('/'));
    t.bundle(
        "vcluster",
        json!({
            "source": {"helm": {"repository": "$FILES/charts", "chart": "vcluster"}},
            "values": {"programs": programs, "loader": loader},
            "upgrade": catalog_entry(t)["upgrade"],
            "releases": Value::from_iter(versions.iter().map(release)),
        }),
    );
}

/// The spec of the catalog's Bundle.
fn catalog_entry(t: &Test) -> Value {
    let json = t.kubectl("create --dry-run=client -o json -f crates/api/catalog/vcluster.yaml");
    serde_json::from_str::<Value>(&json).expect("JSON")["spec"].take()
}

/// The lab has no provisioner. The volume is reserved, or another test's pending claim would get it.
fn provide_volume(t: &Test, namespace: &str, cluster: &str) {
    let spec = json!({
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Mi"},
        "claimRef": {"namespace": namespace, "name": format!("data-{cluster}-0")},
        "hostPath": {"path": t.path(cluster), "type": "DirectoryOrCreate"},
    });
    let name = format!("{namespace}-{cluster}");
    t.apply(&manifest("v1", "PersistentVolume", &name, json!({"spec": spec})));
}

/// Values with which the chart runs no pod, and only exports this kubeconfig.
fn borrowing(kubeconfig: &str) -> Value {
    json!({"borrow": {"config": BASE64_STANDARD.encode(kubeconfig), "clusterIP": "None"}})
}

fn borrowing_the_hub(token: &str) -> Value {
    borrowing(&kubeconfig(&lab::api_server(), json!({"token": token})))
}

/// A workload's claim as vcluster copies it to the host: with the cluster's Service as its owner.
fn copied_claim<'t>(t: &'t Test, namespace: &str, cluster: &str) -> Object<'t> {
    t.try_kubectl(&format!("-n {namespace} create -f -"), &claim("copied")).expect("a claim");
    let uid = t.object_in(namespace, "Service", cluster).uid();
    let owner = json!({"apiVersion": "v1", "kind": "Service", "name": cluster, "uid": uid});
    let copied = t.object_in(namespace, "PersistentVolumeClaim", "copied");
    copied.edit(json!({"metadata": {"ownerReferences": [owner]}}));
    copied
}

fn resource(namespace: &str, name: &str, spec: Value) -> String {
    let metadata = json!({"namespace": namespace, "name": name});
    let spec = json!({"version": "0.1.0"}).with(spec);
    let fields = json!({"metadata": metadata, "spec": spec});
    manifest("stanchion.dev/v1alpha1", "VirtualCluster", name, fields)
}

fn declare<'t>(t: &'t Test, namespace: &str, name: &str, spec: Value) -> Object<'t> {
    t.apply(&resource(namespace, name, spec));
    t.object_in(namespace, KIND, name)
}

/// Waits for a reason that is about the current spec, and gives its message.
#[track_caller]
fn await_reason(cluster: &Object, reason: &str) -> String {
    let found = cluster.await_that(&format!("says {reason}"), |cluster| {
        cluster["status"]["observedGeneration"] == cluster["metadata"]["generation"]
            && cluster["status"]["conditions"][0]["reason"] == reason
    });
    found["status"]["conditions"][0]["message"].as_str().unwrap_or_default().to_owned()
}

fn decoded(data: &Value) -> String {
    let bytes = BASE64_STANDARD.decode(data.as_str().expect("a key of a Secret")).expect("base64");
    String::from_utf8(bytes).expect("text")
}

/// Runs kubectl with the kubeconfig that is published for a cluster.
fn inside(t: &Test, namespace: &str, cluster: &str, arguments: &str) -> Result<String, String> {
    let mut print = t.command(lab::binary(), &format!("kubeconfig {cluster} -n {namespace}"));
    let file = t.write("inside.kubeconfig", &lab::run(&mut print, "").expect("a kubeconfig"));
    t.try_kubectl(&format!("--kubeconfig {} {arguments}", file.display()), "")
}
