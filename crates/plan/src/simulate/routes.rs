//! The routes that the planner would take between supposed versions, for commands that read no state.

use std::{collections::BTreeMap, sync::Arc};

use stanchion_api::{Fault, meta::Owner, state::Record};
use stanchion_model::Version;

use crate::{InstallationKey, InstallationState, ResolvedInstallation, World, scope::Scope};

/// An Installation, and the versions that its components are supposed to run.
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
    let world: World = installations.into_iter().map(subject).collect();
    let mut namespaces = Vec::from_iter(world.keys().map(|key| &key.namespace));
    namespaces.dedup();

    let mut routes = Routes::new();
    for namespace in namespaces {
        let scope = Scope::new(&world, namespace);
        for (index, member) in scope.members.iter().enumerate() {
            let own = scope.moves.iter().filter(|(mover, _)| *mover == index);
            let route = match &member.fault {
                Some(fault) => Err(fault.clone()),
                None => Ok(own.map(|(_, version)| version.clone()).collect()),
            };
            routes.insert(member.owner.clone(), route);
        }
    }
    routes
}

fn subject(
    AssumedInstallation { key, resolved, mut installed }: AssumedInstallation,
) -> (InstallationKey, InstallationState) {
    let resolved = Arc::new(resolved);
    let mut subject =
        InstallationState { target: resolved.spec.target.clone(), ..InstallationState::default() };
    subject.set_resolved(resolved.clone(), Vec::new());
    for (name, seen) in &mut subject.components {
        seen.recalled = true;
        let Ok(desired) = &resolved.components[name].desired else { continue };
        let Some(version) = installed.remove(name) else { continue };
        seen.record = Some(Arc::new(Record {
            cluster: resolved.target.uid.clone(),
            placement: desired.placement.clone(),
            adopted: Some(version),
            ..Record::default()
        }));
    }
    (key, subject)
}
