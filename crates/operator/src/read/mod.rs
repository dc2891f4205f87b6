//! Reads an Installation and all that it refers to, as the identity that it acts as.

mod component;
pub(crate) mod finalizer;
mod references;
mod unaided;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::Deserialize;
use stanchion_api::{
    ClusterTarget, DeletionPolicy, Fault, InstallationSpec, KubeconfigReference, Reason, Retry,
};
use stanchion_cluster::Cluster;
use stanchion_model::{Digest, Object, ObjectId};
use stanchion_plan::{InstallationKey, ResolvedComponent, ResolvedInstallation};

pub use self::component::vet;
pub(crate) use self::{
    references::{References, data},
    unaided::unaided,
};
use crate::{context::Context, site::Site, virtual_cluster::surroundings};

/// An Installation as read, with the means to act for it.
pub(crate) struct Session {
    pub key: InstallationKey,
    pub resolved: Arc<ResolvedInstallation>,
    /// The hub, as the Installation's identity.
    pub home: Cluster,
    /// The cluster to install on, as the Installation's identity there.
    pub target: Cluster,
    pub site: Arc<Site>,
    /// Its namespace is being deleted, and the rights of its ServiceAccount with it.
    pub doomed: bool,
}

pub(crate) enum Verdict {
    /// With the names of the components that have a record.
    Read(Session, Vec<String>),
    /// It is being deleted with `Orphan` and its objects are left untouched: its cluster is out
    /// of reach, or its VirtualCluster makes it again.
    Abandoned,
}

pub(crate) struct Reading {
    pub verdict: Result<Verdict, Fault>,
    /// The objects, present or not, whose change calls for another reading.
    pub references: BTreeSet<ObjectId>,
}

pub(crate) fn key_of(installation: &Object) -> InstallationKey {
    InstallationKey {
        namespace: installation.namespace().unwrap_or_default().to_owned(),
        name: installation.name().to_owned(),
    }
}

/// The annotations that are instructions to Stanchion.
pub(crate) fn instructions(installation: &Object) -> BTreeMap<String, String> {
    let all = installation["metadata"]["annotations"].as_object().into_iter().flatten();
    let ours = all.filter(|(key, _)| key.contains("stanchion.dev/"));
    ours.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect()
}

/// What those of its components depend on that install only CRDs.
pub(crate) fn crd_providers(installation: &Object) -> Vec<String> {
    let components = installation.list("/spec/components").iter();
    let followers = components.filter(|component| component["only"].is_string());
    let entries = followers.filter_map(|component| component["dependsOn"].as_array()).flatten();
    entries.filter_map(|entry| Some(entry.as_str()?.to_owned())).collect()
}

/// Writes nothing.
pub(crate) async fn read(context: &Context, installation: &Object) -> Reading {
    let key = key_of(installation);
    let home = context.acting_as(&key.namespace, installation.text("/spec/serviceAccountName"));
    let mut references = References::new(context, home, key.namespace.clone());
    let verdict = resolve(context, installation, key, &mut references).await;
    Reading { verdict, references: references.into_ids() }
}

async fn resolve(
    context: &Context,
    installation: &Object,
    key: InstallationKey,
    references: &mut References<'_>,
) -> Result<Verdict, Fault> {
    let spec = spec_of(installation)?;
    if surroundings::is_made_again(context, installation).await? {
        return Ok(Verdict::Abandoned);
    }
    let deleting = installation.is_terminating();
    let uninstalled = deleting
        && (is_being_removed(context).await?
            || crate::set::is_disbanded(context, installation).await?);
    // Whatever would have resumed it is going too.
    let spec = if uninstalled { resumed(spec) } else { spec };
    let policy = if uninstalled { DeletionPolicy::Orphan } else { spec.deletion_policy };
    let recorded = context.store.components(&key.namespace, &key.name).await?;

    let reached = async {
        let site = match &spec.target {
            Some(target) => connect(context, target, references).await?,
            None => context.sites.hub.clone(),
        };
        Ok::<_, Fault>((site.identify().await?, site))
    };
    let (target, site) = match reached.await {
        Ok(reached) => reached,
        Err(_)
            if deleting
                && spec.target.is_some()
                && (policy == DeletionPolicy::Orphan || recorded.is_empty()) =>
        {
            return Ok(Verdict::Abandoned);
        }
        Err(mut fault) => {
            if let Some(target) =
                spec.target.as_ref().filter(|_| fault.reason == Reason::TargetUnreachable)
            {
                let secret = &target.kubeconfig_secret_ref.name;
                fault.message +=
                    &format!("; check the cluster and its kubeconfig, Secret {secret}");
            }
            if deleting {
                fault.message += "; nothing can be uninstalled, and deletionPolicy: Orphan lets the Installation go";
            }
            return Err(fault);
        }
    };

    let is_home = key.namespace == context.namespace && spec.target.is_none();
    let mut components = BTreeMap::new();
    for listed in &spec.components {
        let mut filled = listed.clone();
        if is_home && *listed.name == *stanchion_api::OPERATOR_NAME {
            filled.namespace.get_or_insert_with(|| context.namespace.as_str().into());
        }
        let desired = match deleting {
            true => Err(Reason::Progressing.terminal("the Installation is being deleted")),
            false => component::desire(installation, &spec, &mut filled, references).await,
        };
        match desired {
            Err(fault) if fault.retry == Retry::Soon => return Err(fault),
            desired => components
                .insert(listed.name.to_string(), ResolvedComponent { spec: filled, desired }),
        };
    }

    let doomed =
        deleting && is_terminating(context, &ObjectId::of_namespace(&key.namespace)).await?;
    let resolved = ResolvedInstallation {
        generation: installation["metadata"]["generation"].as_i64().unwrap_or_default(),
        annotations: instructions(installation),
        approval_digest: approval_digest(&spec, references),
        operator: env!("CARGO_PKG_VERSION").parse().ok().filter(|_| is_home),
        spec,
        deleting,
        policy,
        target,
        components,
    };
    let home = context.acting_as(&key.namespace, installation.text("/spec/serviceAccountName"));
    let target = if site.id.is_some() { site.cluster.clone() } else { home.clone() };
    Ok(Verdict::Read(
        Session { key, resolved: Arc::new(resolved), home, target, site, doomed },
        recorded,
    ))
}

fn spec_of(installation: &Object) -> Result<InstallationSpec, Fault> {
    InstallationSpec::deserialize(&installation["spec"])
        .map_err(|error| Reason::InvalidSpec.terminal(format!("the spec cannot be read: {error}")))
}

/// Suspending and resuming changes no plan.
fn approval_digest(spec: &InstallationSpec, references: &References) -> Digest {
    Digest::of_json(&(resumed(spec.clone()), references.stamps()))
}

fn resumed(mut spec: InstallationSpec) -> InstallationSpec {
    spec.components.iter_mut().for_each(|component| component.suspend = false);
    InstallationSpec { suspend: false, ..spec }
}

pub(crate) async fn connect(
    context: &Context,
    target: &ClusterTarget,
    references: &mut References<'_>,
) -> Result<Arc<Site>, Fault> {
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
    context.sites.spoke(kubeconfig).await.map_err(|why| {
        Reason::InvalidSpec.terminal(format!("the kubeconfig in {} is refused: {why}", secret.id()))
    })
}

/// Deleting Stanchion's CRDs or namespace deletes the Installations, but is no wish to uninstall.
pub(crate) async fn is_being_removed(context: &Context) -> Result<bool, Fault> {
    Ok(is_terminating(context, &ObjectId::of_crd("installations.stanchion.dev")).await?
        || is_terminating(context, &ObjectId::of_crd("bundles.stanchion.dev")).await?
        || is_terminating(context, &ObjectId::of_namespace(&context.namespace)).await?)
}

pub(crate) async fn is_terminating(context: &Context, id: &ObjectId) -> Result<bool, Fault> {
    let found =
        context.hub.find(id).await.map_err(|error| {
            error.fault(Reason::TargetUnreachable, format_args!("reading {id}"))
        })?;
    Ok(found.is_none_or(|object| object.is_terminating()))
}
