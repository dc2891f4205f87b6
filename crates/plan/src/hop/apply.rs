//! The tasks that apply a render and wait for its health.

use stanchion_api::{
    Risk,
    intent::{Claim, Write},
    sight::{Health, Holder, Sight},
    state::Purpose,
};
use stanchion_model::{Manifest, ObjectId};

use super::{At, Status, chore};
use crate::{
    Chore, Lens, Step, Stored,
    change::{self, preflight},
    observed::{Slot, Stage, View},
    turn::Turn,
    wave::{Wave, first_by},
};

/// The hop's own snapshot and its baseline, once they are read.
fn snapshots<'a>(turn: &mut Turn<'a>, at: At) -> Option<(&'a Stored, Option<&'a Stored>)> {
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
            chore::drive(turn, at, Chore::EnsureNamespace)
        }
        status => status,
    }
}

pub(super) fn everything(turn: &mut Turn, at: At) -> Status {
    let Some((to, baseline)) = snapshots(turn, at) else { return applying() };
    // A rollback restores a revision whose Jobs have had their run.
    converge(turn, at, to, baseline, |id| at.hop.purpose == Purpose::Advance || !id.kind.is_job())
}

/// Writes, wave by wave, those objects that changed or drifted.
fn converge(
    turn: &mut Turn,
    at: At,
    to: &Stored,
    baseline: Option<&Stored>,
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
    let lens = turn.lens(to);
    let view = turn.view(&lens);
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
        match view.and_then(|view| view.sights.get(id)) {
            // It was handed over in the hop that is being undone.
            Some(Sight::Present(live))
                if at.hop.purpose == Purpose::Rollback
                    && matches!(live.holder, Holder::Other(_)) => {}
            Some(Sight::Present(live)) if unchanged && live.drift.is_none() => {}
            None if unchanged || at.hop.purpose == Purpose::Rollback => unread.push(id.clone()),
            _ => pending.push(manifest),
        }
    }
    if !unread.is_empty() {
        turn.offer(Step::Inspect { lens, ids: unread }, Vec::new());
        return last_fault().unwrap_or_else(applying);
    }

    let pending = first_by(pending, |manifest| Wave::of(manifest.id()));
    if pending.first().is_none_or(|manifest| Wave::of(manifest.id()) > Wave::Foundation) {
        let is_awaited = |id: &ObjectId| id.kind.is_crd() && wanted(id);
        let mut crds = to.content.objects().iter().map(Manifest::id).filter(|id| is_awaited(id));
        if let Some(status) =
            crds.find_map(|id| shortfall(id, view.and_then(|view| view.sights.get(id))))
        {
            turn.read(&lens, is_awaited);
            return status;
        }
    }
    if pending.is_empty() { Status::DONE } else { write(turn, at, lens, baseline, pending) }
}

fn write(
    turn: &mut Turn,
    at: At,
    lens: Lens,
    baseline: Option<&Stored>,
    manifests: Vec<&Manifest>,
) -> Status {
    let slot = |manifest: &Manifest| Slot::Write(manifest.id().clone());
    let faults = manifests.iter().filter_map(|manifest| turn.fault(&slot(manifest)));
    let status = faults
        .map(Status::of)
        .max_by_key(|status| matches!(status, Status::Failed(_)))
        .unwrap_or_else(applying);
    if !matches!(status, Status::Failed(_)) {
        let mut due = manifests;
        due.retain(|manifest| turn.is_due(&slot(manifest)));
        let writes: Vec<_> =
            due.into_iter().map(|manifest| describe(turn, at, baseline, manifest)).collect();
        if !writes.is_empty() {
            turn.offer(
                Step::Apply { lens, writes, namespace: at.record.placement.namespace.clone() },
                Vec::new(),
            );
        }
    }
    status
}

pub(super) fn describe(
    turn: &Turn,
    at: At,
    baseline: Option<&Stored>,
    manifest: &Manifest,
) -> Write {
    let id = manifest.id();
    let rolls_back = at.hop.purpose == Purpose::Rollback;
    let claim = if at.hop.takes.contains(id) && !rolls_back {
        Claim::Any
    } else if rolls_back || baseline.is_some_and(|old| old.content.get(id).is_some()) {
        Claim::Unmarked
    } else {
        Claim::Own
    };
    Write {
        manifest: manifest.clone(),
        claim,
        // Undoing a replacement takes another one.
        recreate: rolls_back || turn.me.listed.is_some_and(|listed| listed.allows(Risk::Recreate)),
        run: id.kind.is_job().then(|| at.hop.to.number.to_string()),
    }
}

/// How an object falls short of being healthy.
fn shortfall(id: &ObjectId, sight: Option<&Sight>) -> Option<Status> {
    Some(match sight {
        None => Status::Waiting(format!("reading {id}")),
        Some(Sight::Absent) => Status::Waiting(format!("{id} is missing")),
        Some(Sight::Unreadable(fault)) => Status::Waiting(fault.message.clone()),
        Some(Sight::Present(live)) => match &live.health {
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
    let lens = turn.lens(to);
    if let Some(view) = turn.view(&lens).filter(|_| !at.hop.halted) {
        let missing = deleted(view);
        if !missing.is_empty() {
            return write(turn, at, lens, None, missing);
        }
    }
    let Some(view) = turn.look(&lens) else { return checking() };
    let shortfalls = view.troubles().filter_map(|(id, sight)| shortfall(id, Some(sight)));
    shortfalls.min_by_key(|status| !matches!(status, Status::Failed(_))).unwrap_or(Status::DONE)
}

/// What was deleted since it was applied, and would otherwise be waited for in vain.
fn deleted(view: &View) -> Vec<&Manifest> {
    let absent = view.troubles().filter(|(_, sight)| **sight == Sight::Absent);
    absent.filter_map(|(id, _)| view.lens.snapshot.content.get(id)).collect()
}

pub(super) fn recheck(turn: &mut Turn, at: At, crds_only: bool) -> Status {
    let waiting = || Status::Waiting("running preflight again".to_owned());
    let Some(((to, baseline), aim)) =
        snapshots(turn, at).zip(change::aim(turn, &at.hop.to.version, Stage::Recheck))
    else {
        return waiting();
    };
    let candidate = turn.aim_at(aim);
    match candidate.and_then(|candidate| candidate.findings.as_ref()) {
        Some((findings, _)) => {
            let mut concerned =
                findings.iter().filter(|finding| !crds_only || finding.id.kind.is_crd());
            let refusal = concerned.find_map(|finding| preflight::refusal(turn.me, finding));
            refusal.map_or(Status::DONE, |fault| Status::Failed(fault.message))
        }
        None => preflight::ask(
            turn,
            candidate,
            to,
            baseline,
            &at.record.placement.namespace,
            Vec::new(),
        )
        .as_ref()
        .map_or_else(waiting, Status::of),
    }
}
