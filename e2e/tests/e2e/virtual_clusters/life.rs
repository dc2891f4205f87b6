//! One virtual cluster, from its creation to its deletion.

use super::*;

#[test]
#[ignore = "needs a node"]
fn a_tenants_cluster_is_filled_upgraded_guarded_and_deleted_with_its_data_kept_until_purged() {
    lab::require_node();
    let t = Test::new();
    t.tenant();
    shelve(&t, &["0.1.0", "0.2.0", "0.3.0"]);
    provide_volume(&t, "$TENANT", "dev");
    t.source_in("$TENANT", "app", "1.0.0", &config_map("settings", "blue"));
    let beside = |kind, name| t.object_in("$TENANT", kind, name);
    let within = |arguments: &str| inside(&t, "$TENANT", "dev", arguments);
    let setting = || within("-n $APP get configmap settings -o jsonpath={.data.value}");
    let everything = t.audit();

    // It acts as its ServiceAccount, and `default` may do nothing.
    let dev = declare(&t, "$TENANT", "dev", json!({"components": [inline("app", "1.0.0")]}));
    assert_contains(&await_reason(&dev, "Forbidden"), &[":default", "grant that right"]);
    dev.edit(json!({
        "metadata": {"labels": {"tier": "test"}},
        "spec": {"serviceAccountName": "deployer"},
    }));
    await_reason(&dev, "Ready");
    assert_eq!(setting().as_deref(), Ok("blue"));
    assert!(!t.object("ConfigMap", "settings").exists(), "the component went to the hub");
    let address = beside("Service", "dev").field("/spec/clusterIP");
    assert_eq!(dev.field("/status/endpoint"), format!("https://{}:443", address.as_str().unwrap()));
    let secret = beside("Secret", "dev-kubeconfig");
    assert_eq!(secret.field("/metadata/labels/tier"), "test");
    let created = everything.writes().only(|write| {
        write.verb == "create"
            && write.resource != "events"
            && write.namespace.ends_with("tenant")
            && write.name.starts_with("dev-")
    });
    assert_eq!(created.len(), 3, "{created:#?}");
    created.only(|write| !write.impersonated.ends_with(":deployer")).assert_none();

    // A new process looks at everything again, and finds nothing to write.
    let rest = t.audit_from_rest();
    t.operator.start();
    eventually("it is read again", || !rest.requests().to("secrets", "vc-dev").is_empty());
    stays(2, "nothing is written", || rest.writes().is_empty());

    let (published, workload) = (secret.field("/data"), beside("StatefulSet", "dev"));
    secret.delete();
    secret.await_field("/data", published);

    let before = workload.get();
    dev.edit(json!({"spec": {"version": "0.3.0"}}));
    dev.await_field("/status/version", "0.3.0");
    let charts = workload.changes(&before, "/metadata/labels/chart");
    assert_eq!(charts, ["vcluster-0.1.0", "vcluster-0.2.0", "vcluster-0.3.0"]);
    await_reason(&dev, "Ready");

    let rest = t.audit_from_rest();
    let etcd = json!({"controlPlane": {"backingStore": {"etcd": {"deploy": {"enabled": true}}}}});
    dev.edit(json!({"spec": {"values": etcd}}));
    assert_contains(
        &await_reason(&dev, "PreflightFailed"),
        &["/backingStore/etcd/", "set it back"],
    );
    let harmless = ["installations", "installations/status", "virtualclusters/status", "events"];
    rest.writes().only(|write| !harmless.contains(&write.resource.as_str())).assert_none();
    dev.edit(json!({"spec": {"values": null}}));
    await_reason(&dev, "Ready");

    let copied = copied_claim(&t, "$TENANT", "dev");
    within("create namespace precious").expect("a namespace");
    let token = decoded(&beside("Secret", "dev-keys").field("/data/token"));
    dev.delete();
    dev.await_gone();
    assert!(!workload.exists() && !secret.exists());
    assert_eq!(t.list("$TENANT", "Installation.stanchion.dev"), [] as [Value; 0]);

    let again = json!({"serviceAccountName": "deployer", "deletionPolicy": "Purge"});
    let dev = declare(&t, "$TENANT", "dev", again);
    await_reason(&dev, "Ready");
    within("get namespace precious").expect("its data");
    assert!(setting().is_err_and(|error| error.contains("NotFound")), "it was not uninstalled");
    assert!(copied.is_intact());
    dev.delete();
    dev.await_gone();
    beside("PersistentVolumeClaim", "data-dev-0").await_gone();
    assert!(t.object("Namespace", "$TENANT").is_intact());
    assert!(!t.operator.log().contains(&token));
}
