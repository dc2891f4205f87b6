//! Carries out one step for one component. It makes no choices: those are the planner's.

mod chore;
mod prepare;
mod scrub;
mod survey;

use std::{collections::BTreeMap, sync::Arc};

use stanchion_api::{
    Fault, Ignore, Reason,
    intent::{Fate, Write},
    mark::Owner,
    sight::{Removal, Sight},
    snapshot::Snapshot,
    state::Record,
};
use stanchion_cluster::{Cluster, Error, Tenancy, store::Blob};
use stanchion_model::{Manifest, ObjectId};
use stanchion_plan::{
    Lens, Observed, Outcome, Preparation, Prepared, Recipe, Step, Stored,
    driver::{Answer, Request},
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
        seen: &Observed,
    ) -> Self {
        let snapshots =
            seen.snapshots().chain(seen.drafts()).map(|stored| stored.content.clone()).collect();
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

    fn tenancy<'a>(&'a self, ignore: &'a [Ignore]) -> Tenancy<'a> {
        Tenancy { cluster: self.cluster(), owner: &self.owner, ignore }
    }

    pub async fn answer(&self, request: Request) -> Answer {
        match request {
            Request::Step(step, _) => Answer::Step(contained(self.run(step)).await),
            Request::Preparation(aim, preparation) => {
                Answer::Preparation(aim, Box::new(contained(self.prepare(preparation)).await))
            }
        }
    }

    async fn run(&self, step: Step) -> Result<Outcome, Fault> {
        let mut result = self.carry_out(step).await;
        scrub::outcome(&self.secrets(), &mut result);
        result
    }

    pub async fn prepare(&self, preparation: Preparation) -> Result<Prepared, Fault> {
        let mut secrets = self.secrets();
        let mut result = match preparation {
            Preparation::Render(recipe) => {
                secrets.extend(&recipe.inputs.secrets);
                self.render(*recipe).await.map(Prepared::Rendered)
            }
            Preparation::Fetch(recipes) => self.fetch(recipes).await,
            Preparation::Preflight(trial) => {
                secrets.extend(&trial.lens.snapshot.content.inputs.secrets);
                self.preflight(&trial).await.map(Prepared::Tried)
            }
        };
        scrub::prepared(&secrets, &mut result);
        result
    }

    async fn carry_out(&self, step: Step) -> Result<Outcome, Fault> {
        let (store, owner) = (&self.context.store, &self.owner);
        if matches!(
            step,
            Step::Apply { .. } | Step::Remove(_) | Step::Do { .. } | Step::Relabel { .. }
        ) {
            self.confirm_cluster().await?;
        }
        Ok(match step {
            Step::Recall => Outcome::Recalled(store.recall(owner).await?.map(Arc::new)),
            Step::Load(digest) => Outcome::Loaded(Stored {
                digest,
                content: Arc::new(store.load(owner, digest).await?),
            }),
            Step::Survey { placement, provider } => {
                Outcome::Surveyed(self.survey(&placement, provider.as_ref()).await?)
            }
            Step::Inspect { lens, ids } => self.inspect(&lens, &ids).await,
            Step::Apply { lens, writes, namespace } => self.apply(&lens, &writes, &namespace).await,
            Step::Remove(targets) => Outcome::Removed(
                fan_out(targets.into_iter().map(|(id, fate)| self.remove(id, fate))).await,
            ),
            Step::Do { chore, namespace } => {
                Outcome::Progressed(self.chore(*chore, &namespace).await?)
            }
            Step::Commit { record, save } => self.commit(&record, save).await?,
            Step::Inherit { from, record, save } => {
                let is_new = |digest: &_| save.iter().any(|stored| stored.digest == *digest);
                for digest in record.blobs().into_iter().filter(|digest| !is_new(digest)) {
                    store.copy(&from, owner, digest).await?;
                }
                self.commit(&record, save).await?
            }
            Step::Relabel { former, ids, record } => {
                let (tenancy, former) = (&self.tenancy(&[]), &former);
                let renamed = fan_out(ids.iter().map(|id| async move {
                    let failed = |error: Error| {
                        error.fault(Reason::ApplyFailed, format_args!("marking {id}"))
                    };
                    tenancy.rename(id, former).await.map_err(failed)
                }));
                renamed.await.into_iter().collect::<Result<(), _>>()?;
                self.commit(&record, Vec::new()).await?
            }
            Step::DeletePod(pod) => {
                self.cluster().delete_stuck(&pod).await.map_err(|error| {
                    error.fault(Reason::ApplyFailed, format_args!("replacing {}", pod.id))
                })?;
                Outcome::Removed(vec![(pod.id, Ok(Removal::Gone))])
            }
            Step::Forget => {
                store.forget(owner).await?;
                Outcome::Committed
            }
        })
    }

    async fn commit(&self, record: &Record, save: Vec<Stored>) -> Result<Outcome, Fault> {
        let store = &self.context.store;
        for Stored { content, .. } in save {
            store.save(&self.owner, &blocking(move || Blob::of(&content)).await).await?;
        }
        store.commit(&self.owner, record).await?;
        Ok(Outcome::Committed)
    }

    /// Downloads and verifies each stop of a route.
    async fn fetch(&self, recipes: Vec<Recipe>) -> Result<Prepared, Fault> {
        let Session { key, home, declared, .. } = &*self.session;
        let mut digests = BTreeMap::new();
        for recipe in recipes {
            let mut references =
                References::new(&self.context, home.clone(), key.namespace.clone());
            let request = references.request(&recipe, &declared.spec.mirrors).await?;
            digests.insert(recipe.version, self.context.fetcher.fetch(&request).await?.digest);
        }
        Ok(Prepared::Fetched(digests))
    }

    /// A spoke can be replaced behind an unchanged kubeconfig. Repairing the new one would leave
    /// marked objects there, and so pass it off as a restore of the old.
    async fn confirm_cluster(&self) -> Result<(), Fault> {
        let Session { site, declared, .. } = &*self.session;
        match site.id.is_none() || site.identify().await?.uid == declared.target.uid {
            true => Ok(()),
            false => Err(Reason::TargetUnreachable
                .transient("another cluster now answers at the target's address")),
        }
    }

    async fn inspect(&self, lens: &Lens, ids: &[ObjectId]) -> Outcome {
        let tenancy = &self.tenancy(&lens.ignore);
        let manifests = ids.iter().filter_map(|id| lens.snapshot.content.get(id));
        let sights = fan_out(manifests.map(|manifest| async move {
            (manifest.id().clone(), tenancy.inspect(manifest).await)
        }))
        .await;
        // A tenant's word alone must not set the operator watching: only what it can read does.
        let readable = sights.iter().filter(|(_, sight)| !matches!(sight, Sight::Unreadable(_)));
        readable.for_each(|(id, _)| self.session.site.watch(&id.kind));
        Outcome::Inspected(sights)
    }

    async fn apply(&self, lens: &Lens, writes: &[Write], namespace: &str) -> Outcome {
        let tenancy = &self.tenancy(&lens.ignore);
        let results = fan_out(writes.iter().map(|write| async move {
            (write.manifest.id().clone(), tenancy.apply(write, namespace).await)
        }))
        .await;
        results
            .iter()
            .filter(|(_, result)| result.is_ok())
            .for_each(|(id, _)| self.session.site.watch(&id.kind));
        Outcome::Applied(results)
    }

    async fn remove(&self, id: ObjectId, fate: Fate) -> (ObjectId, Result<Removal, Fault>) {
        let result = match self.tenancy(&[]).remove(&id, fate).await {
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
