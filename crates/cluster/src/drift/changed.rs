//! Finds the fields that Stanchion set and that someone has changed or removed.

use serde_json::Value;
use stanchion_api::{meta::FIELD_MANAGER, observation::Drift};
use stanchion_model::{Object, values};

use super::{
    controllers::ControllerFields,
    fields::{self, covers, is_ignored},
};
use crate::MIGRATION_MANAGER;

/// One field of the live object, with the nodes that the field sets have there.
#[derive(Clone)]
struct FieldCursor<'a> {
    pointer: String,
    live: Option<&'a Value>,
    /// The field in the render that a hop replaces.
    previous: Option<&'a Value>,
    ours: Option<&'a Value>,
    theirs: Vec<(&'a str, &'a Value)>,
    /// Managers that own something above this field as a whole.
    above: Vec<&'a str>,
}

impl<'a> FieldCursor<'a> {
    fn child(&self, token: &str, key: &str) -> Self {
        let find = |parent: Option<&'a Value>| match key.strip_prefix("f:") {
            Some(name) => parent?.get(name),
            None => fields::item(parent, key).map(|(_, item)| item),
        };
        let whole = self
            .theirs
            .iter()
            .filter(|(_, node)| fields::is_leaf(node))
            .map(|(manager, _)| *manager);
        Self {
            pointer: values::child(&self.pointer, token),
            live: find(self.live),
            previous: find(self.previous),
            ours: self.ours.and_then(|node| node.get(key)),
            theirs: self
                .theirs
                .iter()
                .filter_map(|(manager, node)| Some((*manager, node.get(key)?)))
                .collect(),
            above: self.above.iter().copied().chain(whole).collect(),
        }
    }

    /// Whether others have set the field as one value: it is a scalar, or an atomic list or map.
    fn is_theirs_as_a_whole(&self) -> bool {
        self.ours.is_none()
            && !self.theirs.is_empty()
            && self.theirs.iter().all(|(_, node)| fields::is_leaf(node))
    }

    fn has_manager(&self, holds: impl Fn(&str) -> bool) -> bool {
        self.theirs.iter().any(|(manager, _)| holds(manager))
    }

    /// The item of the previous render's list that has the same key.
    fn previous_item(&self, item: &Value) -> Option<&'a Value> {
        let key = fields::key_like(self.item_keys().next()?, item)?;
        fields::item(self.previous, &key).map(|(_, item)| item)
    }

    /// The keys of a list that some manager owns item by item.
    fn item_keys(&self) -> impl Iterator<Item = &'a String> {
        let nodes = self.ours.into_iter().chain(self.theirs.iter().map(|(_, node)| *node));
        nodes.filter_map(Value::as_object).flat_map(|node| node.keys()).filter(|key| *key != ".")
    }
}

pub(super) struct ChangedFieldFinder<'a> {
    pub ignore: &'a [String],
    pub controller_fields: &'a ControllerFields,
    pub previous: Option<&'a Object>,
    pub drift: &'a mut Drift,
}

impl ChangedFieldFinder<'_> {
    /// Notes the drift, and edits `body` so that applying it leaves what was given away as it is.
    pub fn find(mut self, body: &mut Value, live: &Object) {
        let (ours, theirs): (Vec<_>, Vec<_>) =
            fields::entries(live).partition(|entry| entry.is_ours());
        let root = FieldCursor {
            pointer: String::new(),
            live: Some(live.json()),
            previous: self.previous.map(Object::json),
            ours: ours.first().map(|entry| entry.fields()),
            theirs: theirs.iter().map(|entry| (entry.manager(), entry.fields())).collect(),
            above: Vec::new(),
        };
        self.visit(body, &root);
    }

    /// Says whether `value` stays in the body.
    fn visit(&mut self, value: &mut Value, cursor: &FieldCursor) -> bool {
        // Nobody can have changed what is new in this render.
        let was_absent = cursor.previous.is_none_or(|previous| covers(None, previous));
        if self.previous.is_some() && was_absent && cursor.live.is_none() {
            return true;
        }
        if cursor.is_theirs_as_a_whole() && cursor.live.is_some_and(|live| live != value) {
            if self.is_given_away(value, cursor) {
                return false;
            }
            if self.has_unwanted_keys(value, cursor) {
                self.note(cursor);
                return true;
            }
        }
        match value {
            _ if cursor.pointer == "/status" => true,
            // A map that is a leaf of our set is either atomic, or has lost all its keys: compare them.
            Value::Object(map) if cursor.live.is_some_and(Value::is_object) => {
                map.retain(|name, value| {
                    self.visit(value, &cursor.child(name, &format!("f:{name}")))
                });
                true
            }
            Value::Array(items) if cursor.item_keys().next().is_some() => {
                let mut index = 0;
                items.retain_mut(|item| {
                    let key = cursor
                        .item_keys()
                        .filter_map(|key| Some((fields::fit(key, item)?, key)))
                        .max()
                        .map_or("", |(_, key)| key);
                    let mut child = cursor.child(&index.to_string(), key);
                    index += 1;
                    // No manager has the key of an item that someone removed, and it is not new.
                    if key.is_empty() {
                        child.previous = cursor.previous_item(item);
                    }
                    self.visit(item, &child)
                });
                true
            }
            _ => self.visit_whole(value, cursor),
        }
    }

    /// Whether a value that others have changed stays as they made it.
    fn is_given_away(&self, value: &Value, cursor: &FieldCursor) -> bool {
        if is_ignored(&cursor.pointer, self.ignore) {
            return true;
        }
        // Otherwise no new version could ever change the field. Its controller then amends it again.
        if self.previous.is_some() && cursor.previous != Some(value) {
            return false;
        }
        if cursor.has_manager(|manager| self.controller_fields.allows(manager, &cursor.pointer)) {
            return true;
        }
        // A controller has only added to an atomic map, as Argo Rollouts does to a Service's selector.
        value.is_object()
            && covers(cursor.live, value)
            && !self.has_unwanted_keys(value, cursor)
            && !cursor.has_manager(|manager| [FIELD_MANAGER, MIGRATION_MANAGER].contains(&manager))
    }

    /// Whether keys were added to an atomic map with kubectl, or to one that is reserved for certain
    /// controllers by someone else. `managedFields` do not list such keys.
    fn has_unwanted_keys(&self, value: &Value, cursor: &FieldCursor) -> bool {
        let is_partly_ignored =
            self.ignore.iter().any(|ignored| values::is_within(ignored, &cursor.pointer));
        value.is_object()
            && covers(cursor.live, value)
            && !is_partly_ignored
            && (cursor.has_manager(fields::is_manual)
                || self.controller_fields.has_field(&cursor.pointer))
    }

    fn note(&mut self, cursor: &FieldCursor) {
        self.drift.paths.push(cursor.pointer.clone());
        let managers = cursor.theirs.iter().map(|(manager, _)| manager).chain(&cursor.above);
        self.drift.managers.extend(managers.map(ToString::to_string));
    }

    fn visit_whole(&mut self, value: &mut Value, cursor: &FieldCursor) -> bool {
        for inside in self
            .ignore
            .iter()
            .filter_map(|ignored| ignored.strip_prefix(&cursor.pointer))
            .filter(|rest| rest.starts_with('/'))
        {
            let live = cursor.live.and_then(|live| live.pointer(inside));
            let previous = cursor.previous.and_then(|previous| previous.pointer(inside));
            if self.previous.is_some() && live == previous {
                continue;
            }
            match (live, value.pointer_mut(inside)) {
                (Some(live), Some(ours)) => *ours = live.clone(),
                (None, Some(_)) => drop(values::remove(value, inside)),
                (_, None) => {}
            }
        }
        if cursor.ours.is_some() || covers(cursor.live, value) {
            return true;
        }
        if !is_ignored(&cursor.pointer, self.ignore) {
            self.note(cursor);
            return true;
        }
        // Leaving a field out is safe only where another manager keeps it alive.
        if !cursor.theirs.is_empty() {
            return false;
        }
        let Some(live) = cursor.live else { return false };
        *value = live.clone();
        true
    }
}
