//! Who chooses versions, and when a change may start: Stacks, approval and windows.

use std::time::{SystemTime, UNIX_EPOCH};

use super::*;

const APPROVED: &str = "stanchion.dev/approved-plan";

/// Waits until a component awaits approval, and gives the plan's hash.
#[track_caller]
fn await_plan(platform: &Installation, component: &str) -> String {
    let message = platform.await_reason(component, "AwaitingApproval");
    let hash = platform.field("/status/plan/hash").as_str().expect("a hash").to_owned();
    assert_contains(&message, &[&hash]);
    hash
}

fn stepwise(t: &Test, migration: Value) {
    let versions = ["1.0.0", "1.1.0", "1.2.0"];
    publish(t, "app", &versions);
    let rules = json!({"upgrade": {"maxMinorStep": 1}, "releases": releases(&versions)});
    t.bundle("app", rules.with(json!({"migrations": [migration]})));
}

#[test]
#[ignore = "needs a cluster"]
fn one_string_moves_the_listed_components_to_another_stack() {
    let t = Test::new();
    for name in ["web", "postgres", "pinned"] {
        publish(&t, name, &["1.0.0", "2.0.0"]);
        t.bundle(name, json!({}));
    }
    let stack = |name, version| {
        let database = bundled("database", version).with(json!({"bundle": "postgres"}));
        let [web, pinned, unused] = ["web", "pinned", "unused"].map(|name| bundled(name, version));
        let spec = json!({"spec": {"components": [web, database, pinned, unused]}});
        manifest("stanchion.dev/v1alpha1", "Stack", name, spec)
    };
    t.apply(&stack("spring", "1.0.0"));
    let components = json!([{"name": "web"}, {"name": "database"}, bundled("pinned", "1.0.0")]);
    let spec = json!({"stack": "spring", "components": components});
    let platform = t.install_in("$SYSTEM", "platform", spec);
    platform.await_ready();
    assert_eq!(platform.field("/status/ready"), "3/3");
    assert_contains(&t.try_apply(&stack("spring", "2.0.0")).unwrap_err(), &["cannot be changed"]);
    let audit = t.audit_from_rest();

    platform.set_spec(json!({"stack": "autumn"}));
    assert_eq!(platform.await_condition("Stalled")["reason"], "StackNotFound");
    assert_only_reports(&audit);

    t.apply(&stack("autumn", "2.0.0"));
    platform.await_ready();
    let versions = ["web", "postgres", "pinned"].map(|name| t.value(name));
    assert_eq!(versions, ["2.0.0", "2.0.0", "1.0.0"]);
}

#[test]
#[ignore = "needs a cluster"]
fn one_approval_covers_a_whole_plan_and_no_other() {
    let t = Test::new();
    let journal = users_map(&t, "journal", json!({}));
    stepwise(&t, noting("convert", "1.2.0"));
    t.kubectl("create secret generic variables --from-literal=KEY=first");
    let app = bundled("app", "1.0.0")
        .with(json!({"variablesFrom": [{"secretRef": {"name": "variables"}}]}));
    let spec = json!({"approval": "Manual", "components": [app]});
    let platform = t.install_in("$SYSTEM", "platform", spec);
    let install = await_plan(&platform, "app");
    assert_eq!(t.value("app"), Value::Null);
    annotate(&platform, APPROVED, &install);
    platform.await_ready();
    let audit = t.audit_from_rest();

    platform.ask_for("app", "1.2.0");
    let stale = await_plan(&platform, "app");
    assert_eq!(
        platform.field("/status/plan/steps"),
        json!([
            {"component": "app", "action": "Upgrade", "from": "1.0.0", "to": "1.1.0"},
            {"component": "app", "action": "Upgrade", "from": "1.1.0", "to": "1.2.0", "migrations": ["convert"]},
        ])
    );

    t.object_in("$SYSTEM", "Secret", "variables").edit(json!({"stringData": {"KEY": "second"}}));
    eventually("the hash follows the Secret", || platform.field("/status/plan/hash") != stale);
    let hash = await_plan(&platform, "app");
    annotate(&platform, APPROVED, &stale);
    t.operator.kill();
    platform.set_status(json!({"components": null, "plan": null}));
    t.operator.start();
    assert_eq!(await_plan(&platform, "app"), hash);
    assert_only_reports(&audit);

    let before = platform.get();
    annotate(&platform, APPROVED, &hash);
    platform.await_version("app", "1.2.0");
    assert_eq!(hops(&audit), ["app-1.1.0", "app-1.2.0"]);
    assert_eq!(take_notes(&journal), ["convert"]);
    let mut hashes = platform.history(&before, "/status/plan/hash");
    hashes.dedup();
    assert_eq!(hashes, [json!(hash), Value::Null]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_migration_that_needs_approval_stops_an_automatic_route_just_before_it() {
    let t = Test::new();
    let journal = users_map(&t, "journal", json!({}));
    stepwise(&t, noting("convert", "1.2.0").with(json!({"needsApproval": true})));
    let platform = t.install([bundled("app", "1.0.0")]);
    platform.await_ready();

    platform.ask_for("app", "1.2.0");
    let hash = await_plan(&platform, "app");
    annotate(&platform, "approved-plan.stanchion.dev/other", &hash);
    stays(1, "it waits at the stop", || {
        t.value("app") == "1.1.0" && journal.field("/data").is_null()
    });

    annotate(&platform, "approved-plan.stanchion.dev/app", &hash);
    platform.await_version("app", "1.2.0");
    assert_eq!(take_notes(&journal), ["convert"]);
}

#[test]
#[ignore = "needs a cluster"]
fn an_upgrade_waits_for_its_window_but_an_install_and_a_repair_do_not() {
    let t = Test::new();
    publish(&t, "app", &["1.0.0", "2.0.0"]);
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    // India is five and a half hours ahead of UTC, all year.
    let hourly_at = |time: u64| {
        let schedule = format!("{} * * * *", (time / 60 + 30) % 60);
        json!({"windows": [{"schedule": schedule, "duration": "5m", "timeZone": "Asia/Kolkata"}]})
    };
    let spec = hourly_at(now() + 1800).with(json!({"components": [inline("app", "1.0.0")]}));
    let platform = t.install_in("$SYSTEM", "platform", spec);
    platform.await_ready();

    platform.ask_for("app", "2.0.0");
    assert_contains(&platform.await_reason("app", "OutsideWindow"), &["opens at"]);
    assert!(!platform.is("Stalled"));
    let app = t.object("ConfigMap", "app");
    app.edit(json!({"data": {"value": "edited"}}));
    app.await_field("/data/value", "1.0.0");

    // From here on, only the clock can wake the operator.
    let opens = (now() + 3).next_multiple_of(60);
    platform.set_spec(hourly_at(opens));
    app.await_field("/data/value", "2.0.0");
    assert!(now() >= opens);
}
