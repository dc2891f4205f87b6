//! What the deletion of a VirtualCluster means for those inside it.
//!
//! A child runs on its parent's pods and volumes, so the parent's policy befalls it whatever its own
//! says. Nothing is deleted until the two agree, at every depth.

use stanchion_api::{
    DeletionPolicy::{Delete, Orphan, Purge},
    Reason,
};
use stanchion_model::enumerate;

use super::{NotReady, VirtualClusterAction, VirtualClusterView};

pub(super) fn await_consent(me: VirtualClusterView) -> Result<(), NotReady> {
    // Once it had gone, nothing would keep that ancestor from the volumes that it is to leave.
    let purges = |ancestor: &VirtualClusterView| {
        ancestor.object.is_terminating() && ancestor.spec.deletion_policy == Purge
    };
    let threat = me.ancestors().find(purges).filter(|_| me.spec.deletion_policy != Purge);
    let objection = threat.map(|ancestor| explain(ancestor, &[me])).or_else(|| objection(me));
    objection.map_or(Ok(()), |message| Err(NotReady::new(Reason::DeletionBlocked, message)))
}

pub(super) fn delete(
    me: VirtualClusterView,
    actions: &mut Vec<VirtualClusterAction>,
) -> Result<(), NotReady> {
    let children = me.children();
    if children.is_empty() {
        return Ok(());
    }
    let intact = children.iter().filter(|child| !child.object.is_terminating());
    actions.extend(intact.map(|child| VirtualClusterAction::Delete(child.object.clone())));
    let names = enumerate(children.iter().map(|child| child.name()));
    let message = format!("waiting for its children to be deleted: {names}");
    Err(NotReady::new(Reason::DeletionBlocked, message))
}

fn objection(parent: VirtualClusterView) -> Option<String> {
    let (consenting, objecting): (Vec<_>, Vec<_>) =
        parent.children().into_iter().partition(|child| consents(*child, parent));
    match objecting.is_empty() {
        true => consenting.into_iter().find_map(objection),
        false => Some(explain(parent, &objecting)),
    }
}

fn consents(child: VirtualClusterView, parent: VirtualClusterView) -> bool {
    let own = child.spec.deletion_policy;
    match parent.spec.deletion_policy {
        Purge => own == Purge,
        _ if child.object.is_terminating() => true,
        Delete => own != Orphan,
        Orphan => own == Orphan,
    }
}

fn explain(parent: VirtualClusterView, objecting: &[VirtualClusterView]) -> String {
    let name = parent.name();
    let others = enumerate(objecting.iter().map(|other| {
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
