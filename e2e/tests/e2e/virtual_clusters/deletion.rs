//! No deletion takes more than was asked for. These clusters borrow the hub's own API.

use super::*;

const INSTALLATION: &str = "Installation.stanchion.dev";

fn records(t: &Test) -> String {
    t.kubectl("get secrets -l stanchion.dev/state -o name")
}

#[test]
#[ignore = "needs a cluster"]
fn a_control_plane_that_is_deleted_by_hand_costs_nothing_and_still_goes_with_its_cluster() {
    let t = Test::new();
    shelve(&t, &["0.1.0"]);
    let spec = json!({"namespace": "$APP", "values": borrowing_the_hub(&lab::admin_token())});
    let dev = declare(&t, "$SYSTEM", "dev", spec.clone());
    await_reason(&dev, "Ready");
    let (service, copied) = (t.object("Service", "dev"), copied_claim(&t, "$APP", "dev"));
    let control_plane = t.installation("$SYSTEM", "dev-control-plane");
    let (audit, renders) = (t.audit_from_rest(), t.operator.renders().len());

    let first = control_plane.uid();
    control_plane.delete();
    control_plane.await_that("is made again", |again| again["metadata"]["uid"] != first);
    control_plane.await_ready();
    await_reason(&dev, "Ready");
    audit.writes().only(|write| write.namespace.ends_with("-app")).assert_none();
    assert_eq!(t.operator.renders().len(), renders, "it carries on from its record");

    // As after a restore from backup, the VirtualCluster has another UID than its parts knew.
    let second = control_plane.uid();
    t.operator.kill();
    dev.edit(json!({"metadata": {"finalizers": null}}));
    dev.delete();
    let dev = declare(&t, "$SYSTEM", "dev", spec);
    t.operator.start();
    await_reason(&dev, "Ready");
    assert!(control_plane.is_intact() && control_plane.uid() == second);

    t.operator.kill();
    t.kubectl("delete stinst,stvc --all --wait=false");
    t.operator.start();
    dev.await_gone();
    assert!(!service.exists() && copied.is_intact());
    assert_eq!(copied.field("/metadata/ownerReferences"), Value::Null);
    assert_eq!((t.list("$SYSTEM", INSTALLATION).len(), records(&t)), (0, String::new()));
}

#[test]
#[ignore = "needs a cluster"]
fn a_failed_probe_does_not_orphan_the_components() {
    let t = Test::new();
    shelve(&t, &["0.1.0"]);
    t.source("app", "1.0.0", &config_map("settings", "blue"));
    let values = borrowing_the_hub(&lab::admin_token());
    let spec =
        json!({"namespace": "$APP", "values": values, "components": [inline("app", "1.0.0")]});
    let dev = declare(&t, "$SYSTEM", "dev", spec);
    await_reason(&dev, "Ready");
    assert_eq!(t.value("settings"), "blue");

    // The kubeconfig that was published goes on working.
    dev.edit(json!({"spec": {"values": borrowing_the_hub("expired")}}));
    await_reason(&dev, "TargetUnreachable");
    dev.delete();
    dev.await_gone();
    assert_eq!(t.value("settings"), Value::Null);
}

#[test]
#[ignore = "needs a cluster"]
fn a_parent_is_not_purged_until_its_child_allows_that() {
    let t = Test::new();
    let parent =
        declare(&t, "$SYSTEM", "hen", json!({"bundle": "none", "deletionPolicy": "Purge"}));
    let child = declare(&t, "$SYSTEM", "egg", json!({"parent": "hen"}));
    await_reason(&parent, "BundleNotFound");
    await_reason(&child, "DependencyNotReady");

    parent.delete();
    let words = ["purging hen would delete the volumes of egg (deletionPolicy: Delete)"];
    assert_contains(&await_reason(&parent, "DeletionBlocked"), &words);
    assert!(child.is_intact() && t.installation("$SYSTEM", "hen-control-plane").is_intact());
    child.delete();
    assert_contains(&await_reason(&child, "DeletionBlocked"), &words);

    child.edit(json!({"spec": {"deletionPolicy": "Purge"}}));
    parent.await_gone();
    assert!(!child.exists());
}

#[test]
#[ignore = "needs a cluster"]
fn a_cluster_on_a_target_is_left_running_when_the_namespace_that_declares_it_goes() {
    let t = Test::new();
    t.tenant();
    shelve(&t, &["0.1.0"]);
    let data = json!({"value": t.kubeconfig_of_new_account("spoke")});
    t.create(
        "$TENANT",
        &json!({"kind": "Secret", "metadata": {"name": "spoke"}, "stringData": data}),
    );
    let spec = json!({
        "serviceAccountName": "deployer", "deletionPolicy": "Purge", "namespace": "$APP",
        "target": {"kubeconfigSecretRef": {"name": "spoke"}},
        "values": borrowing_the_hub(&lab::admin_token()),
    });
    await_reason(&declare(&t, "$TENANT", "far", spec), "Ready");

    t.object("Namespace", "$TENANT").delete();
    t.object("Namespace", "$TENANT").await_gone();
    assert!(t.object("Service", "far").is_intact());
    assert_eq!(records(&t), "");
}
