//! The migration steps that patch, delete and scale objects.

use serde_json::{Value, json};
use stanchion_api::{
    Action, Fault, ObjectSelector, PatchAction, Reason, ScaleAction, observation::Progress,
};
use stanchion_cluster::{Error, MIGRATION_MANAGER, Patch};
use stanchion_model::{Object, Redactor, enumerate, values};

use super::{
    backup, condition,
    selection::{failed, objects, select},
    storage,
};
use crate::{concurrency::fan_out, execute::context::ExecutionContext};

/// Annotation: the run of a JSON patch that an object has had, since such a patch cannot be repeated.
const PATCHED: &str = "stanchion.dev/patched";

pub(super) async fn run(
    context: &ExecutionContext,
    action: &Action,
    namespace: &str,
    run: &str,
    again: bool,
) -> Result<Progress, Fault> {
    match action {
        Action::Assert(condition) => condition::assert(context, condition, namespace).await,
        Action::Wait(condition) => condition::wait(context, condition, namespace).await,
        Action::Backup(selection) => backup::save(context, &selection.target, namespace).await,
        Action::Patch(action) => patch(context, action, namespace, run).await,
        Action::Delete(selection) => delete(context, &selection.target, namespace, again).await,
        Action::Scale(action) => scale(context, action, namespace).await,
        Action::MigrateStorage(action) => storage::migrate_storage(context, &action.crd)
            .await
            .map_err(|error| failed(&error, &action.crd)),
        Action::Job(_) => {
            Err(Reason::StateUnreadable.terminal("the record names no Job for this step"))
        }
    }
}

/// Runs `work` on every selected object, and gathers the results. One that has gone is skipped.
async fn map_selected<F, T>(
    context: &ExecutionContext,
    target: &ObjectSelector,
    namespace: &str,
    work: impl Fn(Object) -> F + Sync,
) -> Result<Vec<T>, Fault>
where
    F: Future<Output = Result<T, Error>> + Send,
    T: Send,
{
    let mut all = Vec::new();
    let mut matches = select(context, target, namespace).await?;
    while let Some(page) = matches.next_page().await? {
        let results = fan_out(page.iter().cloned().map(&work)).await;
        for (object, result) in page.iter().zip(results) {
            match result {
                Ok(value) => all.push(value),
                Err(error) if error.code() == Some(404) => {}
                Err(error) => {
                    let (mut secrets, fault) = (Redactor::default(), failed(&error, object.id()));
                    secrets.add_object(object);
                    return Err(Fault { message: secrets.redact(&fault.message), ..fault });
                }
            }
        }
    }
    Ok(all)
}

async fn patch(
    context: &ExecutionContext,
    action: &PatchAction,
    namespace: &str,
    run: &str,
) -> Result<Progress, Fault> {
    let patched = map_selected(context, &action.target, namespace, |object| async move {
        let patch = match &action.merge {
            Some(merge) => Patch::merge(merge.0.clone()),
            None if object.annotation(PATCHED) == Some(run) => return Ok(()),
            None => {
                let (path, value) = if object["metadata"]["annotations"].is_object() {
                    (values::child("/metadata/annotations", PATCHED), json!(run))
                } else {
                    ("/metadata/annotations".to_owned(), json!({PATCHED: run}))
                };
                let asked = action.json.iter().flatten().map(|operation| operation.0.clone());
                Patch::json(
                    [json!({"op": "add", "path": path, "value": value})]
                        .into_iter()
                        .chain(asked)
                        .collect(),
                )
            }
        };
        context
            .cluster()
            .patch_object(&object, patch.strict().by(MIGRATION_MANAGER))
            .await
            .map(drop)
    });
    Ok(Progress::done(format!("patched {}", objects(patched.await?.len()))))
}

/// Deletes only on the first call, so an object that a controller has created again is left alone.
async fn delete(
    context: &ExecutionContext,
    target: &ObjectSelector,
    namespace: &str,
    again: bool,
) -> Result<Progress, Fault> {
    if !again {
        map_selected(context, target, namespace, |object| async move {
            context.resource_manager(&[]).discard(&object).await
        })
        .await?;
    }
    let left = map_selected(context, target, namespace, |object| async move {
        let finalizers =
            enumerate(object.list("/metadata/finalizers").iter().filter_map(Value::as_str));
        Ok(object.is_terminating().then(|| format!("{} (finalizers: {finalizers})", object.id())))
    });
    Ok(match left.await?.into_iter().flatten().collect::<Vec<_>>() {
        left if left.is_empty() => Progress::done(format!("deleted {target}")),
        left => Progress::Pending(format!("waiting for the deletion of {}", enumerate(left))),
    })
}

async fn scale(
    context: &ExecutionContext,
    action: &ScaleAction,
    namespace: &str,
) -> Result<Progress, Fault> {
    let wanted = action.replicas;
    let states = map_selected(context, &action.target, namespace, |object| async move {
        let scale =
            Patch::merge(json!({"spec": {"replicas": wanted}})).on("/scale").by(MIGRATION_MANAGER);
        // The dry run changes nothing, and is the scale as it stands.
        let scale = context
            .cluster()
            .patch_object(
                &object,
                if object["spec"]["replicas"] == wanted { scale.dry_run() } else { scale },
            )
            .await?;
        let mut pods = scale["status"]["replicas"].as_u64().unwrap_or(0);
        // A pod that is shutting down is no longer counted, but may still be writing.
        if let Some(selector) = scale.text("/status/selector")
            && wanted == 0
            && pods == 0
        {
            let listed = match context
                .cluster()
                .list_all("v1", "Pod", object.namespace(), Some(selector))
                .await
            {
                // A tenant may have the right to scale a workload, but not to list its pods.
                Err(error) if error.is_unauthorized_by_rbac() => Vec::new(),
                listed => listed?,
            };
            pods = listed.iter().filter(|pod| pod.is_terminating()).count() as u64;
        }
        Ok((pods != u64::from(wanted)).then(|| format!("{} has {pods} pods", object.id())))
    })
    .await?;
    Ok(match states.iter().flatten().next() {
        Some(state) => Progress::Pending(format!("scaling to {wanted}: {state}")),
        None => Progress::done(format!("scaled {} to {wanted}", objects(states.len()))),
    })
}
