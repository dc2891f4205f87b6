//! Detects drift by field ownership, since counters also move when nothing has changed.
//!
//! Whoever changes or removes a field takes it out of our `managedFields` entry. So a field that is
//! still ours is as we applied it, whatever the server made of its value, and only the others need
//! their values compared. That needs no memory of earlier applies, so it survives a restart.

mod added;
mod adoption;
mod carried;
mod changed;
mod controllers;
mod dropped;
pub(crate) mod fields;
mod indices;
mod installer;
mod volume;
mod walk;

use serde_json::{Value, json};
use stanchion_api::{meta::FIELD_MANAGER, observation::Drift};
use stanchion_model::{Object, values};

pub(crate) use self::{
    adoption::take_over,
    carried::ReplacementBody,
    dropped::{dropped_fields, ignored_fields_of_others},
    installer::has_another_installer,
    volume::expanded_size,
};
use self::{controllers::ControllerFields, fields::FieldsEntry, walk::OwnedField};

pub(crate) struct DriftComparison {
    /// What to apply: the render, less the changes that are to be ignored.
    pub body: Object,
    pub drift: Option<Drift>,
    /// The `managedFields` to write first, so that the apply removes what must go.
    pub managed_fields: Option<Value>,
}

/// `previous` is the render that a hop replaces.
pub(crate) fn compare(
    desired: &Object,
    live: &Object,
    ignore: &[String],
    previous: Option<&Object>,
) -> DriftComparison {
    let mut body = desired.clone();
    let mut drift = Drift::default();
    let controller_fields = ControllerFields::of(desired);
    let (in_render, in_live) = ignored_in_render_and_live(desired, live, ignore, previous);
    changed::ChangedFieldFinder {
        ignore: &in_render,
        controller_fields: &controller_fields,
        previous,
        drift: &mut drift,
    }
    .find(body.json_mut(), live);

    let root = OwnedField::root(desired, live);
    let mut taken = json!({});
    let mut remaining = Vec::new();
    for entry in fields::entries(live).filter(|entry| !entry.is_ours()) {
        let mut kept = entry.fields().clone();
        // Our own patches only prepare an apply, and must not keep fields alive after it.
        if entry.is_main() && entry.manager() == FIELD_MANAGER {
            values::merge(&mut taken, std::mem::replace(&mut kept, json!({})));
        } else if let Some(finder) = added::AddedFieldFinder::of(entry, desired, &in_live) {
            let before = drift.paths.len();
            values::merge(&mut taken, finder.take(&mut kept, &root, &mut drift.paths).into());
            if drift.paths.len() > before {
                drift.managers.push(entry.manager().to_owned());
            }
        } else if controller_fields.has_manager(entry.manager()) {
            // An injector that applies its CA would keep alive a webhook that the render has dropped.
            let dropped = root.extract(&mut kept, &|field, _| {
                field.is_list_item && field.ours.is_some() && field.desired.is_none()
            });
            values::merge(&mut taken, dropped);
        }
        if !fields::is_empty(&kept) {
            remaining.push(entry.with(kept));
        }
    }
    // Applying to an object with no entry would make all its fields those of `before-first-apply`.
    let mut managed_fields = None;
    if !fields::is_empty(&taken) || fields::entries(live).next().is_none() {
        remaining.push(FieldsEntry::ours_with(live, taken));
        managed_fields = Some(Value::Array(remaining));
    }
    // A replaced list item is both missing and added.
    let mut named = std::collections::BTreeSet::new();
    drift.paths.retain(|path| named.insert(path.clone()));
    drift.managers.sort();
    drift.managers.dedup();
    DriftComparison { body, drift: (!drift.paths.is_empty()).then_some(drift), managed_fields }
}

/// What to create in place of `live`, so that what was given away stays as it is.
pub(crate) fn replacement(
    desired: &Object,
    live: &Object,
    ignore: &[String],
    previous: Option<&Object>,
) -> ReplacementBody {
    let body = compare(desired, live, ignore, previous).body;
    let (_, in_live) = ignored_in_render_and_live(desired, live, ignore, previous);
    ReplacementBody::new(desired, &body, live, &in_live)
}

/// The ignored paths with the indices of the render, and with those of the live object.
fn ignored_in_render_and_live(
    desired: &Object,
    live: &Object,
    ignore: &[String],
    previous: Option<&Object>,
) -> (Vec<String>, Vec<String>) {
    let Some(previous) = previous else { return (ignore.to_vec(), ignore.to_vec()) };
    let in_render = indices::follow(ignore, previous, desired, live);
    let in_live = indices::follow(&in_render, desired, live, live);
    (in_render, in_live)
}

#[cfg(test)]
mod tests;
