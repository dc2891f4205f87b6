use serde_json::{Value, json};
use stanchion_api::{Reason, Retry};
use stanchion_model::{GroupKind, ObjectId};

use super::Error;

fn response(code: u16, status: Value) -> Error {
    Error::from_response(code, status.to_string().as_bytes())
}

fn retry(error: &Error) -> Retry {
    error.fault(Reason::PreflightFailed, "x").retry
}

#[test]
fn a_terminating_namespace_is_known_by_its_cause() {
    let causes = json!([{"reason": "NamespaceTerminating", "field": "metadata.namespace"}]);
    let error = response(403, json!({"reason": "Forbidden", "details": {"causes": causes}}));
    assert_eq!(retry(&error), Retry::Soon);
    assert_eq!(retry(&response(403, json!({"reason": "Forbidden"}))), Retry::Later);
}

#[test]
fn validation_is_told_from_admission() {
    let kind = GroupKind { group: "example.com".into(), kind: "Widget".into() };
    let id = ObjectId { kind, namespace: None, name: "a".into() };
    let invalid = |kind: &str, message: &str| {
        let details = json!({"group": "example.com", "kind": kind, "name": "a"});
        response(422, json!({"reason": "Invalid", "message": message, "details": details}))
    };
    let schema = invalid("Widget", r#"Widget.example.com "a" is invalid: spec: Required value"#);
    assert!(schema.fails_validation(&id) && !schema.is_denied());
    for admission in [
        invalid("Widget", r#"admission webhook "w" denied the request: no"#),
        invalid("widgets", "ValidatingAdmissionPolicy 'p' denied request: no"),
    ] {
        assert!(!admission.fails_validation(&id) && admission.is_denied(), "{admission}");
    }
}

#[test]
fn fields_come_from_the_causes_or_else_from_the_message() {
    let causes = json!([
        {"reason": "FieldValueRequired", "field": "spec.a"},
        {"reason": "FieldValueInvalid", "field": "spec.b[0]"},
    ]);
    let message = "denied: [spec.a: Required value, spec.b[0]: Invalid value: 1]";
    for status in [json!({"details": {"causes": causes}}), json!({"message": message})] {
        let error = response(422, status);
        assert_eq!(error.required_fields(), ["spec.a"]);
        assert!(error.names_field("spec.b[0]") && !error.names_field("spec.b"));
    }
}

#[test]
fn a_404_says_what_is_missing() {
    assert!(
        response(404, json!({"details": {"kind": "namespaces", "name": "a"}})).lacks_namespace()
    );
    assert_eq!(response(404, json!({"details": {}})).missing_resource(), None);
}

#[test]
fn a_proxys_message_is_kept_and_any_other_body_is_not() {
    let proxy = response(401, json!({"status": "401", "code": "x", "message": "log in"}));
    assert_eq!((proxy.code(), proxy.to_string()), (Some(401), "log in".to_owned()));
    assert_eq!(Error::from_response(502, b"<html>").to_string(), "HTTP 502");
}
