//! Which kinds a cluster serves, and where.
//!
//! Only what is asked for is discovered, so a broken aggregated API harms nothing else. Hits are
//! cached until a request shows them to be stale; misses never are, as a CRD may come at any time.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use serde::{Deserialize, de::DeserializeOwned};
use stanchion_model::GroupKind;

use crate::{Cluster, Error, request::Request};

/// A kind at one API version.
#[derive(Debug)]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub namespaced: bool,
    plural: String,
}

/// By group or API version, and kind.
#[derive(Default)]
pub(crate) struct Discovery(Mutex<HashMap<(String, String), Arc<Resource>>>);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Document {
    versions: Vec<GroupVersion>,
    resources: Vec<Listed>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GroupVersion {
    group_version: String,
}

#[derive(Deserialize)]
struct Listed {
    name: String,
    kind: String,
    namespaced: bool,
}

impl Discovery {
    fn known(&self) -> MutexGuard<'_, HashMap<(String, String), Arc<Resource>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn root(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", segment(group), segment(version)),
        None => format!("/api/{}", segment(api_version)),
    }
}

/// Names come from manifests, and must not be able to address anything but themselves.
fn segment(name: &str) -> String {
    url::form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>().replace('+', "%20")
}

impl Resource {
    /// With no namespace, the collection across all of them.
    pub(crate) fn collection(&self, namespace: Option<&str>) -> String {
        let within = namespace
            .filter(|_| self.namespaced)
            .map(|name| format!("/namespaces/{}", segment(name)));
        format!("{}{}/{}", root(&self.api_version), within.unwrap_or_default(), self.plural)
    }

    pub(crate) fn path(&self, namespace: Option<&str>, name: &str) -> String {
        format!("{}/{}", self.collection(namespace), segment(name))
    }
}

impl Cluster {
    pub async fn resource(&self, api_version: &str, kind: &str) -> Result<Arc<Resource>, Error> {
        let key = (api_version.to_owned(), kind.to_owned());
        if let Some(known) = self.link.discovery.known().get(&key) {
            return Ok(known.clone());
        }
        let document = self.discover(root(api_version)).await?;
        let mut known = self.link.discovery.known();
        for Listed { name, kind, namespaced } in
            document.resources.into_iter().filter(|listed| !listed.name.contains('/'))
        {
            let resource = Resource {
                api_version: api_version.to_owned(),
                kind: kind.clone(),
                namespaced,
                plural: name,
            };
            known.insert((api_version.to_owned(), kind), Arc::new(resource));
        }
        known.get(&key).cloned().ok_or_else(|| Error::NotServed(format!("{kind} at {api_version}")))
    }

    /// A kind at the version that the cluster prefers.
    pub async fn preferred(&self, kind: &GroupKind) -> Result<Arc<Resource>, Error> {
        if kind.group.is_empty() {
            return self.resource("v1", &kind.kind).await;
        }
        let key = (kind.group.clone(), kind.kind.clone());
        if let Some(known) = self.link.discovery.known().get(&key) {
            return Ok(known.clone());
        }
        for version in self.discover(format!("/apis/{}", segment(&kind.group))).await?.versions {
            match self.resource(&version.group_version, &kind.kind).await {
                Err(Error::NotServed(_)) => {}
                found => {
                    return found.inspect(|resource| {
                        drop(self.link.discovery.known().insert(key, resource.clone()))
                    });
                }
            }
        }
        Err(Error::NotServed(kind.to_string()))
    }

    async fn discover(&self, path: String) -> Result<Document, Error> {
        match self.send(Request::get(path)).await {
            Err(error) if error.is_absence() => Ok(Document::default()),
            result => result,
        }
    }

    /// Sends a request for a resource. A 404 that names no object means that the kind has gone.
    pub(crate) async fn send_for<T: DeserializeOwned>(
        &self,
        resource: &Resource,
        request: Request,
    ) -> Result<T, Error> {
        self.send(request).await.map_err(|error| self.explain(resource, error))
    }

    pub(crate) fn explain(&self, resource: &Resource, error: Error) -> Error {
        if error.code() != Some(404) || error.missing_resource().is_some() {
            return error;
        }
        let is_stale = |known: &Resource| {
            known.kind == resource.kind && known.api_version == resource.api_version
        };
        self.link.discovery.known().retain(|_, known| !is_stale(known));
        Error::NotServed(format!("{} at {}", resource.kind, resource.api_version))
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
