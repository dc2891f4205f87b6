//! Carries what others hold in an object over to its replacement.

use serde_json::Value;
use stanchion_model::{Object, values};

use super::{
    controllers::ControllerFields,
    fields::{self, is_ignored},
    walk::OwnedField,
};

/// What is created in place of a live object.
pub(crate) struct ReplacementBody {
    pub object: Object,
    /// The `managedFields` entries of those whose fields were carried over.
    holders: Vec<Value>,
}

impl ReplacementBody {
    /// `body` is the render `desired` less what was given away. `ignore` has the indices of `live`.
    pub(super) fn new(desired: &Object, body: &Object, live: &Object, ignore: &[String]) -> Self {
        let controller_fields = ControllerFields::of(desired);
        let holds_keys = matches!(desired.id().kind.pair(), ("", "Secret" | "ConfigMap"));
        let root = OwnedField::root(body, live);
        let (mut object, mut holders) = (body.clone(), Vec::new());
        for entry in fields::entries(live).filter(|entry| !entry.is_ours()) {
            let mut set = entry.fields().clone();
            // An apply of `stringData` is recorded as that, and stored as `data`.
            if let Some(keys) = set.get("f:stringData").cloned() {
                values::merge(&mut set["f:data"], keys);
            }
            // An item that the render has dropped goes, with all that others set in it.
            root.extract(&mut set, &|field, _| {
                field.is_list_item && field.ours.is_some() && field.desired.is_none()
            });
            let rendered = OwnedField::root(desired, live).leaves(&set);
            let is_given_away = |field: &OwnedField| {
                is_ignored(&field.pointer, ignore)
                    || controller_fields.allows(entry.manager(), &field.pointer)
                    || (holds_keys && (field.is_within("/data") || field.is_within("/binaryData")))
                    || rendered.iter().any(|it| it.desired.is_some() && it.pointer == field.pointer)
            };
            let carried = root.extract(&mut set, &|field, node| {
                let is_whole = fields::is_leaf(node) && field.ours.is_none_or(fields::is_leaf);
                (is_whole || field.is_list_item)
                    && field.desired.is_none()
                    && field.live.is_some()
                    && !field.is_within("/status")
                    && is_given_away(field)
            });
            if !fields::is_empty(&carried) {
                copy(&root, &carried, object.json_mut());
                holders.push(entry.with(carried));
            }
        }
        Self { object, holders }
    }

    /// The `managedFields` that give the carried fields back to their holders. As long as they are
    /// Stanchion's, its next apply would remove them or set them back.
    pub fn managed_fields(&self, created: &Object) -> Option<Value> {
        if self.holders.is_empty() {
            return None;
        }
        let entries = fields::entries(created).map(|entry| {
            let mut set = entry.fields().clone();
            for holder in &self.holders {
                subtract(&mut set, &holder["fieldsV1"]);
            }
            entry.with(set)
        });
        Some(entries.chain(self.holders.iter().cloned()).collect())
    }
}

/// Copies the live values of the fields in `set`.
fn copy(parent: &OwnedField, set: &Value, into: &mut Value) {
    for (key, node) in set.as_object().into_iter().flatten() {
        let Some(field) = parent.child(key) else { continue };
        let Some(live) = field.live else { continue };
        if let Some(name) = key.strip_prefix("f:") {
            match values::entry(into, &values::child("", name)) {
                Some(place) if fields::is_leaf(node) => *place = live.clone(),
                Some(place) => copy(&field, node, place),
                None => {}
            }
        } else if let Some((index, _)) = fields::item(Some(into), key) {
            copy(&field, node, &mut into[index]);
        } else if let Some(items) = into.as_array_mut() {
            items.push(live.clone());
        } else {
            *into = Value::Array(vec![live.clone()]);
        }
    }
}

fn subtract(set: &mut Value, carried: &Value) {
    let Some(children) = set.as_object_mut() else { return };
    children.retain(|key, node| match carried.get(key) {
        None => true,
        Some(whole) if fields::is_leaf(whole) || whole.get(".").is_some() => false,
        Some(below) => {
            subtract(node, below);
            !fields::is_empty(node)
        }
    });
}
