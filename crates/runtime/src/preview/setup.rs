//! What a preview reads from.

use std::{io, sync::Arc};

use stanchion_cluster::{Cluster, store::Store};
use stanchion_model::Object;
use stanchion_source::Fetcher;

use crate::{
    clusters::ClusterCache,
    execute::PackageTools,
    reader::{FileReader, data},
    store::StateStore,
};

pub struct Preview {
    /// Objects that are not applied yet, and are read in place of the cluster's.
    pub(super) files: FileReader,
    pub(super) operator_namespace: String,
    pub(super) tools: Arc<PackageTools>,
    /// `None` offline.
    pub(super) hub: Option<PreviewHub>,
}

pub(super) struct PreviewHub {
    pub clusters: ClusterCache,
    pub store: Arc<dyn StateStore>,
}

impl Preview {
    /// Knows only `files` and the catalog.
    pub fn of_files(files: Vec<Object>, operator_namespace: &str) -> io::Result<Self> {
        Ok(Self {
            files: FileReader::new(files),
            operator_namespace: operator_namespace.to_owned(),
            tools: Arc::new(PackageTools::new()?),
            hub: None,
        })
    }

    /// Reads from `hub` whatever `files` lack.
    pub async fn of_cluster(
        hub: Cluster,
        files: Vec<Object>,
        operator_namespace: &str,
    ) -> io::Result<Self> {
        let mut unapplied = Vec::new();
        for object in files {
            if !is_applied(&hub, &object).await {
                unapplied.push(object);
            }
        }
        let hub = PreviewHub {
            store: Arc::new(Store::new(hub.clone(), operator_namespace)),
            clusters: ClusterCache::new(hub, operator_namespace),
        };
        Ok(Self { hub: Some(hub), ..Self::of_files(unapplied, operator_namespace)? })
    }

    pub fn fetcher(&self) -> &Fetcher {
        &self.tools.fetcher
    }
}

/// A plan's hash knows a Secret or ConfigMap by its UID and version, which only the live one has.
async fn is_applied(hub: &Cluster, object: &Object) -> bool {
    matches!(object.id().kind.pair(), ("", "Secret" | "ConfigMap"))
        && matches!(hub.get("v1", &object.id()).await, Ok(Some(live)) if data(&live) == data(object))
}
