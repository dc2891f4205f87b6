//! A Job that someone deletes is not run again, and a step that does run again replaces no backup.

use super::*;

#[test]
#[ignore = "needs a node"]
fn a_deleted_migration_job_has_failed_and_may_have_had_its_effect() {
    lab::require_node();
    let t = Test::new();
    publish(&t, "app", &["1.0.0", "2.0.0"]);
    let job = json!({"job": {"spec": job_spec(&(report_run("convert") + &await_gate("never")))}});
    t.bundle(
        "app",
        json!({"migrations": [{"name": "convert", "version": "2.0.0", "steps": [job]}]}),
    );
    let platform = t.install([bundled("app", "1.0.0")]);
    platform.await_ready();

    platform.ask_for("app", "2.0.0");
    eventually("the Job runs", || t.runs("convert") == 1);
    t.kubectl("-n $APP delete jobs --all");
    assert_contains(&platform.await_reason("app", "MigrationFailed"), &["was deleted", "held"]);
    assert!(t.list("$APP", "Job").is_empty());
    platform.ask_for("app", "1.0.0");
    assert_contains(&platform.await_reason("app", "NoUpgradeRoute"), &["irreversible"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_migration_that_runs_again_after_a_rollback_keeps_its_first_backup() {
    let t = Test::new();
    t.define_widgets();
    t.source("app", "1.0.0", &config_map("app", "1"));
    t.source("app", "2.0.0", &(config_map("app", "2") + &widget("cold", 1)));
    let target = json!({"target": map_target("prices")});
    let steps = json!([{"backup": target}, {"delete": target}]);
    let migration = json!({"name": "retire", "version": "2.0.0", "steps": steps});
    t.bundle("app", json!({"migrations": [migration.with(reversible())]}));
    let platform = t.install([bundled("app", "1.0.0")]);
    platform.await_ready();
    users_map(&t, "prices", json!({"euros": "5"}));
    platform.set([bundled("app", "2.0.0").with(impatient())]);
    platform.await_reason("app", "RolledBack");

    users_map(&t, "prices", json!({"pounds": "4"}));
    platform.set([bundled("app", "2.0.0")]);
    t.widget("cold").report_ready();
    platform.await_version("app", "2.0.0");
    assert_contains(&read_backup(&t, "platform app").unwrap(), &["euros"]);
    assert_contains(&read_backup(&t, "platform app --run 2").unwrap(), &["pounds"]);
    assert_contains(&read_backup(&t, "platform app --run 3").unwrap_err(), &["2 backups"]);
}
