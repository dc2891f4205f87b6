//! The harness itself. A fault that it fails to cause, or a request that it fails to see, would let
//! other tests pass for nothing.

use stanchion_e2e::*;

#[test]
#[ignore = "needs a cluster"]
fn the_relay_counts_writes_goes_away_and_stalls_watches() {
    let (t, relay) = (Test::bare(), Relay::start());
    let via = format!("-n $APP --server=https://{}", relay.address());
    let create = |name: &str| t.try_kubectl(&format!("{via} create configmap {name}"), "");

    relay.go_away_after_writes(1);
    create("trial --dry-run=server").unwrap();
    create("first").unwrap();
    create("second").unwrap_err();
    assert!(relay.is_away() && !t.object("ConfigMap", "second").exists());
    relay.come_back();
    create("second").unwrap();
    assert_eq!(relay.writes(), 2);

    let output = t.write("watch", "");
    let mut watch = t.command("kubectl", &format!("{via} get configmaps --watch -o name"));
    let mut watch = watch.stdout(std::fs::File::create(&output).unwrap()).spawn().unwrap();
    let saw = |name: &str| std::fs::read_to_string(&output).unwrap().contains(name);
    eventually("it has listed", || saw("second"));
    create("before").unwrap();
    eventually("it watches", || saw("before"));
    relay.stall_watches();
    create("after").unwrap();
    stays(2, "it is open and silent", || !saw("after") && watch.try_wait().unwrap().is_none());
    relay.go_away();
    watch.wait().unwrap();
}

#[test]
#[ignore = "needs a cluster"]
fn the_audit_and_the_history_see_every_write() {
    let t = Test::bare();
    t.tenant();
    let as_tenant = format!("-n $TENANT --token={}", t.token("$TENANT", "deployer"));
    let audit = t.audit();
    t.kubectl("-n $TENANT create configmap note");
    let note = t.object_in("$TENANT", "ConfigMap", "note");
    let before = note.get();

    for change in ["colour=green --dry-run=server", "colour=red", "colour-"] {
        t.kubectl(&format!("{as_tenant} label configmap/note {change}"));
    }
    assert_eq!(note.history(&before, "/metadata/labels/colour"), [json!("red"), Value::Null]);
    assert_eq!(audit.writes().to("configmaps", "note").len(), 2);
    audit.requests().assert_order(&["get configmaps note", "patch configmaps"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_widget_is_unhealthy_until_it_is_reported_ready() {
    let t = Test::bare();
    t.define_widgets();
    t.try_kubectl("-n $APP create -f -", &widget("main", 1)).unwrap();

    let main = t.widget("main");
    assert_eq!(main.field("/status/conditions/0/status"), "False");
    main.report_ready();
    assert_eq!(main.field("/status/conditions/0/status"), "True");
}

#[test]
#[ignore = "needs a node"]
fn the_api_server_reaches_the_webhook_and_a_pod_reaches_the_files() {
    lab::require_node();
    let (t, webhook) = (Test::bare(), Webhook::silent());
    t.apply(&webhook_configuration("$ID-guard", webhook.client_config()));
    let metadata = json!({"metadata": {"name": "guarded", "labels": {"guarded": "true"}}});
    let guarded = manifest("v1", "ConfigMap", "guarded", metadata);
    let admitted = || t.try_kubectl("-n $APP create --dry-run=server -f -", &guarded).is_ok();
    eventually("it refuses", || !admitted());
    webhook.answer();
    assert!(admitted());

    let spec = job_spec(&(report_run("probe") + &await_gate("probe")));
    t.apply(&manifest("batch/v1", "Job", "probe", json!({"spec": spec})));
    eventually("it waits at the gate", || t.files.requests("gate/probe") > 1);
    t.open_gate("probe");
    t.object_in("$SYSTEM", "Job", "probe").await_field("/status/succeeded", 1);
    assert_eq!(t.runs("probe"), 1);
}
