//! Clusters inside clusters.
//!
//! No pod runs inside the test chart's cluster, so a child's chart is installed in its parent's real
//! API but borrows the API server of a cluster on the hub. All else is as with vcluster.

use super::*;

#[test]
#[ignore = "needs a node"]
fn three_levels_are_installed_each_in_its_parent_and_deleted_from_the_inside_out() {
    lab::require_node();
    let t = Test::new();
    shelve(&t, &["0.1.0"]);
    t.source("app", "1.0.0", &config_map("settings", "blue"));
    t.create_namespace("$ID-spare");
    let on_hub = |name, namespace, answers_to: &[&str], selector| {
        provide_volume(&t, namespace, name);
        let values = json!({"extraSANs": answers_to});
        let spec = json!({"namespace": namespace, "values": values, "nodeSelector": selector});
        declare(&t, "$SYSTEM", name, spec)
    };
    let world =
        on_hub("world", "$APP", &["region.vc-region"], json!({"kubernetes.io/os": "linux"}));
    let spare = on_hub("spare", "$ID-spare", &["continent.vc-continent", "far.vc-far"], json!({}));
    let sharing = |namespace, name: &str| {
        let config = t.object_in(namespace, "Secret", &format!("vc-{name}")).await_exists();
        let service = t.object_in(namespace, "Service", name).await_exists();
        let (config, address) = (&config["data"]["config"], &service["spec"]["clusterIP"]);
        json!({"borrow": {"config": config, "clusterIP": address}})
    };

    // The order of declaration does not matter.
    let region = json!({
        "parent": "continent", "nodeSelector": {"region": "north"},
        "values": sharing("$APP", "world"), "components": [inline("app", "1.0.0")],
    });
    let region = declare(&t, "$SYSTEM", "region", region);
    assert_contains(&await_reason(&region, "DependencyNotFound"), &["VirtualCluster continent"]);
    let continent = json!({
        "parent": "world", "nodeSelector": {"continent": "europe"},
        "values": sharing("$ID-spare", "spare"),
    });
    let continent = declare(&t, "$SYSTEM", "continent", continent);
    let target = json!({"kubeconfigSecretRef": {"name": "spare-kubeconfig"}});
    let far = json!({"target": target, "values": sharing("$ID-spare", "spare"), "deletionPolicy": "Orphan"});
    let far = declare(&t, "$SYSTEM", "far", far);
    for cluster in [&world, &spare, &continent, &region, &far] {
        await_reason(cluster, "Ready");
    }
    let has =
        |cluster, object: &str| inside(&t, "$SYSTEM", cluster, &format!("get {object}")).is_ok();
    let export = |name| format!("-n vc-{name} secret vc-{name}");
    assert!(has("world", &export("continent")) && !has("continent", &export("continent")));
    assert!(has("continent", &export("region")) && !has("world", &export("region")));
    assert!(has("spare", &export("far")) && !has("world", &export("far")));
    assert!(has("region", "-n $APP configmap settings"));
    let all = json!({"kubernetes.io/os": "linux", "continent": "europe", "region": "north"});
    assert_eq!(region.field("/status/nodeSelector"), all);
    let placed = t.object("Pod", "world-0").field("/spec/nodeSelector");
    assert_eq!(placed, json!({"kubernetes.io/os": "linux"}));

    t.source("agent", "1.0.0", &config_map("agent", "on"));
    let template = json!({"components": [inline("agent", "1.0.0")]});
    let set = json!({"clusterSelector": {"matchLabels": {"tier": "middle"}}, "template": template});
    t.apply(&manifest("stanchion.dev/v1alpha1", "InstallationSet", "agents", json!({"spec": set})));
    continent.edit(json!({"metadata": {"labels": {"tier": "middle"}}}));
    t.installation("$SYSTEM", "agents-continent-kubeconfig").await_ready();
    assert!(
        has("continent", "-n $APP configmap agent") && !has("world", "-n $APP configmap agent")
    );

    let audit = t.audit();
    world.delete();
    world.await_gone();
    assert!(!continent.exists() && !region.exists());
    assert!(!has("spare", &export("region")));
    audit.writes().assert_order(&[
        "delete installations region-components",
        "delete installations region-control-plane",
        "delete secrets region-kubeconfig",
        "delete installations continent-control-plane",
        "delete secrets continent-kubeconfig",
        "delete statefulsets world",
    ]);

    // Another authority's certificate is not believed, and the kubeconfig that worked stays.
    let published = t.object_in("$SYSTEM", "Secret", "spare-kubeconfig");
    let before = published.field("/data");
    let other = json!({"authority": Webhook::ca_bundle()});
    spare.edit(json!({"spec": {"values": other}}));
    assert_contains(&await_reason(&spare, "TargetUnreachable"), &["certificate"]);
    assert_eq!(published.field("/data"), before);

    spare.edit(json!({"spec": {"deletionPolicy": "Orphan"}}));
    spare.delete();
    spare.await_gone();
    assert!(t.object_in("$ID-spare", "StatefulSet", "spare").is_intact());
}
