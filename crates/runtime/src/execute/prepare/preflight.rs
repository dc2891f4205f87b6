//! Finds out, without changing anything, what applying a render would meet.

use std::collections::BTreeSet;

use stanchion_api::{
    Fault, Retry,
    intent::{Overwrite, Write},
    meta::OwnerLabels,
    observation::{Finding, FindingKind, Ownership},
    snapshot::Hook,
};
use stanchion_cluster::{DryRun, Error, Rejection, ResourceManager, newer_crd};
use stanchion_model::{Manifest, Object, ObjectId};
use stanchion_plan::PreflightRequest;

use super::crd;
use crate::{
    concurrency::fan_out,
    decide::preflight::HopChanges,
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
    let render = &request.diff_target.snapshot.content;

    // The objects whose render is the same come first: those that have drifted are applied too.
    let (mut to_apply, unchanged): (Vec<_>, Vec<_>) =
        render.objects().iter().partition(|manifest| is_to_apply(request, manifest.id()));
    let mut hop = HopChanges { request, drifted: BTreeSet::new() };
    let mut found = Vec::new();
    let reads = unchanged.into_iter().map(|manifest| async move {
        (manifest, read_unchanged(context, request, manifest).await)
    });
    for (manifest, read) in fan_out(reads).await {
        match read {
            Ok(Some(exists)) => found.push((manifest, Ok(vec![exists]))),
            Ok(None) => {
                hop.drifted.insert(manifest.id().clone());
                to_apply.push(manifest);
            }
            Err(error) => {
                found.push((manifest, hop.judge(manifest, DryRun::Rejected(error.into()))));
            }
        }
    }

    let hop = &hop;
    let objects = to_apply
        .into_iter()
        .map(|manifest| async move { (manifest, check_object(context, hop, manifest).await) });
    found.extend(fan_out(objects).await);
    found.sort_by_key(|(manifest, _)| manifest.id());
    let hooks = (render.render.hooks.iter())
        .map(|hook| async move { (&hook.manifest, check_hook(context, hop, hook).await) });
    found.extend(fan_out(hooks).await);

    let mut findings = Vec::new();
    for (manifest, kinds) in found {
        findings.extend(kinds?.into_iter().map(|kind| Finding { id: manifest.id().clone(), kind }));
    }
    Ok(findings)
}

/// A Job runs again in every hop.
fn is_to_apply(request: &PreflightRequest, id: &ObjectId) -> bool {
    (request.changed.contains(id) || id.kind.is_job()) && !request.applied.contains(id)
}

/// That an object exists, if the hop will leave it as it is.
async fn read_unchanged(
    context: &ExecutionContext,
    request: &PreflightRequest,
    manifest: &Manifest,
) -> Result<Option<FindingKind>, Error> {
    let (api_version, id) = (manifest.api_version(), manifest.id());
    if request.applied.contains(id) {
        return Ok(context.cluster().get_metadata(api_version, id).await?.as_ref().map(exists));
    }
    let Some(live) = context.cluster().get(api_version, id).await? else { return Ok(None) };
    let resource_manager = context.resource_manager_for(&request.diff_target);
    let status = resource_manager.observation(&manifest.unpack(), &live).await?;
    let is_left = status.drift.is_none()
        || (status.newer_crd.is_some() && !request.may_downgrade_crds)
        || matches!(status.ownership, Ownership::Other(_));
    Ok(is_left.then(|| exists(&live)))
}

fn exists(live: &Object) -> FindingKind {
    FindingKind::Exists {
        owner_labels: OwnerLabels::of(live),
        applied_before: ResourceManager::has_applied(live),
    }
}

/// The live object that a read has `found`, or that is at another version of its changing CRD.
async fn at_any_version(
    context: &ExecutionContext,
    hop: &HopChanges<'_>,
    id: &ObjectId,
    mut found: Result<Option<Object>, Error>,
) -> Result<Option<Object>, Error> {
    if matches!(found, Ok(None)) && hop.has_changing_crd(id) {
        found = context.cluster().find(id).await;
    }
    Ok(found?.filter(|live| !stanchion_cluster::is_aggregation_leftover(live)))
}

fn write_of(request: &PreflightRequest, manifest: &Manifest) -> Write {
    let previous =
        request.baseline.as_ref().and_then(|old| old.content.get(manifest.id())).cloned();
    Write {
        manifest: manifest.clone(),
        previous,
        overwrite: Overwrite::Own,
        recreate: false,
        run: None,
    }
}

async fn check_object(
    context: &ExecutionContext,
    hop: &HopChanges<'_>,
    manifest: &Manifest,
) -> Result<Vec<FindingKind>, Fault> {
    let id = manifest.id();
    let found = context.cluster().get(manifest.api_version(), id).await;
    let live = match at_any_version(context, hop, id, found).await {
        Ok(live) => live,
        Err(error) => return Ok(vec![hop.classify_refusal(manifest, error.into())?]),
    };
    let mut kinds: Vec<FindingKind> = live.iter().map(exists).collect();
    if live.is_some() && hop.request.diff_target.snapshot.content.is_create_only(id) {
        return Ok(kinds);
    }
    if let Some(live) = &live
        && id.kind.is_crd()
    {
        let new = manifest.unpack();
        kinds.extend(newer_crd(&context.owner, &new, live).map(FindingKind::NewerCrd));
        match crd::compare(context.cluster(), live, &new).await {
            Ok(found) => kinds.extend(found),
            Err(error) => kinds.push(hop.classify_refusal(manifest, error.into())?),
        }
    }

    if let Some(why) = hop.reason_to_skip_dry_run(id, &kinds) {
        kinds.push(FindingKind::Unchecked(why.to_owned()));
        return Ok(kinds);
    }
    let resource_manager = context.resource_manager_for(&hop.request.diff_target);
    let dry_run = resource_manager.dry_run(&write_of(hop.request, manifest), live.as_ref()).await;
    kinds.extend(hop.judge(manifest, dry_run)?);
    Ok(kinds)
}

/// A hook that runs in this hop must be valid. The schema of a custom kind may change until then.
async fn check_hook(
    context: &ExecutionContext,
    hop: &HopChanges<'_>,
    Hook { manifest, events, .. }: &Hook,
) -> Result<Vec<FindingKind>, Fault> {
    let (api_version, id) = (manifest.api_version(), manifest.id());
    let found = context.cluster().get_metadata(api_version, id).await;
    let mut kinds = match at_any_version(context, hop, id, found).await {
        Ok(live) => Vec::from_iter(live.iter().map(exists)),
        Err(error) => return Ok(vec![hop.classify_refusal(manifest, error.into())?]),
    };
    let due = hop.request.hook_events;
    if !due.is_some_and(|(pre, post)| events.contains(&pre) || events.contains(&post)) {
        return Ok(kinds);
    }
    let rejection = if id.kind.is_custom() {
        context.cluster().resource(api_version, &id.kind.kind).await.err().map(Into::into)
    } else {
        context.resource_manager(&[]).validate_hook(&write_of(hop.request, manifest)).await
    };
    match rejection {
        Some(Rejection { error: Error::NotServed(_), .. }) if hop.may_serve_hook(id) => {
            let why = "its kind is not served yet, and is awaited when the hook is due";
            kinds.push(FindingKind::Unchecked(why.to_owned()));
        }
        Some(rejection) => kinds.push(hop.classify_refusal(manifest, rejection)?),
        None => {}
    }
    Ok(kinds)
}
