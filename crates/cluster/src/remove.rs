//! Deletes or lets go of one object, if it is still the component's.

mod workload;

use serde_json::{Value, json};
use stanchion_api::{
    intent::RemovalAction,
    meta::{self, OwnerLabels},
    observation::Removal,
};
use stanchion_model::{Object, ObjectId};

use crate::{Error, Patch, Propagation, ResourceManager, objects::absent_as_none};

impl ResourceManager<'_> {
    /// An object whose kind is no longer served counts as gone. A workload is blocked, by no
    /// finalizer, until its pods have stopped.
    pub async fn remove(
        &self,
        id: &ObjectId,
        removal_action: RemovalAction,
    ) -> Result<Removal, Error> {
        let live = match self.cluster.find(id).await {
            // What may not be seen was not made, and what is orphaned need not be touched.
            Err(error)
                if error.is_unauthorized_by_rbac()
                    && (removal_action == RemovalAction::Orphan || id.kind.is_namespace()) =>
            {
                None
            }
            found => found?,
        };
        let Some(live) = live else { return Ok(Removal::Gone) };
        let released = match OwnerLabels::of(&live) {
            OwnerLabels::Managed(owner) if owner == *self.owner => false,
            OwnerLabels::Released(owner) if owner == *self.owner => true,
            // The last of an Installation's components to leave a namespace takes it along.
            OwnerLabels::Released(owner)
                if removal_action == RemovalAction::Purge
                    && id.kind.is_namespace()
                    && owner.is_sibling_of(self.owner) =>
            {
                true
            }
            _ => return Ok(Removal::Gone),
        };
        let relabel = async |managed: Value, owner: Value| {
            let metadata = json!({"uid": live.uid(), "labels": {meta::MANAGED: managed}, "annotations": {meta::OWNER: owner}});
            absent_as_none(
                self.cluster.patch_object(&live, Patch::merge(json!({"metadata": metadata}))).await,
            )
        };
        match removal_action {
            RemovalAction::Orphan => match relabel(Value::Null, Value::Null).await {
                Err(error) if !error.is_unauthorized_by_rbac() => Err(error),
                _ => Ok(Removal::Gone),
            },
            // Its deletion was asked for earlier, and cannot be taken back.
            RemovalAction::Release if live.is_terminating() => Ok(Removal::Gone),
            RemovalAction::Release | RemovalAction::Delete if released => Ok(Removal::Kept),
            RemovalAction::Purge if !is_permanent(id) => self.destroy(&live, true).await,
            RemovalAction::Delete if !meta::is_kept(&live) => self.destroy(&live, false).await,
            _ => {
                relabel("false".into(), self.owner.to_string().into()).await.map(|_| Removal::Kept)
            }
        }
    }

    async fn destroy(&self, live: &Object, with_volumes: bool) -> Result<Removal, Error> {
        if workload::runs_pods(live) {
            self.delete_workload(live, with_volumes).await?;
        } else if !live.is_terminating() {
            self.cluster.delete(live, Propagation::Background).await?;
        }
        let Some(left) =
            self.cluster.find(&live.id()).await?.filter(|left| left.uid() == live.uid())
        else {
            return Ok(Removal::Gone);
        };
        let finalizers =
            left.list("/metadata/finalizers").iter().chain(left.list("/spec/finalizers"));
        let mut finalizers: Vec<_> = finalizers.filter_map(Value::as_str).collect();
        if workload::runs_pods(live) {
            finalizers.retain(|finalizer| !workload::COLLECTOR_FINALIZERS.contains(finalizer));
        }
        Ok(Removal::Blocked(finalizers.into_iter().map(str::to_owned).collect()))
    }

    /// Deletes an object, but none of the volumes that it owns.
    pub async fn discard(&self, live: &Object) -> Result<(), Error> {
        if !workload::owns_claims(live) {
            return self.cluster.delete(live, Propagation::Background).await;
        }
        // Orphaning the claims orphans the pods too, so those are deleted by hand.
        let mut pods = self
            .cluster
            .list_all("v1", "Pod", live.namespace(), Some("statefulset.kubernetes.io/pod-name"))
            .await?;
        pods.retain(|pod| {
            pod.list("/metadata/ownerReferences").iter().any(|owner| owner["uid"] == live.uid())
        });
        self.cluster.delete(live, Propagation::Orphan).await?;
        for pod in &pods {
            self.cluster.delete(pod, Propagation::Background).await?;
        }
        Ok(())
    }
}

/// The namespaces that a cluster cannot do without.
fn is_permanent(id: &ObjectId) -> bool {
    id.kind.is_namespace()
        && matches!(id.name.as_str(), "default" | "kube-system" | "kube-public" | "kube-node-lease")
}
