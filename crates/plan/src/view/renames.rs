//! Tells a renamed component from the removal of one component and the addition of another.

use std::cmp::Reverse;

use stanchion_api::{DeletionPolicy, snapshot::Snapshot, state::Record};
use stanchion_model::ObjectId;

use super::{claims::Claims, component::ComponentView};
use crate::{spec::DesiredState, state::Freshness};

/// Two components, by index.
pub(crate) struct Rename {
    pub old: usize,
    pub new: usize,
    /// What the user must decide before either component goes on.
    pub ambiguity: Option<String>,
}

/// Pairs the removed components with the new ones that render their objects.
pub(super) fn find(components: &[ComponentView]) -> Vec<Rename> {
    let eligible = || {
        components.iter().filter(|component| {
            component.freshness == Freshness::Current
                && component.observed.record_is_fresh
                && !component.policy.suspend
                && !component.policy.is_operator
        })
    };
    let mut matches = Vec::new();
    for old in eligible().filter(|component| component.is_removed()) {
        let added = eligible().filter(|it| it.record().is_none() && !it.is_removed());
        let pairs = Vec::from_iter(added.filter_map(|new| RenamePair::of(old, new)));
        let is_split = pairs.iter().filter(|pair| pair.shared > 0).count() > 1;
        matches.extend(pairs.into_iter().filter(|pair| pair.is_rename(is_split)));
    }
    matches.sort_by_key(|pair| Reverse((pair.shared > 0, pair.same_origin, pair.shared)));

    let mut renames: Vec<Rename> = Vec::new();
    for pair in matches {
        let (old, new) = (pair.old.index, pair.new.index);
        if renames.iter().all(|rename| rename.old != old && rename.new != new) {
            renames.push(Rename { old, new, ambiguity: pair.ambiguity() });
        }
    }
    renames
}

/// A removed component and a new one.
struct RenamePair<'a> {
    old: &'a ComponentView<'a>,
    new: &'a ComponentView<'a>,
    record: &'a Record,
    requested: &'a DesiredState,
    render: &'a Snapshot,
    /// They have the same Bundle, or the same source.
    same_origin: bool,
    /// How many objects the old component has.
    all: usize,
    /// How many of those the new component renders.
    shared: usize,
}

enum PlacementField {
    Namespace,
    ReleaseName,
}

impl<'a> RenamePair<'a> {
    fn of(old: &'a ComponentView<'a>, new: &'a ComponentView<'a>) -> Option<Self> {
        let record = old.record().filter(|record| record.cluster == new.cluster())?;
        let (requested, render) = (new.requested()?, Claims::of(new).snapshot()?);
        let own = record.inventory.iter().filter(|id| !id.kind.is_namespace() && !id.kind.is_job());
        let (all, shared) = (own.clone().count(), own.filter(|id| render.has(id)).count());

        let same_bundle = old.bundle_name().is_some() && old.bundle_name() == new.bundle_name();
        let source = &requested.bundle.source;
        let same_origin = same_bundle
            || record.pins.iter().any(|pin| source.at(&pin.version).location() == pin.location);
        Some(Self { old, new, record, requested, render, same_origin, all, shared })
    }

    /// `is_split`: several new components render objects of the old one.
    fn is_rename(&self, is_split: bool) -> bool {
        // After a rename the next hop prunes. Under `Orphan` only a change of version may do that.
        let prunes_orphans =
            self.old.policy.deletion == DeletionPolicy::Orphan && self.shared < self.all;
        if self.same_origin {
            let replaces_orphans = prunes_orphans && self.replaced_object().is_some();
            return self.ambiguity().is_some() || (self.shared > 0 && !replaces_orphans);
        }
        // Other packaging may count its versions differently. The user says so by `adoptedVersion`.
        let is_adopted = self.new.listed.is_some_and(|it| it.spec.adopted_version.is_some());
        self.shared * 2 > self.all && !is_split && !is_adopted && !prunes_orphans
    }

    /// An object that the new component would replace by its counterpart in another namespace or
    /// with another release name, and the field that causes this.
    fn replaced_object(&self) -> Option<(&'a ObjectId, PlacementField)> {
        let (old, new) = (&self.record.placement, &self.requested.placement);
        for id in self.record.inventory.iter().filter(|id| !self.render.has(id)) {
            let moves =
                old.namespace != new.namespace && id.namespace.as_ref() == Some(&old.namespace);
            let (namespace, field) = if moves {
                (Some(new.namespace.clone()), PlacementField::Namespace)
            } else {
                (id.namespace.clone(), PlacementField::ReleaseName)
            };
            let names = [id.name.replace(&old.release_name, &new.release_name), id.name.clone()];
            let counterpart =
                |name| ObjectId { kind: id.kind.clone(), namespace: namespace.clone(), name };
            if names.map(counterpart).iter().any(|counterpart| self.render.has(counterpart)) {
                return Some((id, field));
            }
        }
        None
    }

    /// `namespace` and `releaseName` default to the component's name. If they are left out, a mere
    /// rename would delete objects, so the user is asked which is meant.
    fn ambiguity(&self) -> Option<String> {
        let (spec, (id, field)) = (&self.new.listed?.spec, self.replaced_object()?);
        let (old, new) = (&self.record.placement, &self.requested.placement);
        let (field, was, is) = match field {
            PlacementField::Namespace if spec.namespace.is_none() => {
                ("namespace", &old.namespace, &new.namespace)
            }
            PlacementField::ReleaseName if spec.release_name.is_none() => {
                ("releaseName", &old.release_name, &new.release_name)
            }
            PlacementField::Namespace | PlacementField::ReleaseName => return None,
        };
        let (name, former) = (&self.new.owner.component, self.new.name_for(self.old));
        Some(format!(
            "{name} looks like {former} under a new name, but would replace {id}; give {name} {field}: {was} to keep the objects, or {field}: {is} to replace them"
        ))
    }
}
