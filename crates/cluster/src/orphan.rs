//! Leaves an object so that Helm can take it over.
//!
//! `helm install --take-ownership` only shares the fields whose values it does not change. If they
//! stayed Stanchion's too, a later `helm upgrade` could neither change nor remove them.

use serde_json::{Value, json};
use stanchion_api::{
    meta::{self, FIELD_MANAGER},
    state::Placement,
};
use stanchion_model::{Object, values};

use crate::{
    drift::fields::{self, FieldsEntry},
    field_manager::{HELM_MANAGER, HELM_RELEASE, MIGRATION_MANAGER, REPLICAS_MANAGER},
};

/// One merge patch that removes the owner labels and gives Stanchion's fields to Helm's manager, so
/// that no object is left with only one of the two.
///
/// A chart's object is marked as that of its `release`: some charts render an object only if `lookup`
/// finds it absent or so marked.
pub(crate) fn patch(live: &Object, release: Option<&Placement>) -> Value {
    let mut metadata = json!({
        "uid": live.uid(),
        "labels": {meta::MANAGED: null},
        "annotations": {meta::OWNER: null},
    });
    if let Some(release) = release {
        values::merge(&mut metadata, release_marks(release));
    }
    if let Some(entries) = entries_for_helm(live) {
        metadata["managedFields"] = entries.into();
        metadata["resourceVersion"] = live.resource_version().into();
    }
    json!({"metadata": metadata})
}

/// The `metadata` by which Helm knows the objects of a release.
pub(crate) fn release_marks(release: &Placement) -> Value {
    let annotations = json!({
        HELM_RELEASE: release.release_name,
        "meta.helm.sh/release-namespace": release.namespace,
    });
    json!({"labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": annotations})
}

/// Whether an object is as [`patch`] leaves it: Helm has its fields, but has not applied it.
pub(crate) fn awaits_helm(live: &Object) -> bool {
    let has_applied = |entry: FieldsEntry| {
        entry.fields()["f:metadata"]["f:annotations"].get(format!("f:{HELM_RELEASE}")).is_some()
    };
    fields::entries(live).any(|entry| is_helms(entry) && !has_applied(entry))
}

fn is_helms(entry: FieldsEntry) -> bool {
    entry.manager() == HELM_MANAGER && entry.is_apply() && entry.is_main()
}

fn entries_for_helm(live: &Object) -> Option<Vec<Value>> {
    let ours = fields::entries(live).find(|entry| entry.is_ours())?;
    let (mut applied, mut entries) = (json!({}), Vec::new());
    for entry in fields::entries(live) {
        if entry.is_ours() || is_helms(entry) {
            values::merge(&mut applied, entry.fields().clone());
        } else if ![FIELD_MANAGER, MIGRATION_MANAGER, REPLICAS_MANAGER].contains(&entry.manager()) {
            // The fields of Stanchion's other entries become nobody's. As Helm's, its first apply
            // would remove them, and reset an autoscaled workload to one replica.
            entries.push(entry.with(entry.fields().clone()));
        }
    }
    let mut helms = ours.with(applied);
    helms["manager"] = HELM_MANAGER.into();
    entries.push(helms);
    Some(entries)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(manager: &str, operation: &str, fields: &[&str]) -> Value {
        let set: Value = fields.iter().map(|name| (format!("f:{name}"), json!({}))).collect();
        json!({"manager": manager, "operation": operation, "fieldsV1": {"f:spec": set}})
    }

    fn object(entries: &[Value]) -> Object {
        Object::new(
            "v1",
            "A",
            json!({"name": "a", "resourceVersion": "7", "managedFields": entries}),
        )
    }

    #[test]
    fn helm_gets_what_was_applied_and_a_controller_keeps_its_own() {
        let injector = entry("injector", "Update", &["ca"]);
        let live = object(&[
            entry("helm", "Apply", &["early"]),
            entry("stanchion", "Apply", &["image"]),
            entry("stanchion-replicas", "Apply", &["replicas"]),
            entry("stanchion-migration", "Update", &["migrated"]),
            injector.clone(),
        ]);
        let metadata = &patch(&live, None)["metadata"];
        let helm = entry("helm", "Apply", &["early", "image"]);
        assert_eq!(metadata["managedFields"], json!([injector, helm]));
        assert_eq!(metadata["resourceVersion"], "7");
    }

    #[test]
    fn an_object_that_was_never_applied_keeps_its_managers() {
        let live = object(&[entry("stanchion", "Update", &["a"])]);
        assert_eq!(patch(&live, None)["metadata"].get("managedFields"), None);
    }

    #[test]
    fn an_object_awaits_helm_only_until_helm_has_applied_it() {
        let mut helms = entry("helm", "Apply", &["image"]);
        assert!(awaits_helm(&object(std::slice::from_ref(&helms))));
        helms["fieldsV1"]["f:metadata"]["f:annotations"][format!("f:{HELM_RELEASE}")] = json!({});
        assert!(!awaits_helm(&object(&[helms])));
    }

    #[test]
    fn a_charts_object_gets_the_marks_of_its_release_in_place_of_the_components() {
        let release = Placement { namespace: "web".into(), release_name: "shop".into() };
        let metadata = &patch(&object(&[]), Some(&release))["metadata"];
        let labels = json!({meta::MANAGED: null, "app.kubernetes.io/managed-by": "Helm"});
        assert_eq!(metadata["labels"], labels);
        assert_eq!(metadata["annotations"][HELM_RELEASE], "shop");
    }
}
