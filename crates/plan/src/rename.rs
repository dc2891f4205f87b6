//! A component that is listed under a new name, or in another Installation, keeps its record: its
//! version, ledger, backups and inventory follow its objects.
//!
//! The new component stores a copy of the record that names its predecessor. The old one then
//! retires the original, and the new one drops that name. No object is touched before the new
//! component's first hop has passed its gates, and starts by marking them.

mod pairing;

use std::sync::Arc;

use stanchion_api::{
    Phase, Reason,
    meta::Owner,
    snapshot::Snapshot,
    state::{Record, Revision},
};
use stanchion_model::{Digest, ObjectId};

pub(crate) use self::pairing::{Rename, find};
use crate::{
    ComponentReport, EventReason, InstallationKey, Step, StoredSnapshot,
    claims::{self, Claims},
    member::Member,
    turn::Turn,
};

/// A component's part in a rename.
pub(crate) enum Role<'a> {
    /// Its record is to be copied to this component.
    Giving(&'a Member<'a>),
    Taking(&'a Member<'a>),
    /// It would be a rename, but for this.
    Unclear(&'a str),
    /// Its record has been copied to this component, or is being.
    Copied(&'a Member<'a>),
    /// Its record is a copy of this component's.
    Copy(&'a Owner),
}

pub(crate) fn role<'a>(turn: &Turn<'a>) -> Option<Role<'a>> {
    let Turn { scope, index, me, .. } = *turn;
    if let Some(predecessor) = me.record().and_then(|record| record.predecessor.as_ref()) {
        return Some(Role::Copy(predecessor));
    }
    if let Some((_, heir)) = scope.heirs.iter().find(|(from, _)| **from == me.owner) {
        return Some(Role::Copied(&scope.members[*heir]));
    }
    let rename = scope.renames.iter().find(|rename| rename.old == index || rename.new == index)?;
    Some(match &rename.unclear {
        Some(why) => Role::Unclear(why),
        None if rename.old == index => Role::Giving(&scope.members[rename.new]),
        None => Role::Taking(&scope.members[rename.old]),
    })
}

pub(crate) fn carry_on(turn: &mut Turn, role: Role) -> Option<ComponentReport> {
    let me = turn.me;
    let (phase, message) = match role {
        Role::Giving(new) => {
            me.record()?.snapshots_in_use().for_each(|digest| _ = turn.snapshot(digest));
            (Phase::Pending, format!("handing over to {}", me.owner.name_for(&new.owner)))
        }
        Role::Taking(old) => {
            inherit(turn, old);
            (Phase::Pending, format!("taking over from {}", me.owner.name_for(&old.owner)))
        }
        Role::Unclear(why) if me.is_leaving() => {
            return Some(ComponentReport::unready(
                Phase::Uninstalling,
                Reason::DeletionBlocked,
                why,
            ));
        }
        Role::Unclear(why) => {
            return Some(ComponentReport::unready(Phase::Failed, Reason::InvalidSpec, why));
        }
        Role::Copied(new) => {
            if me.record().is_some() && new.record().is_some() {
                turn.offer(Step::DeleteRecord, Vec::new());
            }
            return None;
        }
        Role::Copy(old) => {
            let is_retired =
                turn.scope.world.get(&InstallationKey::from(old)).is_none_or(|subject| {
                    let seen = subject.components.get(&old.component);
                    subject.is_recalled() && seen.is_none_or(|seen| seen.record().is_none())
                });
            if is_retired {
                turn.commit(Record { predecessor: None, ..me.record()?.clone() }, None, Vec::new());
            }
            (Phase::Pending, format!("taking over from {}", me.owner.name_for(old)))
        }
    };
    Some(ComponentReport::unready(phase, Reason::Progressing, message))
}

/// The recipe of a revision that was rendered with a predecessor's namespace or release name.
pub(crate) fn of_another_placement() -> Digest {
    Digest::of("another placement")
}

fn inherit(turn: &mut Turn, old: &Member) -> Option<()> {
    let (me, original) = (turn.me, old.record()?);
    let is_copied = turn.scope.heirs.iter().any(|(from, _)| **from == old.owner);
    let is_busy = old.active_hop().is_some() || old.seen.step.is_some();
    // Another new component may turn out to match better, or to take a part of the objects.
    let has_rival = claims::is_a_new_peer_pending(turn.scope, turn.index);
    if is_copied || is_busy || has_rival || original.predecessor.is_some() || !turn.is_free() {
        return None;
    }
    let loaded = original.snapshots_in_use().map(|digest| old.seen.snapshots.get(&digest));
    let loaded: Vec<&StoredSnapshot> = loaded.collect::<Option<_>>()?;
    let mut save: Vec<StoredSnapshot> = Vec::new();
    let mut remark = |digest: &mut Digest| {
        if let Some(stored) = loaded.iter().find(|stored| stored.digest == *digest) {
            let copy = StoredSnapshot::from(Snapshot::for_owner(&stored.content, &me.owner));
            *digest = copy.digest;
            save.retain(|saved| saved.digest != copy.digest);
            save.push(copy);
        }
    };

    let mut record = original.clone();
    let placement = &me.asked()?.placement;
    let healthy = original.healthy.as_ref().and_then(|it| old.seen.snapshots.get(&it.snapshot));
    let is_same = |(old, new): (&StoredSnapshot, &Snapshot)| {
        old.content.for_owner(&me.owner).render == new.render
    };
    let moves = record.placement != *placement
        && !healthy.zip(Claims::of(me).snapshot()).is_some_and(is_same);
    let mut carry = |revision: &mut Revision| {
        remark(&mut revision.snapshot);
        // The recipe does not cover the placement, which shapes the render too.
        if moves {
            revision.render_digest = of_another_placement();
        }
    };
    record
        .healthy
        .iter_mut()
        .chain(record.hop.iter_mut().map(|hop| &mut hop.to))
        .for_each(&mut carry);
    if let Some(hop) = &mut record.hop {
        let undone = hop.undoes.iter_mut().map(|failed| &mut failed.snapshot);
        hop.baseline.iter_mut().chain(undone).for_each(remark);
    }
    record.placement = placement.clone();
    record.plan_start = None;
    record.predecessor = Some(old.owner.clone());
    record.former_names.insert(old.owner.clone());

    let message =
        format!("it was {}, and keeps its version and ledger", me.owner.name_for(&old.owner));
    let step = Step::CopyRecord { from: old.owner.clone(), record: Arc::new(record), save };
    turn.offer(step, vec![EventReason::Renamed.with(message)]);
    Some(())
}

/// Gives the objects of a renamed component its own mark.
pub(crate) fn relabel(turn: &mut Turn, record: &Record) {
    let namespace = ObjectId::of_namespace(&record.placement.namespace);
    let ids = record.inventory.union(&record.kept).filter(|id| **id != namespace);
    let ids = ids.cloned().chain([namespace.clone()]).collect();
    let mut record = record.clone();
    let former = std::mem::take(&mut record.former_names);
    turn.offer(Step::Relabel { former, ids, record: Arc::new(record) }, Vec::new());
}
