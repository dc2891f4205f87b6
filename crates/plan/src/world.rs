//! The planner's input: every Installation, as declared and as observed.

use std::{collections::BTreeMap, sync::Arc};

use stanchion_api::{ClusterTarget, mark::Owner, state::Record};

use crate::{Declared, Observed};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

impl Key {
    /// Sorts before every key of a namespace.
    pub fn first_in(namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), name: String::new() }
    }

    pub fn owner(&self, component: &str) -> Owner {
        Owner::new(&self.namespace, &self.name, component)
    }
}

impl From<&Owner> for Key {
    fn from(owner: &Owner) -> Self {
        Self { namespace: owner.namespace.clone(), name: owner.installation.clone() }
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

pub type World = BTreeMap<Key, Subject>;

pub(crate) fn in_namespace<'a>(
    world: &'a World,
    namespace: &str,
) -> impl Iterator<Item = (&'a Key, &'a Subject)> {
    world.range(Key::first_in(namespace)..).take_while(move |(key, _)| key.namespace == namespace)
}

pub(crate) fn in_namespace_mut<'a>(
    world: &'a mut World,
    namespace: &str,
) -> impl Iterator<Item = &'a mut Subject> {
    let within = world
        .range_mut(Key::first_in(namespace)..)
        .take_while(move |(key, _)| key.namespace == namespace);
    within.map(|(_, subject)| subject)
}

/// One Installation.
#[derive(Debug, Default)]
pub struct Subject {
    pub declared: Option<Arc<Declared>>,
    pub currency: Currency,
    /// From its spec, and so known before anything has been read.
    pub target: Option<ClusterTarget>,
    /// Likewise: the `dependsOn` entries of its components that have `only`.
    pub leaders: Vec<String>,
    /// Those that it lists, and those that still have a record.
    pub components: BTreeMap<String, Observed>,
}

/// Whether [`Subject::declared`] is up to date. Nothing is planned from one that is not.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Currency {
    #[default]
    Reading,
    Current,
    Unreadable,
}

impl Subject {
    /// Takes the Installation as just read, and the names of the components that have a record.
    pub fn declare(&mut self, declared: Arc<Declared>, recorded: Vec<String>) {
        for name in declared.components.keys().cloned().chain(recorded) {
            self.components.entry(name).or_default();
        }
        for (name, seen) in &mut self.components {
            seen.hurry();
            let attempt = |declared: &Declared| {
                let desired = declared.components.get(name)?.desired.as_ref().ok()?;
                Some((desired.attempt, desired.access, declared.instruction("retry", name)))
            };
            if self.declared.as_deref().and_then(attempt) != attempt(&declared) {
                seen.predecessor = None;
            }
        }
        self.declared = Some(declared);
        self.currency = Currency::Current;
    }

    /// An Installation of another namespace, of which only the records matter.
    pub fn of_records(target: Option<ClusterTarget>, records: Vec<(String, Record)>) -> Self {
        let components = records.into_iter().map(|(name, record)| {
            let mut seen = Observed::default();
            (seen.recalled, seen.record) = (true, Some(Arc::new(record)));
            (name, seen)
        });
        let (currency, components) = (Currency::Current, components.collect());
        Self { currency, target, components, ..Self::default() }
    }

    /// Whether all of its records are known.
    pub(crate) fn is_recalled(&self) -> bool {
        (self.declared.is_some() || self.currency == Currency::Current)
            && self.components.values().all(|seen| seen.recalled || seen.record.is_some())
    }

    /// Drops the components that are neither wanted nor installed.
    pub(crate) fn tidy(&mut self) {
        let Some(declared) = self.declared.as_ref().filter(|_| self.currency == Currency::Current)
        else {
            self.components.values_mut().for_each(|seen| seen.timed = false);
            return;
        };
        self.components.retain(|name, seen| {
            let wanted = !declared.deleting && declared.components.contains_key(name);
            wanted || !seen.recalled || seen.record.is_some() || seen.step.is_some()
        });
    }
}
