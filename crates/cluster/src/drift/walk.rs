//! Walks one manager's field set, beside the render and the live object.

use serde_json::{Map, Value};
use stanchion_model::{Object, values};

use super::fields;

/// A node of a field set.
pub(super) struct OwnedField<'a> {
    /// With the indices of the live object's lists.
    pub pointer: String,
    pub desired: Option<&'a Value>,
    pub live: Option<&'a Value>,
    /// The node that Stanchion's own set has there.
    pub ours: Option<&'a Value>,
    pub is_list_item: bool,
    /// It is a list item, or lies inside one.
    pub is_in_list: bool,
}

impl<'a> OwnedField<'a> {
    pub fn root(desired: &'a Object, live: &'a Object) -> Self {
        Self {
            pointer: String::new(),
            desired: Some(desired.json()),
            live: Some(live.json()),
            ours: fields::entries(live).find(|entry| entry.is_ours()).map(|entry| entry.fields()),
            is_list_item: false,
            is_in_list: false,
        }
    }

    /// `None` for the key `.`, and for a list item that the live object lacks.
    pub fn child(&self, key: &str) -> Option<Self> {
        let name = key.strip_prefix("f:");
        let (token, desired, live) = if let Some(name) = name {
            let get = |map: Option<&'a Value>| map?.get(name);
            (name.to_owned(), get(self.desired), get(self.live))
        } else {
            let (index, item) = fields::item(self.live, key)?;
            (index.to_string(), fields::item(self.desired, key).map(|(_, it)| it), Some(item))
        };
        Some(Self {
            pointer: values::child(&self.pointer, &token),
            desired,
            live,
            ours: self.ours.and_then(|node| node.get(key)),
            is_list_item: name.is_none(),
            is_in_list: self.is_in_list || name.is_none(),
        })
    }

    pub fn is_within(&self, ancestor: &str) -> bool {
        values::is_within(&self.pointer, ancestor)
    }

    /// Whether the render has the field, and the live object has that value.
    pub fn is_as_rendered(&self) -> bool {
        self.desired.is_some_and(|desired| fields::covers(self.live, desired))
    }

    /// The fields below this one that `set` has as whole values.
    pub fn leaves(&self, set: &Value) -> Vec<Self> {
        let mut leaves = Vec::new();
        for (key, node) in set.as_object().into_iter().flatten() {
            match self.child(key) {
                Some(child) if fields::is_leaf(node) => leaves.push(child),
                Some(child) => leaves.extend(child.leaves(node)),
                None => {}
            }
        }
        leaves
    }

    /// Takes out of `set` the topmost nodes that `is_chosen` holds for, and gives them as a set.
    pub fn extract(&self, set: &mut Value, is_chosen: &impl Fn(&Self, &Value) -> bool) -> Value {
        let mut extracted = Map::new();
        let Some(children) = set.as_object_mut() else { return extracted.into() };
        children.retain(|key, node| {
            let Some(child) = self.child(key) else { return true };
            if is_chosen(&child, node) {
                extracted.insert(key.clone(), node.take());
                return false;
            }
            let below = child.extract(node, is_chosen);
            if fields::is_empty(&below) {
                return true;
            }
            extracted.insert(key.clone(), below);
            !fields::is_empty(node)
        });
        extracted.into()
    }
}
