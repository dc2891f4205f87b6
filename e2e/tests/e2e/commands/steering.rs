//! `status`, and the commands that it suggests.

use std::fs::{self, File};
use std::process::Child;

use super::*;

/// Types the command that `status` suggests, and gives its output.
#[track_caller]
fn follow(t: &Test, command: &str) -> String {
    let status = run(t, "status platform");
    let suggested = status.lines().filter_map(|line| Some(line.split_once("next: stanchion ")?.1));
    let Some(line) = suggested.into_iter().find(|line| line.starts_with(command)) else {
        panic!("no {command} in:\n{status}");
    };
    lab::run(&mut t.command(lab::binary(), line), "").expect("the suggested command to work")
}

#[test]
#[ignore = "needs a cluster"]
fn the_commands_that_status_suggests_get_a_stuck_upgrade_through() {
    let t = Test::new();
    t.source("base", "1.0.0", &config_map("base", "blue"));
    for version in ["1.0.0", "2.0.0"] {
        t.source("shop", version, &config_map("shop", version));
    }
    let target = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "orders"});
    let check =
        json!({"target": target, "cel": "self.data.open == '0'", "message": "orders are open"});
    let steps = json!([{"backup": {"target": target}}, {"assert": check}]);
    let migration =
        json!({"name": "close", "version": "2.0.0", "needsApproval": true, "steps": steps});
    t.bundle("shop", json!({"migrations": [migration]}));
    t.kubectl("-n $APP create configmap orders --from-literal=open=3");
    let platform = t.install([inline("base", "1.0.0"), bundled("shop", "1.0.0")]);
    platform.await_ready();
    let expected = "✓ Installation $SYSTEM/platform  Ready\n├─ ✓ base  1.0.0  Ready\n└─ ✓ shop  1.0.0  Ready\n";
    assert_eq!(run(&t, "status"), t.expand(expected));
    assert_contains(&run(&t, "status platform -A -n $APP"), &[&t.expand("$SYSTEM/platform")]);
    assert_refused(&t, "status typo", &["nothing is called typo"]);
    assert_refused(&t, "approve platform", &["no change to approve"]);
    assert_refused(&t, "retry platform typo", &["no component typo", "base", "shop"]);
    assert_refused(&t, "history typo", &["no Installation typo"]);
    assert_refused(&t, "logs platform shop", &["no migration"]);

    platform.ask_for("shop", "2.0.0");
    platform.await_reason("shop", "AwaitingApproval");
    assert_refused(&t, "approve platform", &["--plan", "Upgrade shop 1.0.0 → 2.0.0", "close"]);
    assert_refused(&t, "approve platform --plan stale", &["nothing was approved"]);
    assert_eq!(platform.field("/metadata/annotations"), Value::Null);
    follow(&t, "approve");

    platform.await_reason("shop", "MigrationFailed");
    assert_contains(
        &run(&t, "status"),
        &["✗ shop  1.0.0 → 2.0.0  MigrationFailed", "orders are open"],
    );
    assert_eq!(data(&t, "status")[0]["children"][1]["stalled"], true);
    assert_contains(&follow(&t, "logs"), &["step 2 of migration close", "orders are open"]);
    t.object("ConfigMap", "orders").edit(json!({"data": {"open": "0"}}));
    follow(&t, "retry");
    platform.await_version("shop", "2.0.0");

    let history = &data(&t, "history platform shop")[0];
    let column = |list: &str, field: &str| -> Value {
        history[list].as_array().unwrap().iter().map(|row| row[field].clone()).collect()
    };
    assert_eq!(column("revisions", "version"), json!(["1.0.0", "2.0.0"]));
    assert_eq!(column("revisions", "state"), json!(["Superseded", "Current"]));
    assert_eq!(column("migrations", "state"), json!(["Done", "Done"]));
    assert_eq!(column("migrations", "backup"), json!([true, false]));
    assert_contains(&run(&t, "history platform"), &["base\n", "REVISION", "MIGRATION", "close"]);
    assert_contains(&run(&t, "history platform -o yaml"), &["component: base"]);
}

#[test]
#[ignore = "needs a cluster"]
fn virtual_clusters_are_shown_under_their_parents_and_with_their_parts() {
    let t = Test::new();
    for (name, place) in [
        ("outer", json!({"namespace": "$APP"})),
        ("inner", json!({"parent": "outer"})),
        ("egg", json!({"parent": "hen"})),
        ("hen", json!({"parent": "egg"})),
    ] {
        let spec = json!({"version": "0.1.0", "bundle": "none"}).with(place);
        t.apply(&manifest("stanchion.dev/v1alpha1", "VirtualCluster", name, json!({"spec": spec})));
    }
    let reason = |name| data(&t, &format!("status {name}"))[0]["reason"].take();
    eventually("both are stuck", || {
        reason("outer") == "BundleNotFound" && reason("egg") == "DependencyCycle"
    });

    let tree = run(&t, "status");
    assert_contains(
        &tree,
        &[
            "\n├─ ✗ Installation outer-control-plane",
            "\n│  └─ ✗ vcluster",
            "next: kubectl edit virtualcluster.stanchion.dev/outer",
            "VirtualCluster inner",
            "egg -> hen -> egg",
        ],
    );
    assert_eq!(data(&t, "status").as_array().map(Vec::len), Some(2), "{tree}");
    assert_refused(&t, "kubeconfig outer", &["no kubeconfig yet"]);
}

struct Watcher(Child);

impl Drop for Watcher {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_watch_shows_a_suspension_and_the_repair_that_follows_resume() {
    let t = Test::new();
    let platform = t.install_app(&config_map("settings", "blue"), json!({}));
    let spec = platform.field("/spec");
    let mut watch = t.command(lab::binary(), "status --watch");
    let _watcher = Watcher(watch.stdout(File::create(t.path("seen")).unwrap()).spawn().unwrap());
    let seen = || fs::read_to_string(t.path("seen")).unwrap();
    eventually("the watch starts", || seen().contains("app  1.0.0  Ready"));

    for subject in ["platform app", "platform"] {
        run(&t, &format!("suspend {subject}"));
        platform.await_phase("app", "Suspended");
        eventually("the watch shows it", || seen().contains(&format!("resume {subject} -n")));
        t.object("ConfigMap", "settings").edit(json!({"data": {"value": "red"}}));
        platform.await_message("app", "drift is left");

        follow(&t, "resume");
        t.object("ConfigMap", "settings").await_field("/data/value", "blue");
        assert_eq!(platform.field("/spec"), spec);
    }
    eventually("the watch shows the repair", || {
        seen().lines().any(|line| line.contains("drift: ") && line.contains("/data/value"))
    });
    assert!(!seen().contains('\x1b'), "a file is not a terminal");
}
