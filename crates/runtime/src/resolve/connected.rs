//! Resolves an Installation against the hub, and connects to its target cluster.

use std::{sync::Arc, time::Instant};

use stanchion_api::{ClusterTarget, DeletionPolicy, Fault, KubeconfigReference, Reason};
use stanchion_cluster::Cluster;
use stanchion_model::Object;
use stanchion_plan::driver::spans;
use stanchion_plan::{InstallationKey, ResolvedInstallation};
use tracing::{Instrument, debug};

use super::{
    installation::{generation, parse_spec, resolve_spec, without_suspend},
    references::{ReferenceReader, ReferenceVersions},
};
use crate::{
    clusters::{ClusterAccessor, ClusterCache},
    credentials::Kubeconfig,
    decide::deletion::{DeletionCause, forces_orphan, may_abandon},
    deletion,
    reader::{ObjectReader, data},
    store::StateStore,
};

/// A resolved Installation, with the means to act for it.
pub struct ConnectedInstallation {
    pub key: InstallationKey,
    pub resolved: Arc<ResolvedInstallation>,
    pub accessor: Arc<ClusterAccessor>,
    /// The cluster to install on, as the Installation's identity there.
    pub(crate) target: Cluster,
    pub(crate) reader: Arc<dyn ObjectReader>,
    pub(crate) operator_namespace: String,
    pub(crate) is_namespace_terminating: bool,
}

impl ConnectedInstallation {
    /// Whether an overloaded API server has held up work on the target since `moment`.
    pub fn was_throttled_since(&self, moment: Instant) -> bool {
        self.target.was_throttled_since(moment)
    }

    pub(crate) fn references(&self) -> ReferenceReader<'_> {
        ReferenceReader::new(&*self.reader, &self.operator_namespace, &self.key.namespace)
    }
}

pub enum ResolveOutcome {
    /// With the names of the components that have a record.
    Connected(Arc<ConnectedInstallation>, Vec<String>),
    /// The Installation is being deleted and its objects are left untouched: its cluster is out of
    /// reach, or its VirtualCluster creates it again.
    Abandoned,
}

pub struct Resolution {
    pub outcome: Result<ResolveOutcome, Fault>,
    /// The objects, present or not, whose change calls for resolving again.
    pub references: ReferenceVersions,
}

/// Writes nothing.
pub async fn resolve(
    clusters: &ClusterCache,
    store: &dyn StateStore,
    reader: Arc<dyn ObjectReader>,
    installation: &Object,
) -> Resolution {
    let key = InstallationKey::of(installation);
    let span = spans::installation(&key);
    debug!(parent: &span, generation = generation(installation), "resolving");
    let mut references =
        ReferenceReader::new(&*reader, clusters.operator_namespace(), &key.namespace);
    let outcome = try_resolve(clusters, store, &reader, installation, &mut references);
    let outcome = outcome.instrument(span.clone()).await;
    match &outcome {
        Ok(ResolveOutcome::Connected(..)) => debug!(parent: &span, "resolved"),
        Ok(ResolveOutcome::Abandoned) => debug!(parent: &span, "abandoning its objects"),
        Err(fault) => debug!(parent: &span, reason = %fault.reason, "cannot be resolved"),
    }
    Resolution { outcome, references: references.into_versions() }
}

async fn try_resolve(
    clusters: &ClusterCache,
    store: &dyn StateStore,
    reader: &Arc<dyn ObjectReader>,
    installation: &Object,
    references: &mut ReferenceReader<'_>,
) -> Result<ResolveOutcome, Fault> {
    let key = InstallationKey::of(installation);
    let mut spec = parse_spec(installation)?;
    let mut policy = spec.deletion_policy;
    let cause = deletion::cause_for_installation(clusters, installation).await?;
    if let Some(cause) = cause {
        debug!(?cause, "being deleted");
        if cause == DeletionCause::Recreated {
            return Ok(ResolveOutcome::Abandoned);
        }
        if forces_orphan(cause) {
            policy = DeletionPolicy::Orphan;
            // Whatever would have resumed a suspended Installation is being deleted too.
            spec = without_suspend(spec);
        }
    }
    let deleting = cause.is_some();
    let recorded = store.components(&key.namespace, &key.name).await?;

    let reached = async {
        let accessor = match &spec.target {
            Some(target) => connect(clusters, target, references).await?,
            None => clusters.hub_accessor(),
        };
        Ok::<_, Fault>((accessor.identify().await?, accessor))
    };
    let (identity, accessor) = match reached.await {
        Ok(reached) => reached,
        Err(_) if deleting && may_abandon(spec.target.is_some(), policy, !recorded.is_empty()) => {
            return Ok(ResolveOutcome::Abandoned);
        }
        Err(fault) => return Err(with_advice(fault, spec.target.as_ref(), deleting)),
    };
    let target = if accessor.is_hub() {
        clusters.hub_as(&key.namespace, spec.service_account_name.as_deref())
    } else {
        accessor.client.clone()
    };

    let resolved = resolve_spec(installation, spec, identity, deleting, references).await?;
    let connected = ConnectedInstallation {
        key,
        resolved: Arc::new(ResolvedInstallation { policy, ..resolved }),
        accessor,
        target,
        reader: reader.clone(),
        operator_namespace: clusters.operator_namespace().to_owned(),
        is_namespace_terminating: deleting
            && deletion::is_namespace_terminating(clusters, installation).await?,
    };
    Ok(ResolveOutcome::Connected(Arc::new(connected), recorded))
}

/// Adds what the user can do about a cluster that cannot be reached.
fn with_advice(mut fault: Fault, target: Option<&ClusterTarget>, deleting: bool) -> Fault {
    if let Some(target) = target
        && fault.reason == Reason::TargetUnreachable
    {
        let secret = &target.kubeconfig_secret_ref.name;
        fault.message += &format!("; check the cluster and its kubeconfig, Secret {secret}");
    }
    if deleting {
        fault.message +=
            "; nothing can be uninstalled, and deletionPolicy: Orphan lets the Installation go";
    }
    fault
}

/// Connects to a spoke with the kubeconfig in the Secret that `target` names.
pub async fn connect(
    clusters: &ClusterCache,
    target: &ClusterTarget,
    references: &mut ReferenceReader<'_>,
) -> Result<Arc<ClusterAccessor>, Fault> {
    let wanted = &target.kubeconfig_secret_ref;
    let secret = references.credential(&wanted.name).await?;
    let keys =
        wanted.key.as_deref().map_or(KubeconfigReference::DEFAULT_KEYS.into(), |key| vec![key]);
    let contents = data(&secret);
    let kubeconfig = keys.iter().find_map(|key| contents.get(*key));
    let kubeconfig = kubeconfig.ok_or_else(|| {
        Reason::ReferenceNotFound.persistent(format!(
            "{} has no key {}",
            secret.id(),
            keys.join(" or ")
        ))
    })?;
    clusters.spoke(&Kubeconfig(kubeconfig)).await.map_err(|why| {
        Reason::InvalidSpec.terminal(format!("the kubeconfig in {} is refused: {why}", secret.id()))
    })
}
