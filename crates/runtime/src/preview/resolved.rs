//! One Installation with its references read, and the means to fetch and render its components.

use std::sync::Arc;

use stanchion_api::{Fault, Mirrors, Reason};
use stanchion_model::{Manifest, Object};
use stanchion_plan::driver::spans;
use stanchion_plan::{InstallationKey, RenderRequest, RenderResult, ResolvedInstallation};
use stanchion_source::FetchRequest;
use tracing::Instrument;

use super::setup::{Preview, PreviewHub};
use crate::{
    execute::{self, RenderContext},
    reader::{ClusterReader, FilesOverCluster},
    resolve::{self, ConnectedInstallation, ReferenceReader, ResolveOutcome},
};

pub struct Resolved<'a> {
    preview: &'a Preview,
    pub key: InstallationKey,
    pub resolved: Arc<ResolvedInstallation>,
    /// `None` offline.
    pub(super) connected: Option<Arc<ConnectedInstallation>>,
    /// The names of its components that have a record.
    pub(super) recorded: Vec<String>,
}

impl Preview {
    pub async fn resolve(&self, installation: &Object) -> Result<Resolved<'_>, Fault> {
        let key = InstallationKey::of(installation);
        let Some(PreviewHub { clusters, store }) = &self.hub else {
            let references = self.offline_references(&key);
            let resolved = Arc::new(resolve::resolve_offline(installation, references).await?);
            return Ok(Resolved {
                preview: self,
                key,
                resolved,
                connected: None,
                recorded: Vec::new(),
            });
        };
        let cluster = ClusterReader::for_installation(clusters, installation);
        let reader = Arc::new(FilesOverCluster { files: self.files.clone(), cluster });
        match resolve::resolve(clusters, &**store, reader, installation).await.outcome? {
            ResolveOutcome::Connected(connected, recorded) => {
                let resolved = connected.resolved.clone();
                Ok(Resolved { preview: self, key, resolved, connected: Some(connected), recorded })
            }
            ResolveOutcome::Abandoned => Err(Reason::TargetUnreachable
                .persistent("it is being deleted, and its cluster is out of reach")),
        }
    }

    fn offline_references<'a>(&'a self, key: &'a InstallationKey) -> ReferenceReader<'a> {
        ReferenceReader::new(&self.files, &self.operator_namespace, &key.namespace)
    }
}

impl Resolved<'_> {
    /// What to ask [`Preview::fetcher`] for.
    pub async fn request(
        &self,
        request: &RenderRequest,
        mirrors: &Mirrors,
    ) -> Result<FetchRequest, Fault> {
        self.references().fetch_request(request, mirrors).await
    }

    /// `pending_crds`: those that other components will have installed by then.
    pub async fn render(
        &self,
        component: &str,
        request: RenderRequest,
        pending_crds: Vec<Manifest>,
    ) -> Result<RenderResult, Fault> {
        let context = RenderContext {
            tools: &self.preview.tools,
            resolved: &self.resolved,
            connected: self.connected.as_deref(),
            owner: &self.key.owner(component),
            snapshots: &[],
            pending_crds: &pending_crds,
        };
        let span = spans::component(&self.key, component, None);
        execute::render(&context, self.references(), request).instrument(span).await
    }

    fn references(&self) -> ReferenceReader<'_> {
        match &self.connected {
            Some(connected) => connected.references(),
            None => self.preview.offline_references(&self.key),
        }
    }
}
