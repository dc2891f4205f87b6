//! Carries out one step for one component. It makes no choices: those are the planner's.

mod operation;
mod prepare;
mod scrub;
mod survey;

use std::{collections::BTreeMap, sync::Arc};

use stanchion_api::{
    Fault, Ignore, Reason,
    intent::{RemovalAction, Write},
    meta::Owner,
    observation::{Observation, Removal},
    snapshot::Snapshot,
    state::Record,
};
use stanchion_cluster::{Cluster, Error, ResourceManager, store::Blob};
use stanchion_model::{Manifest, ObjectId};
use stanchion_plan::{
    DiffTarget, ObservedState, Preparation, PreparationResult, RenderRequest, Step, StepOutcome,
    StoredSnapshot,
    driver::{WorkRequest, WorkResult},
};

pub(crate) use self::prepare::render_unaided;
use crate::{
    context::Context,
    read::{References, Session},
    task::{contained, fan_out},
};

pub(crate) struct Executor {
    context: Arc<Context>,
    session: Arc<Session>,
    owner: Owner,
    /// The component's renders, for the secrets in them.
    snapshots: Vec<Arc<Snapshot>>,
    /// In a preview, the CRDs that earlier steps would have brought.
    foreseen: Vec<Manifest>,
}

impl Executor {
    pub fn new(
        context: Arc<Context>,
        session: Arc<Session>,
        component: &str,
        seen: &ObservedState,
    ) -> Self {
        let snapshots = seen
            .snapshots()
            .chain(seen.pending_snapshots())
            .map(|stored| stored.content.clone())
            .collect();
        Self {
            owner: session.key.owner(component),
            context,
            session,
            snapshots,
            foreseen: Vec::new(),
        }
    }

    pub fn foreseeing(self, foreseen: Vec<Manifest>) -> Self {
        Self { foreseen, ..self }
    }

    fn cluster(&self) -> &Cluster {
        &self.session.target
    }

    fn resource_manager<'a>(&'a self, ignore: &'a [Ignore]) -> ResourceManager<'a> {
        ResourceManager { cluster: self.cluster(), owner: &self.owner, ignore }
    }

    pub async fn answer(&self, request: WorkRequest) -> WorkResult {
        match request {
            WorkRequest::Step(step, _) => WorkResult::Step(contained(self.run(step)).await),
            WorkRequest::Preparation(preparation_key, preparation) => WorkResult::Preparation(
                preparation_key,
                Box::new(contained(self.prepare(preparation)).await),
            ),
        }
    }

    async fn run(&self, step: Step) -> Result<StepOutcome, Fault> {
        let mut result = self.carry_out(step).await;
        scrub::outcome(&self.secrets(), &mut result);
        result
    }

    pub async fn prepare(&self, preparation: Preparation) -> Result<PreparationResult, Fault> {
        let mut secrets = self.secrets();
        let mut result = match preparation {
            Preparation::Render(recipe) => {
                secrets.extend(&recipe.inputs.secrets);
                self.render(*recipe).await.map(PreparationResult::RenderResult)
            }
            Preparation::Fetch(recipes) => self.fetch(recipes).await,
            Preparation::Preflight(trial) => {
                secrets.extend(&trial.diff_target.snapshot.content.inputs.secrets);
                self.preflight(&trial).await.map(PreparationResult::Preflighted)
            }
        };
        scrub::prepared(&secrets, &mut result);
        result
    }

    async fn carry_out(&self, step: Step) -> Result<StepOutcome, Fault> {
        let (store, owner) = (&self.context.store, &self.owner);
        if matches!(
            step,
            Step::Apply { .. } | Step::Remove(_) | Step::Run { .. } | Step::Relabel { .. }
        ) {
            self.confirm_cluster().await?;
        }
        Ok(match step {
            Step::ReadRecord => StepOutcome::RecordRead(store.get(owner).await?.map(Arc::new)),
            Step::ReadSnapshot(digest) => StepOutcome::SnapshotRead(StoredSnapshot {
                digest,
                content: Arc::new(store.load(owner, digest).await?),
            }),
            Step::DetectExisting { placement, provider } => {
                StepOutcome::Detected(self.survey(&placement, provider.as_ref()).await?)
            }
            Step::Observe { diff_target, ids } => self.inspect(&diff_target, &ids).await,
            Step::Apply { diff_target, writes, namespace } => {
                self.apply(&diff_target, &writes, &namespace).await
            }
            Step::Remove(targets) => StepOutcome::Removed(
                fan_out(
                    targets.into_iter().map(|(id, removal_action)| self.remove(id, removal_action)),
                )
                .await,
            ),
            Step::Run { operation, namespace } => {
                StepOutcome::Progressed(self.operation(*operation, &namespace).await?)
            }
            Step::Commit { record, save } => self.commit(&record, save).await?,
            Step::CopyRecord { from, record, save } => {
                let is_new = |digest: &_| save.iter().any(|stored| stored.digest == *digest);
                for digest in record.blobs().into_iter().filter(|digest| !is_new(digest)) {
                    store.copy(&from, owner, digest).await?;
                }
                self.commit(&record, save).await?
            }
            Step::Relabel { former, ids, record } => {
                let (resource_manager, former) = (&self.resource_manager(&[]), &former);
                let renamed = fan_out(ids.iter().map(|id| async move {
                    let failed = |error: Error| {
                        error.fault(Reason::ApplyFailed, format_args!("marking {id}"))
                    };
                    resource_manager.rename(id, former).await.map_err(failed)
                }));
                renamed.await.into_iter().collect::<Result<(), _>>()?;
                self.commit(&record, Vec::new()).await?
            }
            Step::DeletePod(pod) => {
                self.cluster().delete_stuck(&pod).await.map_err(|error| {
                    error.fault(Reason::ApplyFailed, format_args!("replacing {}", pod.id))
                })?;
                StepOutcome::Removed(vec![(pod.id, Ok(Removal::Gone))])
            }
            Step::DeleteRecord => {
                store.delete(owner).await?;
                StepOutcome::Committed
            }
        })
    }

    async fn commit(
        &self,
        record: &Record,
        save: Vec<StoredSnapshot>,
    ) -> Result<StepOutcome, Fault> {
        let store = &self.context.store;
        for StoredSnapshot { content, .. } in save {
            store.save(&self.owner, &blocking(move || Blob::of(&content)).await).await?;
        }
        store.commit(&self.owner, record).await?;
        Ok(StepOutcome::Committed)
    }

    /// Downloads and verifies each stop of a route.
    async fn fetch(&self, recipes: Vec<RenderRequest>) -> Result<PreparationResult, Fault> {
        let Session { key, home, resolved, .. } = &*self.session;
        let mut digests = BTreeMap::new();
        for recipe in recipes {
            let mut references =
                References::new(&self.context, home.clone(), key.namespace.clone());
            let request = references.request(&recipe, &resolved.spec.mirrors).await?;
            digests.insert(recipe.version, self.context.fetcher.fetch(&request).await?.digest);
        }
        Ok(PreparationResult::Fetched(digests))
    }

    /// A spoke can be replaced behind an unchanged kubeconfig. Repairing the new one would leave
    /// marked objects there, and so pass it off as a restore of the old.
    async fn confirm_cluster(&self) -> Result<(), Fault> {
        let Session { site, resolved, .. } = &*self.session;
        match site.id.is_none() || site.identify().await?.uid == resolved.target.uid {
            true => Ok(()),
            false => Err(Reason::TargetUnreachable
                .transient("another cluster now answers at the target's address")),
        }
    }

    async fn inspect(&self, diff_target: &DiffTarget, ids: &[ObjectId]) -> StepOutcome {
        let resource_manager = &self.resource_manager(&diff_target.ignore);
        let manifests = ids.iter().filter_map(|id| diff_target.snapshot.content.get(id));
        let observations = fan_out(manifests.map(|manifest| async move {
            (manifest.id().clone(), resource_manager.inspect(manifest).await)
        }))
        .await;
        // A tenant's word alone must not set the operator watching: only what it can read does.
        let readable = observations
            .iter()
            .filter(|(_, observation)| !matches!(observation, Observation::Unreadable(_)));
        readable.for_each(|(id, _)| self.session.site.watch(&id.kind));
        StepOutcome::Observed(observations)
    }

    async fn apply(
        &self,
        diff_target: &DiffTarget,
        writes: &[Write],
        namespace: &str,
    ) -> StepOutcome {
        let resource_manager = &self.resource_manager(&diff_target.ignore);
        let results = fan_out(writes.iter().map(|write| async move {
            (write.manifest.id().clone(), resource_manager.apply(write, namespace).await)
        }))
        .await;
        results
            .iter()
            .filter(|(_, result)| result.is_ok())
            .for_each(|(id, _)| self.session.site.watch(&id.kind));
        StepOutcome::Applied(results)
    }

    async fn remove(
        &self,
        id: ObjectId,
        removal_action: RemovalAction,
    ) -> (ObjectId, Result<Removal, Fault>) {
        let result = match self.resource_manager(&[]).remove(&id, removal_action).await {
            // Waiting for rights that are being deleted would hold the namespace for ever.
            Err(error) if self.session.doomed && error.is_unauthorized_by_rbac() => {
                Ok(Removal::Gone)
            }
            result => result.map_err(|error| {
                error.fault(Reason::DeletionBlocked, format_args!("removing {id}"))
            }),
        };
        (id, result)
    }
}

/// Keeps heavy computing off the threads that serve requests.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and drops this task next.
        Err(_) => std::future::pending().await,
    }
}
