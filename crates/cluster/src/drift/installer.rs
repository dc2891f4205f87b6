//! Tells the field manager that installed an object from the controllers that also write to it.
//!
//! An installer's fields that the render lacks are removed, so in doubt a manager is a controller.

use std::collections::BTreeSet;

use serde_json::Value;
use stanchion_api::meta;
use stanchion_model::{Object, values};

use super::{
    fields::{self, FieldsEntry},
    walk::OwnedField,
};
use crate::field_manager::{HELM_MANAGER, HELM_RELEASE};

/// The API server's name for all who wrote to an object while it had no `managedFields`.
pub(super) const BEFORE_FIRST_APPLY: &str = "before-first-apply";

/// Only a tool that applies whole manifests writes these annotations.
const INSTALL_RECORDS: [&str; 2] =
    [HELM_RELEASE, "kubectl.kubernetes.io/last-applied-configuration"];

/// The commands that Stanchion has always adopted from, even where an object is too small to tell.
const COMMANDS: [&str; 5] =
    [HELM_MANAGER, "clusterctl", "kubectl", "kubectl-client-side-apply", "kubectl-create"];

/// No controller shares this many fields with a render while they are also nearly all of it.
const MANY_FIELDS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ManagerRole {
    /// Its name or an annotation says that it applied a manifest.
    DeclaredInstaller,
    /// It set most of what the render has. That is also true of a tool that restored a backup.
    LikelyInstaller,
    /// One of several that share the few fields of a small object. Any may be the installer.
    PossibleInstaller,
    Other,
}

/// The role of each of the object's entries, in their order.
pub(super) fn roles(desired: &Object, live: &Object) -> Vec<ManagerRole> {
    let root = OwnedField::root(desired, live);
    let marks = [
        values::child("/metadata/labels", meta::MANAGED),
        values::child("/metadata/annotations", meta::OWNER),
    ];
    // A field counts for its manager only at the rendered value: a controller that fills in the
    // placeholders of a Secret owns them all.
    let (mut rendered, mut counts) = (BTreeSet::new(), Vec::new());
    for entry in fields::entries(live) {
        let mut leaves = root.leaves(entry.fields());
        leaves.retain(|it| entry.is_main() && it.desired.is_some() && !marks.contains(&it.pointer));
        counts.push(leaves.iter().filter(|leaf| leaf.is_as_rendered()).count());
        rendered.extend(leaves.into_iter().map(|leaf| leaf.pointer));
    }
    let most = counts.iter().copied().max().unwrap_or_default();
    let is_tie = counts.iter().filter(|count| **count == most).count() > 1;
    // Where the installer is known, a manager that shares a few fields is not a second one.
    let is_known = fields::entries(live).any(|entry| entry.is_ours() || is_declared(entry));

    let role = |(entry, &count): (FieldsEntry, &usize)| {
        if entry.is_ours() || !entry.is_main() {
            return ManagerRole::Other;
        }
        if is_declared(entry) {
            return ManagerRole::DeclaredInstaller;
        }
        if entry.manager() == BEFORE_FIRST_APPLY
            || (count >= MANY_FIELDS && 5 * count > 4 * rendered.len())
        {
            return ManagerRole::LikelyInstaller;
        }
        let leads = count > 0 && count == most && 2 * count >= rendered.len();
        if is_known || !leads || !(entry.is_apply() || count >= MANY_FIELDS || has_created(entry)) {
            return ManagerRole::Other;
        }
        if is_tie { ManagerRole::PossibleInstaller } else { ManagerRole::LikelyInstaller }
    };
    fields::entries(live).zip(&counts).map(role).collect()
}

/// Whether Helm, kubectl or a tool like them has applied an object as its own.
pub(crate) fn has_another_installer(live: &Object) -> bool {
    fields::entries(live).zip(roles(live, live)).any(|(entry, role)| match role {
        ManagerRole::DeclaredInstaller => true,
        ManagerRole::LikelyInstaller => entry.is_apply(),
        ManagerRole::PossibleInstaller | ManagerRole::Other => false,
    })
}

fn is_declared(entry: FieldsEntry) -> bool {
    let annotations = &entry.fields()["f:metadata"]["f:annotations"];
    let has_record = |name: &&str| annotations.get(format!("f:{name}")).is_some();
    // People also write Helm's annotation by hand, to move an object into a release.
    let has_recorded =
        !fields::is_manual(entry.manager()) && INSTALL_RECORDS.iter().any(has_record);
    entry.is_main() && (COMMANDS.contains(&entry.manager()) || has_recorded)
}

/// Whether a manager that does not apply made a top-level map, such as `data`, or the labels. A
/// controller that only changed a value in one has no `.` there.
fn has_created(entry: FieldsEntry) -> bool {
    let top_level = entry.fields().as_object().into_iter().flat_map(|set| set.values());
    let labels = &entry.fields()["f:metadata"]["f:labels"];
    top_level.chain([labels]).any(|node: &Value| node.get(".").is_some())
}
