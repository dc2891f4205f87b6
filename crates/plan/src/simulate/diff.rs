//! How a hop changes each object, with all that is secret left out.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;
use stanchion_api::{intent::RemovalAction, meta, snapshot::Snapshot};
use stanchion_model::{Manifest, Object, ObjectId, Redactor};

use super::{
    field_change::{FieldChange, changes_at, fields, retain_applied},
    result::SimulatedHop,
};

/// What the renders alone cannot tell.
#[derive(Default)]
pub struct DiffContext {
    /// [`SimulatedHop::objects_to_read`], as they are in the cluster.
    pub live: BTreeMap<ObjectId, Object>,
    /// The fields that adoption takes out of a live object, by pointer, with what is there afterwards.
    pub dropped: BTreeMap<ObjectId, Vec<(String, Option<Value>)>>,
    /// Whether a live object that is to be deleted or purged would be; `None` if it is not the component's.
    pub deleted: BTreeMap<ObjectId, Option<bool>>,
    /// For a live object under `drift.ignore`: what would be applied, and the pointers of the
    /// ignored fields that others have.
    pub bodies: BTreeMap<ObjectId, (Object, Vec<String>)>,
    /// What a hop in progress has yet to delete and make again. Its preflight's findings are gone.
    pub replaced: BTreeSet<ObjectId>,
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

    /// The objects that are taken over, and so compared with their live state.
    pub fn objects_to_read(&self) -> Vec<&Manifest> {
        self.taken_over.iter().filter_map(|id| self.after.as_ref()?.content.get(id)).collect()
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
            let kept = || self.old(id).is_some_and(|old| meta::is_kept(&old.unpack()));
            let effect = match (removal_action, context.deleted.get(id)) {
                (RemovalAction::Release | RemovalAction::Orphan, _) | (_, Some(Some(false))) => {
                    Effect::Keep
                }
                (_, Some(None)) => continue,
                (RemovalAction::Delete, None) if kept() => Effect::Keep,
                _ => Effect::Delete,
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

    /// The objects that both renders have and that differ: the old one and the new.
    pub fn changed_objects(&self) -> impl Iterator<Item = (&Manifest, &Manifest)> {
        let after = self.after.iter().flat_map(|after| after.content.objects());
        after.filter_map(|new| Some((self.old(new.id())?, new))).filter(|(old, new)| old != new)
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
                for (pointer, after) in context.dropped.get(id).into_iter().flatten() {
                    let mut lost = changes_at(live, pointer, after.as_ref());
                    lost.retain(|it| {
                        it.before.is_some() && set.iter().all(|other| other.path != it.path)
                    });
                    set.extend(lost);
                }
                // What is lost comes first, since a long list is cut short.
                set.sort_by_key(|field| field.after.is_some());
                (Effect::Adopt, set)
            }
            (None, None) if self.taken_over.contains(id) => (Effect::Adopt, Vec::new()),
            (None, None) => (Effect::Create, Vec::new()),
        };
        let replaced = self.replaced.contains(id) || context.replaced.contains(id);
        if !replaced
            && let (Some((body, held)), Some(live)) = (context.bodies.get(id), context.live.get(id))
        {
            let held = if effect == Effect::Change { held.as_slice() } else { &[] };
            retain_applied(&mut fields, &new.unpack(), body, live, held);
            if fields.is_empty() && effect == Effect::Change {
                return None;
            }
        }
        if let Some(second) = context.second.as_ref().and_then(|second| second.get(id)) {
            let unstable = self::fields(&new.unpack(), &second.unpack());
            for field in &mut fields {
                field.random = unstable.iter().any(|other| other.path == field.path);
            }
        }
        let restarts = id.kind.group == "apps"
            && (replaced || fields.iter().any(|field| field.path.starts_with("spec.template.")));
        let effect = if replaced { Effect::Replace } else { effect };
        Some(Difference { object: id.clone(), effect, restarts, fields })
    }
}
