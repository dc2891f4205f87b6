//! What else is being deleted along with a VirtualCluster or its control plane.
//!
//! This is read with the operator's own rights, since a ServiceAccount goes with its namespace.

use stanchion_api::{API_VERSION, Fault};
use stanchion_fleet::virtual_cluster::{self, Surroundings};
use stanchion_model::{Object, ObjectId};

use super::{KIND, observe::get};
use crate::{context::Context, read};

pub(super) async fn of(context: &Context, object: &Object) -> Result<Surroundings, Fault> {
    let namespace = ObjectId::of_namespace(object.namespace().unwrap_or_default());
    let definition = ObjectId::of_crd("virtualclusters.stanchion.dev");
    Ok(if !object.is_terminating() {
        Surroundings::Intact
    } else if read::is_being_removed(context).await?
        || read::is_terminating(context, &definition).await?
    {
        Surroundings::StanchionGoing
    } else if read::is_terminating(context, &namespace).await? {
        Surroundings::NamespaceGoing
    } else {
        Surroundings::Intact
    })
}

/// Whether an Installation is a deleted control plane that its VirtualCluster will make again.
///
/// Its record and its marks then stay, for the next one to carry on from. An adoption would know
/// nothing of the pinned digest, the values that may not change, or a hop under way.
pub(crate) async fn is_made_again(context: &Context, installation: &Object) -> Result<bool, Fault> {
    let Some(name) = virtual_cluster::bereft_by(installation) else { return Ok(false) };
    let id = ObjectId::new(API_VERSION, KIND, installation.namespace(), name);
    let Some(cluster) = get(&context.hub, API_VERSION, &id).await? else { return Ok(false) };
    let lets_go = cluster.is_terminating() && cluster["spec"]["deletionPolicy"] == "Orphan";
    Ok(!lets_go && of(context, installation).await? == Surroundings::Intact)
}
