//! Gives each rendered object its namespace, its normal form and its owner labels.

use std::collections::BTreeMap;

use stanchion_api::{
    Fault, Reason,
    meta::Owner,
    snapshot::{Inputs, Render, Snapshot},
};
use stanchion_cluster::{Cluster, Error, normalize_with_schema};
use stanchion_model::{GroupKind, Manifest, crd, enumerate};
use stanchion_plan::StoredSnapshot;

use super::schemas::ResourceSchemas;
use crate::decide::merge_loss;

/// Kubernetes' own kinds that are in no namespace, for when no cluster can be asked.
const CLUSTER_WIDE: &str = "APIService CSIDriver CSINode CertificateSigningRequest ClusterRole \
    ClusterRoleBinding ClusterTrustBundle CustomResourceDefinition DeviceClass FlowSchema IPAddress \
    IngressClass MutatingAdmissionPolicy MutatingAdmissionPolicyBinding \
    MutatingWebhookConfiguration Namespace Node PersistentVolume PriorityClass \
    PriorityLevelConfiguration ResourceSlice RuntimeClass ServiceCIDR StorageClass \
    ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration \
    VolumeAttachment VolumeAttributesClass";

/// Whether each kind is namespaced.
pub(super) type Scopes = BTreeMap<GroupKind, bool>;

/// Fails if some kind is neither served nor about to be, by one of the render's own CRDs or one of
/// `pending_crds`. The custom kind of a hook need not be served until the hook is due.
pub(super) async fn scopes(
    cluster: Option<&Cluster>,
    render: &Render,
    pending_crds: &[Manifest],
) -> Result<Scopes, Fault> {
    let all = || render.objects.iter().chain(render.hooks.iter().map(|hook| &hook.manifest));
    let used: BTreeMap<(&GroupKind, &str), &Manifest> =
        all().map(|manifest| ((&manifest.id().kind, manifest.api_version()), manifest)).collect();
    let defines_some = |manifest: &&Manifest| {
        manifest.id().kind.is_crd()
            && used.keys().any(|(kind, _)| crd::group_of(&manifest.id().name) == Some(&kind.group))
    };
    let own: BTreeMap<GroupKind, (bool, Vec<String>)> = (pending_crds.iter().chain(all()))
        .filter(defines_some)
        .map(|manifest| {
            let definition = manifest.unpack();
            let served = crd::served_versions(&definition).into_iter().map(str::to_owned).collect();
            (crd::defined_kind(&definition), (crd::is_namespaced(&definition), served))
        })
        .collect();

    let is_of_hooks_only =
        |kind: &GroupKind| render.objects.iter().all(|each| each.id().kind != *kind);
    let (mut scopes, mut missing) = (Scopes::new(), Vec::new());
    for (&(kind, api_version), example) in &used {
        let version = api_version.rsplit('/').next().unwrap_or_default();
        let namespaced = match (own.get(kind), cluster) {
            (Some((namespaced, served)), _) => {
                served.iter().any(|each| each == version).then_some(*namespaced)
            }
            // Offline, the CRD is unknown, so go by whether any such object names a namespace.
            (None, None) if kind.is_custom() => {
                Some(all().any(|each| each.id().kind == *kind && each.id().namespace.is_some()))
            }
            (None, None) => Some(!CLUSTER_WIDE.split(' ').any(|name| name == kind.kind)),
            (None, Some(cluster)) => match cluster.resource(api_version, &kind.kind).await {
                Err(Error::NotServed(_)) => None,
                found => Some(
                    found
                        .map_err(|error| {
                            error.fault(Reason::PreflightFailed, format_args!("looking up {kind}"))
                        })?
                        .namespaced,
                ),
            },
        };
        match namespaced {
            Some(namespaced) => scopes.extend([(kind.clone(), namespaced)]),
            // If the kind turns out to be in no namespace, the API server ignores the hook's.
            None if kind.is_custom() && !own.contains_key(kind) && is_of_hooks_only(kind) => {
                scopes.entry(kind.clone()).or_insert(true);
            }
            None => {
                missing.push(format!("{} at {api_version} (for {})", kind.kind, example.id().name))
            }
        }
    }
    if missing.is_empty() {
        return Ok(scopes);
    }
    Err(Reason::PreflightFailed.persistent(format!(
        "the cluster does not serve {}; install what provides that and name it in dependsOn, or use a version that is served",
        enumerate(missing)
    )))
}

/// Where a render is to be applied, and for whom.
pub(super) struct Destination {
    pub scopes: Scopes,
    pub schemas: ResourceSchemas,
    pub namespace: String,
    pub owner: Owner,
    /// Whether the objects may be running under another installer.
    pub is_adoption: bool,
}

pub(super) fn snapshot(
    render: Render,
    inputs: Inputs,
    previous: &[StoredSnapshot],
    destination: &Destination,
) -> Result<StoredSnapshot, Fault> {
    let mut render = seal(render, destination)?;
    for stored in previous.iter().rev() {
        render.keep_hooks_of(&stored.content.render);
    }
    for warning in &mut render.warnings {
        *warning = inputs.secrets.redact(warning);
    }
    Ok(Snapshot { inputs, render }.into())
}

fn seal(mut render: Render, destination: &Destination) -> Result<Render, Fault> {
    let Destination { scopes, schemas, namespace, owner, is_adoption } = destination;
    let mut losses = Vec::new();
    for manifest in
        render.objects.iter_mut().chain(render.hooks.iter_mut().map(|hook| &mut hook.manifest))
    {
        let mut object = manifest.unpack();
        let own = object.namespace().unwrap_or(namespace).to_owned();
        object.set_namespace((scopes.get(&manifest.id().kind) == Some(&true)).then_some(&own));
        let schema = schemas.get(&(manifest.id().kind.clone(), manifest.api_version().to_owned()));
        let report = normalize_with_schema(&mut object, schema);
        render.warnings.extend(report.warnings);
        losses.extend(report.losses);
        owner.stamp(&mut object);
        *manifest = Manifest::from(&object);
    }
    for loss in &losses {
        merge_loss::check(loss, &render, *is_adoption)?;
    }
    render.objects.sort_by(|a, b| a.id().cmp(b.id()));
    render.objects.dedup();
    match render.objects.windows(2).find(|pair| pair[0].id() == pair[1].id()) {
        Some(pair) => Err(Reason::RenderFailed.terminal(format!(
            "{} is rendered twice, in two different forms; remove one",
            pair[0].id()
        ))),
        None => Ok(render),
    }
}
