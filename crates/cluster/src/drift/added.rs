//! Finds the fields that a person added with kubectl. An apply alone would leave them.

use serde_json::{Map, Value};
use stanchion_model::{Object, values};

use super::fields::{self, FieldsEntry, is_ignored};
use crate::MIGRATION_MANAGER;

pub(super) struct AddedFieldFinder<'a> {
    ignore: &'a [String],
    /// Whether added `data` keys are kept.
    holds_keys: bool,
    replicas_only: bool,
}

impl<'a> AddedFieldFinder<'a> {
    /// `None` for the managers whose additions are not drift.
    pub fn of(entry: FieldsEntry, desired: &Object, ignore: &'a [String]) -> Option<Self> {
        let manager = entry.manager();
        let is_manual = manager.starts_with("kubectl")
            && manager != "kubectl-rollout"
            && entry.subresource() != "status";
        // What a migration scaled down must come back, even if the render names no number.
        let replicas_only = manager == MIGRATION_MANAGER;
        let holds_keys = matches!(desired.id().kind.pair(), ("", "Secret" | "ConfigMap"));
        (is_manual || replicas_only).then_some(Self { ignore, holds_keys, replicas_only })
    }

    /// Takes the added fields out of `set`, and notes their paths.
    pub fn take(
        &self,
        set: &mut Value,
        desired: &Value,
        live: &Value,
        paths: &mut Vec<String>,
    ) -> Value {
        Value::Object(self.split(set, Some(desired), Some(live), "", paths))
    }

    fn is_exempt(&self, pointer: &str) -> bool {
        let within = |root| values::is_within(pointer, root);
        is_ignored(pointer, self.ignore)
            || within("/metadata")
            || within("/status")
            || pointer.ends_with("/template/metadata")
            || (self.holds_keys && (within("/data") || within("/binaryData")))
            || (self.replicas_only && !values::is_within("/spec/replicas", pointer))
    }

    fn split(
        &self,
        node: &mut Value,
        desired: Option<&Value>,
        live: Option<&Value>,
        pointer: &str,
        paths: &mut Vec<String>,
    ) -> Map<String, Value> {
        let mut taken = Map::new();
        let Some(children) = node.as_object_mut() else { return taken };
        children.retain(|key, child| {
            let (token, wanted, present) = match key.strip_prefix("f:") {
                Some(name) => (
                    name.to_owned(),
                    desired.and_then(|map| map.get(name)),
                    live.and_then(|map| map.get(name)),
                ),
                None => match fields::item(live, key) {
                    Some((index, item)) => (
                        index.to_string(),
                        fields::item(desired, key).map(|(_, item)| item),
                        Some(item),
                    ),
                    None => return true,
                },
            };
            let pointer = values::child(pointer, &token);
            if present.is_none() || self.is_exempt(&pointer) {
                return true;
            }
            let noted = paths.len();
            let was_leaf = fields::is_leaf(child);
            let mut below = self.split(child, wanted, present, &pointer, paths);
            let is_added = wanted.is_none() && fields::is_leaf(child);
            if is_added {
                // Report this path in place of all those under it.
                paths.truncate(noted);
                paths.push(pointer);
                below.extend(child.as_object().cloned().unwrap_or_default());
            }
            if is_added || !below.is_empty() {
                taken.insert(key.clone(), Value::Object(below));
            }
            !is_added && (was_leaf || !fields::is_empty(child))
        });
        taken
    }
}
