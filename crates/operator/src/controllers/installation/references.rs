//! Finds out which references changed while their watch was down.
//!
//! A relist names no objects, since a hub can have very many Secrets. So the metadata of each object
//! that is referred to is read, and compared with the version that each Installation resolved.

use std::collections::BTreeSet;

use stanchion_api::API_VERSION;
use stanchion_model::{Object, ObjectId};
use stanchion_runtime::{
    clusters::ClusterCache,
    concurrency::fan_out,
    resolve::{ReferenceVersion, ReferenceVersions},
};

/// One read of a reference. Installations that share an object and an identity share the read.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ReferenceRead {
    id: ObjectId,
    /// The namespace and `serviceAccountName` of an Installation; `None` for the operator.
    tenant: Option<(String, Option<String>)>,
}

impl ReferenceRead {
    /// An Installation's own Secrets and ConfigMaps are read with its rights. No watch reports that
    /// a right was revoked, and the operator would otherwise go on using what it had read.
    pub fn new(installation: &Object, id: &ObjectId) -> Self {
        let namespace = installation.namespace().unwrap_or_default();
        let is_own = id.kind.group.is_empty() && id.namespace.as_deref() == Some(namespace);
        let account = installation.text("/spec/serviceAccountName").map(str::to_owned);
        Self { id: id.clone(), tenant: is_own.then(|| (namespace.to_owned(), account)) }
    }
}

pub(super) async fn read_versions(
    clusters: &ClusterCache,
    reads: BTreeSet<ReferenceRead>,
) -> ReferenceVersions {
    let versions = fan_out(reads.into_iter().map(|ReferenceRead { id, tenant }| async move {
        let cluster = match tenant {
            Some((namespace, account)) => clusters.hub_as(&namespace, account.as_deref()),
            None => clusters.hub().clone(),
        };
        let api_version = if id.kind.group.is_empty() { "v1" } else { API_VERSION };
        let version = ReferenceVersion::of(&cluster.get_metadata(api_version, &id).await);
        (id, version)
    }));
    merge(versions.await)
}

/// An object that any identity fails to read, or that two see differently, is `Unknown`.
fn merge(reads: Vec<(ObjectId, ReferenceVersion)>) -> ReferenceVersions {
    let mut versions = ReferenceVersions::new();
    for (id, version) in reads {
        let merged = versions.entry(id).or_insert_with(|| version.clone());
        if *merged != version {
            *merged = ReferenceVersion::Unknown;
        }
    }
    versions
}

/// Takes the `current` versions into those that are `known`, and says whether any may have changed.
pub(super) fn update(known: &mut ReferenceVersions, current: &ReferenceVersions) -> bool {
    let mut has_changed = false;
    for (id, version) in known {
        if let Some(current) = current.get(id) {
            has_changed |= version != current || *current == ReferenceVersion::Unknown;
            *version = current.clone();
        }
    }
    has_changed
}

/// Keeps the `earlier` version of an object that is referred to but was not read, such as the
/// ConfigMap of a release on the route. Without one it would count as changed at every relist.
pub(super) fn fill_unknown(resolved: &mut ReferenceVersions, earlier: &ReferenceVersions) {
    for (id, version) in resolved {
        if *version == ReferenceVersion::Unknown
            && let Some(earlier) = earlier.get(id)
        {
            *version = earlier.clone();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{ReferenceVersion::*, *};

    fn secret(name: &str, version: ReferenceVersion) -> ReferenceVersions {
        [(ObjectId::new("v1", "Secret", Some("shop"), name), version)].into()
    }

    fn at(version: &str) -> ReferenceVersion {
        At(version.to_owned())
    }

    #[test]
    fn a_relist_resolves_again_only_if_a_reference_changed_or_cannot_be_checked() {
        for (known, current, expected) in [
            (at("1"), at("1"), false),
            (Absent, Absent, false),
            (at("1"), at("2"), true),
            (at("1"), Absent, true),
            (Absent, at("1"), true),
            (at("1"), Unknown, true),
            (Unknown, Unknown, true),
        ] {
            let case = format!("{known:?} to {current:?}");
            assert_eq!(update(&mut secret("a", known), &secret("a", current)), expected, "{case}");
        }
        assert!(!update(&mut secret("a", at("1")), &secret("b", at("2"))));
    }

    #[test]
    fn a_tenant_that_has_lost_its_right_to_a_secret_is_resolved_again() {
        let metadata = serde_json::json!({"name": "platform", "namespace": "shop"});
        let installation = Object::new(API_VERSION, "Installation", metadata)
            .with("spec", serde_json::json!({"serviceAccountName": "deployer"}));
        let reader = |api_version, kind, namespace| {
            ReferenceRead::new(
                &installation,
                &ObjectId::new(api_version, kind, Some(namespace), "a"),
            )
            .tenant
        };
        assert_eq!(reader("v1", "Secret", "shop"), Some(("shop".into(), Some("deployer".into()))));
        assert_eq!(reader("v1", "Secret", "system"), None);
        assert_eq!(reader(API_VERSION, "Bundle", "shop"), None);

        for versions in [[at("1"), Unknown], [Unknown, at("1")]] {
            let reads = versions.into_iter().flat_map(|version| secret("a", version));
            assert!(update(&mut secret("a", at("1")), &merge(reads.collect())));
        }
    }

    #[test]
    fn a_reference_that_is_never_read_counts_as_changed_only_once() {
        let (mut known, current) = (secret("a", Unknown), secret("a", at("1")));
        assert!(update(&mut known, &current));
        let mut resolved = secret("a", Unknown);
        fill_unknown(&mut resolved, &known);
        assert!(!update(&mut resolved, &current));
    }
}
