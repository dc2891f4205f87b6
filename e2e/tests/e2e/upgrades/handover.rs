//! A move between components that goes wrong costs no object.

use super::*;

#[test]
#[ignore = "needs a cluster"]
fn a_rename_with_a_typo_deletes_nothing() {
    let t = Test::new();
    let platform = t.install_app(&config_map("data", "precious"), json!({}));
    let uid = t.object("ConfigMap", "data").field("/metadata/uid");

    t.source("renamed", "1.0.0", "a: [broken");
    platform.set([inline("renamed", "1.0.0")]);
    platform.await_reason("renamed", "RenderFailed");
    assert_contains(&platform.await_reason("app", "DeletionBlocked"), &["renamed", "same edit"]);

    t.source("renamed", "1.0.1", &config_map("data", "precious"));
    platform.set([inline("renamed", "1.0.1")]);
    platform.await_ready();
    assert_eq!(t.object("ConfigMap", "data").field("/metadata/uid"), uid);
}

#[test]
#[ignore = "needs a cluster"]
fn a_prune_is_put_off_while_the_receiver_cannot_be_rendered() {
    let t = Test::new();
    let map = |name| config_map(name, "1");
    t.source("giver", "1.0.0", &(map("own") + &map("moving") + &map("dropped")));
    t.source("giver", "2.0.0", &map("own"));
    t.source("taker", "1.0.0", &map("other"));
    let platform = t.install([inline("giver", "1.0.0"), inline("taker", "1.0.0")]);
    platform.await_ready();
    let uid = t.object("ConfigMap", "moving").field("/metadata/uid");

    platform.set([inline("giver", "2.0.0"), inline("taker", "2.0.0")]);
    platform.await_reason("taker", "SourceUnavailable");
    platform.await_version("giver", "2.0.0");
    assert_contains(&platform.component("giver")["warnings"].to_string(), &["not pruned yet"]);
    assert_eq!(t.value("dropped"), "1");

    t.source("taker", "2.0.0", &(map("other") + &map("moving")));
    platform.await_version("taker", "2.0.0");
    t.object("ConfigMap", "dropped").await_gone();
    assert_eq!(t.object("ConfigMap", "moving").field("/metadata/uid"), uid);
}

#[test]
#[ignore = "needs a cluster"]
fn a_rollback_lets_go_of_what_it_adopted() {
    let t = Test::new();
    t.define_widgets();
    let platform = t.install_app(&config_map("own", "1"), json!({}));
    let uid = users_map(&t, "theirs", json!({"value": "1"})).field("/metadata/uid");

    let never_healthy = config_map("own", "2") + &config_map("theirs", "1") + &widget("cold", 1);
    t.source("app", "2.0.0", &never_healthy);
    platform.set([inline("app", "2.0.0").with(json!({"adopt": true, "timeout": "3s"}))]);
    platform.await_reason("app", "RolledBack");
    t.widget("cold").await_gone();
    assert_eq!(t.object("ConfigMap", "theirs").field("/metadata/uid"), uid);
}

#[test]
#[ignore = "needs a cluster"]
fn an_object_stays_until_a_receiver_with_a_failed_stop_has_taken_it() {
    let t = Test::new();
    let (map, switch) = (|name| config_map(name, "1"), users_map(&t, "switch", json!({})));
    t.source("giver", "1.0.0", &(map("own") + &map("moving") + &map("dropped")));
    t.source("giver", "2.0.0", &map("own"));
    publish(&t, "taker", &["1.0.0", "1.1.0"]);
    t.source("taker", "1.2.0", &(map("taker") + &map("moving")));
    let guard = json!({"assert": {"target": map_target("switch"), "cel": "has(self.data)"}});
    let migrations = json!([{"name": "guard", "version": "1.1.0", "steps": [guard]}]);
    let rules = json!({"upgrade": {"maxMinorStep": 1}, "releases": releases(&["1.1.0"])});
    t.bundle("taker", rules.with(json!({"migrations": migrations})));
    let platform = t.install([inline("giver", "1.0.0"), bundled("taker", "1.0.0")]);
    platform.await_ready();
    let uid = t.object("ConfigMap", "moving").uid();

    platform.set([inline("giver", "2.0.0"), bundled("taker", "1.2.0")]);
    platform.await_reason("taker", "MigrationFailed");
    t.object("ConfigMap", "dropped").await_gone();
    platform.await_component("giver", "saying what it keeps", |giver| {
        giver["warnings"].to_string().contains("waiting for taker to take over ConfigMap")
    });

    switch.edit(json!({"data": {"state": "on"}}));
    annotate(&platform, "stanchion.dev/retry", "1");
    platform.await_ready();
    assert_eq!(t.object("ConfigMap", "moving").uid(), uid);
}

#[test]
#[ignore = "needs a cluster"]
fn a_typo_holds_up_deletions_in_its_own_namespace_only() {
    let t = Test::new();
    t.tenant();
    let broken =
        json!({"serviceAccountName": "deployer", "components": [bundled("typo", "1.0.0")]});
    t.install_in("$TENANT", "theirs", broken).await_reason("typo", "BundleNotFound");
    publish(&t, "first", &["1.0.0"]);
    publish(&t, "second", &["1.0.0"]);
    let platform = t.install([inline("first", "1.0.0"), inline("second", "1.0.0")]);
    platform.await_ready();
    platform.set([inline("second", "1.0.0")]);
    t.object("ConfigMap", "first").await_gone();

    let other = t.install_in("$SYSTEM", "other", json!({"components": [bundled("typo", "1.0.0")]}));
    other.await_reason("typo", "BundleNotFound");
    platform.set([]);
    assert_contains(&platform.await_reason("second", "DeletionBlocked"), &["other/typo"]);
    other.set([]);
    t.object("ConfigMap", "second").await_gone();
}
