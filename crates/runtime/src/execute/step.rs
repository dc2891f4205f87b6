//! Carries out one of the planner's steps.

use std::sync::Arc;

use stanchion_api::{
    Fault, Reason,
    intent::{RemovalAction, Write},
    observation::{Observation, Progress, Removal},
    state::Record,
};
use stanchion_cluster::{Error, store::Blob};
use stanchion_model::ObjectId;
use stanchion_plan::{DiffTarget, Step, StepOutcome, StoredSnapshot};

use super::{context::ExecutionContext, operation, scrub};
use crate::{
    concurrency::{blocking, fan_out},
    decide::deletion::gives_up_removal,
    detect,
};

/// The result is scrubbed of secrets.
pub(super) async fn run(context: &ExecutionContext, step: Step) -> Result<StepOutcome, Fault> {
    let mut result = carry_out(context, step).await;
    scrub::step_result(&context.redactor(), &mut result);
    result
}

async fn carry_out(context: &ExecutionContext, step: Step) -> Result<StepOutcome, Fault> {
    let (store, owner) = (&context.store, &context.owner);
    if matches!(
        step,
        Step::Apply { .. } | Step::Remove(_) | Step::Run { .. } | Step::Relabel { .. }
    ) {
        confirm_cluster(context).await?;
    }
    Ok(match step {
        Step::ReadRecord => StepOutcome::RecordRead(store.get(owner).await?.map(Arc::new)),
        Step::ReadSnapshot(digest) => StepOutcome::SnapshotRead(StoredSnapshot {
            digest,
            content: Arc::new(store.load(owner, digest).await?),
        }),
        Step::DetectExisting { placement, provider } => StepOutcome::Detected(
            detect::existing_install(context.cluster(), &placement, provider.as_ref()).await?,
        ),
        Step::Observe { diff_target, ids } => observe(context, &diff_target, &ids).await,
        Step::Apply { diff_target, writes, namespace } => {
            apply(context, &diff_target, &writes, &namespace).await
        }
        Step::Remove(targets) => StepOutcome::Removed(
            fan_out(
                targets.into_iter().map(|(id, removal_action)| remove(context, id, removal_action)),
            )
            .await,
        ),
        Step::Run { operation, namespace } => {
            StepOutcome::Progressed(operation::run(context, *operation, &namespace).await?)
        }
        Step::Commit { record, save } => commit(context, &record, save).await?,
        Step::CopyRecord { from, record, save } => {
            let is_new = |digest: &_| save.iter().any(|stored| stored.digest == *digest);
            for digest in record.blobs().into_iter().filter(|digest| !is_new(digest)) {
                store.copy(&from, owner, digest).await?;
            }
            commit(context, &record, save).await?
        }
        Step::Relabel { former, ids, record } => {
            let (resource_manager, former) = (&context.resource_manager(&[]), &former);
            let renamed = fan_out(ids.iter().map(|id| async move {
                let failed =
                    |error: Error| error.fault(Reason::ApplyFailed, format_args!("marking {id}"));
                resource_manager.rename(id, former).await.map_err(failed)
            }));
            renamed.await.into_iter().collect::<Result<(), _>>()?;
            commit(context, &record, Vec::new()).await?
        }
        Step::DeletePod(pod) => {
            context.cluster().delete_stuck(&pod).await.map_err(|error| {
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
    context: &ExecutionContext,
    record: &Record,
    save: Vec<StoredSnapshot>,
) -> Result<StepOutcome, Fault> {
    let store = &context.store;
    for StoredSnapshot { content, .. } in save {
        store.save(&context.owner, &blocking(move || Blob::of(&content)).await).await?;
    }
    store.commit(&context.owner, record).await?;
    Ok(StepOutcome::Committed)
}

/// A spoke can be replaced behind an unchanged kubeconfig. Repairing the new one would leave
/// labelled objects there, and so pass it off as a restore of the old.
async fn confirm_cluster(context: &ExecutionContext) -> Result<(), Fault> {
    let (accessor, expected) =
        (&context.installation.accessor, &context.installation.resolved.target);
    if !accessor.is_hub() && accessor.identify().await?.uid != expected.uid {
        return Err(Reason::TargetUnreachable
            .transient("another cluster now answers at the target's address"));
    }
    Ok(())
}

async fn observe(
    context: &ExecutionContext,
    diff_target: &DiffTarget,
    ids: &[ObjectId],
) -> StepOutcome {
    let resource_manager = &context.resource_manager_for(diff_target);
    let manifests = ids.iter().filter_map(|id| diff_target.snapshot.content.get(id));
    let observations = fan_out(manifests.map(|manifest| async move {
        (manifest.id().clone(), resource_manager.inspect(manifest).await)
    }))
    .await;
    for (id, observation) in &observations {
        if !matches!(observation, Observation::Unreadable(_)) {
            context.mark_accessed(&id.kind);
        }
    }
    StepOutcome::Observed(observations)
}

async fn apply(
    context: &ExecutionContext,
    diff_target: &DiffTarget,
    writes: &[Write],
    namespace: &str,
) -> StepOutcome {
    let resource_manager = &context.resource_manager_for(diff_target);
    let results = fan_out(writes.iter().map(|write| async move {
        (write.manifest.id().clone(), resource_manager.apply(write, namespace).await)
    }))
    .await;
    for (id, result) in &results {
        if result.is_ok() {
            context.mark_accessed(&id.kind);
        }
    }
    StepOutcome::Applied(results)
}

async fn remove(
    context: &ExecutionContext,
    id: ObjectId,
    removal_action: RemovalAction,
) -> (ObjectId, Result<Removal, Fault>) {
    let is_template = context.snapshots.iter().any(|snapshot| snapshot.is_chart_template(&id));
    let release = context.placement.as_ref().filter(|_| is_template);
    let result = match context.resource_manager(&[]).remove(&id, removal_action, release).await {
        Err(error) if gives_up_removal(&error, context.installation.is_namespace_terminating) => {
            Ok(Removal::Gone)
        }
        result => result
            .map_err(|error| error.fault(Reason::DeletionBlocked, format_args!("removing {id}"))),
    };
    (id, result)
}

pub(super) fn name(step: &Step) -> &'static str {
    match step {
        Step::ReadRecord => "ReadRecord",
        Step::DeleteRecord => "DeleteRecord",
        Step::ReadSnapshot(_) => "ReadSnapshot",
        Step::Remove(_) => "Remove",
        Step::DeletePod(_) => "DeletePod",
        Step::DetectExisting { .. } => "DetectExisting",
        Step::Observe { .. } => "Observe",
        Step::Apply { .. } => "Apply",
        Step::Run { .. } => "Run",
        Step::Commit { .. } => "Commit",
        Step::CopyRecord { .. } => "CopyRecord",
        Step::Relabel { .. } => "Relabel",
    }
}

/// A line for the log, of an outcome that has been scrubbed.
pub(super) fn summary(outcome: &StepOutcome) -> String {
    fn count<T>(verb: &str, results: &[(ObjectId, Result<T, Fault>)]) -> String {
        let faults: Vec<&Fault> =
            results.iter().filter_map(|(_, result)| result.as_ref().err()).collect();
        let done = format!("{verb} {} of {}", results.len() - faults.len(), results.len());
        match faults.first() {
            Some(fault) => format!("{done}; {fault}"),
            None => done,
        }
    }
    match outcome {
        StepOutcome::Observed(observations) => format!("read {}", observations.len()),
        StepOutcome::Applied(results) => count("applied", results),
        StepOutcome::Removed(results) => count("asked to remove", results),
        StepOutcome::Progressed(Progress::Pending(what)) => format!("pending: {what}"),
        StepOutcome::Progressed(Progress::Launched) => "launched".to_owned(),
        StepOutcome::Progressed(Progress::Withdrawn) => "withdrawn".to_owned(),
        _ => "done".to_owned(),
    }
}
