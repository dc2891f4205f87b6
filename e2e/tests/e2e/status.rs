//! What kubectl shows is true.

use stanchion_e2e::*;

const WAIT: &str = "wait stinst/platform --for=condition=Ready";

/// The first columns of `kubectl get stinst`: name, ready, components and reason.
fn row(t: &Test) -> String {
    let table = t.kubectl("get stinst --no-headers");
    table.split_whitespace().take(4).collect::<Vec<_>>().join(" ")
}

#[test]
#[ignore = "needs a cluster"]
fn columns_conditions_and_events_follow_an_install_and_an_upgrade() {
    let t = Test::new();
    t.define_widgets();
    t.source("quick", "1.0.0", &config_map("quick", "installed"));
    t.source("slow", "1.0.0", &widget("slow", 1));
    t.source("slow", "2.0.0", &widget("slow", 2));
    let platform = t.install([inline("quick", "1.0.0"), inline("slow", "1.0.0")]);

    platform.await_version("quick", "1.0.0");
    platform.await_message("slow", "warming up");
    assert_eq!(row(&t), "platform False 1/2 Progressing");
    assert!(platform.is("Reconciling") && !platform.is("Stalled"));
    t.try_kubectl(&format!("{WAIT} --timeout=1s"), "").expect_err("it is not ready");

    t.widget("slow").report_ready();
    t.kubectl(&format!("{WAIT} --timeout=60s"));
    assert_eq!(row(&t), "platform True 2/2 Ready");
    assert!(!platform.is("Reconciling"));
    assert_contains(&t.kubectl("get stanchion -o name"), &["installation.stanchion.dev/platform"]);

    platform.ask_for("slow", "2.0.0");
    let slow = platform.await_phase("slow", "Upgrading");
    assert_eq!((&slow["version"], &slow["targetVersion"]), (&json!("1.0.0"), &json!("2.0.0")));
    assert_eq!(platform.condition("Ready")["observedGeneration"], 2);
    assert!(!platform.is("Ready"));

    t.widget("slow").await_field("/spec/size", 2);
    t.widget("slow").report_ready();
    platform.await_version("slow", "2.0.0");
    eventually("an Event tells of the upgrade", || {
        platform
            .events()
            .iter()
            .any(|(_, message)| message.contains("slow") && message.contains("2.0.0"))
    });
}

#[test]
#[ignore = "needs a cluster"]
fn an_old_ready_does_not_satisfy_a_wait_for_a_new_spec() {
    let t = Test::new();
    let platform = t.install_app(&config_map("settings", "blue"), json!({}));
    t.operator.kill();

    t.source("app", "1.1.0", &config_map("settings", "green"));
    platform.ask_for("app", "1.1.0");
    t.try_kubectl(&format!("{WAIT} --timeout=1s"), "").expect_err("the status is stale");

    t.operator.start();
    t.kubectl(&format!("{WAIT} --timeout=60s"));
    assert_eq!(t.value("settings"), "green");
}

#[test]
#[ignore = "needs a cluster"]
fn nothing_is_decided_from_the_status() {
    let t = Test::new();
    let platform = t.install_app(&config_map("settings", "blue"), json!({}));
    let audit = t.audit_from_rest();
    t.operator.kill();

    platform.set_status(Value::Null);
    t.operator.start();
    platform.await_version("app", "1.0.0");
    audit.writes().to("configmaps", "settings").assert_none();
}

#[test]
#[ignore = "needs a cluster"]
fn health_is_about_what_runs_while_a_change_waits() {
    let t = Test::new();
    t.operator.start_with(|command| _ = command.arg("--listen=127.0.0.1:0"));
    t.define_widgets();
    t.source("app", "1.0.0", &widget("main", 1));
    t.source("app", "2.0.0", &widget("main", 2));
    let platform = t.install([inline("app", "1.0.0")]);
    let await_health = |health: &str| {
        platform.await_component("app", health, |component| component["health"] == health)
    };
    let metric = || {
        let page = t.operator.get("/metrics").1;
        let line = page.lines().find(|line| line.starts_with("stanchion_component_healthy{"));
        line.and_then(|line| line.rsplit(' ').next()).map(str::to_owned)
    };
    await_health("Progressing");
    t.widget("main").report_ready();
    platform.await_ready();
    platform.set_spec(json!({"approval": "Manual", "components": [inline("app", "2.0.0")]}));
    platform.await_reason("app", "AwaitingApproval");
    assert!(platform.is("Healthy"));
    assert_eq!(metric().as_deref(), Some("1"));

    let broken = json!({"type": "Ready", "status": "False", "message": "disk full"});
    t.widget("main").set_status(json!({"conditions": [broken]}));
    let component = await_health("Degraded");
    assert_eq!(component["reason"], "AwaitingApproval");
    assert_contains(&component["healthMessage"].to_string(), &["main", "disk full"]);
    assert_eq!(platform.condition("Healthy")["status"], "False");
    assert_eq!(metric().as_deref(), Some("0"));
    t.widget("main").report_ready();
    platform.await_condition("Healthy");
}

#[test]
#[ignore = "needs a cluster"]
fn annotating_a_healthy_deployment_changes_nothing_but_a_silent_controller_does() {
    let t = Test::new();
    t.define_widgets();
    let web = deployment("web", json!({}), json!({"replicas": 0}));
    t.source("app", "1.0.0", &(web + &widget("main", 1)));
    let platform = t.install([inline("app", "1.0.0")]);
    t.widget("main").report_ready();
    platform.await_ready();
    let audit = t.audit_from_rest();

    for round in 0..10 {
        let annotations = json!({"example.com/round": round.to_string()});
        t.object("Deployment", "web").edit(json!({"metadata": {"annotations": annotations}}));
    }
    stays(2, "nothing is written", || audit.writes().is_empty());

    t.widget("main").edit(json!({"spec": {"color": "red"}}));
    assert_contains(&platform.await_reason("app", "Unhealthy"), &["has not seen the change"]);
}
