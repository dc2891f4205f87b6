//! Reads what the planner needs to know of one VirtualCluster, as the identity that it acts as.

use std::{sync::Arc, time::Instant};

use stanchion_api::{API_VERSION, Fault, Reason};
use stanchion_cluster::Cluster;
use stanchion_fleet::virtual_cluster::{
    ApiAccess, DeletionScope, InstallationRole, ObservedVirtualCluster, VirtualClusterView,
    secret_name,
};
use stanchion_model::{Object, ObjectId, Version};
use stanchion_runtime::{
    StateStore,
    clusters::{ClusterAccessor, ClusterCache},
    credentials::Kubeconfig,
    deletion::{self, DeletionCause},
    reader::ClusterReader,
    resolve::{self, ReferenceReader},
};

use super::{act::VirtualClusterClients, downtime::Downtime};

pub(super) struct VirtualClusterObserver {
    clusters: Arc<ClusterCache>,
    store: Arc<dyn StateStore>,
    downtime: Downtime,
    /// Held from one reconcile to the next, since the cache drops a connection that nobody holds.
    host: Option<Arc<ClusterAccessor>>,
    guest: Option<Arc<ClusterAccessor>>,
}

impl VirtualClusterObserver {
    pub fn new(clusters: Arc<ClusterCache>, store: Arc<dyn StateStore>) -> Self {
        Self { clusters, store, downtime: Downtime::default(), host: None, guest: None }
    }

    pub async fn observe(
        &mut self,
        view: VirtualClusterView<'_>,
    ) -> Result<(ObservedVirtualCluster, VirtualClusterClients), Fault> {
        let scope = match deletion::cause_for_virtual_cluster(&self.clusters, view.object).await? {
            Some(DeletionCause::StanchionRemoved) => DeletionScope::WithStanchion,
            Some(DeletionCause::NamespaceDeleted) => DeletionScope::WithNamespace,
            _ => DeletionScope::Alone,
        };
        let is_intact = scope == DeletionScope::Alone;
        // The ServiceAccount goes with its namespace, and only the finalizer is left to remove then.
        let (namespace, account) =
            (view.object.namespace(), view.spec.service_account_name.as_deref());
        let tenant = if is_intact {
            self.clusters.hub_as(namespace.unwrap_or_default(), account)
        } else {
            self.clusters.hub().clone()
        };
        let get_in_namespace = async |api_version, kind, name: String| {
            let id = ObjectId::new(api_version, kind, namespace, &name);
            get(&tenant, api_version, &id).await
        };
        let installation = |role: InstallationRole, of: &str| {
            get_in_namespace(API_VERSION, "Installation", role.name(of))
        };

        let not_yet = Reason::Progressing.transient("waiting for its control plane");
        let mut observed = ObservedVirtualCluster {
            control_plane: installation(InstallationRole::ControlPlane, view.name()).await?,
            components: installation(InstallationRole::Components, view.name()).await?,
            secret: None,
            parent_secret: None,
            host_namespace_holder: None,
            access: Err(not_yet),
            deletion_scope: scope,
            unanswered_for: None,
            claims: Ok(Vec::new()),
            has_orphaned_record: false,
        };
        if !is_intact {
            return Ok((observed, VirtualClusterClients { tenant, host: None }));
        }
        observed.secret = get_in_namespace("v1", "Secret", secret_name(view.name())).await?;
        if observed.control_plane.is_none() {
            if let Some(parent) = &view.spec.parent {
                observed.parent_secret =
                    get_in_namespace("v1", "Secret", secret_name(parent)).await?;
            }
            for other in view.namespace_conflicts() {
                if installation(InstallationRole::ControlPlane, other.name()).await?.is_some() {
                    observed.host_namespace_holder = Some(other.name().to_owned());
                }
            }
        }

        let host = if view.object.is_terminating() {
            self.observe_teardown(view, &tenant, &mut observed).await?
        } else if view.installed_version(observed.control_plane.as_ref()).is_some() {
            let host = self.connect_to_host(view, &tenant).await;
            observed.access = self.probe(view, host).await;
            None
        } else {
            None
        };
        Ok((observed, VirtualClusterClients { tenant, host }))
    }

    /// Reads what a teardown needs, and gives the host if that answers.
    async fn observe_teardown(
        &mut self,
        view: VirtualClusterView<'_>,
        tenant: &Cluster,
        observed: &mut ObservedVirtualCluster,
    ) -> Result<Option<Cluster>, Fault> {
        if observed.control_plane.is_none() {
            let namespace = view.object.namespace().unwrap_or_default();
            let name = InstallationRole::ControlPlane.name(view.name());
            observed.has_orphaned_record =
                !self.store.components(namespace, &name).await?.is_empty();
        }
        let host = self.connect_to_host(view, tenant).await;
        if view.has_run(observed) {
            observed.access = self.probe(view, host.clone()).await;
        }
        let downtime =
            self.downtime.record_probe(observed.access.is_ok() || host.is_err(), Instant::now());
        observed.unanswered_for = host.is_ok().then_some(downtime);
        observed.claims = claims(host.clone(), &view.host_namespace()).await;
        Ok(host.ok())
    }

    async fn connect_to_host(
        &mut self,
        view: VirtualClusterView<'_>,
        tenant: &Cluster,
    ) -> Result<Cluster, Fault> {
        let Some(target) = view.host() else { return Ok(tenant.clone()) };
        let namespace = view.object.namespace().unwrap_or_default();
        let reader =
            ClusterReader { operator: self.clusters.hub().clone(), tenant: tenant.clone() };
        let mut references =
            ReferenceReader::new(&reader, self.clusters.operator_namespace(), namespace);
        let accessor =
            self.host.insert(resolve::connect(&self.clusters, &target, &mut references).await?);
        // A request for the version times out sooner than a read would.
        let answer = accessor.client.version().await;
        answer.map_err(|error| error.fault(Reason::TargetUnreachable, "reaching its host"))?;
        Ok(accessor.client.clone())
    }

    /// Makes an authenticated request to the virtual API server, with the kubeconfig to be published.
    async fn probe(
        &mut self,
        view: VirtualClusterView<'_>,
        host: Result<Cluster, Fault>,
    ) -> Result<(ApiAccess, Version), Fault> {
        let host = &host?;
        let export = get(host, "v1", &view.export_id()).await?;
        let service = get(host, "v1", &view.service_id()).await?;
        let access = view.access(export.as_ref(), service.as_ref())?;
        let accessor =
            self.clusters.spoke(&Kubeconfig(access.kubeconfig())).await.map_err(|why| {
                let id = view.export_id();
                Reason::InvalidSpec.persistent(format!("the kubeconfig in {id} is refused: {why}"))
            })?;
        match self.guest.insert(accessor).identify().await {
            Ok(target) => Ok((access, target.version)),
            Err(fault) => Err(view.unanswered(&access, &fault.message)),
        }
    }
}

async fn claims(host: Result<Cluster, Fault>, namespace: &str) -> Result<Vec<Object>, Fault> {
    host?.list_all("v1", "PersistentVolumeClaim", Some(namespace), None).await.map_err(|error| {
        error.fault(Reason::DeletionBlocked, format_args!("listing the claims in {namespace}"))
    })
}

async fn get(cluster: &Cluster, api_version: &str, id: &ObjectId) -> Result<Option<Object>, Fault> {
    let found = cluster.get(api_version, id).await;
    found.map_err(|error| error.fault(Reason::TargetUnreachable, format_args!("reading {id}")))
}
