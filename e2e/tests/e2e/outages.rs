//! The operator, the API server or a source goes away.

use std::thread::sleep;
use std::time::Duration;

use stanchion_e2e::*;

#[test]
#[ignore = "needs a node"]
fn an_operator_that_is_killed_in_an_upgrade_carries_on() {
    lab::require_node();
    let t = Test::new();
    t.define_widgets();
    t.source("app", "1.0.0", &(widget("main", 1) + &config_map("dropped", "old")));
    t.source("app", "2.0.0", &widget("main", 2));
    let steps =
        json!([{"job": {"spec": job_spec(&(report_run("convert") + &await_gate("convert")))}}]);
    t.bundle(
        "app",
        json!({"migrations": [{"name": "convert", "version": "2.0.0", "steps": steps}]}),
    );
    let platform = t.install([bundled("app", "1.0.0")]);
    t.widget("main").report_ready();
    platform.await_ready();

    platform.ask_for("app", "2.0.0");
    eventually("the Job runs", || t.runs("convert") == 1);
    t.operator.start();
    t.open_gate("convert");
    t.widget("main").await_field("/spec/size", 2);

    t.operator.kill();
    t.widget("main").report_ready();
    t.operator.start();
    eventually_within(30, "no lock is waited out", || {
        platform.component("app")["version"] == "2.0.0"
    });
    assert_eq!(t.value("dropped"), Value::Null);
    assert_eq!(t.runs("convert"), 1);
}

#[test]
#[ignore = "needs a cluster"]
fn an_operator_that_is_cut_off_between_two_applies_leaves_no_stray() {
    let t = Test::relayed();
    let platform = t.install_app(&config_map("settings", "old"), json!({}));
    t.audit_from_rest();
    let many: String = (0..30).map(|index| config_map(&format!("new-{index}"), "new")).collect();
    t.source("app", "2.0.0", &(many + &config_map("settings", "new")));

    t.relay().go_away_after_writes(15);
    platform.ask_for("app", "2.0.0");
    eventually("the operator is cut off", || t.relay().is_away());
    t.operator.kill();
    let strays = || {
        let all = t.list("$APP", "ConfigMap");
        all.iter().filter(|map| map["metadata"]["name"].to_string().contains("new-")).count()
    };
    eventually("a part of 2.0.0 is applied", || (1..30).contains(&strays()));

    // Only intent that was recorded before those applies can tell the next process of them.
    platform.delete();
    t.relay().come_back();
    t.operator.start();
    platform.await_gone();
    assert_eq!(strays(), 0);
}

#[test]
#[ignore = "needs a cluster"]
fn time_without_the_api_server_does_not_count_toward_the_timeout() {
    let t = Test::relayed();
    t.define_widgets();
    t.source("app", "1.0.0", &widget("main", 1));
    t.source("app", "2.0.0", &widget("main", 2));
    let platform = t.install([inline("app", "1.0.0")]);
    let main = t.widget("main");
    main.report_ready();
    platform.await_ready();

    platform.set([inline("app", "2.0.0").with(json!({"timeout": "25s"}))]);
    main.await_field("/spec/size", 2);
    t.relay().go_away();
    sleep(Duration::from_secs(30));
    let audit = t.audit();
    t.relay().come_back();
    eventually("the operator is back", || audit.requests().iter().any(|r| !r.is_for_election()));
    stays(4, "the upgrade goes on", || main.field("/spec/size") == 2 && !platform.is("Stalled"));

    main.report_ready();
    platform.await_version("app", "2.0.0");
}

#[test]
#[ignore = "needs a cluster"]
fn a_restart_needs_no_source_to_stay_ready_and_repair() {
    let t = Test::new();
    let digest = t.chart("app", "1.0.0", &[("templates/a.yaml", &config_map("settings", "blue"))]);
    let platform = t.install([charted("app", "1.0.0", &digest)]);
    platform.await_ready();
    let (before, settings) = (platform.get(), t.object("ConfigMap", "settings"));
    let (downloads, renders) = (t.files.requests(""), t.operator.renders());

    let outages: [&dyn Fn(); 2] = [&|| t.files.go_away(), &|| t.files.refuse_with(429)];
    for start_outage in outages {
        t.operator.kill();
        start_outage();
        settings.edit(json!({"data": {"value": "changed while it was away"}}));
        t.operator.start();
        settings.await_field("/data/value", "blue");
        settings.delete();
        settings.await_field("/data/value", "blue");
    }

    let ready = platform.history(&before, "/status/ready");
    assert!(ready.iter().all(|ready| ready == "1/1"), "{ready:?}");
    assert!(platform.is("Ready"));
    assert_eq!((t.files.requests(""), t.operator.renders()), (downloads, renders));
}

#[test]
#[ignore = "needs a cluster"]
fn a_watch_that_goes_silent_is_renewed() {
    let t = Test::relayed();
    let platform = t.install_app(&config_map("settings", "blue"), json!({}));
    let audit = t.audit_from_rest();

    t.relay().stall_watches();
    t.object("ConfigMap", "settings").edit(json!({"data": {"value": "red"}}));
    stays(1, "the stall hides the edit", || t.value("settings") == "red" || renewed(&audit));
    eventually_within(65, "the edit is repaired", || t.value("settings") == "blue");
    eventually_within(15, "the watch is renewed", || renewed(&audit));
    platform.upgrade("app", "1.1.0", &config_map("settings", "green"));
}

fn renewed(audit: &Audit) -> bool {
    audit.requests().iter().any(|read| read.verb == "watch" && read.resource == "configmaps")
}
