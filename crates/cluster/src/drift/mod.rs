//! Tells drift by field ownership, since counters also move when nothing has changed.
//!
//! Whoever changes or removes a field takes it out of our `managedFields` entry. So a field that is
//! still ours is as we applied it, whatever the server made of its value, and only the others need
//! their values compared. That needs no memory of earlier applies, so it survives a restart.

mod added;
pub(crate) mod fields;
mod lost;

use serde_json::{Value, json};
use stanchion_api::{meta::FIELD_MANAGER, observation::Drift};
use stanchion_model::{Object, values};

use self::fields::Entry;

/// Managers that install whole objects, and whose fields become ours when we adopt one.
const INSTALLERS: [&str; 6] = [
    "helm",
    "clusterctl",
    "kubectl",
    "kubectl-client-side-apply",
    "kubectl-create",
    "before-first-apply",
];

pub(crate) struct Comparison {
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
) -> Comparison {
    let mut body = desired.clone();
    let mut drift = Drift::default();
    lost::find(body.json_mut(), live, ignore, &mut drift);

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
        } else if let Some(search) = added::Search::of(entry, desired, ignore) {
            let before = drift.paths.len();
            values::merge(
                &mut taken,
                search.take(&mut kept, desired.json(), live.json(), &mut drift.paths),
            );
            drift.managers.extend((drift.paths.len() > before).then(|| entry.manager().to_owned()));
        }
        if !fields::is_empty(&kept) {
            remaining.push(entry.with(kept));
        }
    }
    let managed_fields = (!fields::is_empty(&taken)).then(|| {
        let ours = fields::entries(live).find(|entry| entry.is_ours());
        values::merge(&mut taken, ours.map_or(json!({}), |ours| ours.fields().clone()));
        remaining.push(ours.map_or_else(
            || Entry::ours(live.api_version(), taken.clone()),
            |ours| ours.with(taken.clone()),
        ));
        Value::Array(remaining)
    });
    drift.managers.sort();
    drift.managers.dedup();
    Comparison { body, drift: (!drift.paths.is_empty()).then_some(drift), managed_fields }
}

fn is_ignored(pointer: &str, ignore: &[String]) -> bool {
    ignore.iter().any(|ignored| values::is_within(pointer, ignored))
}

#[cfg(test)]
mod tests;
