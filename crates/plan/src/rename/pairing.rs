//! Tells a renamed component from the removal of one and the addition of another.

use std::cmp::Reverse;

use stanchion_api::{DeletionPolicy, snapshot::Snapshot, state::Record};
use stanchion_model::ObjectId;

use crate::{DesiredState, Freshness, claims::Claims, member::Member};

/// Two members, by index.
pub(crate) struct Rename {
    pub old: usize,
    pub new: usize,
    /// What the user must say before either goes on.
    pub unclear: Option<String>,
}

/// Pairs components that are no longer listed with new ones that render their objects.
pub(crate) fn find(members: &[Member]) -> Vec<Rename> {
    let is_free = |member: &Member| {
        member.freshness == Freshness::Current
            && member.seen.recalled
            && !member.is_suspended()
            && !member.is_operator()
    };
    let free = || members.iter().enumerate().filter(|(_, member)| is_free(member));
    let mut matches = Vec::new();
    for (old, leaving) in free().filter(|(_, member)| member.is_leaving()) {
        let fresh = free().filter(|(_, member)| member.record().is_none() && !member.is_leaving());
        let pairs = fresh.filter_map(|(new, member)| Some((old, new, Pair::of(leaving, member)?)));
        let pairs = Vec::from_iter(pairs);
        let is_split = pairs.iter().filter(|(.., pair)| pair.shared > 0).count() > 1;
        matches.extend(pairs.into_iter().filter(|(.., pair)| pair.is_rename(is_split)));
    }
    matches.sort_by_key(|(.., pair)| Reverse((pair.shared > 0, pair.same_origin, pair.shared)));
    let mut renames: Vec<Rename> = Vec::new();
    for (old, new, pair) in matches {
        if renames.iter().all(|rename| rename.old != old && rename.new != new) {
            renames.push(Rename { old, new, unclear: pair.unclear() });
        }
    }
    renames
}

/// A removed component and a new one.
struct Pair<'a> {
    old: &'a Member<'a>,
    new: &'a Member<'a>,
    record: &'a Record,
    asked: &'a DesiredState,
    render: &'a Snapshot,
    /// They have one Bundle, or one source.
    same_origin: bool,
    /// How many objects the old one has, and how many of those the new one renders.
    all: usize,
    shared: usize,
}

impl<'a> Pair<'a> {
    fn of(old: &'a Member<'a>, new: &'a Member<'a>) -> Option<Self> {
        let record = old.record().filter(|record| record.cluster == new.resolved.target.uid)?;
        let (asked, render) = (new.asked()?, Claims::of(new).snapshot()?);
        let own = record.inventory.iter().filter(|id| !id.kind.is_namespace() && !id.kind.is_job());
        let (all, shared) = (own.clone().count(), own.filter(|id| render.has(id)).count());
        let mut pins = record.pins.iter();
        let same_origin = (old.bundle_name().is_some() && old.bundle_name() == new.bundle_name())
            || pins.any(|pin| asked.bundle.source.at(&pin.version).location() == pin.location);
        Some(Self { old, new, record, asked, render, same_origin, all, shared })
    }

    fn is_rename(&self, is_split: bool) -> bool {
        // An upgrade prunes, and under `Orphan` only a change of version may.
        let prunes_orphans = self.old.policy() == DeletionPolicy::Orphan && self.shared < self.all;
        if self.same_origin {
            return self.unclear().is_some()
                || self.shared > 0 && !(prunes_orphans && self.displaced().is_some());
        }
        // Other packaging may count its versions differently, which `adoptedVersion` says.
        let is_adopted = self.new.listed.is_some_and(|it| it.spec.adopted_version.is_some());
        self.shared * 2 > self.all && !is_split && !is_adopted && !prunes_orphans
    }

    /// An object that the new component would replace by a twin in its own namespace, or with its own
    /// release name, and the field that does that.
    fn displaced(&self) -> Option<(&'a ObjectId, Field)> {
        let (old, new) = (&self.record.placement, &self.asked.placement);
        self.record.inventory.iter().filter(|id| !self.render.has(id)).find_map(|id| {
            let name = id.name.replace(&old.release_name, &new.release_name);
            let is_inside = id.namespace.as_ref() == Some(&old.namespace);
            let namespace =
                if is_inside { Some(new.namespace.clone()) } else { id.namespace.clone() };
            let field =
                if namespace == id.namespace { Field::ReleaseName } else { Field::Namespace };
            let twins = [name, id.name.clone()].map(|name| ObjectId {
                kind: id.kind.clone(),
                namespace: namespace.clone(),
                name,
            });
            twins.iter().any(|twin| self.render.has(twin)).then_some((id, field))
        })
    }

    /// Both fields default to the component's name. Left out, they would have a mere rename delete
    /// objects, so the user is asked which is meant.
    fn unclear(&self) -> Option<String> {
        let (spec, (id, field)) = (&self.new.listed?.spec, self.displaced()?);
        let (old, new) = (&self.record.placement, &self.asked.placement);
        let (field, was, is) = match field {
            Field::Namespace if spec.namespace.is_none() => {
                ("namespace", &old.namespace, &new.namespace)
            }
            Field::ReleaseName if spec.release_name.is_none() => {
                ("releaseName", &old.release_name, &new.release_name)
            }
            Field::Namespace | Field::ReleaseName => return None,
        };
        let (name, former) = (&self.new.owner.component, self.new.owner.name_for(&self.old.owner));
        Some(format!(
            "{name} looks like {former} under a new name, but would replace {id}; give {name} {field}: {was} to keep the objects, or {field}: {is} to replace them"
        ))
    }
}

enum Field {
    Namespace,
    ReleaseName,
}
