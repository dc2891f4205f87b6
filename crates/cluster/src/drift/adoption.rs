//! Gives Stanchion the fields of an adopted object's former installer.
//!
//! An apply alone would only share them, and a field that another manager shares cannot be removed.

use serde_json::{Value, json};
use stanchion_model::{Object, values};

use super::{
    controllers::ControllerFields,
    fields::{self, FieldsEntry, is_ignored},
    installer::{self, BEFORE_FIRST_APPLY, ManagerRole},
    walk::OwnedField,
};

/// The object with the `managedFields` that it is to have; `None` if it has them.
pub(crate) fn take_over(desired: &Object, live: &Object, ignore: &[String]) -> Option<Object> {
    let root = OwnedField::root(desired, live);
    let controller_fields = ControllerFields::of(desired);
    let (mut taken, mut others, mut is_changed) = (json!({}), Vec::new(), false);
    for (entry, role) in fields::entries(live).zip(installer::roles(desired, live)) {
        if entry.is_ours() {
            continue;
        }
        let mut set = entry.fields().clone();
        let is_given_away = |field: &OwnedField| {
            is_ignored(&field.pointer, ignore)
                || controller_fields.allows(entry.manager(), &field.pointer)
        };
        match role {
            ManagerRole::DeclaredInstaller | ManagerRole::LikelyInstaller => {
                if entry.manager() == BEFORE_FIRST_APPLY {
                    // This entry also has what controllers wrote, which stays, as nobody's.
                    root.extract(&mut set, &|field, _| {
                        field.desired.is_none()
                            && (field.is_within("/metadata") || field.is_within("/status"))
                    });
                }
                let kept = root.extract(&mut set, &|field, node| match field.desired {
                    None => is_given_away(field) || must_stay(live, field, role),
                    Some(_) => {
                        fields::is_leaf(node) && !field.is_as_rendered() && is_given_away(field)
                    }
                });
                values::merge(&mut taken, std::mem::replace(&mut set, kept));
            }
            ManagerRole::PossibleInstaller => {
                root.extract(&mut set, &|field, node| {
                    fields::is_leaf(node) && field.is_as_rendered() && !is_given_away(field)
                });
            }
            // What kubectl added is removed as drift, once the render lacks it.
            ManagerRole::Other
                if entry.is_main() && !entry.is_apply() && !fields::is_manual(entry.manager()) =>
            {
                root.extract(&mut set, &|field, node| {
                    is_installed_by_update(field, node) && !is_given_away(field)
                });
            }
            ManagerRole::Other => {}
        }
        is_changed |= set != *entry.fields();
        if !fields::is_empty(&set) {
            others.push(entry.with(set));
        }
    }
    if !is_changed {
        return None;
    }
    others.push(FieldsEntry::ours_with(live, taken));
    let mut adopted = live.clone();
    adopted.json_mut()["metadata"]["managedFields"] = others.into();
    Some(adopted)
}

/// Whether a field that the render lacks stays, although the installer has it. Removing it would
/// lose a credential, unbind a volume, or break a webhook.
fn must_stay(live: &Object, field: &OwnedField, role: ManagerRole) -> bool {
    let kind = live.id().kind;
    let is_volume = matches!(kind.pair(), ("", "PersistentVolume" | "PersistentVolumeClaim"));
    if field.pointer.ends_with("/caBundle") || (is_volume && field.is_within("/spec")) {
        return true;
    }
    role == ManagerRole::LikelyInstaller
        && (is_volume
            || (kind.is_secret() && field.is_within("/data"))
            || field.is_within("/metadata/finalizers")
            || field.is_within("/metadata/ownerReferences"))
}

/// An installer that came second and does not apply has only what it changed, such as one `env`
/// entry or one probe. It gives those up without their becoming Stanchion's, so nothing is removed
/// until the render drops that entry or probe.
fn is_installed_by_update(field: &OwnedField, node: &Value) -> bool {
    if !field.is_in_list {
        return false;
    }
    if fields::is_leaf(node) {
        return field.is_as_rendered();
    }
    node.get(".").is_some()
        && field.desired.is_some_and(Value::is_object)
        && field.leaves(node).iter().any(OwnedField::is_as_rendered)
}
