use serde_json::{Value, json};
use stanchion_api::{Reason, RefusalStage, Retry};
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
        response(422, json!({"reason": "Invalid", "details": {"causes": [{"message": "no"}]}})),
    ] {
        assert!(!admission.fails_validation(&id) && admission.is_denied(), "{admission}");
    }
}

#[test]
fn a_denial_stays_one_whatever_code_and_words_its_author_chose() {
    let words = r#"User "a" is forbidden: exceeded quota: failed calling webhook, does not support dry run"#;
    for code in [400, 401, 403, 404, 409, 422] {
        let message = format!(r#"admission webhook "w" denied the request: {words}"#);
        let webhook = json!({"reason": "AlreadyExists", "message": message});
        let policy = json!({"message": words, "details": {"causes": [{"message": words}]}});
        for error in [response(code, webhook), response(code, policy)] {
            assert_eq!(error.refusal_stage(), Some(RefusalStage::Policy), "{code}");
            let fault = error.fault(Reason::ApplyFailed, "x");
            assert_eq!((fault.reason, fault.retry), (Reason::ApplyFailed, Retry::Later));
            assert!(!error.is_from_webhook() && !error.is_from_quota() && !error.is_absence());
            assert!(!error.is_already_exists());
        }
    }
}

#[test]
fn what_may_pass_and_a_missing_right_are_no_refusal_of_the_object() {
    for (code, message) in [
        (500, r#"admission webhook "w" denied the request: its database is down"#),
        (500, "failed calling webhook: the field is immutable"),
        (429, ""),
        (409, ""),
        (403, r#"pods "a" is forbidden: User "a" cannot patch resource "pods""#),
    ] {
        assert_eq!(Error::refused(code, message).refusal_stage(), None, "{message}");
    }
}

#[test]
fn the_cause_of_a_failed_webhook_call_is_no_policys() {
    let message = r#"failed calling webhook "w": EOF"#;
    let details = json!({"causes": [{"message": message}]});
    let error =
        response(500, json!({"reason": "InternalError", "message": message, "details": details}));
    assert!(error.is_from_webhook() && !error.is_denied());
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
