//! Finds the fields that a person added with kubectl. An apply alone would leave them.

use serde_json::{Map, Value};
use stanchion_model::{Object, values};

use super::{
    fields::{self, FieldsEntry, is_ignored},
    walk::OwnedField,
};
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
        let is_manual = fields::is_manual(manager) && entry.subresource() != "status";
        // What a migration scaled down must come back, even if the render names no number.
        let replicas_only = manager == MIGRATION_MANAGER;
        let holds_keys = matches!(desired.id().kind.pair(), ("", "Secret" | "ConfigMap"));
        (is_manual || replicas_only).then_some(Self { ignore, holds_keys, replicas_only })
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

    /// Takes the added fields out of `node`, and notes their paths.
    pub fn take(
        &self,
        node: &mut Value,
        parent: &OwnedField,
        paths: &mut Vec<String>,
    ) -> Map<String, Value> {
        let mut taken = Map::new();
        let Some(children) = node.as_object_mut() else { return taken };
        children.retain(|key, child| {
            let Some(field) = parent.child(key) else { return true };
            if field.live.is_none() || self.is_exempt(&field.pointer) {
                return true;
            }
            let noted = paths.len();
            let was_leaf = fields::is_leaf(child);
            let mut below = self.take(child, &field, paths);
            let is_added = field.desired.is_none() && fields::is_leaf(child);
            if is_added {
                // Report this path in place of all those under it.
                paths.truncate(noted);
                paths.push(field.pointer);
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
