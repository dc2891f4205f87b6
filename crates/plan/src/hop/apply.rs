//! The tasks that apply a render and wait for its health.

use stanchion_api::{
    Blocker, Fault, Reason, Retry,
    intent::{Overwrite, Write},
    observation::{Finding, Health, Observation, Ownership},
    state::Purpose,
};
use stanchion_model::{Manifest, ObjectId};

use super::{At, Status, operation, removal, rollback};
use crate::{
    DiffTarget, EventReason, Operation, Step, StoredSnapshot,
    change::preflight,
    deletion::{Cause, Evidence},
    observed::{Setback, Slot, Stage, View},
    turn::Turn,
    wave::{Wave, first_by},
};

/// How often a write is tried again before later waves go ahead of it.
const TRIES_IN_ORDER: u32 = 2;

/// The hop's own snapshot and its baseline, once they are read.
fn snapshots<'a>(
    turn: &mut Turn<'a>,
    at: At,
) -> Option<(&'a StoredSnapshot, Option<&'a StoredSnapshot>)> {
    let baseline = match at.hop.baseline {
        Some(digest) => Some(turn.snapshot(digest)?),
        None => None,
    };
    Some((turn.snapshot(at.hop.to.snapshot)?, baseline))
}

fn applying() -> Status {
    Status::Waiting("applying".to_owned())
}

pub(super) fn foundations(turn: &mut Turn, at: At) -> Status {
    let Some((to, baseline)) = snapshots(turn, at) else { return applying() };
    match converge(turn, at, to, baseline, |id| to.content.is_foundation(id)) {
        Status::Done { .. } if to.content.inputs.only.is_none() => {
            operation::drive(turn, at, Operation::EnsureNamespace)
        }
        status => status,
    }
}

pub(super) fn everything(turn: &mut Turn, at: At) -> Status {
    let Some((to, baseline)) = snapshots(turn, at) else { return applying() };
    converge(turn, at, to, baseline, |id| is_concerned(at, id))
}

/// A rollback restores a revision whose Jobs have had their run.
fn is_concerned(at: At, id: &ObjectId) -> bool {
    at.hop.purpose != Purpose::Rollback || !(id.kind.is_job() || rollback::leaves(at.hop, id))
}

/// Writes, wave by wave, those objects that changed or drifted.
fn converge(
    turn: &mut Turn,
    at: At,
    to: &StoredSnapshot,
    baseline: Option<&StoredSnapshot>,
    wanted: impl Fn(&ObjectId) -> bool,
) -> Status {
    let seen = turn.seen;
    let last_fault = || {
        seen.setbacks
            .iter()
            .find(|(slot, _)| matches!(slot, Slot::Write(_) | Slot::Read(_)))
            .map(|(_, setback)| Status::Waiting(setback.fault.message.clone()))
    };
    if !turn.is_free() {
        return last_fault().unwrap_or_else(applying);
    }
    let diff_target = turn.diff_target(to);
    let view = turn.view(&diff_target);
    let (mut unread, mut pending) = (Vec::new(), Vec::new());
    for manifest in to
        .content
        .objects()
        .iter()
        .filter(|manifest| wanted(manifest.id()) && !seen.has_applied(manifest))
    {
        let id = manifest.id();
        let unchanged =
            !id.kind.is_job() && baseline.is_some_and(|old| old.content.get(id) == Some(manifest));
        match view.and_then(|view| view.observations.get(id)) {
            // It was handed over in the hop that is being undone.
            Some(Observation::Present(live))
                if at.hop.purpose == Purpose::Rollback
                    && matches!(live.ownership, Ownership::Other(_)) => {}
            Some(Observation::Present(live)) if unchanged && live.drift.is_none() => {}
            None if unchanged || at.hop.purpose == Purpose::Rollback => unread.push(id.clone()),
            _ => pending.push(manifest),
        }
    }
    if !unread.is_empty() {
        turn.offer(Step::Observe { diff_target, ids: unread }, Vec::new());
        return last_fault().unwrap_or_else(applying);
    }

    let (aside, pending): (Vec<_>, Vec<_>) =
        pending.into_iter().partition(|manifest| is_set_aside(turn, at, manifest));
    let pending = first_by(pending, |manifest| Wave::of(manifest.id()));
    if pending.first().is_none_or(|manifest| Wave::of(manifest.id()) > Wave::Foundation) {
        let is_awaited = |id: &ObjectId| id.kind.is_crd() && wanted(id);
        let mut crds = to.content.objects().iter().map(Manifest::id).filter(|id| is_awaited(id));
        if let Some(status) =
            crds.find_map(|id| shortfall(id, view.and_then(|view| view.observations.get(id))))
        {
            turn.read(&diff_target, is_awaited);
            return status;
        }
    }
    if !pending.is_empty() {
        return write(turn, at, diff_target, baseline, pending);
    }
    if aside.is_empty() {
        return Status::DONE;
    }

    // All else is in place, so what is refused once more stays refused.
    removal::prune_webhooks(turn, at, to);
    let (refused, aside): (Vec<_>, Vec<_>) = aside.into_iter().partition(|manifest| {
        setback(turn, manifest).is_some_and(|it| it.fault.retry != Retry::Soon && it.count > 0)
    });
    if !aside.is_empty() {
        return write(turn, at, diff_target, baseline, aside);
    }
    let explain = |it| Some((Manifest::id(it).clone(), setback(turn, it)?.fault.message.clone()));
    Status::DoneExcept(refused.into_iter().filter_map(explain).collect())
}

fn setback<'a>(turn: &Turn<'a>, manifest: &Manifest) -> Option<&'a Setback> {
    turn.seen.setbacks.get(&Slot::Write(manifest.id().clone()))
}

/// Whether later waves go ahead of an object that cannot be written. A rollback puts back all that
/// it can. An upgrade may bring the fix for the component's own webhook, which refuses the object.
fn is_set_aside(turn: &Turn, at: At, manifest: &Manifest) -> bool {
    let Some(Setback { fault, count, .. }) = setback(turn, manifest) else { return false };
    let persists = *count >= TRIES_IN_ORDER && fault.reason != Reason::TargetUnreachable;
    if at.hop.purpose == Purpose::Rollback {
        return persists || fault.retry != Retry::Soon;
    }
    let mut inventory = at.record.inventory.iter();
    persists
        && fault.retry == Retry::Soon
        && fault.blocker == Some(Blocker::WebhookDown)
        && inventory.any(|id| id.kind.is_webhook_configuration())
}

fn write(
    turn: &mut Turn,
    at: At,
    diff_target: DiffTarget,
    baseline: Option<&StoredSnapshot>,
    manifests: Vec<&Manifest>,
) -> Status {
    let slot = |manifest: &Manifest| Slot::Write(manifest.id().clone());
    let faults = manifests.iter().filter_map(|manifest| turn.fault(&slot(manifest)));
    let status = faults
        .map(|fault| match at.hop.purpose {
            Purpose::Rollback => Status::Waiting(fault.message.clone()),
            _ => Status::of(fault),
        })
        .max_by_key(|status| matches!(status, Status::Failed(_)))
        .unwrap_or_else(applying);
    if !matches!(status, Status::Failed(_)) {
        let mut due = manifests;
        due.retain(|manifest| turn.is_due(&slot(manifest)));
        let writes: Vec<_> =
            due.into_iter().map(|manifest| describe(turn, at, baseline, manifest)).collect();
        if !writes.is_empty() {
            turn.offer(
                Step::Apply {
                    diff_target,
                    writes,
                    namespace: at.record.placement.namespace.clone(),
                },
                Vec::new(),
            );
        }
    }
    status
}

pub(super) fn describe(
    turn: &Turn,
    at: At,
    baseline: Option<&StoredSnapshot>,
    manifest: &Manifest,
) -> Write {
    let id = manifest.id();
    let rolls_back = at.hop.purpose == Purpose::Rollback;
    let overwrite = if at.hop.taken_over.contains(id) && !rolls_back {
        Overwrite::Any
    } else if rolls_back || baseline.is_some_and(|old| old.content.get(id).is_some()) {
        Overwrite::Unmarked
    } else {
        Overwrite::Own
    };
    Write {
        manifest: manifest.clone(),
        overwrite,
        recreate: Evidence::new(turn.scope, turn.index).decide(id, Cause::Recreate).is_ok(),
        run: id.kind.is_job().then(|| at.hop.to.number.to_string()),
    }
}

/// How an object falls short of being healthy.
fn shortfall(id: &ObjectId, observation: Option<&Observation>) -> Option<Status> {
    Some(match observation {
        None => Status::Waiting(format!("reading {id}")),
        Some(Observation::Absent) => Status::Waiting(format!("{id} is missing")),
        Some(Observation::Unreadable(fault)) => Status::Waiting(fault.message.clone()),
        Some(Observation::Present(live)) => match &live.health {
            Health::Current => return None,
            Health::InProgress(why) => Status::Waiting(format!("{id} is not healthy: {why}")),
            Health::Failed(why) => Status::Failed(format!("{id} failed: {why}")),
        },
    })
}

pub(super) fn health(turn: &mut Turn, at: At) -> Status {
    if !turn.me.waits() {
        return Status::DONE;
    }
    let checking = || Status::Waiting("checking health".to_owned());
    let Some(to) = turn.snapshot(at.hop.to.snapshot) else { return checking() };
    let diff_target = turn.diff_target(to);
    if let Some(view) = turn.view(&diff_target).filter(|_| !at.hop.halted) {
        let mut missing = deleted(view);
        missing.retain(|manifest| is_concerned(at, manifest.id()));
        if !missing.is_empty() {
            return write(turn, at, diff_target, None, missing);
        }
        replace_stuck_pod(turn, view);
    }
    let Some(view) = turn.look(&diff_target) else { return checking() };
    let troubles = view.troubles().filter(|(id, _)| is_concerned(at, id));
    let shortfalls = troubles.filter_map(|(id, observation)| shortfall(id, Some(observation)));
    match shortfalls.min_by_key(|status| !matches!(status, Status::Failed(_))) {
        // The object may still be telling of the version that failed.
        Some(Status::Failed(why)) if at.hop.purpose == Purpose::Rollback => Status::Waiting(why),
        worst => worst.unwrap_or(Status::DONE),
    }
}

/// A StatefulSet does not replace a pod that never became ready, even with one that would.
fn replace_stuck_pod(turn: &mut Turn, view: &View) {
    let evidence = Evidence::new(turn.scope, turn.index);
    for (_, observation) in view.troubles() {
        let Observation::Present(workload) = observation else { continue };
        for pod in workload.stuck_pods.iter().filter(|_| workload.ownership == Ownership::This) {
            let cause = Cause::StuckPod { cannot_start: pod.cannot_start };
            if !turn.seen.task.removals.contains_key(&pod.id)
                && evidence.decide(&pod.id, cause).is_ok()
            {
                let message =
                    format!("deleted {}, which was not ready and stopped its StatefulSet", pod.id);
                turn.offer(
                    Step::DeletePod(pod.clone()),
                    vec![EventReason::PodReplaced.with(message)],
                );
            }
        }
    }
}

/// What was deleted since it was applied, and would otherwise be waited for in vain.
fn deleted(view: &View) -> Vec<&Manifest> {
    let absent = view.troubles().filter(|(_, observation)| **observation == Observation::Absent);
    absent.filter_map(|(id, _)| view.diff_target.snapshot.content.get(id)).collect()
}

pub(super) fn recheck(turn: &mut Turn, at: At, crds_only: bool) -> Status {
    let findings = match dry_run(turn, at) {
        Ok(findings) => findings,
        Err(fault) => return awaiting_dry_run(fault),
    };
    let mut concerned = findings.iter().filter(|finding| !crds_only || finding.id.kind.is_crd());
    let refusal = concerned.find_map(|finding| preflight::refusal(turn.me, finding));
    refusal.map_or(Status::DONE, |fault| Status::Failed(fault.message))
}

/// What preflight finds of the hop's render now. Until it has, the fault of its last try.
pub(super) fn dry_run<'a>(turn: &mut Turn<'a>, at: At) -> Result<&'a [Finding], Option<Fault>> {
    let (to, baseline) = snapshots(turn, at).ok_or(None)?;
    let candidate = turn.aim_at(
        turn.me.preparation_key(&at.hop.to.version, Stage::Recheck { task: at.hop.cursor }),
    );
    match candidate.and_then(|candidate| candidate.findings.as_ref()) {
        Some((findings, _)) => Ok(findings),
        None => {
            let namespace = &at.record.placement.namespace;
            Err(preflight::ask(turn, candidate, to, baseline, namespace, Vec::new()))
        }
    }
}

pub(super) fn awaiting_dry_run(fault: Option<Fault>) -> Status {
    fault
        .map_or_else(|| Status::Waiting("running preflight again".to_owned()), |it| Status::of(&it))
}
