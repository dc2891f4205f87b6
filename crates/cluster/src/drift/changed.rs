//! Finds the fields that Stanchion set and that someone has changed or removed.

use serde_json::Value;
use stanchion_api::observation::Drift;
use stanchion_model::{Object, values};

use super::fields::{self, is_ignored};

/// One field of the live object, with the nodes that the field sets have there.
#[derive(Clone)]
struct FieldCursor<'a> {
    pointer: String,
    live: Option<&'a Value>,
    ours: Option<&'a Value>,
    theirs: Vec<(&'a str, &'a Value)>,
    /// Managers that own something above this field as a whole.
    above: Vec<&'a str>,
}

impl<'a> FieldCursor<'a> {
    fn child(&self, token: &str, key: &str, live: Option<&'a Value>) -> Self {
        let whole = self
            .theirs
            .iter()
            .filter(|(_, node)| fields::is_leaf(node))
            .map(|(manager, _)| *manager);
        Self {
            pointer: values::child(&self.pointer, token),
            live,
            ours: self.ours.and_then(|node| node.get(key)),
            theirs: self
                .theirs
                .iter()
                .filter_map(|(manager, node)| Some((*manager, node.get(key)?)))
                .collect(),
            above: self.above.iter().copied().chain(whole).collect(),
        }
    }

    /// The keys of a list that some manager owns item by item.
    fn item_keys(&self) -> impl Iterator<Item = &'a String> {
        let nodes = self.ours.into_iter().chain(self.theirs.iter().map(|(_, node)| *node));
        nodes.filter_map(Value::as_object).flat_map(|node| node.keys()).filter(|key| *key != ".")
    }
}

struct ChangedFieldFinder<'a> {
    ignore: &'a [String],
    drift: &'a mut Drift,
}

/// Notes the drift, and edits `body` so that applying it leaves ignored changes as they are.
pub(super) fn find(body: &mut Value, live: &Object, ignore: &[String], drift: &mut Drift) {
    let (ours, theirs): (Vec<_>, Vec<_>) = fields::entries(live).partition(|entry| entry.is_ours());
    let root = FieldCursor {
        pointer: String::new(),
        live: Some(live.json()),
        ours: ours.first().map(|entry| entry.fields()),
        theirs: theirs.iter().map(|entry| (entry.manager(), entry.fields())).collect(),
        above: Vec::new(),
    };
    ChangedFieldFinder { ignore, drift }.visit(body, &root);
}

impl ChangedFieldFinder<'_> {
    /// Says whether `value` stays in the body.
    fn visit(&mut self, value: &mut Value, cursor: &FieldCursor) -> bool {
        match value {
            _ if cursor.pointer == "/status" => true,
            // A map that is a leaf of our set is either atomic, or has lost all its keys: compare them.
            Value::Object(map) if cursor.live.is_some_and(Value::is_object) => {
                map.retain(|name, value| {
                    let live = cursor.live.and_then(|live| live.get(name));
                    self.visit(value, &cursor.child(name, &format!("f:{name}"), live))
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
                    let live = fields::item(cursor.live, key).map(|(_, live)| live);
                    index += 1;
                    self.visit(item, &cursor.child(&(index - 1).to_string(), key, live))
                });
                true
            }
            _ => self.visit_whole(value, cursor),
        }
    }

    fn visit_whole(&mut self, value: &mut Value, cursor: &FieldCursor) -> bool {
        for inside in self
            .ignore
            .iter()
            .filter_map(|ignored| ignored.strip_prefix(&cursor.pointer))
            .filter(|rest| rest.starts_with('/'))
        {
            match (cursor.live.and_then(|live| live.pointer(inside)), value.pointer_mut(inside)) {
                (Some(live), Some(ours)) => *ours = live.clone(),
                (None, Some(_)) => drop(values::remove(value, inside)),
                (_, None) => {}
            }
        }
        if cursor.ours.is_some() || covers(cursor.live, value) {
            return true;
        }
        if !is_ignored(&cursor.pointer, self.ignore) {
            self.drift.paths.push(cursor.pointer.clone());
            let managers = cursor.theirs.iter().map(|(manager, _)| manager).chain(&cursor.above);
            self.drift.managers.extend(managers.map(ToString::to_string));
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

/// Whether the live value says all that ours does. The server adds defaults and drops empty lists.
fn covers(live: Option<&Value>, ours: &Value) -> bool {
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
