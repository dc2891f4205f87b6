//! Refuses a render that drops all or most of a component's objects, which is likely a mistake.

use stanchion_api::{CrdPolicy, Fault, Reason, Risk};
use stanchion_model::{Manifest, enumerate};

use super::check::PreflightCheck;
use crate::view::Claims;

/// Says whether the hop may go on; `false` while that waits for another component's render.
pub(super) fn check(check: &mut PreflightCheck) -> Result<bool, Fault> {
    let PreflightCheck { namespace, component, next, snapshot, .. } = *check;
    let Some(healthy) = next.healthy else { return Ok(true) };
    let mut before = Vec::from_iter(healthy.content.objects().iter().map(Manifest::id));
    if snapshot.inputs.crds != CrdPolicy::Upgrade {
        before.retain(|id| !healthy.content.is_chart_crd(id));
    }
    let is_mass_prune = |dropped: usize| {
        dropped == before.len() || (before.len() >= 10 && dropped * 2 > before.len())
    };

    let mut dropped = before.clone();
    dropped.retain(|id| snapshot.get(id).is_none());
    if dropped.is_empty() || !is_mass_prune(dropped.len()) || component.allows(Risk::MassPrune) {
        return Ok(true);
    }

    // Objects that move to another component are not deleted, and do not count.
    for peer in namespace.peers(component) {
        let claims = check.claims_of(peer);
        if matches!(claims, Claims::Pending) {
            return Ok(false);
        }
        dropped.retain(|id| claims.snapshot().is_none_or(|theirs| theirs.get(id).is_none()));
    }
    if !is_mass_prune(dropped.len()) {
        return Ok(true);
    }
    Err(Reason::PreflightFailed.terminal(format!(
        "{} drops {} of its {} objects ({}); to go ahead, add allow: [{{action: MassPrune, version: {}}}]",
        next.version,
        dropped.len(),
        before.len(),
        enumerate(&dropped),
        next.desired.version
    )))
}
