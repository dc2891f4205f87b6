//! Resolves an Installation's spec, with a cluster or without.

use std::collections::BTreeMap;

use serde::Deserialize;
use stanchion_api::{Fault, InstallationSpec, OPERATOR_NAME, Reason, Retry};
use stanchion_model::{Digest, Object, Version};
use stanchion_plan::driver::spans;
use stanchion_plan::{
    ClusterIdentity, InstallationKey, ResolvedComponent, ResolvedInstallation, simulate,
};
use tracing::{Instrument, debug, debug_span};

use super::{component, references::ReferenceReader};

/// Resolves from files and the catalog alone.
pub(crate) async fn resolve_offline(
    installation: &Object,
    mut references: ReferenceReader<'_>,
) -> Result<ResolvedInstallation, Fault> {
    let spec = parse_spec(installation)?;
    // Installations with the same kubeconfig share a cluster, as do those with none.
    let uid = spec.target.as_ref().map(|target| target.kubeconfig_secret_ref.name.clone());
    let target = ClusterIdentity { uid: uid.unwrap_or_default(), version: Version::new(0, 0, 0) };
    let span = spans::installation(&InstallationKey::of(installation));
    let mut resolved =
        resolve_spec(installation, spec, target, false, &mut references).instrument(span).await?;
    // No operator is known to run, and no Kubernetes version is known either.
    resolved.operator = None;
    for component in resolved.components.values_mut() {
        if let Ok(desired) = &mut component.desired {
            simulate::for_any_kubernetes(&mut desired.bundle);
        }
    }
    Ok(resolved)
}

/// Fails only for a fault that should pass. Any other is kept with its component, so that the
/// remaining components go on.
pub(super) async fn resolve_spec(
    installation: &Object,
    spec: InstallationSpec,
    target: ClusterIdentity,
    deleting: bool,
    references: &mut ReferenceReader<'_>,
) -> Result<ResolvedInstallation, Fault> {
    let operator_namespace = references.operator_namespace;
    let may_manage_operator =
        installation.namespace() == Some(operator_namespace) && spec.target.is_none();
    let mut components = BTreeMap::new();
    for listed in &spec.components {
        let mut filled = listed.clone();
        if may_manage_operator && *listed.name == *OPERATOR_NAME {
            filled.namespace.get_or_insert_with(|| operator_namespace.into());
        }
        let span = debug_span!("component", component = &*listed.name);
        let desired = if deleting {
            Err(Reason::Progressing.terminal("the Installation is being deleted"))
        } else {
            component::resolve(installation, &spec, &mut filled, references)
                .instrument(span.clone())
                .await
        };
        // Only the reason is logged, because these messages have not been scrubbed.
        match &desired {
            Ok(_) => debug!(parent: &span, "resolved the component"),
            Err(fault) if fault.retry == Retry::Soon => return Err(fault.clone()),
            Err(fault) => {
                debug!(parent: &span, reason = %fault.reason, "the component is not resolved")
            }
        }
        components.insert(listed.name.to_string(), ResolvedComponent { spec: filled, desired });
    }
    Ok(ResolvedInstallation {
        generation: generation(installation),
        annotations: instructions(installation),
        // Suspending and resuming changes no plan.
        approval_digest: Digest::of_json(&(
            without_suspend(spec.clone()),
            references.fingerprints(),
        )),
        operator: if may_manage_operator { env!("CARGO_PKG_VERSION").parse().ok() } else { None },
        policy: spec.deletion_policy,
        spec,
        deleting,
        target,
        components,
    })
}

pub(super) fn parse_spec(installation: &Object) -> Result<InstallationSpec, Fault> {
    InstallationSpec::deserialize(&installation["spec"])
        .map_err(|error| Reason::InvalidSpec.terminal(format!("the spec cannot be read: {error}")))
}

pub(super) fn without_suspend(mut spec: InstallationSpec) -> InstallationSpec {
    for component in &mut spec.components {
        component.suspend = false;
    }
    InstallationSpec { suspend: false, ..spec }
}

/// `metadata.generation`, or 0 for an object that has not been applied.
pub fn generation(object: &Object) -> i64 {
    object["metadata"]["generation"].as_i64().unwrap_or_default()
}

/// The annotations that are instructions to Stanchion.
pub fn instructions(installation: &Object) -> BTreeMap<String, String> {
    let all = installation["metadata"]["annotations"].as_object().into_iter().flatten();
    let ours = all.filter(|(key, _)| key.contains("stanchion.dev/"));
    ours.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect()
}
