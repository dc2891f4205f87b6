//! What can be refused is refused before the first write.

use super::*;

#[test]
#[ignore = "needs a cluster"]
fn an_immutable_change_is_named_and_recreate_replaces_all_but_the_claims() {
    let t = Test::new();
    for (version, word, mode) in
        [("1.0.0", "old", "ReadWriteOnce"), ("2.0.0", "new", "ReadWriteMany")]
    {
        let pods = json!({"metadata": {"labels": {"app": word}}, "spec": {"containers": [{"name": "main", "image": BUSYBOX}]}});
        let selecting = json!({"selector": {"matchLabels": {"app": word}}, "template": pods});
        t.source("web", version, &paused_deployment("web", json!({}), selecting.clone()));

        // Its claim is never bound, so its pod never starts.
        let size = json!({"requests": {"storage": "1Mi"}});
        let data = json!({"accessModes": ["ReadWriteOnce"], "resources": size});
        let claims =
            json!({"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": data}]});
        let spec = json!({"spec": selecting.with(claims)});
        t.source("store", version, &manifest("apps/v1", "StatefulSet", "store", spec));

        t.source("disk", version, &claim("disk").replace("ReadWriteOnce", mode));
    }
    let all = |version, fields: Value| {
        ["web", "store", "disk"]
            .map(|name| inline(name, version).with(no_wait()).with(fields.clone()))
    };
    let platform = t.install(all("1.0.0", json!({})));
    platform.await_ready();
    let workloads = [t.object("Deployment", "web"), t.object("StatefulSet", "store")];
    let claims = ["data-store-0", "disk"].map(|name| t.object("PersistentVolumeClaim", name));
    claims[0].await_exists();
    let (old_workloads, old_claims) =
        (workloads.each_ref().map(Object::uid), claims.each_ref().map(Object::uid));
    let audit = t.audit_from_rest();

    platform.set(all("2.0.0", json!({})));
    let consent = "action: Recreate, version: 2.0.0";
    assert_contains(&platform.await_reason("web", "PreflightFailed"), &["spec.selector", consent]);
    assert_contains(&platform.await_reason("store", "PreflightFailed"), &["StatefulSet", consent]);
    platform.await_reason("disk", "PreflightFailed");
    assert_only_reports(&audit);

    platform.set(all("2.0.0", allow("Recreate", "2.0.0")));
    platform.await_version("web", "2.0.0");
    platform.await_version("store", "2.0.0");
    assert_contains(
        &platform.await_phase("disk", "Failed").to_string(),
        &["PersistentVolumeClaim"],
    );
    for (workload, old) in workloads.iter().zip(old_workloads) {
        assert_ne!(workload.uid(), old);
        assert_eq!(workload.field("/spec/selector/matchLabels/app"), "new");
    }
    stays(1, "no claim is deleted", || claims.iter().all(Object::is_intact));
    assert_eq!(claims.each_ref().map(Object::uid), old_claims);
}

#[test]
#[ignore = "needs a cluster"]
fn an_invalid_object_an_api_that_is_not_served_and_a_mass_prune_are_refused() {
    let t = Test::new();
    let maps = |count, value| -> String {
        (0..count).map(|index| config_map(&format!("map-{index}"), value)).collect()
    };
    let platform = t.install_app(&maps(10, "old"), json!({}));
    let audit = t.audit_from_rest();

    let invalid = manifest("v1", "Service", "web", json!({"spec": {"ports": [{"port": 70000}]}}));
    let retired = manifest("policy/v1beta1", "PodDisruptionBudget", "web", json!({}));
    for (version, manifests, cause) in [
        ("2.0.0", maps(10, "new") + &invalid, ["Service", "spec.ports[0].port"]),
        ("3.0.0", maps(10, "new") + &retired, ["PodDisruptionBudget", "policy/v1beta1"]),
        ("4.0.0", maps(10, "new") + &widget("main", 1), ["Widget", "serve"]),
        ("5.0.0", maps(4, "new"), ["6 of its 10", "action: MassPrune, version: 5.0.0"]),
    ] {
        t.source("app", version, &manifests);
        platform.ask_for("app", version);
        assert_contains(&platform.await_reason("app", "PreflightFailed"), &cause);
    }
    assert_only_reports(&audit);

    platform.set([inline("app", "5.0.0").with(allow("MassPrune", "5.0.0"))]);
    platform.await_version("app", "5.0.0");
    assert_eq!((t.value("map-3"), t.value("map-4")), (json!("new"), Value::Null));
}

#[test]
#[ignore = "needs a cluster"]
fn an_old_object_whose_kind_is_no_longer_served_counts_as_pruned() {
    let t = Test::new();
    t.define_widgets();
    let platform = t.install_app(&(config_map("app", "old") + &widget("main", 1)), no_wait());
    t.operator.kill();
    t.kubectl("delete crd widgets.$GROUP");
    t.operator.start();

    platform.upgrade("app", "2.0.0", &config_map("app", "new"));
    assert_eq!((t.value("app"), &platform.component("app")["kept"]), (json!("new"), &Value::Null));
}

#[test]
#[ignore = "needs a cluster"]
fn a_crd_change_that_harms_live_objects_lists_them_until_they_are_mended_or_given_up() {
    let t = Test::new();
    let demanding = |fields| {
        let mut version = served("v1", fields);
        version["schema"]["openAPIV3Schema"]["properties"]["spec"]["required"] = json!(["buyer"]);
        order_crd(&[version], None)
    };
    t.source("app", "1.0.0", &order_crd(&[served("v1", &["buyer", "note", "unused"])], None));
    t.source("app", "2.0.0", &demanding(&["buyer", "note"]));
    t.source("app", "3.0.0", &demanding(&["buyer"]));
    t.bundle("app", json!({}));
    let platform = t.install([bundled("app", "1.0.0")]);
    platform.await_ready();
    t.apply(
        &[
            order("v1", "nameless", json!({})),
            order("v1", "plain", json!({"buyer": "a"})),
            order("v1", "wordy", json!({"buyer": "b", "note": "fragile"})),
        ]
        .concat(),
    );
    let refusal = |version, parts: &[&str]| {
        let audit = t.audit_from_rest();
        platform.ask_for("app", version);
        let message = platform.await_reason("app", "PreflightFailed");
        assert_contains(&message, parts);
        assert!(!message.contains("plain") && !message.contains("unused"), "{message}");
        assert_only_reports(&audit);
    };

    refusal("2.0.0", &["nameless", "spec.buyer is now required", "UnsafeCrdChange"]);

    let target = json!({"apiVersion": "$GROUP/v1", "kind": "Order", "name": "nameless"});
    let steps = json!([{"patch": {"target": target, "merge": {"spec": {"buyer": "unknown"}}}}]);
    let mend = json!({"name": "mend", "version": "2.0.0", "needsApproval": true, "steps": steps});
    t.bundle("app", json!({"migrations": [mend]}));
    let waiting = platform.await_that("says what it will check later", |installation| {
        installation["status"]["plan"]["steps"][0]["unchecked"].to_string().contains("orders.")
    });
    let hash = waiting["status"]["plan"]["hash"].as_str().unwrap();
    annotate(&platform, "stanchion.dev/approved-plan", hash);
    platform.await_version("app", "2.0.0");

    refusal("3.0.0", &["wordy", "spec.note would be dropped", "UnsafeCrdChange"]);
    platform.set([bundled("app", "3.0.0").with(allow("UnsafeCrdChange", "3.0.0"))]);
    platform.await_version("app", "3.0.0");
}

#[test]
#[ignore = "needs a cluster"]
fn a_check_that_was_put_off_for_a_migration_still_guards_a_charts_crds() {
    let t = Test::new();
    let release = |version, fields| {
        let (crd, map) = (order_crd(&[served("v1", fields)], None), config_map("app", version));
        let digest = t.chart("app", version, &[("crds/a.yaml", &crd), ("templates/a.yaml", &map)]);
        json!({"version": version, "digest": digest})
    };
    let target = json!({"apiVersion": "$GROUP/v1", "kind": "Order"});
    let useless = json!([{"patch": {"target": target, "merge": {"spec": {"buyer": "a"}}}}]);
    t.bundle(
        "app",
        json!({
            "source": {"helm": {"repository": "$FILES/charts", "chart": "app"}},
            "releases": [release("1.0.0", &["buyer", "note"]), release("2.0.0", &["buyer"])],
            "migrations": [{"name": "mend", "version": "2.0.0", "steps": useless}],
        }),
    );
    let platform = t.install([bundled("app", "1.0.0")]);
    platform.await_ready();
    t.apply(&order("v1", "wordy", json!({"note": "fragile"})));

    platform.ask_for("app", "2.0.0");
    assert_contains(&platform.await_reason("app", "PreflightFailed"), &["wordy", "spec.note"]);
    assert_eq!(orders(&t, "v1")[0]["spec"], json!({"buyer": "a", "note": "fragile"}));
}

#[test]
#[ignore = "needs a cluster"]
fn an_invalid_resource_of_a_charts_new_crd_is_rolled_back() {
    let t = Test::new();
    let first = t.chart("app", "1.0.0", &[("templates/a.yaml", &config_map("app", "1.0.0"))]);
    let definition = order_crd(&[served("v1", &["buyer"])], None);
    let objects = config_map("app", "2.0.0") + &order("v1", "odd", json!({"buyer": 1}));
    let second =
        t.chart("app", "2.0.0", &[("crds/a.yaml", &definition), ("templates/a.yaml", &objects)]);
    let platform = t.install([charted("app", "1.0.0", &first)]);
    platform.await_ready();

    platform.set([charted("app", "2.0.0", &second)]);
    assert_contains(&platform.await_reason("app", "RolledBack"), &["odd", "buyer"]);
    assert_eq!(t.value("app"), "1.0.0");
}

#[test]
#[ignore = "needs a cluster"]
fn a_preflight_that_never_passes_stalls_at_the_timeout_and_goes_on_once_it_can() {
    let (t, webhook) = (Test::new(), Webhook::silent());
    t.apply(&webhook_configuration("$ID", webhook.client_config()));
    let metadata = json!({"name": "guarded", "labels": {"guarded": "true"}});
    let guarded = manifest("v1", "ConfigMap", "guarded", json!({"metadata": metadata}));
    eventually("the webhook is in force", || {
        t.try_kubectl("-n $APP create --dry-run=server -f -", &guarded).is_err()
    });
    t.source("guarded", "1.0.0", &guarded);
    t.source(
        "garbled",
        "1.0.0",
        &manifest("v1", "Secret", "key", json!({"data": {"a": "no base64!"}})),
    );
    let platform =
        t.install(["guarded", "garbled"].map(|name| inline(name, "1.0.0").with(impatient())));

    assert_contains(&platform.await_reason("guarded", "PreflightFailed"), &["6s", "webhook"]);
    assert_contains(&platform.await_reason("garbled", "PreflightFailed"), &["Secret"]);
    assert!(platform.is("Stalled"));
    webhook.answer();
    platform.await_version("guarded", "1.0.0");
}

#[test]
#[ignore = "needs a cluster"]
fn an_api_version_stays_served_while_another_component_holds_an_object_at_it() {
    let t = Test::new();
    let (beta, stable) = (served("v1beta1", &["item"]), served("v1", &["item"]));
    t.source("app", "1.0.0", &order_crd(&[beta.clone(), stable.clone()], None));
    t.source("app", "2.0.0", &order_crd(&[beta.with(json!({"served": false})), stable], None));
    t.source("user", "1.0.0", &order("v1beta1", "first", json!({"item": "tea"})));
    t.source("user", "2.0.0", &order("v1", "first", json!({"item": "tea"})));
    let platform = t.install([inline("app", "1.0.0"), inline("user", "1.0.0").with(after("app"))]);
    platform.await_ready();
    let audit = t.audit_from_rest();

    platform.ask_for("app", "2.0.0");
    assert_contains(
        &platform.await_reason("app", "PreflightFailed"),
        &["v1beta1", "user", "first"],
    );
    assert_only_reports(&audit);
    platform.ask_for("user", "2.0.0");
    platform.await_ready();
}

#[test]
#[ignore = "needs a cluster"]
fn a_manual_storage_migration_is_left_to_a_person_or_to_the_bundles_own_step() {
    let t = Test::new();
    let (beta, stable) = (served("v1beta1", &["item"]), served("v1", &["item"]));
    t.source("app", "1.0.0", &order_crd(std::slice::from_ref(&beta), None));
    t.source("app", "2.0.0", &order_crd(&[beta, stable.clone()], None));
    t.source("app", "3.0.0", &order_crd(&[stable], None));
    let manual = json!({"upgrade": {"storageMigration": "Manual"}});
    t.bundle("app", manual.clone());
    let platform = t.install([bundled("app", "1.0.0")]);
    platform.await_ready();
    t.apply(&order("v1beta1", "first", json!({"item": "tea"})));
    platform.ask_for("app", "2.0.0");
    platform.await_version("app", "2.0.0");
    let audit = t.audit_from_rest();

    platform.ask_for("app", "3.0.0");
    assert_contains(&platform.await_reason("app", "PreflightFailed"), &["v1beta1", "Manual"]);
    assert_only_reports(&audit);

    let steps = json!([{"migrateStorage": {"crd": "orders.$GROUP"}}]);
    t.bundle(
        "app",
        manual.with(json!({"migrations": [{"name": "own", "version": "3.0.0", "steps": steps}]})),
    );
    platform.await_version("app", "3.0.0");
    assert_eq!(orders(&t, "v1")[0]["spec"]["item"], "tea");
}
