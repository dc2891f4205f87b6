//! Detects drift by field ownership, since counters also move when nothing has changed.
//!
//! Whoever changes or removes a field takes it out of our `managedFields` entry. So a field that is
//! still ours is as we applied it, whatever the server made of its value, and only the others need
//! their values compared. That needs no memory of earlier applies, so it survives a restart.

mod added;
mod changed;
pub(crate) mod fields;

use serde_json::{Value, json};
use stanchion_api::{meta::FIELD_MANAGER, observation::Drift};
use stanchion_model::{Object, values};

use self::fields::FieldsEntry;

/// Managers that install whole objects, and whose fields become ours when we adopt one.
const INSTALLERS: [&str; 6] = [
    "helm",
    "clusterctl",
    "kubectl",
    "kubectl-client-side-apply",
    "kubectl-create",
    "before-first-apply",
];

pub(crate) struct DriftComparison {
    /// What to apply: the render, less the changes that are to be ignored.
    pub body: Object,
    pub drift: Option<Drift>,
    /// The `managedFields` to write first, so that the apply removes what must go.
    pub managed_fields: Option<Value>,
}

pub(crate) fn compare(
    desired: &Object,
    live: &Object,
    ignore: &[String],
    adopt: bool,
) -> DriftComparison {
    let mut body = desired.clone();
    let mut drift = Drift::default();
    changed::find(body.json_mut(), live, ignore, &mut drift);

    let mut taken = json!({});
    let mut remaining = Vec::new();
    for entry in fields::entries(live).filter(|entry| !entry.is_ours()) {
        let mut kept = entry.fields().clone();
        // Our own patches only prepare an apply, and must not keep fields alive after it.
        if entry.is_main()
            && (entry.manager() == FIELD_MANAGER
                || (adopt && INSTALLERS.contains(&entry.manager())))
        {
            values::merge(&mut taken, std::mem::replace(&mut kept, json!({})));
        } else if let Some(finder) = added::AddedFieldFinder::of(entry, desired, ignore) {
            let before = drift.paths.len();
            values::merge(
                &mut taken,
                finder.take(&mut kept, desired.json(), live.json(), &mut drift.paths),
            );
            if drift.paths.len() > before {
                drift.managers.push(entry.manager().to_owned());
            }
        }
        if !fields::is_empty(&kept) {
            remaining.push(entry.with(kept));
        }
    }
    let mut managed_fields = None;
    if !fields::is_empty(&taken) {
        remaining.push(match fields::entries(live).find(|entry| entry.is_ours()) {
            Some(ours) => {
                values::merge(&mut taken, ours.fields().clone());
                ours.with(taken)
            }
            None => FieldsEntry::ours(live.api_version(), taken),
        });
        managed_fields = Some(Value::Array(remaining));
    }
    // A replaced list item is both missing and added.
    let mut named = std::collections::BTreeSet::new();
    drift.paths.retain(|path| named.insert(path.clone()));
    drift.managers.sort();
    drift.managers.dedup();
    DriftComparison { body, drift: (!drift.paths.is_empty()).then_some(drift), managed_fields }
}

#[cfg(test)]
mod tests;
