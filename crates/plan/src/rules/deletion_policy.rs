//! What a record must say of the components' own `deletionPolicy`, so that each one holds once its
//! entry is gone.

use std::collections::BTreeSet;

use stanchion_api::{DeletionPolicy, state::Record};
use stanchion_model::ObjectId;

use super::deletion::is_deleted_with;
use crate::view::{ComponentView, NamespaceView};

/// The record as it must be written, if it does not say all that yet.
pub(crate) fn updated_record(
    namespace: &NamespaceView,
    component: &ComponentView,
) -> Option<Record> {
    let record = component.record()?;
    // This release might not write back all that a later one recorded.
    if record.hop.as_ref().is_some_and(|hop| hop.unknown_task().is_some()) {
        return None;
    }
    let mut spared = BTreeSet::new();
    if component.policy.deletion == DeletionPolicy::Purge {
        for sibling in namespace.components_of(&component.owner.installation) {
            spared.extend(unrecorded_to_spare(component, sibling));
        }
    }
    let deletion_policy = component.policy.own_deletion;
    if spared.is_empty() && record.deletion_policy == deletion_policy {
        return None;
    }
    spared.extend(record.spared.iter().cloned());
    Some(Record { deletion_policy, spared, ..record.clone() })
}

/// A component of the same Installation whose purge would delete what `leaving` keeps, and whose
/// record does not say so yet. Once the record of `leaving` is gone, nothing else would.
pub(crate) fn unwarned_sibling<'a>(
    namespace: &'a NamespaceView,
    leaving: &ComponentView,
) -> Option<&'a ComponentView<'a>> {
    let mut siblings = namespace.components_of(&leaving.owner.installation).iter();
    siblings.find(|it| !unrecorded_to_spare(it, leaving).is_empty())
}

/// The Namespaces and CRDs of `purging` in which the uninstall of `leaving` leaves objects.
fn unrecorded_to_spare(purging: &ComponentView, leaving: &ComponentView) -> Vec<ObjectId> {
    let (Some(record), Some(theirs)) = (purging.record(), leaving.record()) else {
        return Vec::new();
    };
    if purging.policy.deletion != DeletionPolicy::Purge
        || leaving.policy.deletion == DeletionPolicy::Purge
        || !leaving.is_removed()
    {
        return Vec::new();
    }
    let namespace = |record: &Record| ObjectId::of_namespace(&record.placement.namespace);
    let (own_namespace, their_namespace) = (namespace(record), namespace(theirs));
    // Under `Delete` custom resources go, but a Namespace may keep claims that no inventory lists.
    let keeps_custom_resources = leaving.policy.deletion == DeletionPolicy::Orphan;
    let holds_their_objects = |id: &&ObjectId| {
        let mut objects = theirs.inventory.iter().chain(&theirs.kept).chain([&their_namespace]);
        (id.kind.is_namespace() || (id.kind.is_crd() && keeps_custom_resources))
            && (theirs.shared_crds.contains(id)
                || objects.any(|object| is_deleted_with(id, None, object)))
    };
    let own = record.inventory.iter().chain(&record.kept).chain([&own_namespace]);
    own.filter(|id| !record.spared.contains(id)).filter(holds_their_objects).cloned().collect()
}
