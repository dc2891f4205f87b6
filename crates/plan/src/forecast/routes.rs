//! The routes that the planner would take between supposed versions, for commands that read no state.

use std::{collections::BTreeMap, sync::Arc};

use stanchion_api::{Fault, mark::Owner, state::Record};
use stanchion_model::Version;

use crate::{Declared, Key, Subject, World, scope::Scope};

/// An Installation, and the versions that its components are supposed to run.
pub struct Supposed {
    pub key: Key,
    pub declared: Declared,
    /// By component. One that is not named here is not installed.
    pub installed: BTreeMap<String, Version>,
}

/// By component: the version of each hop, or why it cannot move.
pub type Routes = BTreeMap<Owner, Result<Vec<Version>, Fault>>;

/// Routes the Installations of each namespace together, as the operator does.
pub fn routes(installations: impl IntoIterator<Item = Supposed>) -> Routes {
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

fn subject(Supposed { key, declared, mut installed }: Supposed) -> (Key, Subject) {
    let declared = Arc::new(declared);
    let mut subject = Subject { target: declared.spec.target.clone(), ..Subject::default() };
    subject.declare(declared.clone(), Vec::new());
    for (name, seen) in &mut subject.components {
        seen.recalled = true;
        let Ok(desired) = &declared.components[name].desired else { continue };
        let Some(version) = installed.remove(name) else { continue };
        seen.record = Some(Arc::new(Record {
            cluster: declared.target.uid.clone(),
            placement: desired.placement.clone(),
            adopted: Some(version),
            ..Record::default()
        }));
    }
    (key, subject)
}
