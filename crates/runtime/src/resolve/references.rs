//! Reads the objects that an Installation names, and remembers which they were.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::de::DeserializeOwned;
use stanchion_api::{
    API_VERSION, Fault, Mirrors, Reason, Reference, Source, state::BundleLocation,
};
use stanchion_cluster::Error;
use stanchion_model::{Digest, Object, ObjectId};
use stanchion_plan::RenderRequest;
use stanchion_source::{Data, FetchRequest, SourceAccess};

use crate::reader::{ObjectReader, ReadAs, data};

/// What was seen of an object that an Installation refers to.
#[derive(Clone, Debug, PartialEq)]
pub enum ReferenceVersion {
    /// The object was not read, or the read failed.
    Unknown,
    Absent,
    /// Its `resourceVersion`.
    At(String),
}

impl ReferenceVersion {
    pub fn of(read: &Result<Option<Object>, Error>) -> Self {
        match read {
            Ok(Some(object)) => Self::At(object.resource_version().to_owned()),
            Ok(None) => Self::Absent,
            Err(_) => Self::Unknown,
        }
    }
}

pub type ReferenceVersions = BTreeMap<ObjectId, ReferenceVersion>;

pub struct ReferenceReader<'a> {
    reader: &'a dyn ObjectReader,
    pub(super) operator_namespace: &'a str,
    namespace: &'a str,
    versions: ReferenceVersions,
    /// Bundles and Stacks, which many components may share.
    shared: BTreeMap<ObjectId, Option<Arc<Object>>>,
    /// What a plan's hash knows of each object that shapes the plan.
    fingerprints: BTreeSet<String>,
}

impl<'a> ReferenceReader<'a> {
    pub fn new(
        reader: &'a dyn ObjectReader,
        operator_namespace: &'a str,
        namespace: &'a str,
    ) -> Self {
        Self {
            reader,
            operator_namespace,
            namespace,
            versions: BTreeMap::new(),
            shared: BTreeMap::new(),
            fingerprints: BTreeSet::new(),
        }
    }

    pub fn fingerprints(&self) -> &BTreeSet<String> {
        &self.fingerprints
    }

    pub fn add_fingerprint(&mut self, what: &str, digest: Digest) {
        self.fingerprints.insert(format!("{what} {digest}"));
    }

    pub fn into_versions(self) -> ReferenceVersions {
        self.versions
    }

    /// Tracks an object whose creation or change matters, without reading it.
    pub fn track(
        &mut self,
        place: BundleLocation,
        api_version: &str,
        kind: &str,
        name: &str,
    ) -> ObjectId {
        let namespace = if place == BundleLocation::OwnNamespace {
            self.namespace
        } else {
            self.operator_namespace
        };
        let id = ObjectId::new(api_version, kind, Some(namespace), name);
        self.versions.entry(id.clone()).or_insert(ReferenceVersion::Unknown);
        id
    }

    /// Keeps the first version that was seen, so a change between two reads still counts as one.
    fn record_version(&mut self, id: &ObjectId, read: &Result<Option<Object>, Error>) {
        if let Some(version @ ReferenceVersion::Unknown) = self.versions.get_mut(id) {
            *version = ReferenceVersion::of(read);
        }
    }

    /// What a Bundle of the operator's namespace refers to is read there, with the operator's rights.
    async fn require(
        &mut self,
        place: BundleLocation,
        kind: &str,
        name: &str,
    ) -> Result<Object, Fault> {
        let id = self.track(place, "v1", kind, name);
        let who =
            if place == BundleLocation::OwnNamespace { ReadAs::Tenant } else { ReadAs::Operator };
        let found = self.reader.get(who, "v1", &id).await;
        self.record_version(&id, &found);
        let found = found.map_err(|error| {
            error.fault(Reason::ReferenceNotFound, format_args!("reading {id}"))
        })?;
        found.ok_or_else(|| Reason::ReferenceNotFound.persistent(self.reader.not_found(&id)))
    }

    /// A Secret with credentials, which may be rotated without changing any plan.
    pub async fn credential(&mut self, name: &str) -> Result<Object, Fault> {
        self.require(BundleLocation::OwnNamespace, "Secret", name).await
    }

    /// A Secret or ConfigMap that goes into a render. Its contents stay out of the plan's hash.
    pub async fn input(&mut self, kind: &str, name: &str) -> Result<Object, Fault> {
        let object = self.require(BundleLocation::OwnNamespace, kind, name).await?;
        self.fingerprints.insert(format!("{} {}", object.uid(), object.resource_version()));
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
            let id = self.track(place, API_VERSION, kind, name);
            if !self.shared.contains_key(&id) {
                let found = self.read_shared(place, &id).await;
                self.record_version(&id, &found);
                let found = found.map_err(|error| {
                    error.fault(Reason::InvalidSpec, format_args!("reading {id}"))
                })?;
                self.shared.insert(id.clone(), found.map(Arc::new));
            }
            if let Some(object) = self.shared[&id].clone() {
                // A Bundle's `drift` changes no hop, so an edit of it voids no approval.
                let mut planned = object["spec"].clone();
                stanchion_model::values::remove(&mut planned, "/drift");
                self.add_fingerprint(&id.to_string(), Digest::of_json(&planned));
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
    ) -> Result<Option<Object>, Error> {
        if place != BundleLocation::OwnNamespace {
            return self.reader.get(ReadAs::Operator, API_VERSION, id).await;
        }
        match self.reader.get(ReadAs::Tenant, API_VERSION, id).await {
            Err(error) if error.is_unauthorized_by_rbac() => {
                let exists = self.reader.get(ReadAs::Operator, API_VERSION, id).await?.is_some();
                if exists { Err(error) } else { Ok(None) }
            }
            found => found,
        }
    }

    /// What to fetch for a render.
    pub async fn fetch_request(
        &mut self,
        request: &RenderRequest,
        mirrors: &Mirrors,
    ) -> Result<FetchRequest, Fault> {
        let place = request.place;
        Ok(FetchRequest {
            access: self.access(place, &request.source, mirrors).await?,
            source: request.source.clone(),
            version: request.version.clone(),
            digest: request.digest,
            mirrors: mirrors.sources.clone(),
            credentials_reach_mirrors: place == BundleLocation::OwnNamespace,
            with_metadata: request.provider.is_some(),
            metadata_digest: request.metadata_digest,
        })
    }

    /// All that a source and its mirrors refer to. `place` is where its Bundle was found.
    pub async fn access(
        &mut self,
        place: BundleLocation,
        source: &Source,
        mirrors: &Mirrors,
    ) -> Result<SourceAccess, Fault> {
        let keys = source.verify.as_ref().map(|verify| &verify.public_key_secret_ref);
        // A ConfigMap is never fetched from a mirror.
        let mirror_ca =
            if source.config_map_ref.is_some() { None } else { mirrors.ca_secret_ref.as_ref() };
        let config_map = self.optional(place, "ConfigMap", source.config_map_ref.as_ref()).await;
        Ok(SourceAccess {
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
