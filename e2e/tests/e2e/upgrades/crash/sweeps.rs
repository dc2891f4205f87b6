//! The same chain of processes, through a rollback with hooks, a rename and a purge.

use super::*;

fn stop_at_rest(t: &Test, platform: &Installation) {
    platform.await_ready();
    t.audit_from_rest();
    t.operator.kill();
}

#[test]
#[ignore = "needs a node"]
fn a_rollback_after_a_failed_hook_runs_each_hook_once() {
    lab::require_node();
    let t = Test::relayed();
    let undo = hook_job("undo", "pre-rollback", "hook-succeeded", &report_run("undo"));
    let old = config_map("app", "1") + &config_map("dropped", "1") + &undo;
    let platform = t.install([app_chart(&t, "1.0.0", &old)]);
    stop_at_rest(&t, &platform);
    let uid = t.object("ConfigMap", "dropped").uid();

    let check = hook_job("check", "post-upgrade", "hook-failed", &(report_run("check") + "false"));
    let new = config_map("app", "2") + &config_map("added", "2") + &check;
    platform.set([app_chart(&t, "2.0.0", &new)]);
    let crashes = crash_all_the_way(&t, || platform.component("app")["reason"] == "RolledBack");

    assert!(crashes > 15, "{crashes}");
    assert_eq!([t.runs("check"), t.runs("undo")], [1, 1]);
    assert_eq!([t.value("app"), t.value("added")], [json!("1"), Value::Null]);
    assert_eq!(t.object("ConfigMap", "dropped").uid(), uid);
    assert!(t.list("$APP", "Job").is_empty());
}

#[test]
#[ignore = "needs a cluster"]
fn a_rename_keeps_every_object_and_migrates_once() {
    let t = Test::relayed();
    publish(&t, "app", &["1.0.0", "2.0.0"]);
    users_map(&t, "prices", json!({"euros": "5"}));
    // Applied twice, this patch would fail.
    let rename = json!([{"op": "move", "from": "/data/euros", "path": "/data/amount"}]);
    let steps = json!([{"patch": {"target": map_target("prices"), "json": rename}}]);
    t.bundle(
        "app",
        json!({"migrations": [{"name": "convert", "version": "2.0.0", "steps": steps}]}),
    );
    let platform = t.install([bundled("app", "1.0.0")]);
    stop_at_rest(&t, &platform);
    let uid = t.object("ConfigMap", "app").uid();

    platform.set([bundled("renamed", "2.0.0").with(of_app())]);
    let crashes = crash_all_the_way(&t, || {
        platform.component("renamed")["version"] == "2.0.0" && platform.is("Ready")
    });

    assert!(crashes > 10, "{crashes}");
    assert_eq!((t.object("ConfigMap", "app").uid(), t.value("app")), (uid, json!("2.0.0")));
    assert_eq!(t.object("ConfigMap", "prices").field("/data"), json!({"amount": "5"}));
    assert!(!t.object("ConfigMap", "app-1.0.0").exists());
    assert_eq!(platform.field("/status/ready"), "1/1");
}

#[test]
#[ignore = "needs a cluster"]
fn a_purge_takes_all_that_is_its_own_and_nothing_that_another_uses() {
    let t = Test::relayed();
    let crd = order_crd(&[served("v1", &["item"])], None);
    t.source("app", "1.0.0", &(crd + &config_map("app", "") + &claim("data")));
    t.source("user", "1.0.0", &order("v1", "first", json!({"item": "tea"})));
    let app = inline("app", "1.0.0").with(no_wait()).with(json!({"namespace": "$ID-own"}));
    let spec = json!({"deletionPolicy": "Purge", "components": [app]});
    let platform = t.install_in("$SYSTEM", "platform", spec);
    platform.await_ready();
    let other = t.install_in("$SYSTEM", "other", json!({"components": [inline("user", "1.0.0")]}));
    stop_at_rest(&t, &other);

    platform.delete();
    let crashes = crash_all_the_way(&t, || !platform.exists());

    assert!(crashes > 5, "{crashes}");
    assert!(!t.object("Namespace", "$ID-own").exists());
    assert!(live_order_crd(&t).is_intact());
    assert_eq!(orders(&t, "v1").len(), 1);
}
