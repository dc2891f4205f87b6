//! A component that gets a new name, or moves to another Installation, keeps its record: its
//! version, ledger, backups and inventory follow its objects.
//!
//! 1. The new component stores a copy of the record, which names the old one as its predecessor.
//! 2. The old component deletes the original.
//! 3. The new component clears `predecessor`.
//! 4. Its first hop, once past the gates, relabels the objects. None is touched before that.

use std::sync::Arc;

use stanchion_api::{Phase, Reason, meta::Owner, snapshot::Snapshot, state::Record};
use stanchion_model::{Digest, ObjectId};

use super::planner::ComponentPlanner;
use crate::{
    decision::ComponentReport,
    event::EventReason,
    spec::render_digest_of_another_placement,
    state::InstallationKey,
    step::{Step, StoredSnapshot},
    view::{Claims, ComponentView, NamespaceView},
};

/// A component's part in a rename. Each variant names the other component.
pub(super) enum RenameRole<'a> {
    /// The old name, before step 1.
    CopyFrom(&'a ComponentView<'a>),
    /// The new name, before step 1.
    CopyTo(&'a ComponentView<'a>),
    /// The old name, during or after step 1.
    Original(&'a ComponentView<'a>),
    /// The new name, after step 1.
    Copy(&'a Owner),
    /// Either name, until the user has decided this.
    Ambiguous(&'a str),
}

impl<'a> RenameRole<'a> {
    pub fn of(namespace: &'a NamespaceView<'a>, component: &'a ComponentView<'a>) -> Option<Self> {
        if let Some(Record { predecessor: Some(predecessor), .. }) = component.record() {
            return Some(Self::Copy(predecessor));
        }
        if let Some(new) = namespace.copied_to(component) {
            return Some(Self::Original(new));
        }
        let index = component.index;
        let rename = namespace.renames.iter().find(|it| it.old == index || it.new == index)?;
        // The old component stops its hop first.
        if component.active_hop().is_some() {
            return None;
        }
        match &rename.ambiguity {
            // A failed hook is deleted however long the user takes.
            Some(_) if component.record().is_some_and(|it| it.hook_to_delete().is_some()) => None,
            Some(why) => Some(Self::Ambiguous(why)),
            None if rename.old == index => Some(Self::CopyFrom(&namespace.components[rename.new])),
            None => Some(Self::CopyTo(&namespace.components[rename.old])),
        }
    }
}

pub(super) fn reconcile(
    planner: &mut ComponentPlanner,
    role: RenameRole,
) -> Option<ComponentReport> {
    let component = planner.component;
    let message = match role {
        RenameRole::CopyFrom(new) => {
            for digest in component.record()?.snapshots_in_use() {
                planner.load_snapshot(digest);
            }
            format!("handing over to {}", component.name_for(new))
        }
        RenameRole::CopyTo(old) => {
            if let Some(step) = copy_record(planner, old) {
                let message =
                    format!("it was {}, and keeps its version and ledger", component.name_for(old));
                planner.request_with(step, vec![EventReason::Renamed.with(message)]);
            }
            format!("taking over from {}", component.name_for(old))
        }
        RenameRole::Original(new) => {
            if component.record().is_some() && new.record().is_some() {
                planner.request(Step::DeleteRecord);
            }
            return None;
        }
        RenameRole::Copy(old) => {
            if is_record_deleted(planner.namespace, old) {
                planner.commit(Record { predecessor: None, ..component.record()?.clone() });
            }
            format!("taking over from {}", component.owner.name_for(old))
        }
        RenameRole::Ambiguous(why) if component.is_removed() => {
            return Some(ComponentReport::unready(
                Phase::Uninstalling,
                Reason::DeletionBlocked,
                why,
            ));
        }
        RenameRole::Ambiguous(why) => {
            return Some(ComponentReport::unready(Phase::Failed, Reason::InvalidSpec, why));
        }
    };
    Some(ComponentReport::progressing(Phase::Pending, message))
}

fn is_record_deleted(namespace: &NamespaceView, owner: &Owner) -> bool {
    namespace.world.get(&InstallationKey::from(owner)).is_none_or(|installation| {
        let observed = installation.components.get(&owner.component);
        installation.has_read_all_records() && observed.is_none_or(|it| it.record().is_none())
    })
}

/// Step 1; `None` while it must wait.
fn copy_record(planner: &ComponentPlanner, old: &ComponentView) -> Option<Step> {
    let ComponentPlanner { namespace, component, .. } = *planner;
    let original = old.record()?;
    let is_old_at_rest = old.active_hop().is_none()
        && old.observed.step.is_none()
        && original.predecessor.is_none()
        && namespace.copied_to(old).is_none();
    // Another new component may turn out to match better, or to take a part of the objects.
    if !is_old_at_rest || planner.is_busy() || namespace.is_a_new_peer_pending(component) {
        return None;
    }
    let snapshots = &old.observed.snapshots;
    if !original.snapshots_in_use().all(|digest| snapshots.contains_key(&digest)) {
        return None;
    }

    let mut record = original.clone();
    record.placement = component.requested()?.placement.clone();
    record.plan_start = None;
    record.predecessor = Some(old.owner.clone());
    record.former_names.insert(old.owner.clone());

    // The render digest does not cover the placement, which shapes the render too.
    if record.placement != original.placement && !renders_the_same(old, component) {
        for revision in record.healthy.iter_mut().chain(record.hop.as_mut().map(|it| &mut it.to)) {
            revision.render_digest = render_digest_of_another_placement();
        }
    }

    // The snapshots have the owner's name in each object's labels.
    let mut save: Vec<StoredSnapshot> = Vec::new();
    for digest in snapshot_digests_mut(&mut record) {
        let copy =
            StoredSnapshot::from(Snapshot::for_owner(&snapshots[digest].content, &component.owner));
        *digest = copy.digest;
        save.retain(|saved| saved.digest != copy.digest);
        save.push(copy);
    }
    Some(Step::CopyRecord { from: old.owner.clone(), record: Arc::new(record), save })
}

fn renders_the_same(old: &ComponentView, new: &ComponentView) -> bool {
    let healthy = old.healthy_revision().and_then(|it| old.observed.snapshots.get(&it.snapshot));
    match (healthy, Claims::of(new).snapshot()) {
        (Some(before), Some(after)) => before.content.for_owner(&new.owner).render == after.render,
        _ => false,
    }
}

/// The fields that [`Record::snapshots_in_use`] reads.
fn snapshot_digests_mut(record: &mut Record) -> Vec<&mut Digest> {
    let mut digests = Vec::from_iter(record.healthy.as_mut().map(|it| &mut it.snapshot));
    if let Some(hop) = &mut record.hop {
        digests.push(&mut hop.to.snapshot);
        digests.extend(&mut hop.baseline);
        digests.extend(hop.undoes.as_mut().map(|failed| &mut failed.snapshot));
    }
    digests
}

/// Step 4.
pub(super) fn relabel(planner: &mut ComponentPlanner, record: &Record) {
    let namespace = ObjectId::of_namespace(&record.placement.namespace);
    let ids = record.inventory.union(&record.kept).filter(|id| **id != namespace);
    let ids = ids.cloned().chain([namespace.clone()]).collect();
    let mut record = record.clone();
    let former = std::mem::take(&mut record.former_names);
    planner.request(Step::Relabel { former, ids, record: Arc::new(record) });
}
