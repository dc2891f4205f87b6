//! May a component's object be deleted? [`DeletionEvidence::decide`] answers for every [`RemovalCause`].
//!
//! It goes by records, successful renders and consent. If something that matters could not be read
//! or rendered, the object stays.

use std::{cell::OnceCell, fmt};

use stanchion_api::{
    DeletionPolicy, Risk,
    intent::RemovalAction,
    snapshot::Snapshot,
    state::{Hop, Purpose, Record, Task},
};
use stanchion_model::{GroupKind, Manifest, ObjectId, crd};

use crate::{
    state::{Freshness, InstallationKey},
    view::{Claims, ComponentView, NamespaceView},
};

/// Why an object would be deleted.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RemovalCause {
    /// The component's render no longer has the object.
    Prune,
    /// The component is removed from the spec. Under `Purge`, this is the purge.
    Uninstall,
    /// An immutable field of the object changes.
    Recreate,
    /// The object is a hook, and its delete policy says so.
    HookPolicy,
    /// The object is an unready pod that stops the rollout of a StatefulSet.
    StuckPod { cannot_start: bool },
}

/// Why an object stays for now.
#[derive(Clone)]
pub(crate) enum KeepReason {
    /// The named component is being read or rendered.
    ClaimsPending(String),
    /// The named component cannot be read or rendered.
    ClaimsUnknown(String),
    /// The named component renders the object, and has not applied it yet.
    Claimed(String, ObjectId),
    /// This Installation has not been read.
    Unread(InstallationKey, Freshness),
    /// The cause is not enough for this object.
    NotAllowed,
}

impl KeepReason {
    /// Whether the reason will go away automatically, and soon.
    pub fn is_brief(&self) -> bool {
        matches!(
            self,
            Self::ClaimsPending(_) | Self::Unread(_, Freshness::Reading | Freshness::Current)
        )
    }
}

impl fmt::Display for KeepReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ClaimsPending(name) => {
                write!(f, "waiting to see which objects {name} is to have")
            }
            Self::ClaimsUnknown(name) => write!(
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

type Claimant<'a> = (&'a ComponentView<'a>, Claims<'a>);

/// What is known when one component would delete objects.
pub(crate) struct DeletionEvidence<'a> {
    namespace: &'a NamespaceView<'a>,
    component: &'a ComponentView<'a>,
    claimants: OnceCell<Vec<Claimant<'a>>>,
}

impl<'a> DeletionEvidence<'a> {
    pub fn new(namespace: &'a NamespaceView<'a>, component: &'a ComponentView<'a>) -> Self {
        Self { namespace, component, claimants: OnceCell::new() }
    }

    /// What to do with an object now, or why it stays.
    pub fn decide(&self, id: &ObjectId, cause: RemovalCause) -> Result<RemovalAction, KeepReason> {
        let delete_if = |is_allowed: bool| {
            if is_allowed { Ok(RemovalAction::Delete) } else { Err(KeepReason::NotAllowed) }
        };
        match cause {
            RemovalCause::Recreate => delete_if(self.component.allows(Risk::Recreate)),
            RemovalCause::HookPolicy => delete_if(!id.kind.is_crd()),
            RemovalCause::StuckPod { cannot_start } => {
                delete_if(cannot_start || self.follows_a_failure())
            }
            RemovalCause::Prune if self.predates_rollback(id) => Err(KeepReason::NotAllowed),
            RemovalCause::Prune => self.decide_by_policy(id, DeletionPolicy::Delete),
            RemovalCause::Uninstall => self.decide_by_policy(id, self.component.policy.deletion),
        }
    }

    fn decide_by_policy(
        &self,
        id: &ObjectId,
        policy: DeletionPolicy,
    ) -> Result<RemovalAction, KeepReason> {
        if let Some(reason) = self.missing_evidence(policy) {
            return Err(reason);
        }
        if policy == DeletionPolicy::Orphan && self.component.installation.deleting {
            return Ok(RemovalAction::Orphan);
        }
        let is_handed_over = self.is_handed_over(id)?;
        let is_adopted = self.hop().is_some_and(|hop| hop.taken_over.contains(id));
        Ok(match policy {
            DeletionPolicy::Orphan => RemovalAction::Orphan,
            _ if is_handed_over => RemovalAction::Release,
            DeletionPolicy::Delete if is_adopted || id.kind.holds_data() => RemovalAction::Release,
            DeletionPolicy::Delete => RemovalAction::Delete,
            DeletionPolicy::Purge if id.kind.holds_data() && self.is_used_by_others(id) => {
                RemovalAction::Release
            }
            DeletionPolicy::Purge => RemovalAction::Purge,
        })
    }

    /// Whether another component has an object, or will.
    pub fn is_claimed(&self, id: &ObjectId) -> bool {
        !matches!(self.is_handed_over(id), Ok(false))
    }

    fn hop(&self) -> Option<&'a Hop> {
        self.component.record()?.hop.as_ref()
    }

    fn is_rolling_back(&self) -> bool {
        self.hop().is_some_and(|hop| hop.purpose == Purpose::Rollback)
    }

    /// A rollback prunes only what the failed hop brought.
    fn predates_rollback(&self, id: &ObjectId) -> bool {
        self.is_rolling_back() && self.hop().is_some_and(|hop| hop.leftovers.contains(id))
    }

    fn follows_a_failure(&self) -> bool {
        let healthy = self.component.healthy_revision().map(|revision| revision.snapshot);
        self.is_rolling_back() || self.hop().and_then(|hop| hop.baseline) != healthy
    }

    /// The components that may want an object. The deleting one is among them, since a later hop
    /// of its route may have the object again. A rollback undoes what is requested, so there it is not.
    fn claimants(&self) -> &[Claimant<'a>] {
        self.claimants.get_or_init(|| {
            let itself = (!self.is_rolling_back()).then_some(self.component);
            let all = self.namespace.peers(self.component).chain(itself);
            let all = all.map(|component| (component, Claims::of(component)));
            all.filter(|(_, claims)| !matches!(claims, Claims::Nothing)).collect()
        })
    }

    /// What is not known, and could make any object another component's. A reason that lasts is
    /// named before one that is brief.
    fn missing_evidence(&self, policy: DeletionPolicy) -> Option<KeepReason> {
        let mut unread = Vec::from_iter(self.namespace.unresolved_peers(self.component));
        if policy == DeletionPolicy::Purge {
            unread.extend(self.namespace.unread_on_cluster(self.component));
        }
        let unread = unread.iter().map(|&(key, it)| KeepReason::Unread(key.clone(), it.freshness));

        // `Orphan` is the way out of a blocked uninstall. It waits only for what may be a rename,
        // whose version and ledger would be lost.
        let orphans = policy == DeletionPolicy::Orphan;
        let unrendered = self.claimants().iter().filter_map(|(other, claims)| match claims {
            Claims::Pending => Some(KeepReason::ClaimsPending(self.component.name_for(other))),
            Claims::Unknown if orphans && other.record().is_some() => None,
            Claims::Unknown => Some(KeepReason::ClaimsUnknown(self.component.name_for(other))),
            _ => None,
        });
        let only_brief = orphans && self.component.installation.deleting;
        let reasons = unread.chain(unrendered).filter(|reason| reason.is_brief() || !only_brief);
        reasons.min_by_key(KeepReason::is_brief)
    }

    /// Whether another component has applied an object. One that is yet to apply it is waited for.
    fn is_handed_over(&self, id: &ObjectId) -> Result<bool, KeepReason> {
        let mut is_handed_over = false;
        for (other, claims) in self.claimants() {
            let is_taking_over = other.active_hop().is_some_and(|hop| {
                hop.purpose == Purpose::Advance && hop.taken_over.contains(id) && !hop.is_applied()
            });
            let renders = claims.snapshot().is_some_and(|snapshot| snapshot.renders(id));
            match claims {
                Claims::Applied(_) if renders => is_handed_over = true,
                // Namespaces are shared, and the next component to apply one may label it.
                Claims::Rendered(_) if id.kind.is_namespace() => is_handed_over |= renders,
                _ if is_taking_over || renders => {
                    return Err(KeepReason::Claimed(self.component.name_for(other), id.clone()));
                }
                _ => {}
            }
        }
        Ok(is_handed_over)
    }

    /// Whether purging a Namespace or a CRD would also delete what another component has, will
    /// have, or has left behind.
    fn is_used_by_others(&self, id: &ObjectId) -> bool {
        let component = self.component;
        let defined_kind = match component.observed.snapshots().find_map(|it| it.content.get(id)) {
            Some(manifest) if id.kind.is_crd() => Some(crd::defined_kind(&manifest.unpack())),
            _ => None,
        };
        let goes_along = |object: &ObjectId| is_deleted_with(id, defined_kind.as_ref(), object);
        let is_this_namespace = |namespace: &str| id.kind.is_namespace() && id.name == namespace;

        let uses = |other: &Record| {
            // A component in its last uninstall task does not count. Otherwise two that share a
            // Namespace would each keep it for the other.
            let task = other.hop.as_ref().and_then(Hop::task);
            if id.kind.is_namespace() && task == Some(&Task::RemoveRemaining) {
                return false;
            }
            is_this_namespace(&other.placement.namespace)
                || other.shared_crds.contains(id)
                || other.inventory.iter().chain(&other.kept).any(goes_along)
        };
        let will_use = |(other, claims): &Claimant| {
            let rendered = claims.snapshot().into_iter().flat_map(|snapshot| snapshot.everything());
            let shares =
                |it: &Snapshot| id.kind.is_crd() && it.render.shared_crds.contains(&id.name);
            other.requested().is_some_and(|it| is_this_namespace(&other.placement(it).namespace))
                || claims.snapshot().is_some_and(shares)
                || rendered.map(Manifest::id).any(goes_along)
        };
        is_this_namespace(&component.owner.namespace)
            || component.record().is_some_and(|record| record.spared.contains(id))
            || self.namespace.records_on_cluster(component).any(uses)
            || self.claimants().iter().any(will_use)
    }
}

/// Whether `object` goes when `id` does. `defined_kind` is the kind that a CRD defines, if known.
pub(super) fn is_deleted_with(
    id: &ObjectId,
    defined_kind: Option<&GroupKind>,
    object: &ObjectId,
) -> bool {
    if id.kind.is_namespace() {
        return object == id || object.namespace.as_ref() == Some(&id.name);
    }
    match defined_kind {
        Some(kind) => object.kind == *kind,
        None => id.kind.is_crd() && crd::group_of(&id.name) == Some(&object.kind.group),
    }
}
