//! A component's own `deletionPolicy`.

use stanchion_e2e::*;

fn policy(name: &str) -> Value {
    json!({"deletionPolicy": name, "wait": false})
}

#[test]
#[ignore = "needs a cluster"]
fn a_components_policy_holds_once_its_entry_is_gone_unless_the_installation_orphans() {
    let t = Test::new();
    let names = ["anchor", "orphaned", "purged", "reverted", "overruled"];
    for name in names {
        t.source(name, "1.0.0", &(config_map(name, "installed") + &claim(name)));
    }
    let entry = |name: &str| inline(name, "1.0.0").with(no_wait());
    let platform = t.install(names.map(|name| match name {
        "reverted" => entry(name).with(policy("Purge")),
        _ => entry(name),
    }));
    platform.await_ready();

    let renders = t.operator.renders();
    let staying = [entry("anchor"), entry("overruled").with(policy("Purge"))];
    let leaving = [
        entry("orphaned").with(policy("Orphan")).with(json!({"suspend": true})),
        entry("purged").with(policy("Purge")),
        entry("reverted"),
    ];
    platform.set(staying.iter().cloned().chain(leaving));
    platform.await_observed();
    assert_eq!(platform.component("orphaned")["deletionPolicy"], "Orphan");
    assert_eq!(t.operator.renders(), renders);

    t.operator.kill();
    platform.set(staying);
    t.operator.start();
    for name in ["orphaned", "purged", "reverted"] {
        platform.await_component(name, "no more", Value::is_null);
    }
    assert_eq!(t.value("orphaned"), "installed");
    t.object("PersistentVolumeClaim", "purged").await_gone();
    assert_eq!(t.value("reverted"), Value::Null);
    assert!(t.object("PersistentVolumeClaim", "reverted").is_intact());

    platform.set_spec(json!({"deletionPolicy": "Orphan"}));
    platform.delete();
    platform.await_gone();
    assert_eq!(t.value("overruled"), "installed");
}

#[test]
#[ignore = "needs a cluster"]
fn a_purge_keeps_the_namespace_and_the_crd_in_which_a_sibling_was_orphaned() {
    let t = Test::new();
    let namespaces =
        ["$APP-shared", "$APP-own"].map(|it| manifest("v1", "Namespace", it, json!({})));
    t.source("operator", "1.0.0", &(namespaces.concat() + &widget_crd()));
    t.source("database", "1.0.0", &widget("main", 1));
    let shared = json!({"namespace": "$APP-shared"});
    let platform = t.install([
        inline("operator", "1.0.0").with(policy("Purge")).with(shared.clone()),
        inline("database", "1.0.0").with(policy("Orphan")).with(shared).with(after("operator")),
    ]);
    platform.await_ready();

    platform.delete();
    platform.await_gone();
    assert!(t.object_in("$APP-shared", "Widget.$GROUP", "main").is_intact());
    assert!(t.object("Namespace", "$APP-shared").is_intact());
    assert!(t.object("CustomResourceDefinition", "widgets.$GROUP").is_intact());
    t.object("Namespace", "$APP-own").await_gone();
}
