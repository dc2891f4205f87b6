//! The field managers that Stanchion writes as, besides its main one, and Helm's.

/// The field manager of migration steps.
pub const MIGRATION_MANAGER: &str = "stanchion-migration";
/// Keeps `replicas` alive between our releasing the field and an autoscaler's first write.
pub(crate) const REPLICAS_MANAGER: &str = "stanchion-replicas";
/// Helm's field manager, which gets the fields of an orphaned object.
pub(crate) const HELM_MANAGER: &str = "helm";
/// Annotation: Helm, or a tool built on it, has put the object into this release.
pub(crate) const HELM_RELEASE: &str = "meta.helm.sh/release-name";
