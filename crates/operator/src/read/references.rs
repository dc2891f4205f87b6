//! Reads the objects that an Installation names, and remembers which they were.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde::de::DeserializeOwned;
use stanchion_api::{
    API_VERSION, Fault, Mirrors, Reason, Reference, Source, state::BundleLocation,
};
use stanchion_cluster::Cluster;
use stanchion_model::{Digest, Object, ObjectId};
use stanchion_plan::RenderRequest;
use stanchion_source::{Access, Data, FetchRequest};

use crate::{context::Context, preview::Drafts};

pub(crate) struct References<'a> {
    /// Looked at before the cluster.
    drafts: &'a Drafts,
    /// `None` where there are only drafts.
    readers: Option<Readers<'a>>,
    operator_namespace: &'a str,
    namespace: String,
    ids: BTreeSet<ObjectId>,
    /// Stanchion's own resources, which many components may share.
    shared: BTreeMap<ObjectId, Option<Arc<Object>>>,
    /// What a plan's hash knows of each object that shapes the plan.
    stamps: BTreeSet<String>,
}

/// The hub, with the operator's rights and with the Installation's.
struct Readers<'a> {
    hub: &'a Cluster,
    home: Cluster,
}

impl<'a> References<'a> {
    pub fn new(context: &'a Context, home: Cluster, namespace: String) -> Self {
        let readers = Some(Readers { hub: &context.hub, home });
        Self { readers, ..Self::among(&context.drafts, &context.namespace, &namespace) }
    }

    pub fn among(drafts: &'a Drafts, operator_namespace: &'a str, namespace: &str) -> Self {
        Self {
            drafts,
            readers: None,
            operator_namespace,
            namespace: namespace.to_owned(),
            ids: BTreeSet::new(),
            shared: BTreeMap::new(),
            stamps: BTreeSet::new(),
        }
    }

    pub fn stamps(&self) -> &BTreeSet<String> {
        &self.stamps
    }

    pub fn stamp(&mut self, what: &str, digest: Digest) {
        self.stamps.insert(format!("{what} {digest}"));
    }

    pub fn into_ids(self) -> BTreeSet<ObjectId> {
        self.ids
    }

    /// Notes an object whose coming or change matters, without reading it.
    pub fn note(
        &mut self,
        place: BundleLocation,
        api_version: &str,
        kind: &str,
        name: &str,
    ) -> ObjectId {
        let namespace = if place == BundleLocation::OwnNamespace {
            &self.namespace
        } else {
            self.operator_namespace
        };
        let id = ObjectId::new(api_version, kind, Some(namespace), name);
        self.ids.insert(id.clone());
        id
    }

    /// What a Bundle of the operator's namespace refers to is read there, with the operator's rights.
    async fn require(
        &mut self,
        place: BundleLocation,
        kind: &str,
        name: &str,
    ) -> Result<Object, Fault> {
        let id = self.note(place, "v1", kind, name);
        if let Some(draft) = self.drafts.get(&id) {
            return Ok(draft.clone());
        }
        let Some(Readers { hub, home }) = &self.readers else {
            return Err(Reason::ReferenceNotFound
                .persistent(format!("{id} is not in the files; add it, or pass --cluster")));
        };
        let reader = if place == BundleLocation::OwnNamespace { home } else { hub };
        let found = reader.get("v1", &id).await.map_err(|error| {
            error.fault(Reason::ReferenceNotFound, format_args!("reading {id}"))
        })?;
        found.ok_or_else(|| {
            Reason::ReferenceNotFound.persistent(format!("{id} does not exist; create it"))
        })
    }

    /// A Secret that opens a door, and may be rotated without changing any plan.
    pub async fn credential(&mut self, name: &str) -> Result<Object, Fault> {
        self.require(BundleLocation::OwnNamespace, "Secret", name).await
    }

    /// A Secret or ConfigMap that goes into a render. Its contents stay out of the plan's hash.
    pub async fn input(&mut self, kind: &str, name: &str) -> Result<Object, Fault> {
        let object = self.require(BundleLocation::OwnNamespace, kind, name).await?;
        self.stamps.insert(format!("{} {}", object.uid(), object.resource_version()));
        Ok(object)
    }

    /// The spec of a Bundle or Stack: in the Installation's namespace, else in the operator's.
    pub async fn look_up<T: DeserializeOwned>(
        &mut self,
        kind: &str,
        name: &str,
    ) -> Result<Option<(BundleLocation, T)>, Fault> {
        let elsewhere = (self.namespace != self.operator_namespace)
            .then_some(BundleLocation::OperatorNamespace);
        for place in [BundleLocation::OwnNamespace].into_iter().chain(elsewhere) {
            let id = self.note(place, API_VERSION, kind, name);
            if !self.shared.contains_key(&id) {
                let found = self.read_shared(place, &id).await.map_err(|error| {
                    error.fault(Reason::InvalidSpec, format_args!("reading {id}"))
                })?;
                self.shared.insert(id.clone(), found.map(Arc::new));
            }
            if let Some(object) = self.shared[&id].clone() {
                self.stamp(&id.to_string(), Digest::of_json(&object["spec"]));
                let spec = T::deserialize(&object["spec"])
                    .map_err(|error| Reason::InvalidSpec.terminal(format!("{id}: {error}")))?;
                return Ok(Some((place, spec)));
            }
        }
        Ok(None)
    }

    /// A tenant needs the right to read its own Bundles only if it has one of that name.
    async fn read_shared(
        &self,
        place: BundleLocation,
        id: &ObjectId,
    ) -> Result<Option<Object>, stanchion_cluster::Error> {
        let (None, Some(Readers { hub, home })) = (self.drafts.get(id), &self.readers) else {
            return Ok(self.drafts.get(id).cloned());
        };
        if place != BundleLocation::OwnNamespace {
            return hub.get(API_VERSION, id).await;
        }
        match home.get(API_VERSION, id).await {
            Err(error) if error.is_unauthorized_by_rbac() => {
                hub.get(API_VERSION, id).await?.map_or(Ok(None), |_| Err(error))
            }
            found => found,
        }
    }

    /// What to fetch for a render.
    pub async fn request(
        &mut self,
        recipe: &RenderRequest,
        mirrors: &Mirrors,
    ) -> Result<FetchRequest, Fault> {
        let place = recipe.place;
        Ok(FetchRequest {
            access: self.access(place, &recipe.source, mirrors).await?,
            source: recipe.source.clone(),
            version: recipe.version.clone(),
            digest: recipe.digest,
            mirrors: mirrors.sources.clone(),
            credentials_reach_mirrors: place == BundleLocation::OwnNamespace,
            with_metadata: recipe.provider.is_some(),
            metadata_digest: recipe.metadata_digest,
        })
    }

    /// All that a source and its mirrors refer to. `place` is where its Bundle was found.
    pub async fn access(
        &mut self,
        place: BundleLocation,
        source: &Source,
        mirrors: &Mirrors,
    ) -> Result<Access, Fault> {
        let keys = source.verify.as_ref().map(|verify| &verify.public_key_secret_ref);
        let mirror_ca = mirrors.ca_secret_ref.as_ref().filter(|_| source.config_map_ref.is_none());
        let config_map = self.optional(place, "ConfigMap", source.config_map_ref.as_ref()).await;
        Ok(Access {
            config_map: config_map.map_err(|fault| match fault.reason {
                Reason::ReferenceNotFound => Fault { reason: Reason::SourceUnavailable, ..fault },
                _ => fault,
            })?,
            credentials: self
                .optional(place, "Secret", source.credentials_secret_ref.as_ref())
                .await?,
            ca: self.optional(place, "Secret", source.ca_secret_ref.as_ref()).await?,
            mirror_ca: self.optional(BundleLocation::OwnNamespace, "Secret", mirror_ca).await?,
            public_keys: self.optional(place, "Secret", keys).await?,
        })
    }

    async fn optional(
        &mut self,
        place: BundleLocation,
        kind: &str,
        reference: Option<&Reference>,
    ) -> Result<Option<Data>, Fault> {
        match reference {
            Some(reference) => Ok(Some(data(&self.require(place, kind, &reference.name).await?))),
            None => Ok(None),
        }
    }
}

/// The decoded keys of a Secret or ConfigMap.
pub(crate) fn data(object: &Object) -> Data {
    let entries = |field: &str| {
        object[field]
            .as_object()
            .into_iter()
            .flatten()
            .filter_map(|(key, value)| Some((key.clone(), value.as_str()?)))
    };
    let decode = |(key, text)| Some((key, BASE64_STANDARD.decode(text).ok()?));
    match object.id().kind.is_secret() {
        true => entries("data").filter_map(decode).collect(),
        false => entries("data")
            .map(|(key, text)| (key, text.into()))
            .chain(entries("binaryData").filter_map(decode))
            .collect(),
    }
}
