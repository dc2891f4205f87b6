//! A workload's rights outlast its pods.

use stanchion_e2e::*;

/// The ServiceAccount `controller` and its binding.
fn rights() -> String {
    let role =
        json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"});
    let subjects = json!([{"kind": "ServiceAccount", "name": "controller"}]);
    let binding = json!({"roleRef": role, "subjects": subjects});
    manifest("v1", "ServiceAccount", "controller", json!({}))
        + &manifest("rbac.authorization.k8s.io/v1", "RoleBinding", "controller", binding)
}

/// A workload whose pod, once told to stop, reports that and runs on until the gate `stop` opens.
fn slow_to_stop(kind: &str, spec: Value) -> String {
    let on_term = report_run("stopping") + &await_gate("stop");
    let script = format!("trap '{on_term}exit' TERM\n{}sleep 86400 & wait", report_run("started"));
    let main = json!({"name": "main", "image": BUSYBOX, "command": ["sh", "-c", script]});
    let pod = json!({
        "serviceAccountName": "controller", "terminationGracePeriodSeconds": 300,
        "containers": [main],
    });
    let labels = json!({"app": "controller"});
    let template = json!({"metadata": {"labels": labels}, "spec": pod});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template}).with(spec);
    manifest("apps/v1", kind, "controller", json!({"spec": spec}))
}

/// The fields of a StatefulSet that owns the claim `data-controller-0`.
fn owning_claims() -> Value {
    let spec = json!({
        "accessModes": ["ReadWriteOnce"], "storageClassName": "$ID",
        "resources": {"requests": {"storage": "1Mi"}},
    });
    json!({
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete", "whenScaled": "Delete"},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": spec}],
    })
}

fn assert_rights_outlast_the_pod(t: &Test, workload: &str) {
    let platform = t.install_app(&(rights() + workload), json!({}));
    eventually("the pod runs", || t.runs("started") > 0);
    let rights = ["ServiceAccount", "RoleBinding"].map(|kind| t.object(kind, "controller"));

    platform.delete();
    eventually("the pod is stopping", || t.runs("stopping") > 0);
    t.operator.start();
    stays(4, "the rights are there", || rights.iter().all(Object::is_intact));
    assert_eq!(platform.component("app")["reason"], "Progressing");

    t.open_gate("stop");
    platform.await_gone();
    assert!(t.list("$APP", "Pod").iter().all(|pod| pod["status"]["phase"] != "Running"));
    assert!(!rights.iter().any(Object::exists));
}

#[test]
#[ignore = "needs a node"]
fn a_deployments_rights_outlast_its_pod_across_a_restart() {
    lab::require_node();
    assert_rights_outlast_the_pod(&Test::new(), &slow_to_stop("Deployment", json!({})));
}

#[test]
#[ignore = "needs a node"]
fn a_stateful_sets_rights_outlast_its_pod_and_the_claim_that_it_owns_stays() {
    lab::require_node();
    let t = Test::new();
    let volume = json!({
        "accessModes": ["ReadWriteOnce"], "storageClassName": "$ID", "capacity": {"storage": "1Mi"},
        "hostPath": {"path": t.path("")},
    });
    t.apply(&manifest("v1", "PersistentVolume", "$ID", json!({"spec": volume})));
    assert_rights_outlast_the_pod(&t, &slow_to_stop("StatefulSet", owning_claims()));

    let claim = t.object("PersistentVolumeClaim", "data-controller-0");
    assert!(claim.is_intact());
    assert_eq!(claim.field("/metadata/ownerReferences"), Value::Null);
}

#[test]
#[ignore = "needs a cluster"]
fn an_uninstall_ends_on_a_control_plane_with_no_garbage_collector() {
    let (t, spokes) = (Test::new(), Spoke::shared());
    let spoke = &spokes[0];
    let data = json!({"stringData": {"value": spoke.kubeconfig()}});
    t.apply(&manifest("v1", "Secret", "spoke", data));
    let workloads = slow_to_stop("DaemonSet", json!({}))
        + &slow_to_stop("Deployment", json!({}))
        + &slow_to_stop("StatefulSet", owning_claims());
    t.source("app", "1.0.0", &(rights() + &workloads));
    let target = json!({"kubeconfigSecretRef": {"name": "spoke"}});
    let components = [inline("app", "1.0.0").with(no_wait())];
    let edge = t.install_in("$SYSTEM", "edge", json!({"target": target, "components": components}));
    edge.await_ready();

    // The spoke has no controllers, so the test makes what they would.
    let workload =
        |plural| spoke.get(&t, &format!("/apis/apps/v1/namespaces/$APP/{plural}/controller"));
    let create = |kind: &str, name: &str, owner: Value, spec: Value| {
        let reference = json!({
            "apiVersion": "apps/v1", "kind": owner["kind"], "name": "controller",
            "uid": owner["metadata"]["uid"],
        });
        let labels = json!({"app": "controller"});
        let metadata = json!({"name": name, "labels": labels, "ownerReferences": [reference]});
        let object = manifest("v1", kind, name, json!({"metadata": metadata, "spec": spec}));
        spoke.kubectl(&t, "-n $APP create -f -", &object);
    };
    let claim = owning_claims()["volumeClaimTemplates"][0]["spec"].take();
    create("PersistentVolumeClaim", "data", workload("statefulsets"), claim);
    let pod = workload("daemonsets")["spec"]["template"]["spec"].take();
    create("Pod", "uncollected", workload("daemonsets"), pod);

    edge.delete();
    edge.await_gone();
    assert_eq!(
        ["daemonsets", "deployments", "statefulsets"].map(workload),
        [const { Value::Null }; 3]
    );
    let claim = spoke.get(&t, "/api/v1/namespaces/$APP/persistentvolumeclaims/data");
    assert_eq!(claim["metadata"]["name"], "data");
    assert_eq!(claim["metadata"]["ownerReferences"], Value::Null);
}
