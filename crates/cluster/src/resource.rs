//! The resources that a cluster serves, and their URL paths.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use stanchion_model::ObjectId;

/// A kind at one API version.
#[derive(Debug)]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub namespaced: bool,
    pub(crate) plural: String,
}

/// The resources found so far, by group or API version, and kind.
#[derive(Default)]
pub(crate) struct DiscoveryCache(Mutex<HashMap<(String, String), Arc<Resource>>>);

impl DiscoveryCache {
    pub fn known(&self) -> MutexGuard<'_, HashMap<(String, String), Arc<Resource>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) fn root(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", segment(group), segment(version)),
        None => format!("/api/{}", segment(api_version)),
    }
}

/// Names come from manifests, and must not be able to address anything but themselves.
pub(crate) fn segment(name: &str) -> String {
    url::form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>().replace('+', "%20")
}

impl Resource {
    /// The CRD that defines it, if one does.
    pub fn crd(&self) -> ObjectId {
        let group = self.api_version.split('/').next().unwrap_or_default();
        ObjectId::of_crd(&format!("{}.{group}", self.plural))
    }

    /// With no namespace, the collection across all of them.
    pub(crate) fn collection(&self, namespace: Option<&str>) -> String {
        let root = root(&self.api_version);
        match namespace {
            Some(name) if self.namespaced => {
                format!("{root}/namespaces/{}/{}", segment(name), self.plural)
            }
            _ => format!("{root}/{}", self.plural),
        }
    }

    pub(crate) fn path(&self, namespace: Option<&str>, name: &str) -> String {
        format!("{}/{}", self.collection(namespace), segment(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_place_in_the_path() {
        let secrets = Resource {
            api_version: "v1".into(),
            kind: "Secret".into(),
            namespaced: true,
            plural: "secrets".into(),
        };
        assert_eq!(
            secrets.path(Some("a"), "../../b/secrets/x?y z"),
            "/api/v1/namespaces/a/secrets/..%2F..%2Fb%2Fsecrets%2Fx%3Fy%20z"
        );
    }
}
