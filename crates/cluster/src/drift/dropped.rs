//! Finds what a server-side apply takes out of a live object.

use serde_json::Value;
use stanchion_model::Object;

use super::{fields, walk::OwnedField};

/// A field of Stanchion's alone that the body lacks, or an atomic list or map that it replaces.
pub(crate) struct DroppedField {
    /// Into the live object.
    pub pointer: String,
    pub replacement: Option<Value>,
    /// The way to it in a field set, which holds when list items move.
    keys: Vec<String>,
}

impl DroppedField {
    pub fn value_in<'a>(&self, object: &'a Object) -> Option<&'a Value> {
        let root = OwnedField::root(object, object);
        self.keys.iter().try_fold(root, |field, key| field.child(key))?.live
    }
}

/// `live` has the `managedFields` that the apply of `body` will meet.
pub(crate) fn dropped_fields(body: &Object, live: &Object) -> Vec<DroppedField> {
    let others = fields::entries(live).filter(|entry| !entry.is_ours());
    let theirs = Vec::from_iter(others.map(|entry| entry.fields()));
    let mut found = Vec::new();
    visit(&OwnedField::root(body, live), &theirs, &[], &mut found);
    found
}

/// The ignored fields that only others have, by pointer. They outlast a render that drops them.
pub(crate) fn ignored_fields_of_others(live: &Object, ignore: &[String]) -> Vec<String> {
    let root = OwnedField::root(live, live);
    let leaves = fields::entries(live).flat_map(|entry| root.leaves(entry.fields()));
    let held = leaves.filter(|it| it.ours.is_none() && fields::is_ignored(&it.pointer, ignore));
    held.map(|field| field.pointer).collect()
}

fn visit(parent: &OwnedField, theirs: &[&Value], keys: &[String], found: &mut Vec<DroppedField>) {
    for (key, ours) in parent.ours.and_then(Value::as_object).into_iter().flatten() {
        let Some(field) = parent.child(key) else { continue };
        if field.live.is_none_or(Value::is_null) || field.live == field.desired {
            continue;
        }
        let theirs = Vec::from_iter(theirs.iter().filter_map(|node| node.get(key)));
        // To have a field of a list item is not to have the item.
        let has_it =
            |node: &Value| !field.is_list_item || fields::is_leaf(node) || node.get(".").is_some();
        let is_dropped = match field.desired {
            None => has_it(ours) && !theirs.iter().any(|node| has_it(node)),
            Some(value) => {
                (value.is_array() || value.is_object())
                    && !field.is_list_item
                    && fields::is_empty(ours)
                    && theirs.iter().all(|node| fields::is_empty(node))
            }
        };
        let keys = [keys, std::slice::from_ref(key)].concat();
        if is_dropped {
            let replacement = field.desired.cloned();
            found.push(DroppedField { pointer: field.pointer, replacement, keys });
        } else {
            visit(&field, &theirs, &keys, found);
        }
    }
}
