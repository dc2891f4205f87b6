//! The fields in which two objects differ, by the paths that a plan prints.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;
use stanchion_model::{Object, Redactor};

const HIDDEN: &str = "(hidden)";

/// One value that is set, changed or removed.
#[derive(Debug, Serialize)]
pub struct FieldChange {
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
    /// Every render gives it another value.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub random: bool,
}

impl FieldChange {
    pub(super) fn hide(&mut self, of_secret: bool, secrets: &Redactor) {
        // A checksum of a Secret, which charts use to restart pods, lets a guess be tested.
        let whole = (of_secret && !self.path.starts_with("metadata.labels"))
            || (self.path.contains("annotations") && self.path.to_lowercase().contains("checksum"));
        for value in self.before.iter_mut().chain(&mut self.after) {
            if whole {
                *value = HIDDEN.into();
            } else {
                secrets.redact_value(value);
            }
        }
    }
}

/// The changes when what `live` has at `pointer` becomes `after`.
pub(super) fn changes_at(live: &Object, pointer: &str, after: Option<&Value>) -> Vec<FieldChange> {
    let mut found = Vec::new();
    if let Some((path, before)) = locate(live, pointer) {
        walk(&path, Some(before), after, &mut found);
    }
    found
}

/// Takes out the changes that an apply does not make: where its `body` departs from the render,
/// and the removal of what others hold, given as pointers into `live`.
pub(super) fn retain_applied(
    changes: &mut Vec<FieldChange>,
    render: &Object,
    body: &Object,
    live: &Object,
    held: &[String],
) {
    let left_out = fields(render, body);
    let held = Vec::from_iter(held.iter().flat_map(|pointer| changes_at(live, pointer, None)));
    changes.retain(|change| {
        let is_among = |others: &[FieldChange]| others.iter().any(|it| it.path == change.path);
        !(is_among(&left_out) || (change.after.is_none() && is_among(&held)))
    });
}

/// The path and the value that a JSON pointer stands for.
fn locate<'a>(object: &'a Object, pointer: &str) -> Option<(String, &'a Value)> {
    let (mut path, mut node) = (String::new(), object.json());
    for token in pointer.split('/').skip(1) {
        let child = node.pointer(&format!("/{token}"))?;
        let mut steps = children(node).into_iter().flatten();
        let step = steps.find(|(_, it)| std::ptr::eq(*it, child)).map(|(step, _)| step);
        path += &step.unwrap_or_else(|| format!("[{token}]"));
        node = child;
    }
    Some((path.trim_start_matches('.').to_owned(), node))
}

pub(super) fn fields(old: &Object, new: &Object) -> Vec<FieldChange> {
    let mut found = Vec::new();
    walk("", Some(old.json()), Some(new.json()), &mut found);
    found
}

fn walk(path: &str, old: Option<&Value>, new: Option<&Value>, found: &mut Vec<FieldChange>) {
    if old == new {
        return;
    }
    let parts = |value| Option::map_or(value, Some(BTreeMap::new()), children);
    match (parts(old), parts(new)) {
        (Some(old), Some(new)) if !(old.is_empty() && new.is_empty()) => {
            for step in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                let path = format!("{path}{step}");
                let (old, new) = (old.get(step).copied(), new.get(step).copied());
                walk(path.trim_start_matches('.'), old, new, found);
            }
        }
        _ => found.push(FieldChange {
            path: path.to_owned(),
            before: old.cloned(),
            after: new.cloned(),
            random: false,
        }),
    }
}

/// The parts of a map, or of a list of maps, by how a path names them. Items go by their names
/// where they have them, so that one more container or variable is one difference.
fn children(value: &Value) -> Option<BTreeMap<String, &Value>> {
    match value {
        Value::Object(map) => {
            let step = |key: &String| {
                if key.contains(['.', '/', ' ']) { format!("[{key:?}]") } else { format!(".{key}") }
            };
            Some(map.iter().map(|(key, child)| (step(key), child)).collect())
        }
        Value::Array(items) if items.iter().all(Value::is_object) => {
            let named = |item: &Value| Some(format!("[{}]", item["name"].as_str()?));
            let by_name: BTreeMap<_, _> =
                items.iter().filter_map(|item| Some((named(item)?, item))).collect();
            let by_index = items.iter().enumerate().map(|(i, item)| (format!("[{i}]"), item));
            Some(if by_name.len() == items.len() { by_name } else { by_index.collect() })
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_ignored_field_that_another_manager_holds_is_no_change() {
        let map = |data| Object::new("v1", "ConfigMap", json!({"name": "a"})).with("data", data);
        let old = map(json!({"leader": "none", "lease": "none", "own": "1"}));
        let new = map(json!({"leader": "new", "own": "2"}));
        let live = map(json!({"leader": "me", "lease": "me", "own": "1"}));
        let held = ["/data/leader".to_owned(), "/data/lease".to_owned()];
        let mut changes = fields(&old, &new);
        retain_applied(&mut changes, &new, &map(json!({"own": "2"})), &live, &held);
        assert_eq!(Vec::from_iter(changes.iter().map(|it| it.path.as_str())), ["data.own"]);
    }

    #[test]
    fn a_dropped_field_is_named_as_in_a_diff_unless_its_default_comes_back() {
        let spec = json!({"env": [{"name": "A"}, {"name": "B", "value": "b"}], "limit": 10});
        let metadata = json!({"name": "a", "annotations": {"helm.sh/resource-policy": "keep"}});
        let live = Object::new("v1", "Thing", metadata).with("spec", spec);
        let paths = |pointer: &str, after: Option<&Value>| {
            Vec::from_iter(changes_at(&live, pointer, after).into_iter().map(|it| it.path))
        };
        assert_eq!(paths("/spec/env/1", None), ["spec.env[B].name", "spec.env[B].value"]);
        assert_eq!(
            paths("/metadata/annotations/helm.sh~1resource-policy", None),
            [r#"metadata.annotations["helm.sh/resource-policy"]"#]
        );
        assert!(paths("/spec/limit", Some(&json!(10))).is_empty());
    }
}
