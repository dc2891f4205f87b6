//! What the planner can say with no cluster to look at.

use std::sync::Arc;

use stanchion_api::{BundleSpec, Fault, meta::Owner, state::BundleLocation};
use stanchion_model::Version;

use crate::{DesiredState, RenderRequest, World, scope::Scope};

/// What would stop the components of a namespace from being installed on an empty cluster.
pub fn faults(world: &World, namespace: &str) -> Vec<(Owner, Fault)> {
    let members = Scope::new(world, namespace).members.into_iter();
    members.filter_map(|member| Some((member.owner, member.fault?))).collect()
}

/// Lifts the rules on the Kubernetes version, for when that is not known.
pub fn for_any_kubernetes(bundle: &mut Arc<BundleSpec>) {
    Arc::make_mut(bundle).releases.iter_mut().for_each(|release| release.kubernetes = None);
}

impl DesiredState {
    /// How a first install of `version` would be fetched and rendered.
    pub fn first_install(&self, version: &Version) -> RenderRequest {
        let resolved = self.digest.filter(|_| *version == self.version);
        RenderRequest {
            source: self.bundle.source.at(version),
            place: self.origin.as_ref().map_or(BundleLocation::OwnNamespace, |origin| origin.place),
            version: version.clone(),
            digest: resolved.or_else(|| self.bundle.release(version)?.digest),
            metadata_digest: None,
            placement: self.placement.clone(),
            provider: self.bundle.provider.clone(),
            inputs: self.inputs.clone(),
            is_upgrade: false,
            previous: Vec::new(),
            former_names: Default::default(),
        }
    }
}
