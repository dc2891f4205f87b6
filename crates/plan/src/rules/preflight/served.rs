//! Refuses a CRD that stops serving an API version at which another component has an object.

use stanchion_api::{Fault, Reason, Risk, snapshot::Snapshot};
use stanchion_model::{Manifest, crd};

use super::check::PreflightCheck;
use crate::view::{Claims, ComponentView};

/// Says whether the hop may go on; `false` while that waits for another component's render.
pub(super) fn check(check: &mut PreflightCheck) -> Result<bool, Fault> {
    let PreflightCheck { namespace, component, next, snapshot, .. } = *check;
    if component.allows(Risk::UnsafeCrdChange) {
        return Ok(true);
    }
    let changed = snapshot.changed_from(next.baseline.map(|old| &*old.content));
    for definition in changed.filter(|id| id.kind.is_crd()).filter_map(|id| snapshot.get(id)) {
        for peer in namespace.peers(component).filter(|peer| !peer.is_removed()) {
            let Some(object) = running_unserved(definition, peer) else { continue };
            match check.claims_of(peer) {
                Claims::Pending => return Ok(false),
                // The peer moves to a version that stays, though perhaps only after this hop.
                Claims::Rendered(theirs) if unserved(definition, theirs).is_none() => continue,
                _ => {}
            }
            let name = component.name_for(peer);
            return Err(Reason::PreflightFailed.persistent(format!(
                "{} stops serving {}, at which {name} has {}; first move {name} to a version that stays, or add allow: [{{action: UnsafeCrdChange, version: {}}}]",
                next.version,
                object.api_version(),
                object.id(),
                next.desired.version
            )));
        }
    }
    Ok(true)
}

fn running_unserved<'a>(definition: &Manifest, peer: &ComponentView<'a>) -> Option<&'a Manifest> {
    let record = peer.record()?;
    // The inventory rules most peers out, with no need to unpack the CRD.
    let group = crd::group_of(&definition.id().name).unwrap_or_default();
    if !record.inventory.iter().any(|id| id.kind.group == group) {
        return None;
    }
    unserved(definition, &peer.observed.snapshots.get(&record.running_snapshot()?)?.content)
}

/// An object of a render that the CRD defines, at a version that the CRD does not serve.
fn unserved<'a>(definition: &Manifest, render: &'a Snapshot) -> Option<&'a Manifest> {
    let definition = definition.unpack();
    let (kind, served) = (crd::defined_kind(&definition), crd::served_versions(&definition));
    render.objects().iter().find(|object| {
        let version = object.api_version().rsplit('/').next().unwrap_or_default();
        object.id().kind == kind && !served.contains(&version)
    })
}
