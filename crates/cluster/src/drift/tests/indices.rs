use serde_json::{Value, json};

use super::{compare, object};

const A: &str = r#"k:{"name":"A"}"#;

/// The `env` that an upgrade applies. `sets` are what Stanchion and kubectl own of it.
fn upgrade([previous, live, desired]: [Value; 3], sets: [Value; 2], ignore: &str) -> Value {
    let entries = json!([
        {"manager": "stanchion", "operation": "Apply", "fieldsV1": {"f:env": sets[0]}},
        {"manager": "kubectl-set", "operation": "Update", "fieldsV1": {"f:env": sets[1]}},
    ]);
    let live = object("A", json!({"env": live, "metadata": {"managedFields": entries}}));
    let [previous, desired] = [previous, desired].map(|env| object("A", json!({"env": env})));
    compare(&desired, &live, &[ignore.to_owned()], Some(&previous)).body["env"].clone()
}

fn var(name: &str, value: &str) -> Value {
    json!({"name": name, "value": value})
}

#[test]
fn a_new_item_is_written_and_an_index_follows_the_item_that_it_named() {
    for ignore in ["/env/0/value", "/env/0", "/env/1/value", "/env"] {
        let new = json!([var("Z", "z"), var("A", "1")]);
        let lists = [json!([var("A", "1")]), json!([var("A", "mine")]), new];
        let sets = [json!({A: {".": {}, "f:name": {}}}), json!({A: {"f:value": {}}})];
        assert_eq!(upgrade(lists, sets, ignore), json!([var("Z", "z"), {"name": "A"}]), "{ignore}");
    }
}

#[test]
fn an_ignored_item_that_someone_removed_is_not_new() {
    let both = json!([var("A", "1"), var("B", "2")]);
    let sets = [json!({A: {".": {}, "f:name": {}, "f:value": {}}}), Value::Null];
    let applied = upgrade([both.clone(), json!([var("A", "1")]), both], sets, "/env/1");
    assert_eq!(applied, json!([var("A", "1")]));
}

#[test]
fn an_atomic_list_that_nobody_changed_is_written_as_rendered() {
    for ignore in ["/env/0", "/env/1"] {
        let lists = [json!(["a"]), json!(["a"]), json!(["z", "a"])];
        assert_eq!(upgrade(lists, [json!({}), Value::Null], ignore), json!(["z", "a"]));
    }
}
