//! Which migration steps have run.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use stanchion_model::{Digest, Version};

use crate::schema::is_default;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger(pub Vec<LedgerEntry>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepKey {
    pub version: Version,
    pub migration: String,
    /// Counted from 1.
    pub step: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LedgerEntry {
    pub key: StepKey,
    pub state: StepState,
    pub at: Timestamp,
    /// The revision in which it was first tried, since it was last reopened.
    pub round: u64,
    /// Whether the step may have changed something.
    pub effect: bool,
    /// Whether an earlier try may have, which the outcome of this one cannot take back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tainted: bool,
    pub reversible: bool,
    /// What the step reported; for a Job, the exit code and the last lines of the log.
    #[serde(default, skip_serializing_if = "is_default")]
    pub output: String,
    /// Names the first backup that it stored, which no later run replaces.
    #[serde(default, skip_serializing_if = "is_default")]
    pub backup: Option<Digest>,
    /// Those of later runs, oldest first.
    #[serde(default, skip_serializing_if = "is_default", rename = "laterBackups")]
    pub later_backups: Vec<Digest>,
}

impl LedgerEntry {
    /// Oldest first.
    pub fn backups(&self) -> impl Iterator<Item = Digest> {
        self.backup.into_iter().chain(self.later_backups.iter().copied())
    }

    pub fn add_backup(&mut self, digest: Digest) {
        if self.backup.is_none() {
            self.backup = Some(digest);
        } else if self.backups().all(|known| known != digest) {
            self.later_backups.push(digest);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StepState {
    Started,
    Done,
    Failed,
    /// The step was undone, or had no effect, and is due again. Its output and backup are kept.
    Reopened,
}

impl Ledger {
    pub fn get(&self, key: &StepKey) -> Option<&LedgerEntry> {
        self.0.iter().find(|entry| entry.key == *key)
    }

    pub fn get_mut(&mut self, key: &StepKey) -> Option<&mut LedgerEntry> {
        self.0.iter_mut().find(|entry| entry.key == *key)
    }

    pub fn is_done(&self, key: &StepKey) -> bool {
        self.get(key).is_some_and(|entry| entry.state == StepState::Done)
    }

    /// The steps above `version` that may have changed something, and were not undone.
    pub fn effects_above(&self, version: &Version) -> impl Iterator<Item = &LedgerEntry> {
        self.0.iter().filter(move |entry| entry.effect && entry.key.version > *version)
    }

    /// Makes steps due again.
    pub fn reopen(&mut self, which: impl Fn(&LedgerEntry) -> bool) {
        for entry in self.0.iter_mut().filter(|entry| which(entry)) {
            entry.state = StepState::Reopened;
            entry.effect = false;
            entry.tainted = false;
        }
    }
}

impl fmt::Display for StepKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "step {} of migration {} ({})", self.step, self.migration, self.version)
    }
}
