//! Writes the new name of a renamed component into the owner annotation of its objects.

use std::collections::BTreeSet;

use serde_json::json;
use stanchion_api::meta::{self, Owner, OwnerLabels};
use stanchion_model::ObjectId;

use crate::{Error, Patch, ResourceManager};

impl ResourceManager<'_> {
    /// Changes the owner annotation, if it has one of the `former` names, and nothing else.
    pub async fn rename(&self, id: &ObjectId, former: &BTreeSet<Owner>) -> Result<(), Error> {
        let renamed = async {
            let Some(live) = self.cluster.find(id).await? else { return Ok(()) };
            if !OwnerLabels::of(&live).owner().is_some_and(|owner| former.contains(owner)) {
                return Ok(());
            }
            let annotations = json!({meta::OWNER: self.owner.to_string()});
            let patch = json!({"metadata": {"uid": live.uid(), "annotations": annotations}});
            self.cluster.patch_object(&live, Patch::merge(patch)).await.map(drop)
        };
        match renamed.await {
            // An object that the component may not patch keeps the old owner, and so is never deleted.
            Err::<(), Error>(error) if error.is_absence() || error.is_unauthorized_by_rbac() => {
                Ok(())
            }
            result => result,
        }
    }
}
