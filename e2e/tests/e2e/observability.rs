//! Metrics, probes and logs, as a monitoring system reads them.

use std::collections::BTreeSet;
use std::fs;

use stanchion_e2e::*;

fn scrape(operator: &Operator) -> String {
    operator.get("/metrics").1
}

/// The sum of the samples of a metric that have all of the labels, if there is any.
fn sum(page: &str, metric: &str, labels: &[&str]) -> Option<f64> {
    let samples = page.lines().filter(|line| line.split(['{', ' ']).next() == Some(metric));
    let matching = samples.filter(|line| labels.iter().all(|label| line.contains(label)));
    matching.filter_map(|line| line.rsplit(' ').next()?.parse().ok()).reduce(|a, b| a + b)
}

#[track_caller]
fn await_sum(operator: &Operator, metric: &str, labels: &[&str], expected: f64) {
    eventually(&format!("{metric}{labels:?} is {expected}"), || {
        sum(&scrape(operator), metric, labels) == Some(expected)
    });
}

fn metrics_named_in(file: &str) -> BTreeSet<String> {
    let text = fs::read_to_string(lab::checkout().join(file)).expect(file);
    let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    words.filter(|word| word.starts_with("stanchion_")).map(str::to_owned).collect()
}

/// Checks that the alerts and the dashboard use only what is exported, and the manual lists it all.
fn assert_in_step_with_its_users(page: &str) {
    for file in ["alerts.yaml", "dashboard.json"] {
        let used = metrics_named_in(&format!("manifests/monitoring/{file}"));
        assert!(!used.is_empty(), "{file}");
        for metric in used {
            assert!(sum(page, &metric, &[]).is_some(), "{file} uses {metric}, but:\n{page}");
        }
    }
    let exported = page.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split_once(' '));
    let exported = exported
        .map(|(name, kind)| if kind == "counter" { format!("{name}_total") } else { name.into() });
    assert_eq!(exported.collect::<BTreeSet<_>>(), metrics_named_in("docs/operations.md"));
}

#[test]
#[ignore = "needs a cluster"]
fn metrics_follow_components_through_upgrades_failures_drift_and_removal() {
    let t = Test::relayed();
    let operator = &t.operator;
    operator.start_with(|command| _ = command.args(["--listen=127.0.0.1:0", "--log-format=json"]));
    let account = manifest("v1", "ServiceAccount", "app", json!({}));
    for version in ["1.0.0", "2.0.0", "3.0.0"] {
        t.source("app", version, &(config_map("settings", version) + &account));
    }
    t.source("extra", "1.0.0", &config_map("extra", ""));
    let asserting = |name, version, cel| {
        let target = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "settings"});
        let step = json!({"assert": {"target": target, "cel": cel, "message": "free-text"}});
        json!({"name": name, "version": version, "steps": [step]})
    };
    let migrations = [asserting("passes", "2.0.0", "true"), asserting("fails", "3.0.0", "false")];
    t.bundle("app", json!({"migrations": migrations}));
    let platform = t.install([bundled("app", "1.0.0"), inline("extra", "1.0.0")]);
    let app = r#"component="app""#;
    await_sum(operator, "stanchion_installation_ready", &[&t.expand("$SYSTEM/platform")], 1.0);
    await_sum(operator, "stanchion_component_ready", &[], 2.0);

    platform.ask_for("app", "2.0.0");
    platform.await_version("app", "2.0.0");
    t.object("ConfigMap", "settings").delete();
    await_sum(operator, "stanchion_drift_repairs_total", &[app], 1.0);
    platform.ask_for("app", "3.0.0");
    assert_contains(&platform.await_reason("app", "MigrationFailed"), &["free-text"]);

    let page = scrape(operator);
    let facts = [app, r#",version="2.0.0""#, r#"target_version="3.0.0""#, "MigrationFailed"];
    for (metric, labels, expected) in [
        ("stanchion_leader", &[][..], 1.0),
        ("stanchion_installation_stalled", &[], 1.0),
        ("stanchion_component_ready", &[app], 0.0),
        ("stanchion_component_info", &[app], 1.0),
        ("stanchion_component_info", &facts, 1.0),
        ("stanchion_hop_duration_seconds_count", &["succeeded"], 3.0),
        ("stanchion_hop_duration_seconds_count", &["failed"], 1.0),
        ("stanchion_migration_step_duration_seconds_count", &["assert", "succeeded"], 1.0),
        ("stanchion_migration_step_duration_seconds_count", &["assert", "failed"], 1.0),
    ] {
        assert_eq!(sum(&page, metric, labels), Some(expected), "{metric}{labels:?} in\n{page}");
    }
    assert!(!page.contains("free-text"), "{page}");
    assert_in_step_with_its_users(&page);

    platform.set([bundled("app", "2.0.0")]);
    eventually("its series are gone", || !scrape(operator).contains(r#"component="extra""#));
    await_sum(operator, "stanchion_component_ready", &[app], 1.0);

    assert_eq!(operator.get("/readyz").0, 200);
    t.relay().go_away();
    eventually("it is not ready", || operator.get("/readyz").0 == 503);
    assert_eq!(operator.get("/healthz").0, 200);
    let staleness = || sum(&scrape(operator), "stanchion_watch_staleness_seconds", &["Account"]);
    eventually("the watch is stale", || staleness() >= Some(3.0));
    assert!(sum(&scrape(operator), "stanchion_api_requests_total", &["none"]) > Some(0.0));
    t.relay().come_back();
    eventually("the watch is fresh", || staleness().is_some_and(|seconds| seconds < 3.0));
    platform.delete();
    eventually("the watch has stopped", || staleness().is_none());
    eventually("its series are gone", || !scrape(operator).contains("installation="));

    let log = operator.log();
    // What came before is the first process's.
    let lines = log[log.find('{').unwrap()..].lines();
    let lines: Vec<Value> = lines.map(|line| serde_json::from_str(line).expect(line)).collect();
    let failure = lines.iter().find(|line| line["reason"] == "MigrationFailed").expect(&log);
    assert_eq!((&failure["level"], &failure["installation"]), (&json!("WARN"), &json!("platform")));
}

#[test]
#[ignore = "needs a cluster"]
fn the_debug_log_gives_each_decision_with_its_cause_and_its_spans() {
    let t = Test::new();
    t.operator.start_with(|command| _ = command.env("RUST_LOG", "debug").arg("--log-format=json"));
    t.source("app", "1.0.0", &(config_map("settings", "1") + &config_map("old", "")));
    t.source("app", "2.0.0", &config_map("settings", "2"));
    let platform = t.install([inline("app", "1.0.0")]);
    platform.await_version("app", "1.0.0");
    platform.ask_for("app", "2.0.0");
    platform.await_version("app", "2.0.0");

    let log = t.operator.log();
    let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let decisions = Vec::from_iter(lines.filter(|line| line["message"] == "decided"));
    let decision = |next: &str| {
        let mut all = decisions.iter();
        all.find(|line| line["next"].as_str().unwrap().contains(next)).expect(&log)
    };

    let render = decision("render 2.0.0");
    assert_eq!(render["state"], "OutOfSync");
    assert_eq!(render["cause"], "the spec requests another version");

    let prune = decision("old unless it is annotated");
    assert_eq!(prune["state"], "InHop");
    let spans = json!([
        {"name": "installation", "installation": t.expand("$SYSTEM/platform")},
        {"name": "component", "component": "app"},
        {"name": "hop", "from": "1.0.0", "to": "2.0.0", "purpose": "Advance"},
        {"name": "task", "task": "Prune"},
    ]);
    assert_eq!(prune["spans"], spans);
}
