//! Refuses a CRD that stops serving an API version at which another component holds an object.

use stanchion_api::{Fault, Reason, Risk, snapshot::Snapshot};
use stanchion_model::{Manifest, crd};

use super::Leg;
use crate::{
    claims::{self, Claims},
    turn::Turn,
};

/// Says whether the hop may go on; `false` while that waits on another component's render.
pub(super) fn check(turn: &mut Turn, leg: &Leg, snapshot: &Snapshot) -> Result<bool, Fault> {
    let me = turn.me;
    if me.allows(Risk::UnsafeCrdChange) {
        return Ok(true);
    }
    let changed = snapshot.changed_from(leg.baseline.map(|old| &*old.content));
    for definition in changed.filter(|id| id.kind.is_crd()).filter_map(|id| snapshot.get(id)) {
        let group = crd::group_of(&definition.id().name).unwrap_or_default();
        for (other, claims) in claims::of_peers(turn.scope, turn.index) {
            let Some(record) = other.record().filter(|_| !other.is_leaving()) else { continue };
            if !record.inventory.iter().any(|id| id.kind.group == group) {
                continue;
            }
            let running = record.running_snapshot().and_then(|it| other.seen.snapshots.get(&it));
            let Some(running) = running else { continue };
            let Some(object) = unserved(definition, &running.content) else { continue };
            turn.decision.awaits_claims = true;
            match claims {
                Claims::Pending => return Ok(false),
                // It moves to a version that stays, though perhaps only after this hop.
                Claims::RenderResult(next) if unserved(definition, next).is_none() => continue,
                _ => {}
            }
            let name = me.owner.name_for(&other.owner);
            return Err(Reason::PreflightFailed.persistent(format!(
                "{} stops serving {}, at which {name} has {}; first move {name} to a version that stays, or add allow: [{{action: UnsafeCrdChange, version: {}}}]",
                leg.version,
                object.api_version(),
                object.id(),
                leg.desired.version
            )));
        }
    }
    Ok(true)
}

/// An object of a render that the CRD defines, at a version that it does not serve.
fn unserved<'a>(definition: &Manifest, render: &'a Snapshot) -> Option<&'a Manifest> {
    let definition = definition.unpack();
    let (kind, served) = (crd::defined_kind(&definition), crd::served_versions(&definition));
    render.objects().iter().find(|object| {
        let version = object.api_version().rsplit('/').next().unwrap_or_default();
        object.id().kind == kind && !served.contains(&version)
    })
}
