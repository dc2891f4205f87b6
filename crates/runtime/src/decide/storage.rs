//! Whether a CRD's storage version is switched back after a failed check.

use stanchion_cluster::MIGRATION_MANAGER;
use stanchion_model::{Object, crd};

/// The storage version to go back to, if it was a migration that switched away from a `dropped` one.
pub(crate) fn version_to_restore<'a>(
    definition: &'a Object,
    dropped: &[String],
) -> Option<&'a str> {
    let was_switched = definition.list("/metadata/managedFields").iter().any(|entry| {
        entry["manager"] == MIGRATION_MANAGER
            && entry["fieldsV1"]["f:spec"]["f:versions"].is_object()
    });
    if !was_switched {
        return None;
    }
    crd::stored_versions(definition)
        .into_iter()
        .rfind(|stored| dropped.iter().any(|it| it == stored))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_migrations_own_switch_is_undone() {
        let switched_by = |manager: &str| {
            let fields = json!([{"manager": manager, "fieldsV1": {"f:spec": {"f:versions": {}}}}]);
            let metadata = json!({"name": "a.example.com", "managedFields": fields});
            Object::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", metadata)
                .with("status", json!({"storedVersions": ["v1", "v2", "v3"]}))
        };
        let dropped = ["v1".to_owned(), "v2".to_owned()];
        assert_eq!(version_to_restore(&switched_by(MIGRATION_MANAGER), &dropped), Some("v2"));
        assert_eq!(version_to_restore(&switched_by("kubectl"), &dropped), None);
    }
}
