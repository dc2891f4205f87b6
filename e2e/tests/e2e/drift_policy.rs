//! The ways to tell Stanchion to leave drift alone.

use stanchion_e2e::*;

#[test]
#[ignore = "needs a cluster"]
fn report_names_drift_and_leaves_it() {
    let t = Test::new();
    let platform =
        t.install_app(&config_map("settings", "blue"), json!({"drift": {"mode": "Report"}}));
    t.object("ConfigMap", "settings").edit(json!({"data": {"value": "red"}}));

    assert_contains(&platform.await_reason("app", "DriftDetected"), &["settings"]);
    stays(2, "it is left", || t.value("settings") == "red" && platform.is("Ready"));

    platform.set([inline("app", "1.0.0")]);
    t.object("ConfigMap", "settings").await_field("/data/value", "blue");
    platform.await_reason("app", "Ready");
}

#[test]
#[ignore = "needs a cluster"]
fn disabled_neither_repairs_nor_reports() {
    let t = Test::new();
    let disabled = json!({"drift": {"mode": "Disabled"}});
    let platform = t.install_app(&config_map("settings", "blue"), disabled);
    let audit = t.audit_from_rest();

    t.object("ConfigMap", "settings").edit(json!({"data": {"value": "red"}}));
    stays(3, "it is left", || t.value("settings") == "red" && platform.is("Ready"));
    audit.writes().assert_none();
}

#[test]
#[ignore = "needs a cluster"]
fn an_ignored_field_outlasts_repairs_and_upgrades() {
    let t = Test::new();
    let manifests = |value| {
        let tuned =
            manifest("v1", "ConfigMap", "tuned", json!({"data": {"value": value, "knob": "1"}}));
        tuned + &manifest("v1", "ConfigMap", "other", json!({"data": {"knob": "1"}}))
    };
    let ignore = json!({"target": {"kind": "ConfigMap", "name": "tuned"}, "paths": ["/data/knob"]});
    let platform = t.install_app(&manifests("blue"), json!({"drift": {"ignore": [ignore]}}));
    let (tuned, other) = (t.object("ConfigMap", "tuned"), t.object("ConfigMap", "other"));
    assert_eq!(tuned.field("/data/knob"), "1");

    tuned.edit(json!({"data": {"knob": "2", "value": "red"}}));
    other.edit(json!({"data": {"knob": "2"}}));
    tuned.await_field("/data", json!({"knob": "2", "value": "blue"}));
    other.await_field("/data/knob", "1");

    platform.upgrade("app", "1.1.0", &manifests("green"));
    assert_eq!(tuned.field("/data"), json!({"knob": "2", "value": "green"}));
}

#[test]
#[ignore = "needs a cluster"]
fn a_suspended_component_is_left_alone_while_others_are_not() {
    let t = Test::new();
    t.source("app", "1.0.0", &config_map("app", "blue"));
    t.source("other", "1.0.0", &config_map("other", "blue"));
    let platform = t.install([inline("app", "1.0.0"), inline("other", "1.0.0")]);
    platform.await_ready();
    platform.set([inline("app", "1.0.0").with(json!({"suspend": true})), inline("other", "1.0.0")]);
    platform.await_phase("app", "Suspended");

    for name in ["app", "other"] {
        t.object("ConfigMap", name).edit(json!({"data": {"value": "red"}}));
    }
    t.object("ConfigMap", "other").await_field("/data/value", "blue");
    stays(2, "it is left", || t.value("app") == "red");

    platform.set([inline("app", "1.0.0"), inline("other", "1.0.0")]);
    t.object("ConfigMap", "app").await_field("/data/value", "blue");
}

#[test]
#[ignore = "needs a cluster"]
fn a_suspended_installation_is_neither_repaired_nor_upgraded() {
    let t = Test::new();
    let platform = t.install_app(&config_map("settings", "blue"), json!({}));
    platform.set_spec(json!({"suspend": true}));
    platform.await_phase("app", "Suspended");

    t.object("ConfigMap", "settings").edit(json!({"data": {"value": "red"}}));
    t.source("app", "1.1.0", &config_map("settings", "green"));
    platform.ask_for("app", "1.1.0");
    platform.await_observed();
    stays(2, "it is left", || t.value("settings") == "red");

    platform.set_spec(json!({"suspend": false}));
    platform.await_version("app", "1.1.0");
    assert_eq!(t.value("settings"), "green");
}
