//! Tells when applying a CRD would undo someone else's upgrade of it.

use stanchion_api::meta::{Owner, OwnerLabels};
use stanchion_model::{Object, Version};

use crate::drift::fields;

/// This names the generator, not the API that was generated.
const GENERATOR_VERSION: &str = "controller-gen.kubebuilder.io/version";

/// How the live CRD says that it is newer than `desired`, if it does: by a label or annotation such as
/// `gateway.networking.k8s.io/bundle-version` or `operator.prometheus.io/version`.
///
/// A version that `owner` applied itself does not count. Its route decides about going back, and a
/// rollback leaves the newer CRDs in place.
pub fn newer_crd(owner: &Owner, desired: &Object, live: &Object) -> Option<String> {
    if !live.id().kind.is_crd() {
        return None;
    }
    let is_owned = OwnerLabels::of(live).owner() == Some(owner);
    for section in ["annotations", "labels"] {
        let version = |crd: &Object, key: &str| -> Option<Version> {
            crd["metadata"][section][key].as_str()?.parse().ok()
        };
        let is_applied_by_us = |key: &str| {
            let (section, key) = (format!("f:{section}"), format!("f:{key}"));
            fields::entries(live)
                .any(|it| it.is_ours() && it.fields()["f:metadata"][&section].get(&key).is_some())
        };
        for key in live["metadata"][section].as_object().into_iter().flat_map(|all| all.keys()) {
            if names_a_version(key)
                && let (Some(now), Some(next)) = (version(live, key), version(desired, key))
                && now > next
                && !(is_owned && is_applied_by_us(key))
            {
                return Some(format!(
                    "its {key} is {now} in the cluster, and {next} in the render"
                ));
            }
        }
    }
    None
}

fn names_a_version(key: &str) -> bool {
    key.rsplit(['/', '-', '.']).next() == Some("version") && key != GENERATOR_VERSION
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const BUNDLE: &str = "gateway.networking.k8s.io/bundle-version";

    fn crd(section: &str, key: &str, version: &str) -> Object {
        let metadata = json!({"name": "a.b", section: {key: version}});
        Object::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", metadata)
    }

    fn owner(component: &str) -> Owner {
        Owner::new("system", "platform", component)
    }

    #[test]
    fn only_a_higher_version_of_the_api_itself_is_newer() {
        for (section, key, live, desired, is_newer) in [
            ("annotations", BUNDLE, "v1.10.0", "v1.4.1", true),
            ("annotations", BUNDLE, "v1.4.0", "v1.4.0-rc.1", true),
            ("annotations", BUNDLE, "v1.4.1", "1.4.1", false),
            ("annotations", BUNDLE, "v1.2.0", "v1.4.1", false),
            ("annotations", BUNDLE, "main", "v1.4.1", false),
            ("annotations", "operator.prometheus.io/version", "0.90.0", "0.85.0", true),
            ("labels", "app.kubernetes.io/version", "v1.21.1", "v1.20.3", true),
            ("annotations", GENERATOR_VERSION, "v0.19.0", "v0.18.0", false),
            ("annotations", "example.com/conversion", "2.0.0", "1.0.0", false),
        ] {
            let found =
                newer_crd(&owner("a"), &crd(section, key, desired), &crd(section, key, live));
            assert_eq!(found.is_some(), is_newer, "{key}: {live} to {desired}");
        }
    }

    #[test]
    fn a_version_that_the_component_applied_itself_may_be_lowered() {
        let desired = crd("annotations", BUNDLE, "v1.4.0");
        let live = |manager: &str| {
            let mut live = crd("annotations", BUNDLE, "v1.5.0");
            owner("a").stamp(&mut live);
            let fields = json!({"f:metadata": {"f:annotations": {format!("f:{BUNDLE}"): {}}}});
            live.json_mut()["metadata"]["managedFields"] =
                json!([{"manager": manager, "operation": "Apply", "fieldsV1": fields}]);
            live
        };
        assert_eq!(newer_crd(&owner("a"), &desired, &live("stanchion")), None);
        assert!(newer_crd(&owner("b"), &desired, &live("stanchion")).is_some());
        assert!(newer_crd(&owner("a"), &desired, &live("kubectl")).is_some());
    }
}
