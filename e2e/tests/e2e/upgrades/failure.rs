//! A failed hop is rolled back once or held, and then nothing moves until someone acts.

use super::*;

/// Checks that neither this process nor a new one writes anything.
#[track_caller]
fn assert_still(t: &Test) {
    let audit = t.audit_from_rest();
    stays(2, "nothing is written", || audit.writes().is_empty());
    t.operator.kill();
    let restarted = t.audit();
    t.operator.start();
    eventually("the new process reads its objects", || {
        restarted.requests().iter().any(|read| read.namespace == t.expand("$APP"))
    });
    stays(2, "nothing is written after a restart", || audit.writes().is_empty());
}

#[test]
#[ignore = "needs a cluster"]
fn a_version_that_never_turns_healthy_is_rolled_back_once_until_a_retry() {
    let t = Test::new();
    let journal = users_map(&t, "journal", json!({}));
    let switch = users_map(&t, "switch", json!({"state": "on"}));
    let crd = |fields| order_crd(&[served("v1", fields)], None);
    t.source(
        "app",
        "1.0.0",
        &[config_map("app", "old"), config_map("dropped", "old"), crd(&["a"])].concat(),
    );
    t.source(
        "app",
        "2.0.0",
        &[config_map("app", "new"), config_map("added", "new"), crd(&["a", "newer"])].concat(),
    );
    let check = json!({"target": map_target("switch"), "cel": "self.data.state == 'on'"});
    let migration = noting("convert", "2.0.0").with(reversible());
    t.bundle("app", json!({"health": [{"check": check}], "migrations": [migration]}));
    publish(&t, "top", &["1.0.0", "2.0.0"]);
    publish(&t, "other", &["1.0.0", "2.0.0"]);
    let all = |version, fields| {
        let top = inline("top", version).with(after("app"));
        [bundled("app", version).with(fields), top, inline("other", version)]
    };
    let platform = t.install(all("1.0.0", json!({})));
    platform.await_ready();
    let app = t.object("ConfigMap", "app");
    let before = app.get();

    switch.edit(json!({"data": {"state": "off"}}));
    platform.set(all("2.0.0", impatient()));
    let message = platform.await_reason("app", "RolledBack");
    assert_contains(&message, &["2.0.0 did not become healthy", "switch", "back to 1.0.0"]);
    platform.await_version("other", "2.0.0");
    platform.await_reason("top", "DependencyNotReady");
    assert!(platform.is("Stalled"));
    assert_eq!(platform.component("app")["version"], "1.0.0");
    assert_eq!((t.value("dropped"), t.value("added")), (json!("old"), Value::Null));
    assert_eq!(take_notes(&journal), ["convert"]);

    // Mending the cause is not asking for another try.
    switch.edit(json!({"data": {"state": "on"}}));
    assert_still(&t);
    let mut values = app.history(&before, "/data/value");
    values.dedup();
    assert_eq!(values, ["new", "old"]);

    // Drift is repaired to the old render, but with the newer CRD.
    let newer = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/newer";
    live_order_crd(&t).edit(json!([{"op": "remove", "path": newer}]));
    app.edit(json!({"data": {"value": "edited"}}));
    live_order_crd(&t).await_field(newer, json!({"type": "string"}));
    app.await_field("/data/value", "old");

    annotate(&platform, "stanchion.dev/retry", "1");
    platform.await_ready();
    assert_eq!([t.value("app"), t.value("top")], ["new", "2.0.0"]);
    assert_eq!(take_notes(&journal), ["convert"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_version_that_cannot_be_applied_is_rolled_back_once_and_the_next_goes_forward() {
    let t = Test::new();
    let journal = users_map(&t, "journal", json!({}));
    // Preflight cannot try an object whose CRD comes with it.
    let size = json!({"type": "integer", "maximum": 5});
    let crd = crd("Widget", json!({"spec": {"type": "object", "properties": {"size": size}}}));
    t.source("app", "1.0.0", &config_map("app", "1.0.0"));
    t.source("app", "2.0.0", &(config_map("app", "2.0.0") + &crd + &widget("main", 9)));
    t.source("app", "3.0.0", &(config_map("app", "3.0.0") + &crd + &widget("main", 5)));
    let migrations = [noting("second", "2.0.0").with(reversible()), noting("third", "3.0.0")];
    t.bundle("app", json!({"migrations": migrations}));
    let platform = t.install([bundled("app", "1.0.0")]);
    platform.await_ready();
    let app = t.object("ConfigMap", "app");
    let before = app.get();

    platform.ask_for("app", "2.0.0");
    let message = platform.await_reason("app", "RolledBack");
    assert_contains(&message, &["could not be applied", "spec.size"]);
    assert_eq!(take_notes(&journal), ["second"]);
    assert_still(&t);

    platform.ask_for("app", "3.0.0");
    platform.await_version("app", "3.0.0");
    assert_eq!(take_notes(&journal), ["second", "third"]);
    let mut values = app.history(&before, "/data/value");
    values.dedup();
    assert_eq!(values, ["2.0.0", "1.0.0", "3.0.0"]);
}

#[test]
#[ignore = "needs a cluster"]
fn with_no_way_back_a_hop_is_held_until_it_heals_or_is_fixed_forward() {
    let t = Test::new();
    t.define_widgets();
    let journal = users_map(&t, "journal", json!({}));
    let (alpha, beta) = (served("v1alpha1", &["item"]), served("v1beta1", &["item"]));
    let crds = [order_crd(std::slice::from_ref(&alpha), None), order_crd(&[alpha, beta], None)];
    for (name, [old, new]) in
        [("asked", Default::default()), ("migrated", Default::default()), ("stored", crds)]
    {
        t.source(name, "1.0.0", &(config_map(name, "1.0.0") + &old));
        t.source(name, "2.0.0", &(config_map(name, "2.0.0") + &new + &widget(name, 1)));
    }
    t.source("migrated", "3.0.0", &config_map("migrated", "3.0.0"));
    let unreached = noting("second-after", "2.0.0").with(json!({"when": "After"}));
    let migrations = [noting("second", "2.0.0"), unreached, noting("third", "3.0.0")];
    t.bundle("migrated", json!({"migrations": migrations}));
    let all = |version, fields: Value| {
        let asked = inline("asked", version).with(json!({"onFailure": "Hold"}));
        [asked, bundled("migrated", version), inline("stored", version)]
            .map(|component| component.with(fields.clone()))
    };
    let platform = t.install(all("1.0.0", json!({})));
    platform.await_ready();

    platform.set(all("2.0.0", impatient()));
    for (name, why) in
        [("asked", "onFailure is Hold"), ("migrated", "irreversible"), ("stored", "v1beta1")]
    {
        assert_contains(&platform.await_reason(name, "HealthCheckFailed"), &["held", why]);
        assert_eq!(t.value(name), "2.0.0");
        assert_eq!(platform.component(name)["version"], "1.0.0");
    }
    assert_eq!(take_notes(&journal), ["second"]);
    assert_still(&t);

    t.widget("asked").report_ready();
    platform.await_version("asked", "2.0.0");

    platform.ask_for("migrated", "1.0.0");
    assert_contains(&platform.await_reason("migrated", "NoUpgradeRoute"), &["irreversible"]);
    platform.ask_for("migrated", "3.0.0");
    platform.await_version("migrated", "3.0.0");
    assert_eq!(take_notes(&journal), ["second-after", "third"]);
    t.widget("migrated").await_gone();
    assert_eq!(platform.component("stored")["reason"], "HealthCheckFailed");
}

#[test]
#[ignore = "needs a cluster"]
fn a_retry_finishes_the_stop_that_failed_before_it_goes_on() {
    let t = Test::new();
    let switch = users_map(&t, "switch", json!({"state": "off"}));
    users_map(&t, "journal", json!({}));
    publish(&t, "app", &["1.0.0", "1.1.0", "1.2.0"]);
    let guard =
        json!({"assert": {"target": map_target("switch"), "cel": "self.data.state == 'on'"}});
    let mut migration = noting("tidy", "1.1.0").with(json!({"when": "After"}));
    migration["steps"] = json!([guard, migration["steps"][0]]);
    let rules = json!({"upgrade": {"maxMinorStep": 1}, "releases": releases(&["1.1.0"])});
    t.bundle("app", rules.with(json!({"migrations": [migration]})));
    let platform = t.install([bundled("app", "1.0.0").with(json!({"onFailure": "Hold"}))]);
    platform.await_ready();
    platform.ask_for("app", "1.2.0");
    platform.await_reason("app", "MigrationFailed");
    let audit = t.audit();

    switch.edit(json!({"data": {"state": "on"}}));
    annotate(&platform, "retry.stanchion.dev/app", "1");
    platform.await_version("app", "1.2.0");
    audit.writes().assert_order(&["patch configmaps journal", "patch configmaps app-1.2.0"]);
}
