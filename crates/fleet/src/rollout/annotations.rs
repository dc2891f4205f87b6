//! The annotations in which a rollout keeps all that it remembers.

/// The digest of a spec, and since when the Installation has been ready with it.
pub(super) const READY_SINCE: &str = "rollout.stanchion.dev/ready-since";
/// The `clusterSelector` that last found its Secret.
pub(super) const SELECTED_BY: &str = "rollout.stanchion.dev/selected-by";
/// Since when its Secret has been missing from the set.
pub(super) const ABSENT_SINCE: &str = "rollout.stanchion.dev/absent-since";
/// Its departure waits until [`APPROVED_DEPARTURE`] has this value.
pub(super) const HELD: &str = "rollout.stanchion.dev/held";
/// Its set has let it go, and will never resume it.
pub const RELEASED: &str = "rollout.stanchion.dev/released";
/// On the set, by the user.
pub const APPROVED_DEPARTURE: &str = "stanchion.dev/approved-departure";
