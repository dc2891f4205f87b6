//! Every Installation, as resolved and as observed.

use std::{collections::BTreeMap, sync::Arc};

use serde::Deserialize;
use stanchion_api::{ClusterTarget, meta::Owner, state::Record};
use stanchion_model::Object;

use super::observed::ObservedState;
use crate::spec::ResolvedInstallation;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InstallationKey {
    pub namespace: String,
    pub name: String,
}

impl InstallationKey {
    pub fn of(object: &Object) -> Self {
        let namespace = object.namespace().unwrap_or_default().to_owned();
        Self { namespace, name: object.name().to_owned() }
    }

    /// Sorts before every key of a namespace.
    pub fn first_in(namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), name: String::new() }
    }

    pub fn owner(&self, component: &str) -> Owner {
        Owner::new(&self.namespace, &self.name, component)
    }
}

impl From<&Owner> for InstallationKey {
    fn from(owner: &Owner) -> Self {
        Self { namespace: owner.namespace.clone(), name: owner.installation.clone() }
    }
}

impl std::fmt::Display for InstallationKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

pub type World = BTreeMap<InstallationKey, InstallationState>;

pub(crate) fn in_namespace<'a>(
    world: &'a World,
    namespace: &str,
) -> impl Iterator<Item = (&'a InstallationKey, &'a InstallationState)> {
    world
        .range(InstallationKey::first_in(namespace)..)
        .take_while(move |(key, _)| key.namespace == namespace)
}

pub(crate) fn in_namespace_mut<'a>(
    world: &'a mut World,
    namespace: &str,
) -> impl Iterator<Item = &'a mut InstallationState> {
    let within = world
        .range_mut(InstallationKey::first_in(namespace)..)
        .take_while(move |(key, _)| key.namespace == namespace);
    within.map(|(_, state)| state)
}

/// One Installation.
#[derive(Debug, Default)]
pub struct InstallationState {
    pub resolved: Option<Arc<ResolvedInstallation>>,
    pub freshness: Freshness,
    /// `spec.target`, which is known before any reference has been read.
    pub target: Option<ClusterTarget>,
    /// The `dependsOn` entries of the components that have `only`. Also known from the spec alone.
    pub crd_providers: Vec<String>,
    /// The components that the spec lists, and those that still have a record.
    pub components: BTreeMap<String, ObservedState>,
}

/// Whether [`InstallationState::resolved`] is up to date. Nothing is planned from one that is not.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Freshness {
    #[default]
    Reading,
    Current,
    Unreadable,
}

impl InstallationState {
    /// What is known from the Installation's own spec, before any reference has been read.
    pub fn unresolved(installation: &Object) -> Self {
        let mut state = Self::default();
        state.update_from(installation);
        state
    }

    /// Takes in a new version of the Installation object.
    pub fn update_from(&mut self, installation: &Object) {
        self.target = Deserialize::deserialize(&installation["spec"]["target"]).unwrap_or_default();
        self.crd_providers.clear();
        for component in installation.list("/spec/components") {
            if component["only"].is_string() {
                let names = component["dependsOn"].as_array().into_iter().flatten();
                self.crd_providers
                    .extend(names.filter_map(|name| name.as_str().map(str::to_owned)));
            }
        }
    }

    /// Takes the Installation as just resolved, and the names of the components that have a record.
    pub fn set_resolved(&mut self, resolved: Arc<ResolvedInstallation>, recorded: Vec<String>) {
        for name in resolved.components.keys().cloned().chain(recorded) {
            self.components.entry(name).or_default();
        }
        for (name, observed) in &mut self.components {
            observed.retry_now();
            let retry_inputs = |resolved: &ResolvedInstallation| {
                let desired = resolved.components.get(name)?.desired.as_ref().ok()?;
                Some((desired.retry_digest, desired.access, resolved.instruction("retry", name)))
            };
            if self.resolved.as_deref().and_then(retry_inputs) != retry_inputs(&resolved) {
                observed.existing = None;
            }
        }
        self.resolved = Some(resolved);
        self.freshness = Freshness::Current;
    }

    /// An Installation of another namespace, of which only the records matter.
    pub fn from_records(target: Option<ClusterTarget>, records: Vec<(String, Record)>) -> Self {
        let observe = |(name, record)| (name, ObservedState::with_record(Some(record)));
        let components = records.into_iter().map(observe).collect();
        Self { freshness: Freshness::Current, target, components, ..Self::default() }
    }

    /// Whether all of its records are known.
    pub(crate) fn has_read_all_records(&self) -> bool {
        (self.resolved.is_some() || self.freshness == Freshness::Current)
            && self
                .components
                .values()
                .all(|observed| observed.record_is_fresh || observed.record.is_some())
    }

    /// Drops the components that are neither listed nor installed. If the Installation will not be
    /// planned, stops its timeouts instead.
    pub(crate) fn prepare_for_planning(&mut self) {
        let (Some(resolved), Freshness::Current) = (&self.resolved, self.freshness) else {
            for observed in self.components.values_mut() {
                observed.timed = false;
            }
            return;
        };
        self.components.retain(|name, observed| {
            let is_listed = !resolved.deleting && resolved.components.contains_key(name);
            is_listed
                || !observed.record_is_fresh
                || observed.record.is_some()
                || observed.step.is_some()
        });
    }
}
