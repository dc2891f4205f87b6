//! Tells someone who asked for a missing version which ones exist.

use std::collections::BTreeSet;

use stanchion_api::{Fault, Reason};
use stanchion_model::{Version, enumerate};

use crate::fetch_context::FetchContext;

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

/// Fails if `found` has several builds of the version, such as 1.2.3+a and 1.2.3+b, and not the
/// version itself. Helm would take any of them.
pub fn refuse_several_builds<'a>(
    context: &FetchContext<'_>,
    found: impl Iterator<Item = &'a Version>,
) -> Result<(), Fault> {
    let (wanted, builds) = (&context.request.version, BTreeSet::from_iter(found));
    if builds.len() < 2 || builds.contains(wanted) {
        return Ok(());
    }
    Err(Reason::VersionNotFound.persistent(format!(
        "{} has several builds of version {wanted}; set `version` to one of {}",
        context.name,
        enumerate(builds)
    )))
}
