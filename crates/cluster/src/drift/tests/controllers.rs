//! The built-in table, and what others add to an atomic map.

use serde_json::{Value, json};
use stanchion_model::Object;

use super::{check, compare, drift_text};

fn configuration(webhooks: Value, managed_fields: Value) -> Object {
    let metadata = json!({"name": "a", "managedFields": managed_fields});
    Object::new("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", metadata)
        .with("webhooks", webhooks)
}

fn entry(manager: &str, operation: &str, webhook: Value) -> Value {
    let set = json!({"f:webhooks": {r#"k:{"name":"b"}"#: webhook}});
    json!({"manager": manager, "operation": operation, "fieldsV1": set})
}

fn render(field: &str, value: &Value) -> Object {
    let mut rendered = configuration(json!([{"name": "b", field: value}]), Value::Null);
    rendered.remove("/metadata/managedFields");
    rendered
}

/// The webhook is the second of the live list, and the first of the render's.
fn changed_by(manager: &str, field: &str, value: &Value) -> Object {
    let ours = entry("stanchion", "Apply", json!({".": {}, "f:name": {}}));
    let theirs = entry(manager, "Update", json!({format!("f:{field}"): {}}));
    configuration(json!([{"name": "a"}, {"name": "b", field: value}]), json!([ours, theirs]))
}

/// The manager, the field, its rendered value and its live one.
fn cases() -> [(&'static str, &'static str, Value, Value); 5] {
    let (own, aks) = (json!({"key": "own"}), json!({"key": "control-plane"}));
    let selector = |rendered, live| ("admissionsenforcer", "namespaceSelector", rendered, live);
    [
        ("pilot-discovery", "failurePolicy", json!("Ignore"), json!("Fail")),
        ("webhook", "rules", json!([{"resources": ["a"]}]), json!([{"resources": ["a", "b"]}])),
        selector(json!({"matchExpressions": [own]}), json!({"matchExpressions": [own, aks]})),
        selector(
            json!({"matchLabels": own}),
            json!({"matchLabels": own, "matchExpressions": [aks]}),
        ),
        selector(json!({}), json!({"matchExpressions": [aks]})),
    ]
}

#[test]
fn a_listed_controllers_change_is_no_drift_and_stays_out_of_every_apply() {
    for (manager, field, rendered, live) in cases() {
        let desired = render(field, &rendered);
        for previous in [None, Some(&desired)] {
            let comparison = compare(&desired, &changed_by(manager, field, &live), &[], previous);
            assert_eq!(drift_text(&comparison), "");
            assert_eq!(comparison.body["webhooks"], json!([{"name": "b"}]));
        }
    }
}

#[test]
fn the_same_change_by_anyone_else_is_set_back() {
    for (_, field, rendered, live) in cases() {
        for manager in ["kubectl-edit", "rival", "cainjector"] {
            let desired = render(field, &rendered);
            let comparison = compare(&desired, &changed_by(manager, field, &live), &[], None);
            assert!(drift_text(&comparison).ends_with(manager), "{field} {rendered} {manager}");
            assert_eq!(comparison.body, desired);
        }
    }
}

#[test]
fn an_upgrade_that_changes_the_field_is_applied() {
    for (manager, field, rendered, live) in cases() {
        let (desired, previous) = (render(field, &rendered), render(field, &json!("older")));
        let live = changed_by(manager, field, &live);
        assert_eq!(compare(&desired, &live, &[], Some(&previous)).body, desired);
    }
}

#[test]
fn a_dropped_webhook_is_taken_from_the_injector_that_applied_its_ca() {
    let ours = entry("stanchion", "Apply", json!({".": {}, "f:name": {}}));
    let set = json!({".": {}, "f:name": {}, "f:clientConfig": {"f:caBundle": {}}});
    let injector = entry("cert-manager-cainjector", "Apply", set.clone());
    let live = configuration(json!([{"name": "b"}]), json!([ours, injector]));
    let comparison = compare(&configuration(json!([]), Value::Null), &live, &[], None);
    assert_eq!(comparison.managed_fields, Some(json!([entry("stanchion", "Apply", set)])));
}

#[test]
fn a_key_added_to_an_atomic_map_is_kept_unless_it_came_from_kubectl() {
    let added_by = |manager, ignore: &[&str]| {
        let comparison = check(
            "Service",
            json!({"spec": {"selector": {"app": "a"}}}),
            json!({"spec": {"selector": {"app": "a", "hash": "1"}}}),
            &[(manager, json!({"f:spec": {"f:selector": {}}}))],
            ignore,
        );
        (drift_text(&comparison), comparison.body["spec"].clone())
    };
    let (left, rendered) = ((String::new(), json!({})), json!({"selector": {"app": "a"}}));
    assert_eq!(added_by("rollouts-controller", &[]), left);
    assert_eq!(
        added_by("kubectl-edit", &[]),
        ("/spec/selector changed by kubectl-edit".into(), rendered)
    );
    assert_eq!(added_by("kubectl-edit", &["/spec/selector"]), left);
    assert_eq!(added_by("kubectl-edit", &["/spec/selector/hash"]), left);
}
