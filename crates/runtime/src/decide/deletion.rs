//! Whether a deleted Installation is uninstalled, orphaned or abandoned.

use stanchion_api::DeletionPolicy;
use stanchion_cluster::Error;

/// Why one of Stanchion's resources is being deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeletionCause {
    /// Someone deleted the resource itself.
    Direct,
    NamespaceDeleted,
    /// Stanchion's CRDs or the operator's namespace are being deleted.
    StanchionRemoved,
    /// The Installation leaves its InstallationSet, or the set is being deleted.
    LeftSet,
    /// The Installation is a control plane that its VirtualCluster will create again.
    ///
    /// The record and the owner labels stay, for the next Installation to carry on from. An adoption
    /// would know nothing of the pinned digest, the immutable values, or a hop in progress.
    Recreated,
}

/// Whether the components are orphaned whatever `deletionPolicy` says, because nobody asked for
/// them to be uninstalled.
pub(crate) fn forces_orphan(cause: DeletionCause) -> bool {
    match cause {
        DeletionCause::Direct | DeletionCause::NamespaceDeleted => false,
        DeletionCause::StanchionRemoved | DeletionCause::LeftSet | DeletionCause::Recreated => true,
    }
}

/// Whether a deleted Installation may go although its cluster cannot be reached. Its objects then
/// keep their owner labels. The hub is always waited for, as the finalizer is there too.
pub(crate) fn may_abandon(is_spoke: bool, policy: DeletionPolicy, has_records: bool) -> bool {
    is_spoke && (policy == DeletionPolicy::Orphan || !has_records)
}

/// Whether an object that could not be removed counts as gone. A terminating Namespace takes the
/// ServiceAccount's rights with it, and waiting for those would block its deletion for ever.
pub(crate) fn gives_up_removal(error: &Error, is_namespace_terminating: bool) -> bool {
    is_namespace_terminating && error.is_unauthorized_by_rbac()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_deleting_the_installation_or_its_namespace_uninstalls() {
        use DeletionCause::*;
        assert_eq!([Direct, NamespaceDeleted].map(forces_orphan), [false; 2]);
        assert_eq!([StanchionRemoved, LeftSet, Recreated].map(forces_orphan), [true; 3]);
    }

    #[test]
    fn an_unreachable_spoke_is_abandoned_only_if_nothing_must_be_uninstalled() {
        assert!(may_abandon(true, DeletionPolicy::Orphan, true));
        assert!(may_abandon(true, DeletionPolicy::Purge, false));
        assert!(!may_abandon(true, DeletionPolicy::Purge, true));
        assert!(!may_abandon(false, DeletionPolicy::Orphan, false));
    }
}
