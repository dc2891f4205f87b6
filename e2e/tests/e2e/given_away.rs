//! Rendered fields that are left to others: by the built-in table, by a Bundle, or of necessity.

use stanchion_e2e::*;

fn replace(path: &str, value: &Value) -> Value {
    json!([{"op": "add", "path": format!("/webhooks/0/{path}"), "value": value}])
}

#[test]
#[ignore = "needs a cluster"]
fn what_well_known_controllers_make_of_a_webhook_outlasts_repairs_and_upgrades() {
    let t = Test::new();
    let release = |path: &str| {
        webhook_configuration("$ID", json!({"url": format!("https://127.0.0.1:1/{path}")}))
            .replace(r#""sideEffects""#, r#""failurePolicy":"Ignore","sideEffects""#)
    };
    let platform = t.install_app(&release("one"), json!({}));
    let live = t.object("ValidatingWebhookConfiguration", "$ID");
    let changes = [
        ("pilot-discovery", "failurePolicy", json!("Fail")),
        ("webhook", "rules/0/operations", json!(["DELETE"])),
        (
            "admissionsenforcer",
            "namespaceSelector/matchExpressions",
            json!([{"key": "control-plane", "operator": "DoesNotExist"}]),
        ),
    ];
    let field = |path: &str| format!("/webhooks/0/{path}");
    for (_, path, value) in &changes {
        let rendered = live.field(&field(path));
        live.patch_as("rival", replace(path, value));
        live.await_field(&field(path), rendered);
    }

    for (manager, path, value) in &changes {
        live.patch_as(manager, replace(path, value));
    }
    let amended = live.get();
    live.edit(replace("clientConfig/url", &json!("https://127.0.0.1:1/edited")));
    live.await_field(&field("clientConfig/url"), "https://127.0.0.1:1/one");
    platform.upgrade("app", "2.0.0", &release("two"));
    for (_, path, value) in &changes {
        assert_eq!(live.changes(&amended, &field(path)), std::slice::from_ref(value));
    }

    platform.upgrade("app", "3.0.0", &release("two").replace(r#","UPDATE""#, ""));
    assert_eq!(live.field(&field("rules/0/operations")), json!(["CREATE"]));
    assert_eq!(live.field(&field("failurePolicy")), "Fail");
}

#[test]
#[ignore = "needs a cluster"]
fn a_bundles_ignored_fields_add_to_the_components_and_hold_while_the_bundle_is_gone() {
    let t = Test::new();
    let data = |a, b, c| json!({"data": {"bundle": a, "component": b, "neither": c}});
    let ignore = |path| json!({"drift": {"ignore": [{"paths": [path]}]}});
    t.source("app", "1.0.0", &manifest("v1", "ConfigMap", "tuned", data("1", "1", "1")));
    t.bundle("app", json!({}));
    let platform = t.install([bundled("app", "1.0.0").with(ignore("/data/component"))]);
    platform.await_ready();

    let (audit, renders) = (t.audit_from_rest(), t.operator.renders());
    t.bundle("app", ignore("/data/bundle"));
    eventually("the rule is recorded", || {
        audit.writes().iter().any(|write| write.resource == "secrets")
    });
    t.audit_from_rest();
    audit.writes().to("configmaps", "tuned").assert_none();
    assert_eq!(t.operator.renders(), renders);

    let tuned = t.object("ConfigMap", "tuned");
    tuned.edit(data("2", "2", "2"));
    tuned.await_field("/data", data("2", "2", "1")["data"].take());

    t.operator.kill();
    t.kubectl("-n $SYSTEM delete stbundle app");
    tuned.edit(data("3", "3", "3"));
    t.operator.start();
    tuned.await_field("/data", data("3", "3", "1")["data"].take());
}

#[test]
#[ignore = "needs a cluster"]
fn a_claim_that_was_expanded_by_hand_stays_so_through_repair_upgrade_and_rollback() {
    let t = Test::new();
    let class = json!({"provisioner": "example.com/none", "allowVolumeExpansion": true});
    t.apply(&manifest("storage.k8s.io/v1", "StorageClass", "$ID", class));
    let disk = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": "$ID"});
    let volume = json!({"capacity": {"storage": "1Mi"}, "hostPath": {"path": "/nowhere"}});
    t.apply(&manifest("v1", "PersistentVolume", "$ID", json!({"spec": disk.clone().with(volume)})));
    let size = |size: &str| json!({"resources": {"requests": {"storage": size}}});
    let release = |label: &str, storage: &str| {
        let metadata = json!({"name": "data", "labels": {"release": label}});
        let fields = json!({"metadata": metadata, "spec": disk.clone().with(size(storage))});
        manifest("v1", "PersistentVolumeClaim", "data", fields)
    };
    let crd = widget_crd();
    let platform = t.install_app(&(release("one", "1Mi") + &crd), json!({}));
    let claim = t.object("PersistentVolumeClaim", "data");
    let (label, storage) = ("/metadata/labels/release", "/spec/resources/requests/storage");

    claim.edit(json!({"metadata": {"labels": {"release": "edited"}}, "spec": size("1Gi")}));
    claim.await_field(label, "one");
    platform.upgrade("app", "2.0.0", &(release("two", "2Mi") + &crd));
    assert_eq!([claim.field(label), claim.field(storage)], ["two", "1Gi"]);

    t.source("app", "3.0.0", &(release("three", "1Gi") + &crd + &widget("cold", 1)));
    platform.set([inline("app", "3.0.0").with(json!({"timeout": "5s"}))]);
    platform.await_reason("app", "RolledBack");
    assert_eq!([claim.field(label), claim.field(storage)], ["two", "1Gi"]);

    platform.upgrade("app", "4.0.0", &(release("four", "2Gi") + &crd));
    assert_eq!(claim.field(storage), "2Gi");
}

#[test]
#[ignore = "needs a cluster"]
fn a_renamed_component_is_repaired_while_it_waits_for_approval() {
    let t = Test::new();
    let platform = t.install_app(&config_map("settings", "blue"), json!({}));
    t.source("app", "2.0.0", &config_map("settings", "green"));
    let renamed = inline("app", "2.0.0").with(json!({"name": "shop"}));
    platform.set_spec(json!({"approval": "Manual", "components": [renamed]}));
    platform.await_event("Renamed", "app");
    platform.await_reason("shop", "AwaitingApproval");

    let settings = t.object("ConfigMap", "settings");
    settings.edit(json!({"data": {"value": "red"}}));
    settings.await_field("/data/value", "blue");
}

#[test]
#[ignore = "needs a cluster"]
fn a_recreated_object_keeps_what_others_hold_in_it_through_the_next_upgrade() {
    let t = Test::new();
    let secret = |type_: &str, plain: &str| {
        let data = json!({"ignored": "aW5pdA==", "plain": plain});
        manifest("v1", "Secret", "login", json!({"type": type_, "data": data}))
    };
    t.source("app", "2.0.0", &secret("example.com/new", "Mg=="));
    t.source("app", "3.0.0", &secret("example.com/new", "Mw=="));
    let ignore = json!({"drift": {"ignore": [{"paths": ["/data/ignored"]}]}});
    let platform = t.install_app(&secret("Opaque", "MQ=="), ignore.clone());
    let login = t.object("Secret", "login");
    login.patch_as("rotator", json!({"data": {"ignored": "bmV3", "added": "bmV3"}}));
    let uid = login.uid();

    let consent = json!({"allow": [{"action": "Recreate", "version": "2.0.0"}]});
    for (version, plain) in [("2.0.0", "Mg=="), ("3.0.0", "Mw==")] {
        platform.set([inline("app", version).with(ignore.clone()).with(consent.clone())]);
        platform.await_version("app", version);
        assert_eq!(
            login.field("/data"),
            json!({"ignored": "bmV3", "added": "bmV3", "plain": plain})
        );
    }
    assert_ne!(login.uid(), uid);
}

#[test]
#[ignore = "needs a cluster"]
fn a_new_list_item_at_an_ignored_index_is_applied_whole() {
    let t = Test::new();
    let release = |env: &Value| deployment("web", json!({"env": env}), json!({"replicas": 0}));
    let (old, new) = (json!({"name": "A", "value": "1"}), json!({"name": "Z", "value": "z"}));
    let env = "/spec/template/spec/containers/0/env";
    let ignore = json!({"drift": {"ignore": [{"paths": [format!("{env}/0/value")]}]}});
    let platform = t.install_app(&release(&json!([old])), ignore.clone());

    let both = json!([new, old]);
    t.source("app", "2.0.0", &release(&both));
    platform.set([inline("app", "2.0.0").with(ignore)]);
    platform.await_version("app", "2.0.0");
    assert_eq!(t.object("Deployment", "web").field(env), both);
}
