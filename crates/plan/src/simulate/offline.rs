//! What the planner can say with no cluster to look at.

use std::sync::Arc;

use stanchion_api::{BundleSpec, Fault, meta::Owner};

use crate::{state::World, view::NamespaceView};

/// What would stop the components of a namespace from being installed on an empty cluster.
pub fn faults(world: &World, namespace: &str) -> Vec<(Owner, Fault)> {
    let components = NamespaceView::new(world, namespace).components.into_iter();
    components.filter_map(|component| Some((component.owner, component.fault?))).collect()
}

/// Lifts a Bundle's rules on the Kubernetes version, for when that is not known.
pub fn for_any_kubernetes(bundle: &mut Arc<BundleSpec>) {
    for release in &mut Arc::make_mut(bundle).releases {
        release.kubernetes = None;
    }
}
