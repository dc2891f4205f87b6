//! Which version is a component at? Every answer is computed here.
//!
//! The answers differ only during an adoption or a hop, and after a hop was halted.

use stanchion_api::state::{Hop, Purpose, Record};
use stanchion_model::Version;

use super::policy::ComponentPolicy;
use crate::{
    spec::{DesiredState, ResolvedComponent, ResolvedInstallation},
    state::ObservedState,
};

/// All are `None` for a component that is not installed.
#[derive(Clone, Copy)]
pub(crate) struct Versions<'a> {
    /// What the record says last became healthy, or was adopted. The status shows this.
    pub recorded: Option<&'a Version>,
    /// `recorded`, or before an adoption's first hop the version that was detected. It tells an
    /// install from an upgrade or a downgrade.
    pub installed: Option<&'a Version>,
    /// Where the route starts. The next hop records this as its `from`.
    pub route_start: Option<&'a Version>,
    /// Migrations above this version are due. It is below `installed` after half a downgrade.
    pub migration_floor: Option<&'a Version>,
}

impl<'a> Versions<'a> {
    pub fn new(
        installation: &'a ResolvedInstallation,
        listed: Option<&'a ResolvedComponent>,
        observed: &'a ObservedState,
        policy: ComponentPolicy,
    ) -> Self {
        let requested = listed.and_then(|listed| listed.desired.as_ref().ok());
        let recorded = observed.record().and_then(Record::installed);
        let installed = match listed {
            Some(listed) if recorded.is_none() && requested.is_some() && policy.adopt => {
                detected(installation, listed, observed, policy)
            }
            _ => recorded,
        };
        let Some(record @ Record { hop: Some(hop), .. }) = observed.record() else {
            return Self {
                recorded,
                installed,
                route_start: installed,
                migration_floor: installed,
            };
        };
        Self {
            recorded,
            installed,
            route_start: route_start(record, hop, requested).or(installed),
            migration_floor: installed.map(|installed| migration_floor(hop, installed)),
        }
    }
}

/// The version to adopt. What is seen to run comes before what the user says.
fn detected<'a>(
    installation: &'a ResolvedInstallation,
    listed: &'a ResolvedComponent,
    observed: &'a ObservedState,
    policy: ComponentPolicy,
) -> Option<&'a Version> {
    let existing = observed.existing.as_ref()?;
    if policy.is_operator {
        installation.operator.as_ref()
    } else if existing.version.is_some() {
        existing.version.as_ref()
    } else if observed.nothing_to_adopt {
        None
    } else {
        listed.spec.adopted_version.as_ref()
    }
}

/// `None` where the hop does not move the start of the route away from the installed version.
fn route_start<'a>(
    record: &Record,
    hop: &'a Hop,
    requested: Option<&DesiredState>,
) -> Option<&'a Version> {
    if hop.purpose != Purpose::Advance {
        return None;
    }
    // A version that was applied and then held is what runs. Going on from there spares a forward
    // fix a hop to the very version that failed. A retry makes that hop again.
    let is_held = record.failure.is_some() && hop.is_applied() && hop.from.is_some();
    let goes_forward = requested
        .is_none_or(|it| it.version >= hop.to.version && it.target_digest != hop.target_digest);
    if !hop.halted || (is_held && goes_forward) { Some(&hop.to.version) } else { hop.from.as_ref() }
}

/// The lowest version that a halted hop, or one that it replaced, started from or applied.
fn migration_floor<'a>(hop: &'a Hop, installed: &'a Version) -> &'a Version {
    // A downgrade that has undone a migration is never rolled back.
    if !hop.halted || hop.purpose == Purpose::Rollback {
        return installed;
    }
    let applied = hop.has_begun_applying().then_some(&hop.to.version);
    hop.from.iter().chain(&hop.floor).chain(applied).fold(installed, Ord::min)
}
