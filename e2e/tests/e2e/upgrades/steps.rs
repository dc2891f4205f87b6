//! What each step of a migration does, and what it waits for.

use super::*;

fn bundle_with(t: &Test, migration: Value) {
    let migration = json!({"name": "convert", "version": "2.0.0"}).with(migration);
    t.bundle("app", json!({"migrations": [migration]}));
}

fn install(t: &Test) -> Installation<'_> {
    let platform = t.install([bundled("app", "1.0.0").with(no_wait())]);
    platform.await_ready();
    platform
}

#[test]
#[ignore = "needs a cluster"]
fn assert_stops_an_upgrade_and_patch_changes_only_what_matches() {
    let t = Test::new();
    t.create_namespace("$APP-other");
    let labelled = |namespace, name| {
        let metadata = json!({"name": name, "labels": {"$ID": "order"}});
        let map = json!({"kind": "ConfigMap", "metadata": metadata, "data": {"old": name}});
        t.create(namespace, &t.expand_json(&map));
        t.object_in(namespace, "ConfigMap", name)
    };
    let (near, far) = (labelled("$APP", "near"), labelled("$APP-other", "far"));
    let bystander = users_map(&t, "bystander", json!({"old": "bystander"}));
    far.edit(json!({"data": {"busy": "yes"}}));
    let here = json!({"apiVersion": "v1", "kind": "ConfigMap", "labelSelector": "$ID=order"});
    let everywhere = here.clone().with(json!({"namespace": "*"}));
    let rename = json!([{"op": "move", "from": "/data/old", "path": "/data/new"}]);
    let steps = json!([
        {"assert": {"target": everywhere, "cel": "!has(self.data.busy)", "message": "let it end"}},
        {"patch": {"target": everywhere, "json": rename}},
        {"patch": {"target": here, "merge": {"data": {"local": "yes"}}}},
    ]);
    publish(&t, "app", &["1.0.0", "2.0.0"]);
    bundle_with(&t, json!({"steps": steps}));
    let platform = install(&t);
    let audit = t.audit_from_rest();

    platform.ask_for("app", "2.0.0");
    let message = platform.await_reason("app", "MigrationFailed");
    assert_contains(&message, &["convert", "/far", "let it end", "Nothing was changed"]);
    audit.writes().only(|write| write.resource == "configmaps").assert_none();

    far.edit(json!({"data": {"busy": null}}));
    annotate(&platform, "retry.stanchion.dev/app", "1");
    platform.await_version("app", "2.0.0");
    assert_eq!(near.field("/data"), json!({"new": "near", "local": "yes"}));
    assert_eq!(far.field("/data"), json!({"new": "far"}));
    assert_eq!(bystander.field("/data"), json!({"old": "bystander"}));
}

#[test]
#[ignore = "needs a cluster"]
fn a_patch_of_a_field_that_the_schema_lacks_fails() {
    let t = Test::new();
    publish(&t, "app", &["1.0.0", "2.0.0"]);
    let patch = json!({"target": map_target("app"), "merge": {"dtaa": {"new": "yes"}}});
    bundle_with(&t, json!({"steps": [{"patch": patch}]}));
    let platform = install(&t);

    platform.ask_for("app", "2.0.0");
    assert_contains(&platform.await_reason("app", "MigrationFailed"), &["unknown field", "dtaa"]);
    assert_eq!(t.value("app"), "1.0.0");
}

#[test]
#[ignore = "needs a cluster"]
fn scale_delete_and_wait_each_hold_the_hop_until_they_are_done() {
    let t = Test::new();
    // No node has this label, so its pods exist but cost nothing.
    let pod = json!({"nodeSelector": {"$ID": "none"}, "containers": [{"name": "main", "image": BUSYBOX}]});
    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": pod});
    let web = deployment("web", json!({}), json!({"replicas": 2, "template": template}));
    for version in ["1.0.0", "2.0.0"] {
        t.source("app", version, &(config_map("app", version) + &web));
    }
    let legacy = users_map(&t, "legacy", json!({}));
    legacy.edit(json!({"metadata": {"finalizers": ["$GROUP/hold"]}}));
    let workload = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let steps = json!([
        {"scale": {"target": workload, "replicas": 0}},
        {"delete": {"target": map_target("legacy")}},
        {"wait": {"target": map_target("queue"), "cel": "self.data.left == '0'"}},
    ]);
    bundle_with(&t, json!({"steps": steps}));
    let platform = install(&t);
    let web = t.object("Deployment", "web");
    web.await_field("/status/replicas", 2);

    platform.ask_for("app", "2.0.0");
    eventually("the deletion is asked for", || !legacy.is_intact());
    assert_eq!(web.field("/status/replicas"), Value::Null);
    platform.await_message("app", "legacy");

    legacy.edit(json!({"metadata": {"finalizers": null}}));
    platform.await_message("app", "queue");
    let queue = users_map(&t, "queue", json!({"left": "3"}));
    stays(3, "it waits, and does not take the scaling for drift", || {
        t.value("app") == "1.0.0" && web.field("/spec/replicas") == 0
    });

    queue.edit(json!({"data": {"left": "0"}}));
    platform.await_version("app", "2.0.0");
    assert_eq!(web.field("/spec/replicas"), 2);
}

#[test]
#[ignore = "needs a cluster"]
fn scaling_to_zero_is_not_done_while_the_pods_cannot_be_read() {
    let t = Test::relayed();
    let web = paused_deployment("web", json!({}), json!({}));
    for version in ["1.0.0", "2.0.0"] {
        t.source("app", version, &(config_map("app", version) + &web));
    }
    let workload = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    bundle_with(&t, json!({"steps": [{"scale": {"target": workload, "replicas": 0}}]}));
    let platform = install(&t);

    t.relay().break_path("/pods");
    platform.ask_for("app", "2.0.0");
    t.object("Deployment", "web").await_field("/spec/replicas", 0);
    stays(2, "the old pods may still be writing", || t.value("app") == "1.0.0");
    t.relay().come_back();
    platform.await_version("app", "2.0.0");
}

#[test]
#[ignore = "needs a cluster"]
fn a_step_fails_at_its_migrations_own_timeout() {
    let t = Test::new();
    publish(&t, "app", &["1.0.0", "2.0.0"]);
    let wait = json!({"wait": {"target": map_target("never"), "cel": "true"}});
    bundle_with(&t, json!({"timeout": "2s", "steps": [wait]}));
    let platform = install(&t);

    platform.ask_for("app", "2.0.0");
    let message = platform.await_reason("app", "MigrationFailed");
    assert_contains(&message, &["timed out after 2s", "never"]);
    assert_eq!(t.value("app"), "1.0.0");
}

#[test]
#[ignore = "needs a node"]
fn a_failed_jobs_exit_code_and_last_lines_outlast_its_pod() {
    lab::require_node();
    let t = Test::new();
    publish(&t, "app", &["1.0.0", "2.0.0"]);
    let script =
        "echo opening; yes row | head -n 500; echo table is locked; echo giving up; exit 42";
    bundle_with(&t, json!({"steps": [{"job": {"spec": job_spec(script)}}]}));
    let platform = install(&t);

    platform.ask_for("app", "2.0.0");
    let message = platform.await_reason("app", "MigrationFailed");
    assert_contains(&message, &["convert", " 42", "table is locked", "giving up"]);
    assert!(!message.contains("opening"), "{message}");

    t.operator.kill();
    t.kubectl("-n $APP delete jobs,pods --all");
    platform.set_status(json!({"components": null}));
    t.operator.start();
    assert_eq!(platform.await_reason("app", "MigrationFailed"), message);
}

#[test]
#[ignore = "needs a node"]
fn a_spec_change_lets_a_running_job_finish_and_does_not_run_it_again() {
    lab::require_node();
    let t = Test::new();
    publish(&t, "app", &["1.0.0", "2.0.0", "2.0.1"]);
    let script = report_run("start") + &await_gate("convert") + &report_run("end");
    bundle_with(&t, json!({"steps": [{"job": {"spec": job_spec(&script)}}]}));
    let platform = install(&t);
    let audit = t.audit();
    platform.ask_for("app", "2.0.0");
    eventually("the Job runs", || t.runs("start") == 1);

    platform.ask_for("app", "2.0.1");
    platform.await_observed();
    stays(2, "the new wish waits", || t.value("app") == "1.0.0");
    t.open_gate("convert");
    platform.await_version("app", "2.0.1");
    assert_eq!((t.runs("start"), t.runs("end")), (1, 1));
    assert_eq!(hops(&audit), ["app-2.0.1"]);
}
