//! Reads an Installation with no cluster: from files and the catalog.

use std::collections::BTreeMap;

use stanchion_api::Fault;
use stanchion_model::{Object, Version};
use stanchion_plan::{ClusterIdentity, ResolvedComponent, ResolvedInstallation, simulate};

use super::{References, approval_digest, component, instructions, spec_of};

pub(crate) async fn unaided(
    installation: &Object,
    mut references: References<'_>,
) -> Result<ResolvedInstallation, Fault> {
    let spec = spec_of(installation)?;
    let mut components = BTreeMap::new();
    for listed in &spec.components {
        let mut filled = listed.clone();
        let mut desired =
            component::desire(installation, &spec, &mut filled, &mut references).await;
        desired.iter_mut().for_each(|desired| simulate::for_any_kubernetes(&mut desired.bundle));
        components.insert(listed.name.to_string(), ResolvedComponent { spec: filled, desired });
    }
    // Installations with the same kubeconfig share a cluster, as do those with none.
    let uid = spec.target.as_ref().map(|target| target.kubeconfig_secret_ref.name.clone());
    Ok(ResolvedInstallation {
        generation: 0,
        annotations: instructions(installation),
        approval_digest: approval_digest(&spec, &references),
        operator: None,
        deleting: false,
        policy: spec.deletion_policy,
        target: ClusterIdentity { uid: uid.unwrap_or_default(), version: Version::new(0, 0, 0) },
        spec,
        components,
    })
}
