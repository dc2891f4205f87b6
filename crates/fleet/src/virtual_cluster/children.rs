//! Deletes the children of a VirtualCluster, if their policies allow that.
//!
//! A child runs on its parent's pods and volumes, so the parent's `deletionPolicy` affects it
//! whatever its own says. Nothing is deleted until the two agree, at every depth.

use stanchion_api::{
    DeletionPolicy::{Delete, Orphan, Purge},
    Reason,
};
use stanchion_model::enumerate;

use super::{
    action::{NotReady, VirtualClusterAction},
    tree::VirtualClusterView,
};

/// Why the cluster may not be deleted yet, as a message for the user.
pub(super) fn deletion_blocker(cluster: VirtualClusterView) -> Option<String> {
    // Block this deletion while an ancestor is being purged. This cluster keeps its volumes, and
    // once it is gone nothing stops that Purge from deleting them.
    let is_being_purged = |ancestor: &VirtualClusterView| {
        ancestor.object.is_terminating() && ancestor.spec.deletion_policy == Purge
    };
    if cluster.spec.deletion_policy != Purge
        && let Some(ancestor) = cluster.ancestors().find(is_being_purged)
    {
        return Some(explain(ancestor, &[cluster]));
    }
    policy_conflict(cluster)
}

pub(super) fn delete(
    cluster: VirtualClusterView,
    actions: &mut Vec<VirtualClusterAction>,
) -> NotReady {
    let children = cluster.children();
    for child in children.iter().filter(|child| !child.object.is_terminating()) {
        actions.push(VirtualClusterAction::Delete(child.object.clone()));
    }
    let names = enumerate(children.iter().map(|child| child.name()));
    let message = format!("waiting for its children to be deleted: {names}");
    NotReady::new(Reason::DeletionBlocked, message)
}

/// Describes the first conflict between a parent's policy and its children's, at any depth.
fn policy_conflict(parent: VirtualClusterView) -> Option<String> {
    let (agreeing, conflicting): (Vec<_>, Vec<_>) =
        parent.children().into_iter().partition(|child| policies_agree(*child, parent));
    if !conflicting.is_empty() {
        return Some(explain(parent, &conflicting));
    }
    agreeing.into_iter().find_map(policy_conflict)
}

fn policies_agree(child: VirtualClusterView, parent: VirtualClusterView) -> bool {
    let policy = child.spec.deletion_policy;
    match parent.spec.deletion_policy {
        Purge => policy == Purge,
        _ if child.object.is_terminating() => true,
        Delete => policy != Orphan,
        Orphan => policy == Orphan,
    }
}

fn explain(parent: VirtualClusterView, conflicting: &[VirtualClusterView]) -> String {
    let name = parent.name();
    let others = enumerate(conflicting.iter().map(|other| {
        format!("{} (deletionPolicy: {:?})", other.name(), other.spec.deletion_policy)
    }));
    match parent.spec.deletion_policy {
        Purge => format!(
            "purging {name} would delete the volumes of {others}; set Purge there too, or Delete on {name}"
        ),
        Delete => format!(
            "uninstalling {name} would stop {others}; set Delete there, or Orphan on {name}"
        ),
        Orphan => format!(
            "orphaning {name} does not uninstall {others}; delete that yourself, or set Orphan there too"
        ),
    }
}
