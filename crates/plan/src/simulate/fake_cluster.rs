//! How the cluster would by now differ from the real one.

use std::collections::{BTreeMap, BTreeSet};

use stanchion_api::{
    Blocker, Fault,
    intent::RemovalAction,
    meta::{self, Owner, OwnerLabels},
    observation::{Finding, FindingKind},
};
use stanchion_model::{Manifest, Object, ObjectId, crd};

#[derive(Default)]
pub(super) struct FakeCluster {
    /// By name.
    pub crds: BTreeMap<String, Manifest>,
    pub namespaces: BTreeSet<String>,
    pub removed: BTreeMap<ObjectId, (Owner, RemovalAction)>,
    /// Each object with a component that has released it.
    pub released: BTreeSet<(ObjectId, Owner)>,
    applied: BTreeMap<ObjectId, Owner>,
    /// The former names that an object's owner labels would no longer have, and the name that they would.
    relabeled: BTreeMap<ObjectId, (BTreeSet<Owner>, Owner)>,
}

impl FakeCluster {
    pub fn apply(&mut self, owner: &Owner, manifest: &Manifest) {
        let id = manifest.id();
        self.applied.insert(id.clone(), owner.clone());
        if id.kind.is_crd() {
            self.crds.insert(id.name.clone(), manifest.clone());
        } else if id.kind.is_namespace() {
            self.namespaces.insert(id.name.clone());
        }
    }

    pub fn relabel(&mut self, owner: &Owner, former: &BTreeSet<Owner>, ids: &[ObjectId]) {
        for id in ids {
            let mut names = self.relabeled.remove(id).map(|(names, _)| names).unwrap_or_default();
            names.extend(former.iter().cloned());
            self.relabeled.insert(id.clone(), (names, owner.clone()));
        }
    }

    /// Gives a live object the owner labels that it would have when `remover` comes to it.
    pub fn correct_for_remover(&self, remover: &Owner, live: &mut Object) {
        let (id, labels) = (live.id(), OwnerLabels::of(live));
        let is_renamed = self.relabeled.get(&id).is_some_and(|(former, new)| {
            new == remover && labels.owner().is_some_and(|name| former.contains(name))
        });
        if is_renamed || self.applied.get(&id) == Some(remover) {
            remover.stamp(live);
        } else if let OwnerLabels::Managed(holder) = labels
            && holder != *remover
            && self.released.contains(&(id, holder))
        {
            live.set_label(meta::MANAGED, "false");
        }
    }

    /// Corrects the owner labels that a real dry run found for the applies and renames before it.
    pub fn correct_for_writes(&self, Finding { id, kind }: &mut Finding) {
        let FindingKind::Exists { owner_labels, .. } = kind else { return };
        if let Some(owner) = self.applied.get(id) {
            *owner_labels = OwnerLabels::Managed(owner.clone());
        }
        if let OwnerLabels::Managed(name) | OwnerLabels::Released(name) = owner_labels
            && let Some((former, new)) = self.relabeled.get(id)
            && former.contains(name)
        {
            name.clone_from(new);
        }
    }

    /// Corrects a finding for what earlier steps removed or applied. Says whether it still holds.
    pub fn correct_for_removals_and_prerequisites(
        &self,
        Finding { id, kind }: &mut Finding,
    ) -> bool {
        let is_changed =
            |it: &ObjectId| self.applied.contains_key(it) || self.removed.contains_key(it);
        match (self.removed.get(id), &mut *kind) {
            (Some((_, RemovalAction::Delete | RemovalAction::Purge)), _) => return false,
            (Some((owner, RemovalAction::Release)), FindingKind::Exists { owner_labels, .. }) => {
                *owner_labels = OwnerLabels::Released(owner.clone())
            }
            (Some((_, RemovalAction::Orphan)), FindingKind::Exists { owner_labels, .. }) => {
                *owner_labels = OwnerLabels::None
            }
            (_, FindingKind::Rejected(fault)) => {
                if let Some(what) = self.prerequisite_of(id, fault) {
                    *kind =
                        FindingKind::Unchecked(format!("its {what} comes with an earlier step"));
                } else if let Some(cause) = fault.refusal().and_then(|it| it.lifted_by(is_changed))
                {
                    *kind = FindingKind::Unchecked(format!("an earlier step changes {cause}"));
                }
            }
            _ => {}
        }
        true
    }

    /// What the real cluster lacks for an object, and an earlier step would have brought.
    fn prerequisite_of(&self, id: &ObjectId, refusal: &Fault) -> Option<&'static str> {
        if self.crds.keys().any(|name| crd::group_of(name) == Some(&id.kind.group)) {
            return Some("CRD");
        }
        let has_namespace = id.namespace.as_ref().is_some_and(|it| self.namespaces.contains(it));
        (has_namespace && refusal.blocker == Some(Blocker::MissingNamespace)).then_some("namespace")
    }
}
