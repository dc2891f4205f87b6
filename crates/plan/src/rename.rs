//! A component that is listed under a new name, or in another Installation, keeps its record: its
//! version, ledger, backups and inventory follow its objects.
//!
//! The new component stores a copy of the record that names its predecessor. The old one then
//! retires the original, and the new one drops that name. No object is touched before the new
//! component's first hop has passed its gates, and starts by marking them.

use std::sync::Arc;

use stanchion_api::{
    DeletionPolicy, Phase, Reason,
    mark::Owner,
    snapshot::Snapshot,
    state::{Record, Revision},
};
use stanchion_model::{Digest, ObjectId};

use crate::{
    Currency, Key, Notice, Report, Step, Stored, claims::Claims, member::Member, turn::Turn,
};

/// Two members, by index.
#[derive(Clone, Copy)]
pub(crate) struct Rename {
    pub old: usize,
    pub new: usize,
}

/// Pairs components that are no longer listed with new ones that render their objects.
pub(crate) fn find(members: &[Member]) -> Vec<Rename> {
    let is_free = |member: &Member| {
        member.currency == Currency::Current
            && member.seen.recalled
            && !member.is_suspended()
            && !member.is_operator()
    };
    let free = || members.iter().enumerate().filter(|(_, member)| is_free(member));
    let mut renames: Vec<Rename> = Vec::new();
    for (old, leaving) in free().filter(|(_, member)| member.is_leaving()) {
        let fresh = free().filter(|(new, member)| {
            member.record().is_none() && renames.iter().all(|rename| rename.new != *new)
        });
        let matches = fresh.filter_map(|(new, member)| Some((overlap(leaving, member)?, new)));
        renames.extend(matches.max().map(|(_, new)| Rename { old, new }));
    }
    renames
}

/// How well `new` matches `old`, if it is the same software: it has some of its objects and the
/// same Bundle, or else most of its objects.
fn overlap(old: &Member, new: &Member) -> Option<(bool, usize)> {
    let record = old.record().filter(|record| record.cluster == new.declared.target.uid)?;
    let (asked, snapshot) = (new.asked()?, Claims::of(new).snapshot()?);
    let own = record.inventory.iter().filter(|id| !id.kind.is_namespace() && !id.kind.is_job());
    let (all, shared) = (own.clone().count(), own.filter(|id| snapshot.has(id)).count());
    let same_bundle = old.bundle_name().is_some() && old.bundle_name() == new.bundle_name();
    let is_same = match old.policy() {
        // An upgrade would prune what `Orphan` is to leave.
        DeletionPolicy::Orphan => {
            shared == all || same_bundle && asked.placement.namespace == record.placement.namespace
        }
        DeletionPolicy::Delete | DeletionPolicy::Purge => same_bundle || shared * 2 > all,
    };
    (shared > 0 && is_same).then_some((same_bundle, shared))
}

/// A component's part in a rename.
pub(crate) enum Role<'a> {
    /// Its record is to be copied to this component.
    Giving(&'a Member<'a>),
    Taking(&'a Member<'a>),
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
    scope.renames.iter().find_map(|&Rename { old, new }| {
        if index == old {
            Some(Role::Giving(&scope.members[new]))
        } else {
            (index == new).then(|| Role::Taking(&scope.members[old]))
        }
    })
}

pub(crate) fn carry_on(turn: &mut Turn, role: Role) -> Option<Report> {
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
        Role::Copied(new) => {
            if me.record().is_some() && new.record().is_some() {
                turn.offer(Step::Forget, Vec::new());
            }
            return None;
        }
        Role::Copy(old) => {
            let is_retired = turn.scope.world.get(&Key::from(old)).is_none_or(|subject| {
                let seen = subject.components.get(&old.component);
                subject.is_recalled() && seen.is_none_or(|seen| seen.record().is_none())
            });
            if is_retired {
                turn.commit(Record { predecessor: None, ..me.record()?.clone() }, None, Vec::new());
            }
            (Phase::Pending, format!("taking over from {}", me.owner.name_for(old)))
        }
    };
    Some(Report::unready(phase, Reason::Progressing, message))
}

fn inherit(turn: &mut Turn, old: &Member) -> Option<()> {
    let (me, original) = (turn.me, old.record()?);
    let is_copied = turn.scope.heirs.iter().any(|(from, _)| **from == old.owner);
    let is_busy = old.active_hop().is_some() || old.seen.step.is_some();
    if is_copied || is_busy || original.predecessor.is_some() || !turn.is_free() {
        return None;
    }
    let loaded = original.snapshots_in_use().map(|digest| old.seen.snapshots.get(&digest));
    let loaded: Vec<&Stored> = loaded.collect::<Option<_>>()?;
    let mut save: Vec<Stored> = Vec::new();
    let mut remark = |digest: &mut Digest| {
        if let Some(stored) = loaded.iter().find(|stored| stored.digest == *digest) {
            let copy = Stored::from(Snapshot::for_owner(&stored.content, &me.owner));
            *digest = copy.digest;
            save.retain(|saved| saved.digest != copy.digest);
            save.push(copy);
        }
    };

    let mut record = original.clone();
    let placement = &me.asked()?.placement;
    let moves = record.placement != *placement;
    let mut carry = |revision: &mut Revision| {
        remark(&mut revision.snapshot);
        // The recipe does not cover the placement, which shapes the render too.
        if moves {
            revision.recipe = Digest::of("");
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
    record.departure = None;
    record.predecessor = Some(old.owner.clone());
    record.former_names.insert(old.owner.clone());

    let message =
        format!("it was {}, and keeps its version and ledger", me.owner.name_for(&old.owner));
    let step = Step::Inherit { from: old.owner.clone(), record: Arc::new(record), save };
    turn.offer(step, vec![Notice::new("Renamed", message)]);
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
