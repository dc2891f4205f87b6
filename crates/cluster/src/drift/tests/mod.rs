mod adoption;
mod carried;
mod controllers;
mod indices;

use serde_json::{Value, json};
use stanchion_model::{Object, values};

use super::{DriftComparison, compare};

fn object(kind: &str, mut body: Value) -> Object {
    values::merge(&mut body, json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}}));
    body.try_into().unwrap()
}

fn check(
    kind: &str,
    desired: Value,
    mut live: Value,
    sets: &[(&str, Value)],
    ignore: &[&str],
) -> DriftComparison {
    let entry = |(manager, set): &(&str, Value)| json!({"manager": manager, "operation": if *manager == "stanchion" { "Apply" } else { "Update" }, "fieldsV1": set});
    live["metadata"]["managedFields"] = sets.iter().map(entry).collect();
    let ignore: Vec<String> = ignore.iter().map(ToString::to_string).collect();
    compare(&object(kind, desired), &object(kind, live), &ignore, None)
}

fn drift_text(comparison: &DriftComparison) -> String {
    comparison.drift.as_ref().map(ToString::to_string).unwrap_or_default()
}

#[test]
fn a_field_that_is_still_ours_has_not_drifted_whatever_the_server_made_of_it() {
    let sets = [("stanchion", json!({"f:spec": {"f:cpu": {}}}))];
    assert_eq!(
        drift_text(&check(
            "A",
            json!({"spec": {"cpu": 0.5, "none": []}}),
            json!({"spec": {"cpu": "500m"}}),
            &sets,
            &[]
        )),
        ""
    );
}

#[test]
fn a_changed_field_names_who_changed_it_and_one_changed_back_is_no_drift() {
    let sets = [("stanchion", json!({"f:spec": {}})), ("rival", json!({"f:spec": {"f:size": {}}}))];
    let with = |size| {
        drift_text(&check(
            "A",
            json!({"spec": {"size": 1}}),
            json!({"spec": {"size": size}}),
            &sets,
            &[],
        ))
    };
    assert_eq!(with(2), "/spec/size changed by rival");
    assert_eq!(with(1), "");
}

#[test]
fn a_port_changed_by_hand_becomes_ours_so_that_the_apply_removes_it() {
    let item =
        json!({r#"k:{"port":81,"protocol":"TCP"}"#: {".": {}, "f:port": {}, "f:protocol": {}}});
    let sets = [("kubectl-edit", json!({"f:spec": {"f:ports": item}}))];
    let live = json!({"spec": {"ports": [{"port": 81, "protocol": "TCP"}]}});
    let comparison = check("Service", json!({"spec": {"ports": [{"port": 80}]}}), live, &sets, &[]);
    assert!(drift_text(&comparison).ends_with("/spec/ports/0 changed by kubectl-edit"));
    let managed = comparison.managed_fields.unwrap();
    assert_eq!(
        (managed[0]["manager"].as_str(), &managed[0]["fieldsV1"]["f:spec"], &managed[1]),
        (Some("stanchion"), &sets[0].1["f:spec"], &Value::Null)
    );
}

#[test]
fn added_metadata_and_keys_are_kept() {
    let sets =
        [("kubectl-edit", json!({"f:data": {"f:b": {}}, "f:metadata": {"f:labels": {"f:x": {}}}}))];
    let live = json!({"data": {"b": "2"}, "metadata": {"labels": {"x": "y"}}});
    let comparison = check("ConfigMap", json!({}), live, &sets, &[]);
    assert!(comparison.drift.is_none() && comparison.managed_fields.is_none());
}

#[test]
fn an_ignored_change_is_left_out_of_the_apply_and_its_neighbours_stay_in() {
    let sets =
        [("stanchion", json!({"f:data": {"f:b": {}}})), ("tuner", json!({"f:data": {"f:a": {}}}))];
    let comparison = check(
        "ConfigMap",
        json!({"data": {"a": "1", "b": "new"}}),
        json!({"data": {"a": "9", "b": "old"}}),
        &sets,
        &["/data"],
    );
    assert_eq!(
        (drift_text(&comparison).as_str(), &comparison.body["data"]),
        ("", &json!({"b": "new"}))
    );
}

#[test]
fn an_ignored_item_of_an_atomic_list_keeps_its_live_value() {
    let sets = [("tuner", json!({"f:args": {}}))];
    let comparison = check(
        "A",
        json!({"args": ["a", "b"]}),
        json!({"args": ["a", "tuned"]}),
        &sets,
        &["/args/1"],
    );
    assert_eq!(
        (drift_text(&comparison).as_str(), &comparison.body["args"]),
        ("", &json!(["a", "tuned"]))
    );
}
