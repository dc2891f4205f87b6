//! Reads an Installation's spec and status.
//!
//! The planners are given JSON, so that what they write back keeps the fields that this release
//! does not know. The last three functions read one field alone: a mistake elsewhere in the
//! Installation must not change whose it is, whether it is suspended, or whether it has data.

use serde::Deserialize;
use serde_json::Value;
use stanchion_api::{ClusterTarget, InstallationSpec, InstallationStatus};
use stanchion_model::{Object, Version};

/// `None` if the spec cannot be read.
pub(crate) fn spec_of(installation: &Object) -> Option<InstallationSpec> {
    InstallationSpec::deserialize(&installation["spec"]).ok()
}

/// A status that is absent or cannot be read comes back empty, and so is never taken for ready.
pub(crate) fn status_of(installation: &Object) -> InstallationStatus {
    InstallationStatus::deserialize(&installation["status"]).unwrap_or_default()
}

pub(crate) fn target_of(installation: &Object) -> Option<ClusterTarget> {
    ClusterTarget::deserialize(&installation["spec"]["target"]).ok()
}

/// `spec` is an Installation's spec, or a set's template.
pub(crate) fn is_suspended(spec: &Value) -> bool {
    spec["suspend"] == true
}

/// The version of the first component that last became healthy.
pub(crate) fn first_component_version(installation: &Object) -> Option<Version> {
    installation.text("/status/components/0/version")?.parse().ok()
}
