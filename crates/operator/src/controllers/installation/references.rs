//! Finds out which references changed while their watch was down.
//!
//! A relist names no objects, since a hub can have very many Secrets. So the metadata of each object
//! that is referred to is read once, and compared with the version that each Installation resolved.

use std::collections::BTreeSet;

use stanchion_api::API_VERSION;
use stanchion_cluster::Cluster;
use stanchion_model::ObjectId;
use stanchion_runtime::{
    concurrency::fan_out,
    resolve::{ReferenceVersion, ReferenceVersions},
};

pub(super) async fn read_versions(hub: &Cluster, ids: BTreeSet<ObjectId>) -> ReferenceVersions {
    let versions = fan_out(ids.into_iter().map(|id| async move {
        let api_version = if id.kind.group.is_empty() { "v1" } else { API_VERSION };
        let version = ReferenceVersion::of(&hub.get_metadata(api_version, &id).await);
        (id, version)
    }));
    versions.await.into_iter().collect()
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
    fn a_reference_that_is_never_read_counts_as_changed_only_once() {
        let (mut known, current) = (secret("a", Unknown), secret("a", at("1")));
        assert!(update(&mut known, &current));
        let mut resolved = secret("a", Unknown);
        fill_unknown(&mut resolved, &known);
        assert!(!update(&mut resolved, &current));
    }
}
