//! Marks the objects of a renamed component with its new name.

use std::collections::BTreeSet;

use serde_json::json;
use stanchion_api::meta::{self, Owner, OwnerLabels};
use stanchion_model::ObjectId;

use crate::{Error, Patch, ResourceManager};

impl ResourceManager<'_> {
    /// Changes the mark of an object that has one of the `former` names, and nothing else of it.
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
            // What the component may not touch keeps the old mark, and so is never deleted.
            Err::<(), Error>(error) if error.is_absence() || error.is_unauthorized_by_rbac() => {
                Ok(())
            }
            result => result,
        }
    }
}
