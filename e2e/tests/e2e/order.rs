//! Components wait for their dependencies, and for nothing else.

use stanchion_e2e::*;

#[test]
#[ignore = "needs a cluster"]
fn dependents_wait_while_independent_components_move_together() {
    let t = Test::new();
    t.define_widgets();
    t.source("left", "1.0.0", &widget("left", 1));
    t.source("right", "1.0.0", &widget("right", 1));
    t.source("top", "1.0.0", &config_map("top", "installed"));
    let platform = t.install([
        inline("top", "1.0.0").with(json!({"dependsOn": ["left", "right"]})),
        inline("left", "1.0.0"),
        inline("right", "1.0.0"),
    ]);

    t.widget("left").await_exists();
    t.widget("right").await_exists();
    t.widget("left").report_ready();
    platform.await_version("left", "1.0.0");
    let top = platform.await_message("top", "right");
    assert_eq!((&top["phase"], &top["reason"]), (&json!("Pending"), &json!("DependencyNotReady")));
    stays(1, "top is not installed", || t.value("top").is_null());

    t.widget("right").report_ready();
    platform.await_ready();
    assert_eq!(t.value("top"), "installed");
}

#[test]
#[ignore = "needs a cluster"]
fn a_dependency_may_be_in_another_installation() {
    let t = Test::new();
    t.define_widgets();
    t.source("base", "1.0.0", &widget("base", 1));
    t.source("top", "1.0.0", &config_map("top", "installed"));
    t.install([inline("base", "1.0.0")]);
    let components = json!([inline("top", "1.0.0").with(after("platform/base"))]);
    let apps = t.install_in("$SYSTEM", "apps", json!({"components": components}));

    apps.await_reason("top", "DependencyNotReady");
    assert_eq!(t.value("top"), Value::Null);
    t.widget("base").report_ready();
    apps.await_ready();
}

#[test]
#[ignore = "needs a cluster"]
fn when_both_are_bumped_the_old_dependencys_readiness_does_not_count() {
    let t = Test::new();
    t.define_widgets();
    let both = |version: &str, size| {
        t.source("base", version, &widget("base", size));
        t.source("top", version, &config_map("top", version));
        [inline("base", version), inline("top", version).with(after("base"))]
    };
    let platform = t.install(both("1.0.0", 1));
    t.widget("base").report_ready();
    platform.await_ready();

    // The Widget goes on saying Ready, but of its old generation.
    platform.set(both("2.0.0", 2));
    t.widget("base").await_field("/spec/size", 2);
    platform.await_reason("top", "DependencyNotReady");
    stays(2, "top is at 1.0.0", || t.value("top") == "1.0.0");

    t.widget("base").report_ready();
    platform.await_version("top", "2.0.0");
}

#[test]
#[ignore = "needs a node"]
fn a_webhook_that_does_not_answer_yet_is_waited_for() {
    lab::require_node();
    let t = Test::new();
    let webhook = Webhook::silent();
    let configuration = webhook_configuration("$ID-guard", webhook.client_config());
    t.source("guard", "1.0.0", &(deployment("guard", json!({}), json!({})) + &configuration));
    let platform = t.install([inline("guard", "1.0.0")]);
    platform.await_ready();
    let metadata = json!({"name": "guarded", "namespace": "$APP", "labels": {"guarded": "true"}});
    let guarded = manifest("v1", "ConfigMap", "guarded", json!({"metadata": metadata}));
    eventually("the API server calls the webhook", || {
        t.try_kubectl("create --dry-run=server -f -", &guarded).is_err()
    });

    t.source("app", "1.0.0", &guarded);
    platform.set([inline("guard", "1.0.0"), inline("app", "1.0.0").with(after("guard"))]);
    platform.await_message("app", "webhook");
    stays(3, "the error counts as passing", || !platform.is("Stalled") && !platform.is("Ready"));

    webhook.answer();
    platform.await_ready();
    assert!(t.object("ConfigMap", "guarded").exists());
}

#[test]
#[ignore = "needs a cluster"]
fn crds_and_namespaces_come_before_what_needs_them() {
    let t = Test::new();
    let inside = json!({"metadata": {"name": "inside", "namespace": "$APP-own"}});
    let worst_order = [
        widget("first", 1),
        manifest("v1", "ConfigMap", "inside", inside),
        widget_crd(),
        manifest("v1", "Namespace", "$APP-own", json!({})),
    ];
    let audit = t.audit();
    t.install_app(&worst_order.concat(), no_wait());

    let writes = audit.writes();
    writes.assert_order(&["patch customresourcedefinitions", "patch configmaps", "patch widgets"]);
    writes.only(|write| write.code == 404).assert_none();
    assert!(t.object_in("$APP-own", "ConfigMap", "inside").exists());
}
