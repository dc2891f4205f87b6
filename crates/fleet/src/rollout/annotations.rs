//! The annotations in which a rollout keeps its state. All but the last are on the Installations.

/// The digest of a spec, and since when the Installation has been ready with that spec.
pub(super) const READY_SINCE: &str = "rollout.stanchion.dev/ready-since";
/// The `clusterSelector` that last matched the cluster's Secret.
pub(super) const SELECTED_BY: &str = "rollout.stanchion.dev/selected-by";
/// Since when the set has not found the cluster's Secret.
pub(super) const ABSENT_SINCE: &str = "rollout.stanchion.dev/absent-since";
/// The cluster may not leave the set until [`APPROVED_DEPARTURE`] has this value.
pub(super) const HELD: &str = "rollout.stanchion.dev/held";
/// The set has orphaned the Installation, and will never resume it.
pub const RELEASED: &str = "rollout.stanchion.dev/released";
/// The user puts this on the InstallationSet to approve departures that are held.
pub const APPROVED_DEPARTURE: &str = "stanchion.dev/approved-departure";
