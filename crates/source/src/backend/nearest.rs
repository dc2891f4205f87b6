//! Tells someone who asked for a missing version which ones exist.

use std::collections::BTreeSet;

use stanchion_api::{Fault, Reason};
use stanchion_model::{Version, enumerate};

const EACH_SIDE: usize = 2;

/// The versions on either side of a wanted one, in constant memory.
pub struct NearestVersions {
    wanted: Version,
    below: BTreeSet<Version>,
    above: BTreeSet<Version>,
}

impl NearestVersions {
    pub fn to(wanted: &Version) -> Self {
        Self { wanted: wanted.clone(), below: BTreeSet::new(), above: BTreeSet::new() }
    }

    pub fn offer(&mut self, version: Version) {
        if version < self.wanted {
            self.below.insert(version);
        } else {
            self.above.insert(version);
        }
        if self.below.len() > EACH_SIDE {
            self.below.pop_first();
        }
        if self.above.len() > EACH_SIDE {
            self.above.pop_last();
        }
    }

    pub fn fault(&self, name: &str) -> Fault {
        let advice = match enumerate(self.below.iter().chain(&self.above)) {
            none if none.is_empty() => {
                "no other version is listed either, so check the name".into()
            }
            nearest => format!("the nearest are {nearest}"),
        };
        Reason::VersionNotFound
            .persistent(format!("{name} has no version {}; {advice}", self.wanted))
    }
}
