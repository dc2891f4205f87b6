//! The field managers that Stanchion writes as, besides its main one.

/// The field manager of migration steps.
pub const MIGRATION_MANAGER: &str = "stanchion-migration";
/// Keeps `replicas` alive between our releasing the field and an autoscaler's first write.
pub(crate) const REPLICAS_MANAGER: &str = "stanchion-replicas";
