//! The routes that the planner would take from assumed versions, for commands that read no state.

use std::{collections::BTreeMap, sync::Arc};

use stanchion_api::{Fault, meta::Owner, state::Record};
use stanchion_model::Version;

use crate::{
    spec::ResolvedInstallation,
    state::{InstallationKey, InstallationState, ObservedState, World},
    view::NamespaceView,
};

/// An Installation, and the versions that its components are assumed to run.
pub struct AssumedInstallation {
    pub key: InstallationKey,
    pub resolved: ResolvedInstallation,
    /// By component. One that is not named here is not installed.
    pub installed: BTreeMap<String, Version>,
}

/// By component: the version of each hop, or why it cannot move.
pub type Routes = BTreeMap<Owner, Result<Vec<Version>, Fault>>;

/// Routes the Installations of each namespace together, as the operator does.
pub fn routes(installations: impl IntoIterator<Item = AssumedInstallation>) -> Routes {
    let world: World = installations.into_iter().map(assume).collect();
    let mut namespaces = Vec::from_iter(world.keys().map(|key| &key.namespace));
    namespaces.dedup();

    let mut routes = Routes::new();
    for namespace in namespaces {
        let namespace = NamespaceView::new(&world, namespace);
        for component in &namespace.components {
            let own = namespace.route.iter().filter(|(index, _)| *index == component.index);
            let route = match &component.fault {
                Some(fault) => Err(fault.clone()),
                None => Ok(own.map(|(_, version)| version.clone()).collect()),
            };
            routes.insert(component.owner.clone(), route);
        }
    }
    routes
}

fn assume(assumed: AssumedInstallation) -> (InstallationKey, InstallationState) {
    let AssumedInstallation { key, resolved, mut installed } = assumed;
    let mut state =
        InstallationState { target: resolved.spec.target.clone(), ..Default::default() };
    for (name, component) in &resolved.components {
        let record = match (&component.desired, installed.remove(name)) {
            (Ok(desired), Some(version)) => Some(Record {
                cluster: resolved.target.uid.clone(),
                placement: desired.placement.clone(),
                adopted: Some(version),
                ..Record::default()
            }),
            _ => None,
        };
        state.components.insert(name.clone(), ObservedState::with_record(record));
    }
    state.set_resolved(Arc::new(resolved), Vec::new());
    (key, state)
}
