//! Fields that other controllers write too.

use stanchion_e2e::*;

fn autoscaler(minimum: u32) -> String {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let spec = json!({"scaleTargetRef": target, "minReplicas": minimum, "maxReplicas": 5});
    manifest("autoscaling/v2", "HorizontalPodAutoscaler", "web", json!({"spec": spec}))
}

fn web(folder: &str, replicas: u32) -> String {
    paused_deployment("web", json!({"workingDir": folder}), json!({"replicas": replicas}))
}

#[track_caller]
fn assert_never_changed(object: &Object, earlier: &Value, pointer: &str) {
    let history = object.history(earlier, pointer);
    let expected = earlier.pointer(pointer).expect("a field to follow");
    assert!(!history.is_empty(), "{object} was not written at all");
    assert!(history.iter().all(|value| value == expected), "{pointer} of {object}: {history:?}");
}

#[test]
#[ignore = "needs a cluster"]
fn scaling_by_hand_is_drift_but_an_autoscaler_wins_with_no_dip() {
    let t = Test::new();
    let platform = t.install_app(&web("/one", 1), no_wait());
    let live = t.object("Deployment", "web");
    t.kubectl("-n $APP scale deploy/web --replicas=2");
    live.await_field("/spec/replicas", 1);

    t.try_kubectl("-n $APP create -f -", &autoscaler(3)).unwrap();
    let scaled = live.await_that("is scaled up", |live| live["spec"]["replicas"] == 3);
    let folder = "/spec/template/spec/containers/0/workingDir";
    live.edit(json!([{"op": "replace", "path": folder, "value": "/edited"}]));
    live.await_field(folder, "/one");
    platform.upgrade("app", "2.0.0", &web("/two", 1));
    assert_never_changed(&live, &scaled, "/spec/replicas");
}

#[test]
#[ignore = "needs a cluster"]
fn handing_replicas_to_an_autoscaler_that_has_not_written_yet_does_not_dip() {
    let t = Test::new();
    let platform = t.install_app(&web("/one", 2), no_wait());
    let live = t.object("Deployment", "web");
    let before = live.get();

    let unscaled = web("/two", 2).replace(r#""replicas":2,"#, "");
    assert!(!unscaled.contains("replicas"));
    platform.upgrade("app", "2.0.0", &(unscaled + &autoscaler(2)));
    assert_never_changed(&live, &before, "/spec/replicas");
}

#[test]
#[ignore = "needs a cluster"]
fn an_injected_ca_bundle_outlasts_repairs_and_upgrades() {
    let t = Test::new();
    let placeholders = [("newline", json!("Cg==")), ("empty", json!("")), ("null", Value::Null)];
    let manifests = |path: &str| {
        let each = placeholders.iter().map(|(name, placeholder)| {
            let config =
                json!({"url": format!("https://127.0.0.1:1/{path}"), "caBundle": placeholder});
            webhook_configuration(&format!("$ID-{name}"), config)
        });
        each.collect::<String>()
    };
    let platform = t.install_app(&manifests("one"), json!({}));

    let (bundle, url) = ("/webhooks/0/clientConfig/caBundle", "/webhooks/0/clientConfig/url");
    let injected = placeholders.each_ref().map(|(name, _)| {
        let live = t.object("ValidatingWebhookConfiguration", &format!("$ID-{name}"));
        live.patch_as(
            "injector",
            json!([{"op": "add", "path": bundle, "value": Webhook::ca_bundle()}]),
        );
        let state = live.get();
        live.edit(json!([{"op": "replace", "path": url, "value": "https://127.0.0.1:1/edited"}]));
        live.await_field(url, "https://127.0.0.1:1/one");
        (live, state)
    });
    platform.upgrade("app", "2.0.0", &manifests("two"));
    for (live, state) in &injected {
        assert_eq!(live.field(bundle), Webhook::ca_bundle());
        assert_never_changed(live, state, bundle);
    }
}

#[test]
#[ignore = "needs a cluster"]
fn an_aggregated_cluster_role_keeps_its_rules() {
    let t = Test::new();
    let role = |name, fields| manifest("rbac.authorization.k8s.io/v1", "ClusterRole", name, fields);
    let rules = json!([{"apiGroups": ["$GROUP"], "resources": ["widgets"], "verbs": ["get"]}]);
    let manifests = |version: &str| {
        let whole = json!({
            "metadata": {"name": "$ID-whole", "labels": {"version": version}},
            "aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"part-of": "$ID"}}]},
            "rules": [],
        });
        let part =
            json!({"metadata": {"name": "$ID-part", "labels": {"part-of": "$ID"}}, "rules": rules});
        role("$ID-whole", whole) + &role("$ID-part", part)
    };
    let platform = t.install_app(&manifests("one"), json!({}));
    let whole = t.object("ClusterRole", "$ID-whole");
    whole.await_field("/rules", rules.clone());
    let before = whole.get();

    platform.upgrade("app", "2.0.0", &manifests("two"));
    assert_never_changed(&whole, &before, "/rules");
}

#[test]
#[ignore = "needs a cluster"]
fn a_role_that_only_the_aggregator_made_is_not_in_the_way() {
    let t = Test::new();
    let create = |manager: &str| {
        let rule = "--verb=get --resource=pods";
        t.kubectl(&format!("create clusterrole $ID-whole {rule} --field-manager={manager}"))
    };
    let selectors = json!([{"matchLabels": {"part-of": "$ID"}}]);
    let fields = json!({"aggregationRule": {"clusterRoleSelectors": selectors}});
    let whole = manifest("rbac.authorization.k8s.io/v1", "ClusterRole", "$ID-whole", fields);
    t.source("app", "1.0.0", &whole);

    create("someone");
    let refused = t.install([inline("app", "1.0.0")]);
    refused.await_reason("app", "OwnershipConflict");
    t.kubectl("delete stinst platform");

    // Made as the aggregator makes it when it races with an uninstall, which no test can time.
    t.kubectl("delete clusterrole $ID-whole");
    create("clusterrole-aggregation-controller");
    t.install([inline("app", "1.0.0")]).await_ready();
    assert!(t.object("ClusterRole", "$ID-whole").field("/aggregationRule").is_object());
}

#[test]
#[ignore = "needs a cluster"]
fn a_fight_over_a_field_is_throttled_and_the_rival_is_named() {
    let t = Test::new();
    let platform = t.install_app(&config_map("settings", "blue"), json!({}));
    let settings = t.object("ConfigMap", "settings");
    let fight = || settings.patch_as("rival-controller", json!({"data": {"value": "red"}}));

    eventually("the fight is reported", || {
        fight();
        platform.component("app")["reason"] == "DriftContested"
    });
    assert_contains(
        &platform.await_reason("app", "DriftContested"),
        &["rival-controller", "settings"],
    );

    let audit = t.audit();
    stays(6, "repairs are few", || {
        fight();
        audit.writes().to("configmaps", "settings").len() <= 3
    });
}
