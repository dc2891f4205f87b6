//! Finds out, without changing anything, what applying a render would meet.

use stanchion_api::{
    Fault, Retry,
    intent::{Overwrite, Write},
    meta::OwnerLabels,
    observation::{Finding, FindingKind},
};
use stanchion_cluster::{ResourceManager, newer_crd};
use stanchion_model::{Manifest, Object};
use stanchion_plan::PreflightRequest;

use super::crd;
use crate::{
    concurrency::fan_out,
    decide::preflight::{classify_refusal, has_changing_crd, reason_to_skip_dry_run},
    execute::{context::ExecutionContext, operation::pack_backup},
};

/// Fails only for faults that should pass. Refusals are among the findings.
pub(super) async fn run(
    context: &ExecutionContext,
    request: &PreflightRequest,
) -> Result<Vec<Finding>, Fault> {
    for (migration, target) in &request.backups {
        // Any other fault may be one that the steps before the backup fix.
        if let Err(fault) = pack_backup(context, target, &request.namespace).await
            && fault.retry == Retry::Never
        {
            return Err(Fault {
                message: format!("migration {migration}: {}", fault.message),
                ..fault
            });
        }
    }
    let all = request.diff_target.snapshot.content.everything();
    let results =
        fan_out(all.map(|manifest| async move {
            (manifest, check_object(context, request, manifest).await)
        }))
        .await;
    let mut findings = Vec::new();
    for (manifest, kinds) in results {
        findings.extend(kinds?.into_iter().map(|kind| Finding { id: manifest.id().clone(), kind }));
    }
    Ok(findings)
}

async fn check_object(
    context: &ExecutionContext,
    request: &PreflightRequest,
    manifest: &Manifest,
) -> Result<Vec<FindingKind>, Fault> {
    let id = manifest.id();
    let is_changed = request.changed.contains(id) && !request.applied.contains(id);
    let found = if is_changed {
        context.cluster().get(manifest.api_version(), id).await
    } else {
        context.cluster().get_metadata(manifest.api_version(), id).await
    };
    let live = match found {
        // The object may exist at another version, which is all that its CRD serves so far.
        Ok(None) if id.kind.is_custom() && has_changing_crd(request, id) => {
            context.cluster().find(id).await
        }
        found => found,
    };
    let live = match live {
        Ok(live) => live.filter(|live| !stanchion_cluster::is_aggregation_leftover(live)),
        Err(error) => return Ok(vec![classify_refusal(request, manifest, None, &error)?]),
    };
    let exists = |live: &Object| FindingKind::Exists {
        owner_labels: OwnerLabels::of(live),
        applied_before: ResourceManager::has_applied(live),
    };
    let mut kinds: Vec<FindingKind> = live.iter().map(exists).collect();
    if live.is_some() && request.diff_target.snapshot.content.is_create_only(id) {
        return Ok(kinds);
    }
    // A Job that exists is replaced, not changed.
    if !is_changed || (id.kind.is_job() && live.is_some()) {
        return Ok(kinds);
    }
    if let Some(live) = &live
        && id.kind.is_crd()
    {
        let new = manifest.unpack();
        kinds.extend(newer_crd(&context.owner, &new, live).map(FindingKind::NewerCrd));
        match crd::compare(context.cluster(), live, &new).await {
            Ok(found) => kinds.extend(found),
            Err(error) => kinds.push(classify_refusal(request, manifest, None, &error)?),
        }
    }

    if let Some(why) = reason_to_skip_dry_run(request, id, &kinds) {
        kinds.push(FindingKind::Unchecked(why.to_owned()));
        return Ok(kinds);
    }
    let write = Write {
        manifest: manifest.clone(),
        previous: None,
        overwrite: Overwrite::Own,
        recreate: false,
        run: None,
    };
    match context.resource_manager(&request.diff_target.ignore).dry_run(&write, live.as_ref()).await
    {
        Ok(true) => {}
        Ok(false) => kinds
            .push(FindingKind::Unchecked("it needs a patch before it can be applied".to_owned())),
        Err(error) => kinds.push(classify_refusal(request, manifest, live.as_ref(), &error)?),
    }
    Ok(kinds)
}
