//! Which kinds a cluster serves, and where.
//!
//! Only what is asked for is discovered, so a broken aggregated API harms nothing else. Hits are
//! cached until a request shows them to be stale; misses never are, as a CRD may come at any time.

use std::sync::Arc;

use serde::{Deserialize, de::DeserializeOwned};
use stanchion_model::GroupKind;

use crate::{
    Cluster, Error, Resource,
    request::ApiRequest,
    resource::{root, segment},
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DiscoveryDocument {
    versions: Vec<GroupVersion>,
    resources: Vec<DiscoveredResource>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GroupVersion {
    group_version: String,
}

#[derive(Deserialize)]
struct DiscoveredResource {
    name: String,
    kind: String,
    namespaced: bool,
}

impl Cluster {
    pub async fn resource(&self, api_version: &str, kind: &str) -> Result<Arc<Resource>, Error> {
        let key = (api_version.to_owned(), kind.to_owned());
        if let Some(known) = self.connection.discovery.known().get(&key) {
            return Ok(known.clone());
        }
        let document = self.discover(root(api_version)).await?;
        let mut known = self.connection.discovery.known();
        for DiscoveredResource { name, kind, namespaced } in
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
        if let Some(known) = self.connection.discovery.known().get(&key) {
            return Ok(known.clone());
        }
        for version in self.discover(format!("/apis/{}", segment(&kind.group))).await?.versions {
            match self.resource(&version.group_version, &kind.kind).await {
                Err(Error::NotServed(_)) => {}
                found => {
                    let resource = found?;
                    self.connection.discovery.known().insert(key, resource.clone());
                    return Ok(resource);
                }
            }
        }
        Err(Error::NotServed(kind.to_string()))
    }

    async fn discover(&self, path: String) -> Result<DiscoveryDocument, Error> {
        match self.send(ApiRequest::get(path)).await {
            Err(error) if error.is_absence() => Ok(DiscoveryDocument::default()),
            result => result,
        }
    }

    /// Sends a request for a resource. A 404 that names no object means that the kind has gone.
    pub(crate) async fn send_for<T: DeserializeOwned>(
        &self,
        resource: &Resource,
        request: ApiRequest,
    ) -> Result<T, Error> {
        self.send(request).await.map_err(|error| self.invalidate_if_not_served(resource, error))
    }

    pub(crate) fn invalidate_if_not_served(&self, resource: &Resource, error: Error) -> Error {
        if error.code() != Some(404) || error.is_denied() || error.missing_resource().is_some() {
            return error;
        }
        let is_stale = |known: &Resource| {
            known.kind == resource.kind && known.api_version == resource.api_version
        };
        self.connection.discovery.known().retain(|_, known| !is_stale(known));
        Error::NotServed(format!("{} at {}", resource.kind, resource.api_version))
    }
}
