//! Manifests that a plain server-side apply refuses or gets wrong.

use stanchion_e2e::*;

#[test]
#[ignore = "needs a cluster"]
fn a_key_dropped_from_string_data_goes() {
    let t = Test::new();
    let secret = |keys| manifest("v1", "Secret", "login", json!({"stringData": keys}));
    let platform = t.install_app(&secret(json!({"kept": "a", "dropped": "b"})), json!({}));

    platform.upgrade("app", "2.0.0", &secret(json!({"kept": "a"})));
    assert_eq!(t.object("Secret", "login").field("/data"), json!({"kept": "YQ=="}));
}

#[test]
#[ignore = "needs a cluster"]
fn of_duplicate_env_names_and_ports_the_last_wins_with_a_warning() {
    let t = Test::new();
    let container = json!({
        "env": [{"name": "MODE", "value": "first"}, {"name": "MODE", "value": "last"}],
        "ports": [{"name": "first", "containerPort": 80}, {"name": "last", "containerPort": 80}],
    });
    let platform = t.install_app(&paused_deployment("web", container, json!({})), no_wait());

    let live = t.object("Deployment", "web").field("/spec/template/spec/containers/0");
    assert_eq!(live["env"], json!([{"name": "MODE", "value": "last"}]));
    assert_eq!(live["ports"], json!([{"name": "last", "containerPort": 80, "protocol": "TCP"}]));
    assert_contains(&platform.component("app")["warnings"].to_string(), &["MODE"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_null_in_a_typed_field_of_a_custom_resource_is_dropped() {
    let t = Test::new();
    let list = json!({"type": "array", "items": {"type": "string"}});
    let properties =
        json!({"size": {"type": "integer"}, "tags": list, "colour": {"type": "string"}});
    let definition = crd("Gadget", json!({"spec": {"type": "object", "properties": properties}}));
    let spec = json!({"spec": {"size": 1, "tags": null, "colour": null}});
    t.install_app(&(definition + &manifest("$GROUP/v1", "Gadget", "main", spec)), json!({}));

    assert_eq!(t.object("Gadget.$GROUP", "main").field("/spec"), json!({"size": 1}));
}

#[test]
#[ignore = "needs a cluster"]
fn a_field_that_the_schema_lacks_is_refused_before_any_write() {
    let t = Test::new();
    t.apply(&crd("Gadget", json!({"spec": {"type": "object"}})));
    t.await_established("crd/gadgets.$GROUP");
    t.source("built-in", "1.0.0", &manifest("v1", "ConfigMap", "map", json!({"dtaa": {}})));
    t.source("custom", "1.0.0", &manifest("$GROUP/v1", "Gadget", "main", json!({"spce": {}})));
    let platform = t.install([inline("built-in", "1.0.0"), inline("custom", "1.0.0")]);
    assert_contains(&platform.await_reason("built-in", "PreflightFailed"), &["dtaa"]);
    assert_contains(&platform.await_reason("custom", "PreflightFailed"), &["spce"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_deployment_can_switch_to_the_recreate_strategy() {
    let t = Test::new();
    let platform = t.install_app(&paused_deployment("web", json!({}), json!({})), no_wait());
    let web = t.object("Deployment", "web");
    let uid = web.uid();

    let recreate = json!({"strategy": {"type": "Recreate"}});
    platform.upgrade("app", "2.0.0", &paused_deployment("web", json!({}), recreate));
    assert_eq!((web.uid(), web.field("/spec/strategy")), (uid, json!({"type": "Recreate"})));
}

#[test]
#[ignore = "needs a node"]
fn a_job_that_vanishes_as_it_ends_is_seen_to_succeed() {
    lab::require_node();
    let t = Test::new();
    let spec = job_spec(&(report_run("brief") + &await_gate("brief")));
    let spec = spec.with(json!({"ttlSecondsAfterFinished": 0}));
    t.source("app", "1.0.0", &manifest("batch/v1", "Job", "brief", json!({"spec": spec})));
    let platform = t.install([inline("app", "1.0.0")]);
    eventually("the Job runs", || t.runs("brief") == 1);

    // With no operator to see it end, only a Job that is still there can tell its result.
    t.operator.kill();
    t.open_gate("brief");
    let job = t.object("Job", "brief");
    job.await_field("/status/succeeded", 1);
    stays(2, "its TTL is held back", || job.is_intact());

    t.operator.start();
    platform.await_ready();
    job.await_gone();
    assert_eq!(t.runs("brief"), 1);
}

#[test]
#[ignore = "needs a cluster"]
fn a_secret_that_the_api_server_quotes_in_an_error_is_redacted() {
    let t = Test::new();
    let secret = manifest("v1", "Secret", "login", json!({"data": {"pin": 918_273_645}}));
    let answer = t.try_apply(&secret).expect_err("a number is no secret value");
    assert_contains(&answer, &["918273645"]);

    t.source("app", "1.0.0", &secret);
    let platform = t.install([inline("app", "1.0.0")]);
    assert_contains(&platform.await_condition("Stalled")["message"].to_string(), &["login"]);
    let reports = platform.all_reports();
    assert!(!reports.contains("918273645"), "{reports}");
}

#[test]
#[ignore = "needs a cluster"]
fn a_field_that_helm_once_set_goes_when_the_chart_drops_it() {
    let t = Test::new();
    let chart = |version, data| {
        let settings = manifest("v1", "ConfigMap", "settings", json!({"data": data}));
        let digest = t.chart("app", version, &[("templates/settings.yaml", &settings)]);
        charted("app", version, &digest).with(json!({"adopt": true, "adoptedVersion": "1.0.0"}))
    };
    let first = chart("1.0.0", json!({"kept": "a", "dropped": "b"}));
    let mut helm = t.command("helm", "-n $APP install app $FILES/charts/app-1.0.0.tgz");
    lab::run(helm.env("HELM_CACHE_HOME", t.write("cache/.keep", "").with_file_name("")), "")
        .unwrap();
    let platform = t.install([first]);
    platform.await_ready();

    platform.set([chart("1.1.0", json!({"kept": "a"}))]);
    platform.await_version("app", "1.1.0");
    assert_eq!(t.object("ConfigMap", "settings").field("/data"), json!({"kept": "a"}));
}
