//! The end of a set, which orphans its clusters.

use stanchion_api::{API_VERSION, Fault, Reason, meta};
use stanchion_cluster::Cluster;
use stanchion_fleet::rollout::{self, Move, note::RELEASED};
use stanchion_model::{Object, ObjectId, enumerate};

use super::{KIND, members};
use crate::{
    context::Context,
    read::{finalizer, is_terminating},
};

/// Lets a deleted set go once its Installations have. Until then, the fault says what is left.
pub(super) async fn disband(context: &Context, home: &Cluster, set: &Object) -> Result<(), Fault> {
    let hub = &context.hub;
    // Kubernetes empties a deleted namespace itself, and the account's rights go too. And a set
    // whose account never had any must not be held for the lack of them.
    let has_work = !meta::is_kept(set)
        && !is_in_doomed_namespace(context, set).await?
        && !own(hub, set).await?.is_empty();
    if !has_work {
        return finalizer::set(hub, set, false).await;
    }
    let release = async {
        let left = own(home, set).await?;
        for member in left.iter().filter(|it| !(it.is_terminating() && is_released(it))) {
            members::carry_out(hub, home, set, Move::Orphan(member)).await?;
        }
        let names = enumerate(left.iter().map(Object::name));
        Err(Reason::DeletionBlocked
            .persistent(format!("waiting for its Installations to go: {names}")))
    };
    release.await.map_err(|mut fault: Fault| {
        if fault.reason == Reason::Forbidden {
            let keep = meta::KEEP[0];
            fault.message += &format!(", or leave them by annotating the set with {keep}=keep");
        }
        fault
    })
}

/// Whether an Installation is deleted because it leaves its set, which is no wish to uninstall.
pub(crate) async fn is_disbanded(context: &Context, installation: &Object) -> Result<bool, Fault> {
    let Some(name) = installation.label(meta::SET).filter(|name| !name.is_empty()) else {
        return Ok(false);
    };
    // A namespace's objects are deleted in no fixed order, so the set may be gone, or yet to go.
    if is_released(installation) || is_in_doomed_namespace(context, installation).await? {
        return Ok(true);
    }
    let id = ObjectId::new(API_VERSION, KIND, installation.namespace(), name);
    let found = context.hub.find(&id).await;
    let set = found.map_err(|error| error.fault(Reason::TargetUnreachable, "reading its set"))?;
    Ok(set.is_some_and(|set| set.is_terminating()))
}

fn is_released(member: &Object) -> bool {
    member.annotation(RELEASED).is_some()
}

async fn is_in_doomed_namespace(context: &Context, object: &Object) -> Result<bool, Fault> {
    is_terminating(context, &ObjectId::of_namespace(object.namespace().unwrap_or_default())).await
}

async fn own(reader: &Cluster, set: &Object) -> Result<Vec<Object>, Fault> {
    let mut listed = members::list(reader, set).await?;
    listed.retain(|member| rollout::cluster_of(set.name(), member).is_some());
    Ok(listed)
}
