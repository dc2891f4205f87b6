//! What the executor works with.

use std::{
    collections::BTreeSet,
    io,
    sync::{Arc, Mutex, PoisonError},
};

use stanchion_api::{Ignore, meta::Owner, snapshot::Snapshot, state::Placement};
use stanchion_cluster::{Cluster, ResourceManager};
use stanchion_model::{GroupKind, Manifest, Redactor};
use stanchion_plan::driver::spans;
use stanchion_plan::{DiffTarget, ObservedState};
use stanchion_render::Renderer;
use stanchion_source::Fetcher;
use tempfile::TempDir;
use tracing::Span;

use super::scrub;
use crate::{resolve::ConnectedInstallation, store::StateStore};

/// Fetches and renders packages. All Installations share one, for its cache and its limits.
pub struct PackageTools {
    pub(crate) fetcher: Fetcher,
    pub(crate) renderer: Renderer,
    _cache: TempDir,
}

impl PackageTools {
    pub fn new() -> io::Result<Self> {
        let cache = TempDir::with_prefix("stanchion-sources-")?;
        Ok(Self {
            fetcher: Fetcher::new(cache.path().to_owned()),
            renderer: Renderer::new(),
            _cache: cache,
        })
    }
}

/// The inputs of one step or preparation of one component.
pub struct ExecutionContext {
    pub(super) store: Arc<dyn StateStore>,
    pub(super) tools: Arc<PackageTools>,
    pub(super) installation: Arc<ConnectedInstallation>,
    pub(super) owner: Owner,
    /// As recorded.
    pub(super) placement: Option<Placement>,
    /// The component's renders, stored or not.
    pub(super) snapshots: Vec<Arc<Snapshot>>,
    /// In a preview, the CRDs that earlier hops would have installed.
    pub(super) pending_crds: Vec<Manifest>,
    pub(super) span: Span,
    accessed_kinds: Mutex<BTreeSet<GroupKind>>,
}

impl ExecutionContext {
    pub fn new(
        store: Arc<dyn StateStore>,
        tools: Arc<PackageTools>,
        installation: Arc<ConnectedInstallation>,
        component: &str,
        observed: &ObservedState,
    ) -> Self {
        let snapshots = observed.snapshots().chain(observed.pending_snapshots());
        Self {
            owner: installation.key.owner(component),
            span: spans::component(&installation.key, component, observed.record()),
            snapshots: snapshots.map(|stored| stored.content.clone()).collect(),
            placement: observed.record().map(|record| record.placement.clone()),
            pending_crds: Vec::new(),
            accessed_kinds: Mutex::default(),
            store,
            tools,
            installation,
        }
    }

    pub(crate) fn with_pending_crds(self, pending_crds: Vec<Manifest>) -> Self {
        Self { pending_crds, ..self }
    }

    /// The target cluster, as the Installation's identity there.
    pub(super) fn cluster(&self) -> &Cluster {
        &self.installation.target
    }

    pub(super) fn resource_manager<'a>(&'a self, ignore: &'a [Ignore]) -> ResourceManager<'a> {
        ResourceManager {
            cluster: self.cluster(),
            owner: &self.owner,
            former_names: &[],
            ignore,
            health_rules: None,
            render: None,
        }
    }

    /// For the steps whose observations the planner keeps.
    pub(super) fn resource_manager_for<'a>(
        &'a self,
        diff_target: &'a DiffTarget,
    ) -> ResourceManager<'a> {
        let health_rules = Some(&diff_target.health_rules);
        let former_names = &diff_target.former_names;
        let render = Some(&*diff_target.snapshot.content);
        ResourceManager {
            health_rules,
            former_names,
            render,
            ..self.resource_manager(&diff_target.ignore)
        }
    }

    pub(super) fn redactor(&self) -> Redactor {
        scrub::redactor(&self.installation.resolved, &self.owner.component, &self.snapshots, None)
    }

    /// Call this only once a read or write of the kind has succeeded: the operator will watch it.
    pub(super) fn mark_accessed(&self, kind: &GroupKind) {
        self.accessed_kinds.lock().unwrap_or_else(PoisonError::into_inner).insert(kind.clone());
    }

    pub(super) fn into_accessed_kinds(self) -> BTreeSet<GroupKind> {
        self.accessed_kinds.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}
