//! The hop that is being prepared.

use stanchion_model::Version;

use crate::{spec::DesiredState, step::StoredSnapshot};

pub(crate) struct NextHop<'a> {
    pub desired: &'a DesiredState,
    /// The version that this hop goes to.
    pub version: &'a Version,
    /// The snapshot that is wholly applied, if one is.
    pub baseline: Option<&'a StoredSnapshot>,
    /// The snapshot of the healthy revision.
    pub healthy: Option<&'a StoredSnapshot>,
    /// The snapshot whose values were last applied, or were about to be.
    pub previous: Option<&'a StoredSnapshot>,
}

impl NextHop<'_> {
    /// Whether this hop reaches the requested version.
    pub fn is_last(&self) -> bool {
        *self.version == self.desired.version
    }
}
