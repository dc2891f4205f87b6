//! Deletes or releases one object, if it is still the component's.

mod workload;

use serde_json::{Value, json};
use stanchion_api::{intent::RemovalAction, meta, observation::Removal, state::Placement};
use stanchion_model::{Object, ObjectId};

use crate::{
    Error, Patch, Propagation, ResourceManager,
    apply::TRIES,
    decide::{self, RemovalDecision},
    field_manager::HELM_MANAGER,
    objects::absent_as_none,
    orphan,
};

impl ResourceManager<'_> {
    /// An object whose kind is no longer served counts as gone. Until its pods have stopped, a
    /// workload is reported as blocked, with an empty list of finalizers.
    ///
    /// `release` is the Helm release that the object would be in, if it is a chart's.
    pub async fn remove(
        &self,
        id: &ObjectId,
        removal_action: RemovalAction,
        release: Option<&Placement>,
    ) -> Result<Removal, Error> {
        for _ in 1..TRIES {
            match self.try_remove(id, removal_action, release).await {
                Err(error) if error.is_conflict() => {}
                result => return result,
            }
        }
        self.try_remove(id, removal_action, release).await
    }

    async fn try_remove(
        &self,
        id: &ObjectId,
        removal_action: RemovalAction,
        release: Option<&Placement>,
    ) -> Result<Removal, Error> {
        let live = match self.cluster.find(id).await {
            // A Namespace that the component may not read was not created by it, and an object that
            // is to be orphaned need not be patched.
            Err(error)
                if error.is_unauthorized_by_rbac()
                    && (removal_action == RemovalAction::Orphan || id.kind.is_namespace()) =>
            {
                None
            }
            found => found?,
        };
        let Some(live) = live else { return Ok(Removal::Gone) };
        let patch =
            async |patch: Patch| absent_as_none(self.cluster.patch_object(&live, patch).await);
        match decide::removal(self.owner, &live, removal_action) {
            RemovalDecision::Ignore => Ok(Removal::Gone),
            RemovalDecision::AlreadyReleased => Ok(Removal::Kept),
            RemovalDecision::Release => {
                let metadata = json!({"uid": live.uid(), "labels": {meta::MANAGED: "false"}, "annotations": {meta::OWNER: self.owner.to_string()}});
                patch(Patch::merge(json!({"metadata": metadata}))).await.map(|_| Removal::Kept)
            }
            RemovalDecision::Orphan => {
                match patch(Patch::merge(orphan::patch(&live, release)).by(HELM_MANAGER)).await {
                    Err(error) if !error.is_unauthorized_by_rbac() => Err(error),
                    _ => Ok(Removal::Gone),
                }
            }
            RemovalDecision::Delete { with_volumes } => {
                self.delete_and_check(&live, with_volumes).await
            }
        }
    }

    async fn delete_and_check(&self, live: &Object, with_volumes: bool) -> Result<Removal, Error> {
        if workload::runs_pods(live) {
            self.delete_workload(live, with_volumes).await?;
        } else if !live.is_terminating() {
            self.cluster.delete(live, Propagation::Background).await?;
        }
        let Some(remaining) =
            self.cluster.find(&live.id()).await?.filter(|remaining| remaining.uid() == live.uid())
        else {
            return Ok(Removal::Gone);
        };
        let finalizers =
            remaining.list("/metadata/finalizers").iter().chain(remaining.list("/spec/finalizers"));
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
        // Orphaning the claims orphans the pods too, so those are deleted one by one.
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
