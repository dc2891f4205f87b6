//! What the user of a history asks for, and the edits that they make.

use std::sync::Arc;

use serde_json::{Value, json};
use stanchion_api::{BundleSpec, DeletionPolicy, meta::Owner};
use stanchion_model::Object;
use stanchion_plan::ResolvedInstallation;

use super::software::{Software, index_of, version};
use crate::simulator::{self, key};

pub const INSTALLATIONS: [&str; 2] = ["first", "second"];

/// The first number is that of a piece of software, unless it says otherwise.
#[derive(Clone, Copy, Debug)]
pub enum Edit {
    /// Lists it, if it is not listed.
    Version(usize, u64),
    Values(usize),
    /// To one of a few names, so that a name can come back.
    Rename(usize, u8),
    /// To the other Installation.
    Relocate(usize),
    /// Gives it one of the shared objects.
    Take(usize, usize),
    Typo(usize, Option<Typo>),
    Suspend(usize, bool),
    /// To downgrades and to `Recreate`.
    Consent(usize, bool),
    HoldOnFailure(usize),
    /// On the software before it.
    Depend(usize, bool),
    OwnPolicy(usize, Option<DeletionPolicy>),
    Remove(usize),
    Policy {
        installation: usize,
        policy: DeletionPolicy,
    },
    Manual {
        installation: usize,
        manual: bool,
    },
    Delete {
        installation: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Typo {
    InBundle,
    InValues(u8),
}

/// One listed component.
#[derive(Clone, Debug, Default)]
pub struct LedgerEntry {
    installation: usize,
    name: u8,
    pub minor: u64,
    color: u8,
    pub typo: Option<Typo>,
    pub suspended: bool,
    pub consents: bool,
    holds: bool,
    depends: bool,
    policy: Option<DeletionPolicy>,
}

pub struct Platform {
    pub software: Vec<Software>,
    /// By software.
    pub entries: Vec<Option<LedgerEntry>>,
    bundles: Vec<Arc<BundleSpec>>,
    /// The software that renders each shared object.
    shared: [Option<usize>; 2],
    policies: [DeletionPolicy; 2],
    manual: [bool; 2],
    deleting: [bool; 2],
}

impl Platform {
    pub fn new(software: Vec<Software>) -> Self {
        let bundles = software.iter().enumerate().map(|(index, it)| it.bundle(index)).collect();
        let (shared, policies, manual, deleting) = Default::default();
        let entries = vec![None; software.len()];
        Self { software, entries, bundles, shared, policies, manual, deleting }
    }

    pub fn edit(&mut self, edit: Edit) {
        let count = self.software.len();
        let mut change = |index: usize, change: &dyn Fn(&mut LedgerEntry)| {
            self.entries[index % count].iter_mut().for_each(change);
        };
        match edit {
            Edit::Values(index) => change(index, &|entry| entry.color += 1),
            Edit::Rename(index, name) => change(index, &|entry| entry.name = name),
            Edit::Relocate(index) => change(index, &|entry| entry.installation ^= 1),
            Edit::Typo(index, typo) => change(index, &|entry| entry.typo = typo),
            Edit::Suspend(index, on) => change(index, &|entry| entry.suspended = on),
            Edit::Consent(index, on) => change(index, &|entry| entry.consents = on),
            Edit::HoldOnFailure(index) => change(index, &|entry| entry.holds = true),
            Edit::Depend(index, on) => change(index, &|entry| entry.depends = on),
            Edit::OwnPolicy(index, policy) => change(index, &|entry| entry.policy = policy),
            Edit::Version(index, minor) => {
                self.entries[index % count].get_or_insert_default().minor = minor;
            }
            Edit::Take(index, object) => self.shared[object] = Some(index % count),
            Edit::Remove(index) => self.entries[index % count] = None,
            Edit::Policy { installation, policy } => self.policies[installation] = policy,
            Edit::Manual { installation, manual } => self.manual[installation] = manual,
            Edit::Delete { installation } => self.deleting[installation] = true,
        }
        // A deleted Installation stays so, and its entries no longer count.
        for entry in &mut self.entries {
            entry.take_if(|entry| self.deleting[entry.installation]);
        }
    }

    pub fn listed(&self) -> impl Iterator<Item = (usize, &LedgerEntry)> {
        self.entries.iter().enumerate().filter_map(|(index, entry)| Some((index, entry.as_ref()?)))
    }

    pub fn owner(&self, index: usize) -> Option<Owner> {
        let entry = self.entries[index].as_ref()?;
        Some(key(INSTALLATIONS[entry.installation]).owner(&format!("s{index}-{}", entry.name)))
    }

    fn values(&self, index: usize, entry: &LedgerEntry) -> Value {
        let own = (0..self.shared.len()).filter(|object| self.shared[*object] == Some(index));
        let shared = Value::from_iter(own.map(|object| format!("shared-{object}")));
        let typo =
            if let Some(Typo::InValues(typo)) = entry.typo { json!(typo) } else { json!(null) };
        json!({"color": entry.color, "shared": shared, "typo": typo})
    }

    /// What a listed piece of software is meant to have, whatever typo its entry holds.
    pub fn wanted(&self, index: usize, entry: &LedgerEntry) -> Vec<Object> {
        self.software[index].objects(index, entry.minor, &self.values(index, entry))
    }

    fn component(&self, index: usize, entry: &LedgerEntry) -> Value {
        let version = version(entry.minor);
        let consents =
            ["Downgrade", "Recreate"].map(|it| json!({"action": it, "version": version}));
        let needed = index.checked_sub(1).filter(|_| entry.depends).and_then(|it| self.owner(it));
        let needed = needed.map(|owner| format!("{}/{}", owner.installation, owner.component));
        let typo = if entry.typo == Some(Typo::InBundle) { "x" } else { "" };
        json!({
            "name": self.owner(index).unwrap().component,
            "bundle": format!("s{index}{typo}"),
            "version": version,
            "values": self.values(index, entry),
            "suspend": entry.suspended,
            "allow": if entry.consents { &consents[..] } else { &[] },
            "onFailure": if entry.holds { "Hold" } else { "Rollback" },
            "dependsOn": Value::from_iter(needed),
            "deletionPolicy": entry.policy,
        })
    }

    pub fn resolved(&self, installation: usize) -> ResolvedInstallation {
        let own = self.listed().filter(|(_, entry)| entry.installation == installation);
        let spec = json!({
            "components": Value::from_iter(own.map(|(index, entry)| self.component(index, entry))),
            "deletionPolicy": self.policies[installation],
            "approval": if self.manual[installation] { "Manual" } else { "Automatic" },
        });
        let find =
            |name: &str| (!name.ends_with('x')).then(|| self.bundles[index_of(name)].clone());
        let resolved = simulator::resolve(serde_json::from_value(spec).unwrap(), find);
        ResolvedInstallation { deleting: self.deleting[installation], ..resolved }
    }
}
