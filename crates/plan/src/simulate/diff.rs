//! How a hop changes each object, with all that is secret left out.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;
use stanchion_api::{intent::RemovalAction, meta, snapshot::Snapshot};
use stanchion_model::{Manifest, Object, ObjectId, Redactor};

use super::result::SimulatedHop;

const HIDDEN: &str = "(hidden)";

/// What the renders alone cannot tell.
#[derive(Default)]
pub struct DiffContext {
    /// [`SimulatedHop::objects_to_read`], as they are in the cluster.
    pub live: BTreeMap<ObjectId, Object>,
    /// A second render of the same inputs. What differs from the first is random.
    pub second: Option<std::sync::Arc<Snapshot>>,
}

#[derive(Debug, Serialize)]
pub struct Difference {
    #[serde(serialize_with = "as_text")]
    pub object: ObjectId,
    pub effect: Effect,
    /// Its pod template changes.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub restarts: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<FieldChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Effect {
    Create,
    Adopt,
    Change,
    Replace,
    Delete,
    /// It leaves the component, and stays in the cluster.
    Keep,
}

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

fn as_text<S: serde::Serializer>(id: &ObjectId, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(id)
}

impl SimulatedHop {
    /// Whether a Secret that is in place would get other contents.
    pub fn changes_a_secret(&self) -> bool {
        let after = self.after.iter().flat_map(|after| after.content.objects());
        after.filter(|new| new.id().kind.is_secret()).any(|new| {
            self.taken_over.contains(new.id()) || self.old(new.id()).is_some_and(|old| old != new)
        })
    }

    /// The objects whose live state the differences depend on: those that are taken over, and those
    /// that are deleted unless someone has annotated them to be kept.
    pub fn objects_to_read(&self) -> Vec<&Manifest> {
        let taken_over =
            self.taken_over.iter().filter_map(|id| self.after.as_ref()?.content.get(id));
        let deleted = self.removed.iter().filter(|(_, action)| *action == RemovalAction::Delete);
        taken_over.chain(deleted.filter_map(|(id, _)| self.old(id))).collect()
    }

    pub fn differences(&self, context: &DiffContext) -> Vec<Difference> {
        let mut secrets = Redactor::default();
        for stored in self.before.iter().chain(&self.after) {
            secrets.extend(&stored.content.secrets());
        }
        for live in context.live.values() {
            secrets.add_object(live);
        }

        let after = self.after.iter().flat_map(|after| after.content.objects());
        let mut all: Vec<_> = after.filter_map(|new| self.compare(new, context)).collect();
        for difference in &mut all {
            let is_secret = difference.object.kind.is_secret();
            for field in &mut difference.fields {
                field.hide(is_secret, &secrets);
            }
        }
        for (id, removal_action) in &self.removed {
            let kept = || match context.live.get(id) {
                Some(live) => meta::is_kept(live),
                None => self.old(id).is_some_and(|old| meta::is_kept(&old.unpack())),
            };
            let effect = match removal_action {
                RemovalAction::Delete if !kept() => Effect::Delete,
                RemovalAction::Purge => Effect::Delete,
                _ => Effect::Keep,
            };
            all.push(Difference {
                object: id.clone(),
                effect,
                restarts: false,
                fields: Vec::new(),
            });
        }
        all.sort_by(|a, b| (a.effect, &a.object).cmp(&(b.effect, &b.object)));
        all.dedup_by(|a, b| a.object == b.object);
        all
    }

    fn old(&self, id: &ObjectId) -> Option<&Manifest> {
        self.before.as_ref()?.content.get(id)
    }

    fn compare(&self, new: &Manifest, context: &DiffContext) -> Option<Difference> {
        let id = new.id();
        let (effect, mut fields) = match (self.old(id), context.live.get(id)) {
            (Some(old), _) if old == new => return None,
            (Some(old), _) => (Effect::Change, fields(&old.unpack(), &new.unpack())),
            (None, Some(live)) => {
                // A live object is full of defaults, which an apply leaves alone.
                let mut set = fields(live, &new.unpack());
                set.retain(|field| field.after.is_some() && !field.path.contains("stanchion.dev/"));
                (Effect::Adopt, set)
            }
            (None, None) if self.taken_over.contains(id) => (Effect::Adopt, Vec::new()),
            (None, None) => (Effect::Create, Vec::new()),
        };
        if let Some(second) = context.second.as_ref().and_then(|second| second.get(id)) {
            let unstable = self::fields(&new.unpack(), &second.unpack());
            for field in &mut fields {
                field.random = unstable.iter().any(|other| other.path == field.path);
            }
        }
        let replaced = self.replaced.contains(id);
        let restarts = id.kind.group == "apps"
            && (replaced || fields.iter().any(|field| field.path.starts_with("spec.template.")));
        let effect = if replaced { Effect::Replace } else { effect };
        Some(Difference { object: id.clone(), effect, restarts, fields })
    }
}

impl FieldChange {
    fn hide(&mut self, of_secret: bool, secrets: &Redactor) {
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

fn fields(old: &Object, new: &Object) -> Vec<FieldChange> {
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
