//! Reads `managedFields`, whose field sets are trees keyed by `f:NAME`, `k:KEY` and `v:VALUE`.

use serde_json::{Value, json};
use stanchion_api::meta::{FIELD_MANAGER, OWNER};
use stanchion_model::{Object, values};

#[derive(Clone, Copy)]
pub(crate) struct FieldsEntry<'a>(&'a Value);

pub(crate) fn entries(live: &Object) -> impl Iterator<Item = FieldsEntry<'_>> {
    live.list("/metadata/managedFields").iter().filter(|entry| entry.is_object()).map(FieldsEntry)
}

impl<'a> FieldsEntry<'a> {
    /// The entry of Stanchion's applies, with `more` fields. A new one has at least the owner
    /// annotation, since the API server drops an entry with no field.
    pub fn ours_with(live: &Object, mut more: Value) -> Value {
        if let Some(ours) = entries(live).find(|entry| entry.is_ours()) {
            values::merge(&mut more, ours.fields().clone());
            return ours.with(more);
        }
        more["f:metadata"]["f:annotations"][format!("f:{OWNER}")] = json!({});
        json!({"manager": FIELD_MANAGER, "operation": "Apply", "apiVersion": live.api_version(), "fieldsType": "FieldsV1", "fieldsV1": more})
    }

    pub fn manager(self) -> &'a str {
        self.0["manager"].as_str().unwrap_or_default()
    }

    pub fn fields(self) -> &'a Value {
        &self.0["fieldsV1"]
    }

    pub fn subresource(self) -> &'a str {
        self.0["subresource"].as_str().unwrap_or_default()
    }

    pub fn is_main(self) -> bool {
        self.subresource().is_empty()
    }

    pub fn is_apply(self) -> bool {
        self.0["operation"] == "Apply"
    }

    /// Whether this is the entry of Stanchion's applies.
    pub fn is_ours(self) -> bool {
        self.manager() == FIELD_MANAGER && self.is_apply() && self.is_main()
    }

    pub fn has_replicas(self) -> bool {
        self.fields()["f:spec"].get("f:replicas").is_some()
    }

    /// This entry with another field set.
    pub fn with(self, fields: Value) -> Value {
        let mut entry = self.0.clone();
        entry["fieldsV1"] = fields;
        entry
    }
}

pub(super) fn is_empty(set: &Value) -> bool {
    set.as_object().is_none_or(serde_json::Map::is_empty)
}

/// Whether a node has no children: it stands for a whole value.
pub(super) fn is_leaf(node: &Value) -> bool {
    node.as_object().is_none_or(|children| children.keys().all(|key| key == "."))
}

/// How well a list item fits a `k:` or `v:` key; `None` if it does not.
///
/// A manifest may leave out a part of the key that has a default, as a port does its protocol.
pub(super) fn fit(key: &str, item: &Value) -> Option<usize> {
    let (sort, json) = key.split_once(':')?;
    let wanted: Value = serde_json::from_str(json).ok()?;
    match (sort, wanted) {
        ("v", value) => (value == *item).then_some(0),
        ("k", Value::Object(parts)) => {
            parts.iter().try_fold(0, |score, (name, value)| match item.get(name) {
                Some(given) => (given == value).then_some(score + 1),
                None => (name != "protocol" || value == "TCP").then_some(score),
            })
        }
        _ => None,
    }
}

/// The item of a list that a key names, with its index.
pub(super) fn item<'a>(list: Option<&'a Value>, key: &str) -> Option<(usize, &'a Value)> {
    let items = list?.as_array()?.iter().enumerate();
    items
        .filter_map(|(index, item)| Some((fit(key, item)?, index, item)))
        .max_by_key(|(score, ..)| *score)
        .map(|(_, index, item)| (index, item))
}

/// The key of a list item, given that of any item of the same list.
pub(super) fn key_like(sibling: &str, item: &Value) -> Option<String> {
    let Some(parts) = sibling.strip_prefix("k:") else {
        return sibling.starts_with("v:").then(|| format!("v:{item}"));
    };
    let mut parts: serde_json::Map<String, Value> = serde_json::from_str(parts).ok()?;
    for (name, value) in &mut parts {
        *value = item.get(name).cloned().or_else(|| (name == "protocol").then(|| json!("TCP")))?;
    }
    Some(format!("k:{}", Value::Object(parts)))
}

pub(super) fn is_ignored(pointer: &str, ignore: &[String]) -> bool {
    ignore.iter().any(|ignored| values::is_within(pointer, ignored))
}

/// Whether a field manager is a person who uses kubectl.
pub(super) fn is_manual(manager: &str) -> bool {
    manager.starts_with("kubectl") && manager != "kubectl-rollout"
}

/// Whether the live value says all that ours does. The server adds defaults and drops empty lists.
pub(super) fn covers(live: Option<&Value>, ours: &Value) -> bool {
    match (live, ours) {
        (_, Value::Object(map)) => {
            map.iter().all(|(name, value)| covers(live.and_then(|live| live.get(name)), value))
        }
        (Some(Value::Array(live)), Value::Array(items)) => {
            live.len() == items.len()
                && live.iter().zip(items).all(|(live, item)| covers(Some(live), item))
        }
        (Some(live), ours) => live == ours,
        (None, Value::Array(items)) => items.is_empty(),
        (None, ours) => ours.is_null(),
    }
}
