//! An upgrade runs the due migrations once, in order, and then prunes.

use stanchion_e2e::*;

fn target(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "name": name})
}

/// A step that adds the key `word` to the ConfigMap `journal`.
fn note(word: &str) -> Value {
    json!({"patch": {"target": target("journal"), "merge": {"data": {word: "done"}}}})
}

fn job(script: &str) -> Value {
    json!({"job": {"spec": job_spec(script)}})
}

#[test]
#[ignore = "needs a node"]
fn an_upgrade_goes_before_apply_health_after_prune() {
    lab::require_node();
    let t = Test::new();
    t.define_widgets();
    t.kubectl("-n $APP create configmap journal");
    t.kubectl("-n $APP create configmap legacy");
    t.source("app", "1.0.0", &(widget("main", 1) + &config_map("dropped", "old")));
    t.source("app", "2.0.0", &(widget("main", 2) + &config_map("added", "new")));
    let convert = job(&(report_run("convert") + &await_gate("convert")));
    let delete = json!({"delete": {"target": target("legacy")}});
    t.bundle(
        "app",
        json!({"migrations": [
            {"name": "tidy", "version": "2.0.0", "when": "After", "steps": [delete]},
            {"name": "convert", "version": "2.0.0", "steps": [convert, note("converted")]},
        ]}),
    );
    let platform = t.install([bundled("app", "1.0.0")]);
    t.widget("main").report_ready();
    platform.await_ready();
    let audit = t.audit_from_rest();

    platform.ask_for("app", "2.0.0");
    eventually("the Job runs", || t.runs("convert") == 1);
    assert_eq!(platform.await_message("app", "convert")["phase"], "Upgrading");
    assert_eq!(t.widget("main").field("/spec/size"), 1);

    t.open_gate("convert");
    t.widget("main").await_field("/spec/size", 2);
    stays(1, "nothing is deleted before the new version is healthy", || {
        t.object("ConfigMap", "legacy").exists() && t.value("dropped") == "old"
    });

    t.widget("main").report_ready();
    platform.await_version("app", "2.0.0");
    audit.writes().assert_order(&[
        "patch configmaps journal",
        "patch configmaps added",
        "delete configmaps legacy",
        "delete configmaps dropped",
    ]);
    assert_eq!(t.runs("convert"), 1);
}

#[test]
#[ignore = "needs a cluster"]
fn only_due_migrations_run_and_each_only_once() {
    let t = Test::new();
    t.kubectl("-n $APP create configmap journal");
    let migration =
        |version, word| json!({"name": word, "version": version, "steps": [note(word)]});
    t.bundle(
        "app",
        json!({"migrations": [
            migration("1.0.0", "installed"),
            migration("1.1.0", "passed"),
            migration("1.2.0", "reached"),
            migration("2.0.0", "ahead"),
        ]}),
    );
    t.source("app", "1.0.0", &config_map("settings", "1.0.0"));
    let audit = t.audit();
    let platform = t.install([bundled("app", "1.0.0")]);
    platform.await_ready();
    audit.writes().to("configmaps", "journal").assert_none();

    platform.upgrade("app", "1.2.0", &config_map("settings", "1.2.0"));
    t.operator.start();
    platform.upgrade("app", "1.3.0", &config_map("settings", "1.3.0"));
    let journal = t.object("ConfigMap", "journal").field("/data");
    assert_eq!(journal, json!({"passed": "done", "reached": "done"}));
    assert_eq!(audit.writes().to("configmaps", "journal").len(), 2);
}

#[test]
#[ignore = "needs a node"]
fn a_failed_job_holds_the_old_version_and_a_retry_skips_the_finished_steps() {
    lab::require_node();
    let t = Test::new();
    t.kubectl("-n $APP create configmap journal");
    t.source("app", "1.0.0", &config_map("settings", "old"));
    t.source("app", "2.0.0", &config_map("settings", "new"));
    let steps = [note("first"), job(&(report_run("convert") + "wget -qO- $FILES/gate/convert"))];
    t.bundle(
        "app",
        json!({"migrations": [{"name": "convert", "version": "2.0.0", "steps": steps}]}),
    );
    let platform = t.install([bundled("app", "1.0.0")]);
    platform.await_ready();
    let audit = t.audit();

    platform.ask_for("app", "2.0.0");
    assert_contains(&platform.await_reason("app", "MigrationFailed"), &["convert"]);
    stays(2, "it holds", || platform.is("Stalled") && t.value("settings") == "old");
    assert_eq!(t.runs("convert"), 1);

    t.open_gate("convert");
    platform.edit(json!({"metadata": {"annotations": {"stanchion.dev/retry": "1"}}}));
    platform.await_version("app", "2.0.0");
    assert_eq!(t.runs("convert"), 2);
    assert_eq!(audit.writes().to("configmaps", "journal").len(), 1);
}

#[test]
#[ignore = "needs a cluster"]
fn a_delete_step_makes_way_for_an_immutable_change() {
    let t = Test::new();
    let frozen = |value| {
        manifest("v1", "ConfigMap", "frozen", json!({"immutable": true, "data": {"value": value}}))
    };
    let steps = json!([{"delete": {"target": target("frozen")}}]);
    t.bundle("app", json!({"migrations": [{"name": "thaw", "version": "2.0.0", "steps": steps}]}));
    t.source("app", "1.0.0", &frozen("old"));
    let platform = t.install([bundled("app", "1.0.0")]);
    platform.await_ready();

    platform.upgrade("app", "2.0.0", &frozen("new"));
    assert_eq!(t.value("frozen"), "new");
}
