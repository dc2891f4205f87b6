//! Where the objects that an Installation refers to are read: a cluster, files, or both.

use std::{collections::BTreeMap, sync::Arc};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use futures::future::{BoxFuture, ready};
use stanchion_cluster::{Cluster, Error};
use stanchion_model::{Object, ObjectId};
use stanchion_source::Data;

use crate::clusters::ClusterCache;

type ReadFuture<'a> = BoxFuture<'a, Result<Option<Object>, Error>>;

/// Reads Bundles, Stacks, Secrets and ConfigMaps for one Installation.
pub trait ObjectReader: Send + Sync {
    fn get<'a>(&'a self, who: ReadAs, api_version: &'a str, id: &'a ObjectId) -> ReadFuture<'a>;

    /// What to tell the user when a required object is not there.
    fn not_found(&self, id: &ObjectId) -> String {
        format!("{id} does not exist; create it")
    }
}

/// Whose rights a read uses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReadAs {
    /// The Installation's ServiceAccount.
    Tenant,
    Operator,
}

/// Reads from the hub.
pub struct ClusterReader {
    pub operator: Cluster,
    pub tenant: Cluster,
}

impl ClusterReader {
    pub fn for_installation(clusters: &ClusterCache, installation: &Object) -> Self {
        let namespace = installation.namespace().unwrap_or_default();
        let tenant = clusters.hub_as(namespace, installation.text("/spec/serviceAccountName"));
        Self { operator: clusters.hub().clone(), tenant }
    }
}

impl ObjectReader for ClusterReader {
    fn get<'a>(&'a self, who: ReadAs, api_version: &'a str, id: &'a ObjectId) -> ReadFuture<'a> {
        let cluster = match who {
            ReadAs::Tenant => &self.tenant,
            ReadAs::Operator => &self.operator,
        };
        Box::pin(cluster.get(api_version, id))
    }
}

/// Reads objects that were loaded from files.
#[derive(Clone)]
pub(crate) struct FileReader(Arc<BTreeMap<ObjectId, Object>>);

impl FileReader {
    pub fn new(objects: Vec<Object>) -> Self {
        Self(Arc::new(objects.into_iter().map(|object| (object.id(), object)).collect()))
    }

    pub fn contains(&self, id: &ObjectId) -> bool {
        self.0.contains_key(id)
    }
}

impl ObjectReader for FileReader {
    fn get<'a>(&'a self, _: ReadAs, _: &'a str, id: &'a ObjectId) -> ReadFuture<'a> {
        Box::pin(ready(Ok(self.0.get(id).cloned())))
    }

    fn not_found(&self, id: &ObjectId) -> String {
        format!("{id} is not in the files; add it, or pass --cluster")
    }
}

/// Reads the hub as it would be once the files are applied.
pub(crate) struct FilesOverCluster {
    pub files: FileReader,
    pub cluster: ClusterReader,
}

impl ObjectReader for FilesOverCluster {
    fn get<'a>(&'a self, who: ReadAs, api_version: &'a str, id: &'a ObjectId) -> ReadFuture<'a> {
        if self.files.contains(id) {
            self.files.get(who, api_version, id)
        } else {
            self.cluster.get(who, api_version, id)
        }
    }
}

/// The decoded keys of a Secret or ConfigMap.
pub fn data(object: &Object) -> Data {
    let entries = |field: &str| {
        let fields = object[field].as_object().into_iter().flatten();
        fields.filter_map(|(key, value)| Some((key.clone(), value.as_str()?)))
    };
    let decode = |(key, text)| Some((key, BASE64_STANDARD.decode(text).ok()?));
    if object.id().kind.is_secret() {
        return entries("data").filter_map(decode).collect();
    }
    let plain = entries("data").map(|(key, text)| (key, text.into()));
    plain.chain(entries("binaryData").filter_map(decode)).collect()
}
