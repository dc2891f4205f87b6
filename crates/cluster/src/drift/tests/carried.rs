use serde_json::{Value, json};
use stanchion_model::Object;

use super::object;
use crate::drift::replacement;

fn owned(kind: &str, mut body: Value, ours: &Value, theirs: &Value) -> Object {
    body["metadata"]["managedFields"] = json!([
        {"manager": "stanchion", "operation": "Apply", "fieldsV1": ours},
        {"manager": "tuner", "operation": "Update", "fieldsV1": theirs},
    ]);
    object(kind, body)
}

#[test]
fn added_and_ignored_keys_are_carried_over_and_stay_their_holders() {
    let data = json!({"ours": "1", "dropped": "1", "tuned": "9", "drifted": "9", "added": "9"});
    let ours = json!({"f:data": {"f:ours": {}, "f:dropped": {}}});
    let theirs = json!({"f:data": {"f:tuned": {}, "f:drifted": {}, "f:added": {}}});
    let live = owned("ConfigMap", json!({"data": data}), &ours, &theirs);
    let desired = object("ConfigMap", json!({"data": {"ours": "2", "tuned": "2", "drifted": "2"}}));
    let new = replacement(&desired, &live, &["/data/tuned".into(), "/data/ours".into()], None);
    assert_eq!(
        new.object["data"],
        json!({"ours": "2", "tuned": "9", "drifted": "2", "added": "9"})
    );

    let all = json!({"f:data": {"f:ours": {}, "f:tuned": {}, "f:drifted": {}, "f:added": {}}});
    let entry = json!({"manager": "stanchion", "operation": "Apply", "fieldsV1": all});
    let created = object("ConfigMap", json!({"metadata": {"managedFields": [entry]}}));
    let entries = new.managed_fields(&created).unwrap();
    assert_eq!(entries[0]["fieldsV1"], json!({"f:data": {"f:ours": {}, "f:drifted": {}}}));
    assert_eq!(entries[1]["fieldsV1"], json!({"f:data": {"f:tuned": {}, "f:added": {}}}));
}

#[test]
fn ignored_list_items_are_carried_over_by_key_unless_the_render_drops_them() {
    let [a, b, c] = ["A", "B", "C"].map(|name| format!(r#"k:{{"name":"{name}"}}"#));
    let var = |name: &str, value: &str| json!({"name": name, "value": value});
    let (item, value) = (json!({".": {}, "f:name": {}}), json!({"f:value": {}}));
    let ours = json!({"f:env": {&a: item, &b: item}});
    let theirs = json!({"f:env": {&a: value, &b: value, &c: item}});
    let env = json!({"env": [var("A", "9"), var("B", "9"), var("C", "9")]});
    let previous = object("A", json!({"env": [var("A", "1"), var("B", "1")]}));
    let desired = object("A", json!({"env": [var("Z", "1"), var("A", "1")]}));
    let live = owned("A", env, &ours, &theirs);
    let new = replacement(&desired, &live, &["/env".into()], Some(&previous));
    assert_eq!(new.object["env"], json!([var("Z", "1"), var("A", "9"), var("C", "9")]));
}
