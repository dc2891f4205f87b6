//! Reads conditions and fields of a status, and says what they hold.

use serde_json::Value;
use stanchion_api::observation::Health;
use stanchion_model::Object;

/// `Err` is the first thing that is not as it should be.
pub(super) type Verdict = Result<(), Health>;

/// Conditions that are `True` once an object works.
pub(super) const GOOD_CONDITIONS: [&str; 16] = [
    "Ready",
    "Available",
    "Healthy",
    "Synced",
    "Reconciled",
    "Accepted",
    "Admitted",
    "Programmed",
    "ResolvedRefs",
    "Established",
    "Installed",
    "Deployed",
    "Applied",
    "Valid",
    "Succeeded",
    "Complete",
];

/// Lists in a status whose entries have conditions of their own: one entry for each Gateway,
/// listener or router.
pub(super) const NESTED_LISTS: [&str; 4] = ["parents", "ancestors", "listeners", "ingress"];

pub(super) fn require(condition: bool, why: impl FnOnce() -> String) -> Verdict {
    if condition { Ok(()) } else { Err(Health::InProgress(why())) }
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn type_of(condition: &Value) -> &str {
    condition["type"].as_str().unwrap_or_default()
}

/// The last of a type, since some controllers append to their conditions as to a log.
pub(super) fn condition<'a>(object: &'a Object, type_: &str) -> Option<&'a Value> {
    object.list("/status/conditions").iter().rfind(|condition| condition["type"] == type_)
}

pub(super) fn explain(condition: &Value) -> String {
    let text = |key: &str| condition[key].as_str().filter(|text| !text.is_empty());
    let why = text("message").or(text("reason")).map(|why| format!(": {why}")).unwrap_or_default();
    format!("{} is {}{why}", type_of(condition), text("status").unwrap_or_default())
}

pub(super) fn explain_condition(object: &Object, type_: &str) -> String {
    condition(object, type_).map_or_else(|| format!("it has no {type_} condition yet"), explain)
}

/// Says what the field at a JSON pointer holds, with the status's own message if there is one.
pub(super) fn explain_field(object: &Object, pointer: &str) -> String {
    let name = pointer.trim_start_matches('/').replace('/', ".");
    let value = match object.json().pointer(pointer) {
        None | Some(Value::Null) => return format!("it has no {name} yet"),
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
    };
    let messages = ["/status/message", "/status/failureMessage", "/status/error/message"];
    match messages.iter().filter_map(|at| object.text(at)).find(|text| !text.is_empty()) {
        Some(message) => format!("{name} is {value}: {message}"),
        None => format!("{name} is {value}"),
    }
}

pub(super) fn require_condition(object: &Object, type_: &str) -> Verdict {
    let is_true = condition(object, type_).is_some_and(|found| found["status"] == "True");
    require(is_true, || explain_condition(object, type_))
}

/// Ends the check with `health` if the condition is `True`.
pub(super) fn reject_condition(
    object: &Object,
    type_: &str,
    health: fn(String) -> Health,
) -> Verdict {
    match condition(object, type_) {
        Some(found) if found["status"] == "True" => Err(health(explain(found))),
        _ => Ok(()),
    }
}
