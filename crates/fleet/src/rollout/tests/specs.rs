use stanchion_model::Digest;

use super::*;

#[test]
fn overrides_merge_by_name_in_order() {
    let mut set = TestSet::new();
    set.spec["template"]["components"][0] = json!({
        "name": "app", "version": "1.0.0", "digest": Digest::of("1"), "bundle": "shop", "adopt": true,
        "values": {"a": 1, "b": 1, "c": 1}, "dependsOn": ["x"],
    });
    let source = json!({"oci": "oci://example.com/shop"});
    set.spec["overrides"] = json!([
        {"selector": {}, "components": [
            {"name": "app", "version": "1.1.0", "adopt": false, "values": {"b": 2, "c": 2}},
            {"name": "extra", "version": "0.1.0"},
        ]},
        {"selector": {"matchLabels": {"ring": "main"}}, "components": [{"name": "app", "wait": false}]},
        {"selector": {"matchLabels": {"ring": "canary"}}, "components": [
            {"name": "app", "source": source, "values": {"c": null}, "dependsOn": ["y"]},
        ]},
    ]);
    set.step();
    let app = json!({
        "name": "app", "version": "1.1.0", "source": source, "adopt": false,
        "values": {"a": 1, "b": 2, "c": null}, "dependsOn": ["y"],
    });
    let extra = json!({"name": "extra", "version": "0.1.0"});
    assert_eq!(set.member('a')["spec"]["components"], json!([app, extra]));
}

#[test]
fn an_override_that_only_respells_the_version_keeps_the_digest() {
    let mut set = TestSet::new();
    let digest = json!(Digest::of("1"));
    set.spec["template"]["components"][0] =
        json!({"name": "app", "version": "1.0.0", "digest": digest});
    set.spec["overrides"] =
        json!([{"selector": {}, "components": [{"name": "app", "version": "v1.0.0"}]}]);
    set.step();
    assert_eq!(set.member('a')["spec"]["components"][0]["digest"], digest);
}

#[test]
fn a_bad_selector_is_refused_by_its_field() {
    for bad in [
        json!({"matchLabels": {"ring": "a,b"}}),
        json!({"matchLabels": {"-ring": "a"}}),
        json!({"matchExpressions": [{"key": "", "operator": "Exists"}]}),
        json!({"matchExpressions": [{"key": "ring", "operator": "In"}]}),
        json!({"matchExpressions": [{"key": "ring", "operator": "Exists", "values": ["a"]}]}),
    ] {
        let mut set = TestSet::new();
        set.spec["rollout"]["waves"][0]["selector"] = bad;
        let fault = set.try_plan(|_| ()).unwrap_err();
        assert!(fault.message.starts_with("rollout.waves: "), "{fault}");
    }
}

#[test]
fn a_foreign_installation_is_never_adopted_or_orphaned() {
    let mut set = TestSet::installed();
    set.member('e')["metadata"]["name"] = "copy".into();
    assert_eq!(set.try_plan(|_| ()).unwrap_err().reason, Reason::OwnershipConflict);
}

#[test]
fn long_names_stay_valid_and_apart() {
    let [a, b] = ["a", "b"].map(|end| template::member_name("set", &("x".repeat(252) + end)));
    assert!(a != b && a.len() == 253);
}
