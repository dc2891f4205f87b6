//! The objects that a component will have once it is in sync: its claims.
//!
//! Another component of the same namespace and cluster deletes no object that is claimed, and may
//! take over one that no longer is.

use stanchion_api::{snapshot::Snapshot, state::Purpose};
use stanchion_model::Digest;

use super::component::ComponentView;
use crate::state::Freshness;

#[derive(Clone, Copy)]
pub(crate) enum Claims<'a> {
    /// The component is removed from the spec.
    Nothing,
    /// What is requested has been applied.
    Applied(&'a Snapshot),
    /// What is requested has been rendered, and is yet to be applied.
    Rendered(&'a Snapshot),
    /// The component is being read or rendered.
    Pending,
    /// The component cannot be read or rendered.
    Unknown,
}

impl<'a> Claims<'a> {
    pub fn of(component: &ComponentView<'a>) -> Self {
        match component.freshness {
            Freshness::Reading => return Self::Pending,
            Freshness::Unreadable => return Self::Unknown,
            Freshness::Current if component.is_removed() => return Self::Nothing,
            Freshness::Current => {}
        }
        let Some(requested) = component.requested() else { return Self::Unknown };
        let unread = if component.cannot_read_state() { Self::Unknown } else { Self::Pending };
        if !component.observed.record_is_fresh {
            return unread;
        }
        if let Some((digest, is_applied)) = stored_claims(component) {
            return match component.observed.snapshots.get(&digest) {
                Some(snapshot) if is_applied => Self::Applied(&snapshot.content),
                Some(snapshot) => Self::Rendered(&snapshot.content),
                None => unread,
            };
        }

        let mut renders = component.observed.preparations.iter().filter(|preparation| {
            preparation.key.stage.renders()
                && preparation.key.retry_digest == Some(requested.retry_digest)
                && preparation.key.version == requested.version
        });
        match renders.clone().find_map(|preparation| preparation.rendered.as_ref()) {
            Some(rendered) => Self::Rendered(&rendered.snapshot.content),
            None if renders.any(|preparation| preparation.retry.is_some()) => Self::Unknown,
            None => Self::Pending,
        }
    }

    pub fn snapshot(self) -> Option<&'a Snapshot> {
        match self {
            Self::Applied(snapshot) | Self::Rendered(snapshot) => Some(snapshot),
            Self::Nothing | Self::Pending | Self::Unknown => None,
        }
    }
}

/// The stored snapshot of what is requested, if there is one, and whether it has been applied.
pub(crate) fn stored_claims(component: &ComponentView) -> Option<(Digest, bool)> {
    let record = component.record().filter(|record| record.cluster == component.cluster())?;
    let Some(hop) = &record.hop else {
        let healthy = record.healthy.as_ref().filter(|healthy| component.requests(healthy))?;
        return Some((healthy.snapshot, true));
    };
    if hop.purpose == Purpose::Uninstall || !component.requests(&hop.to) || hop.renders_again() {
        return None;
    }
    Some((hop.to.snapshot, hop.purpose == Purpose::DeferredPrune || hop.is_applied()))
}
