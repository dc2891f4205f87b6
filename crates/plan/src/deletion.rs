//! The one place that allows a deletion: [`Evidence::decide`].
//!
//! It goes by records, successful renders and consent. What could not be read or rendered is a
//! doubt, and in doubt the object stays.

use std::{cell::OnceCell, fmt};

use stanchion_api::{
    DeletionPolicy, Risk,
    intent::RemovalAction,
    state::{Hop, Purpose, Record, Task},
};
use stanchion_model::{GroupKind, ObjectId, crd};

use crate::{
    Freshness, InstallationKey,
    claims::{self, Claims},
    member::Member,
    scope::Scope,
    turn::Turn,
};

/// Why an object would be deleted.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cause {
    /// The component's render no longer has it.
    Prune,
    /// The component is no longer listed. Under `Purge`, this is the purge.
    Uninstall,
    /// An immutable field of it changes.
    Recreate,
    /// It is a hook, and its delete policy says so.
    HookPolicy,
    /// It is an unready pod that stops the rollout of a StatefulSet.
    StuckPod { cannot_start: bool },
}

/// Why an object stays for now.
#[derive(Clone)]
pub(crate) enum Hold {
    /// This component is being read or rendered.
    Pending(String),
    /// This component cannot be read or rendered.
    Unknown(String),
    /// This component is to have the object, and has not applied it yet.
    Claimed(String, ObjectId),
    Unread(InstallationKey, Freshness),
    /// This cause does not suffice here.
    NotAllowed,
}

impl Hold {
    /// Whether it will end by itself, and soon.
    pub fn is_brief(&self) -> bool {
        matches!(self, Self::Pending(_) | Self::Unread(_, Freshness::Reading | Freshness::Current))
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pending(name) => write!(f, "waiting to see which objects {name} is to have"),
            Self::Unknown(name) => write!(
                f,
                "{name} cannot be rendered, and may be meant to have some of its objects, as when they are moved in the same edit; fix or remove {name}"
            ),
            Self::Claimed(name, id) => write!(f, "waiting for {name} to take over {id}"),
            Self::Unread(key, _) => write!(
                f,
                "the Installation {key} cannot be read yet, and may use what would be deleted"
            ),
            Self::NotAllowed => f.write_str("it was dropped before the hop that was rolled back"),
        }
    }
}

/// What is known when one component would delete.
pub(crate) struct Evidence<'a> {
    scope: &'a Scope<'a>,
    index: usize,
    me: &'a Member<'a>,
    claimants: OnceCell<Vec<(&'a Member<'a>, Claims<'a>)>>,
}

impl<'a> Evidence<'a> {
    pub fn new(scope: &'a Scope<'a>, index: usize) -> Self {
        Self { scope, index, me: &scope.members[index], claimants: OnceCell::new() }
    }

    /// Also has the other components rendered, as a prune or an uninstall needs.
    pub fn gather(turn: &mut Turn<'a>) -> Self {
        turn.decision.awaits_claims = true;
        Self::new(turn.scope, turn.index)
    }

    /// What becomes of an object now, or why it stays.
    pub fn decide(&self, id: &ObjectId, cause: Cause) -> Result<RemovalAction, Hold> {
        let (me, hop) = (self.me, self.hop());
        let delete_if =
            |allowed: bool| allowed.then_some(RemovalAction::Delete).ok_or(Hold::NotAllowed);
        let policy = match cause {
            Cause::Recreate => return delete_if(me.allows(Risk::Recreate)),
            Cause::HookPolicy => return delete_if(!id.kind.is_crd()),
            Cause::StuckPod { cannot_start } => {
                return delete_if(cannot_start || self.follows_a_failure());
            }
            Cause::Prune
                if self.rolls_back() && hop.is_some_and(|it| it.leftovers.contains(id)) =>
            {
                return Err(Hold::NotAllowed);
            }
            Cause::Prune => DeletionPolicy::Delete,
            Cause::Uninstall => me.policy(),
        };

        if let Some(doubt) = self.doubt(policy) {
            return Err(doubt);
        }
        if policy == DeletionPolicy::Orphan && me.resolved.deleting {
            return Ok(RemovalAction::Orphan);
        }
        let is_taken = self.is_taken(id)?;
        let is_adopted = hop.is_some_and(|hop| hop.taken_over.contains(id));
        Ok(match policy {
            DeletionPolicy::Orphan => RemovalAction::Orphan,
            _ if is_taken => RemovalAction::Release,
            DeletionPolicy::Delete if is_adopted || id.kind.holds_data() => RemovalAction::Release,
            DeletionPolicy::Delete => RemovalAction::Delete,
            DeletionPolicy::Purge if id.kind.holds_data() && self.is_used(id) => {
                RemovalAction::Release
            }
            DeletionPolicy::Purge => RemovalAction::Purge,
        })
    }

    /// Whether another component is to have an object.
    pub fn is_claimed(&self, id: &ObjectId) -> bool {
        !matches!(self.is_taken(id), Ok(false))
    }

    fn hop(&self) -> Option<&'a Hop> {
        self.me.record()?.hop.as_ref()
    }

    fn rolls_back(&self) -> bool {
        self.hop().is_some_and(|hop| hop.purpose == Purpose::Rollback)
    }

    fn follows_a_failure(&self) -> bool {
        let healthy = self.me.record().and_then(|record| record.healthy.as_ref());
        self.rolls_back()
            || self.hop().and_then(|hop| hop.baseline) != healthy.map(|it| it.snapshot)
    }

    /// The component itself is among them, as a later stop of its route may have an object again.
    /// A rollback undoes what is asked for, so there it is not.
    fn claimants(&self) -> &[(&'a Member<'a>, Claims<'a>)] {
        self.claimants.get_or_init(|| {
            let own = (!self.rolls_back()).then(|| (self.me, Claims::of(self.me)));
            let all = claims::of_peers(self.scope, self.index).chain(own);
            all.filter(|(_, claims)| !matches!(claims, Claims::Nothing)).collect()
        })
    }

    /// What is not known, and could make any of the objects another component's. A doubt that lasts
    /// is named before one that is brief.
    fn doubt(&self, policy: DeletionPolicy) -> Option<Hold> {
        let me = self.me;
        let unread = self.scope.unread_beside(me);
        let purges = policy == DeletionPolicy::Purge;
        let neighbour = purges.then(|| self.scope.unread_neighbour(me)).flatten();
        let unread =
            unread.chain(neighbour).map(|(key, it)| Hold::Unread(key.clone(), it.freshness));

        // `Orphan` is the way out of a blocked uninstall. It waits only where it may be a rename,
        // whose version and ledger would be lost.
        let orphans = policy == DeletionPolicy::Orphan;
        let claimants = self.claimants().iter().filter_map(|(other, claims)| {
            let name = || me.owner.name_for(&other.owner);
            match claims {
                Claims::Pending => Some(Hold::Pending(name())),
                Claims::Unknown if orphans && other.record().is_some() => None,
                Claims::Unknown => Some(Hold::Unknown(name())),
                _ => None,
            }
        });
        let counts = |hold: &Hold| hold.is_brief() || !(orphans && me.resolved.deleting);
        unread.chain(claimants).filter(counts).min_by_key(Hold::is_brief)
    }

    /// Whether another component has applied an object. One that is yet to is waited for.
    fn is_taken(&self, id: &ObjectId) -> Result<bool, Hold> {
        let mut is_taken = false;
        for (other, claims) in self.claimants() {
            let is_taking = other.active_hop().is_some_and(|hop| {
                hop.purpose == Purpose::Advance && hop.taken_over.contains(id) && !hop.is_applied()
            });
            match claims {
                Claims::Applied(snapshot) if snapshot.renders(id) => is_taken = true,
                // Namespaces are shared, and whoever comes next may mark one.
                Claims::RenderResult(snapshot) if id.kind.is_namespace() => {
                    is_taken |= snapshot.renders(id)
                }
                _ if is_taking
                    || claims.snapshot().is_some_and(|snapshot| snapshot.renders(id)) =>
                {
                    return Err(Hold::Claimed(self.me.owner.name_for(&other.owner), id.clone()));
                }
                _ => {}
            }
        }
        Ok(is_taken)
    }

    /// Whether purging a Namespace or a CRD would take along what another component has, or is to have.
    fn is_used(&self, id: &ObjectId) -> bool {
        let me = self.me;
        let definition = me.seen.snapshots().find_map(|stored| stored.content.get(id));
        let defined = definition.filter(|_| id.kind.is_crd());
        let defined = defined.map(|manifest| crd::defined_kind(&manifest.unpack()));
        let holds = |object: &ObjectId| contains(id, defined.as_ref(), object);
        let is_named = |namespace: &str| id.kind.is_namespace() && id.name == namespace;

        let has = |other: &Record| {
            // Otherwise two that leave a namespace together would each keep it for the other.
            let vacates =
                other.hop.as_ref().is_some_and(|hop| hop.task() == Some(&Task::RemoveRemaining));
            !(vacates && id.kind.is_namespace())
                && (is_named(&other.placement.namespace)
                    || other.inventory.iter().chain(&other.kept).any(holds))
        };
        let is_to_have = |(other, claims): &(&Member, Claims)| {
            let rendered = claims.snapshot().into_iter().flat_map(|snapshot| snapshot.everything());
            other.asked().is_some_and(|asked| is_named(&other.placement(asked).namespace))
                || rendered.map(|manifest| manifest.id()).any(holds)
        };
        is_named(&me.owner.namespace)
            || self.scope.neighbours(me).any(has)
            || self.claimants().iter().any(is_to_have)
    }
}

/// Whether `object` goes when `id` does. `defined` is the kind that a CRD defines, if that is known.
fn contains(id: &ObjectId, defined: Option<&GroupKind>, object: &ObjectId) -> bool {
    match defined {
        _ if id.kind.is_namespace() => object == id || object.namespace.as_ref() == Some(&id.name),
        Some(kind) => object.kind == *kind,
        None => id.kind.is_crd() && crd::group_of(&id.name) == Some(&object.kind.group),
    }
}
