//! Judges a render before the first write: whatever can be refused is refused here.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use serde_json::Value;
use stanchion_api::{
    Action, Fault, ObjectSelector, ProviderType, Reason, Risk, StorageMigration,
    observation::{Finding, FindingKind},
    snapshot::Snapshot,
    state::Task,
};
use stanchion_model::{GroupKind, ObjectId, crd, enumerate};

use super::{Leg, itinerary, ownership, served};
use crate::{
    PreflightRequest, Preparation, RenderResult, StoredSnapshot,
    claims::{self, Claims},
    follow, itself,
    member::Member,
    observed::Candidate,
    rewrite,
    turn::Turn,
};

pub(crate) enum Verdict {
    Pending,
    Refused(Fault),
    Cleared(Clearance),
}

/// What preflight learned that shapes the hop.
#[derive(Default)]
pub(crate) struct Clearance {
    pub taken_over: BTreeSet<ObjectId>,
    pub storage_tasks: Vec<Task>,
    /// CRDs, each with the version in which it will now store its objects.
    pub storage_changes: Vec<(String, String)>,
    /// A chart's `crds/` has one that the cluster lacks, so the render did not see it.
    pub brings_chart_crds: bool,
    /// The objects whose refusal was set aside, because a migration or a hook may clear it.
    pub deferred: Vec<ObjectId>,
}

pub(super) fn run(
    turn: &mut Turn,
    leg: &Leg,
    rendered: &RenderResult,
    candidate: Option<&Candidate>,
) -> Verdict {
    let snapshot = &rendered.snapshot;
    let refusal = itself::lockout(turn.me, leg, &snapshot.content)
        .or_else(|| changed_immutable_value(turn, leg))
        .or_else(|| broken_contract(turn, &snapshot.content));
    if let Some(fault) = refusal {
        return Verdict::Refused(fault);
    }
    let namespace = &turn.me.placement(leg.desired).namespace;
    let try_again = |turn: &mut Turn| {
        let backups = itinerary::due(turn.me, leg).into_iter().flat_map(|migration| {
            let backups = migration.steps.iter().filter(|step| matches!(step, Action::Backup(_)));
            backups
                .filter_map(Action::target)
                .map(|target| (migration.name.to_string(), target.clone()))
        });
        ask(turn, candidate, snapshot, leg.baseline, namespace, backups.collect())
    };
    let Some((candidate, (findings, made))) =
        candidate.and_then(|candidate| Some((candidate, candidate.findings.as_ref()?)))
    else {
        return try_again(turn).map_or(Verdict::Pending, Verdict::Refused);
    };
    match judge(turn, leg, &snapshot.content, findings) {
        Ok(Some(clearance)) => Verdict::Cleared(clearance),
        Ok(None) => Verdict::Pending,
        Err(fault) => {
            // What stands in the way is in the cluster, and may go without any word to us.
            if turn
                .reached(*made + SignedDuration::from_secs((2 << candidate.trials.min(8)).min(300)))
            {
                try_again(turn);
            }
            Verdict::Refused(fault)
        }
    }
}

/// Asks for a trial, and gives the fault of the last one if that could not be made.
pub(crate) fn ask(
    turn: &mut Turn,
    candidate: Option<&Candidate>,
    snapshot: &StoredSnapshot,
    baseline: Option<&StoredSnapshot>,
    namespace: &str,
    backups: Vec<(String, ObjectSelector)>,
) -> Option<Fault> {
    turn.prepare(candidate, |turn| {
        let new = &snapshot.content;
        let applied = new.objects().iter().filter(|manifest| turn.seen.has_applied(manifest));
        let listed = turn.me.record().into_iter().flat_map(|record| &record.inventory);
        let mut all = listed.chain(new.objects().iter().map(|manifest| manifest.id()));
        Preparation::Preflight(Box::new(PreflightRequest {
            diff_target: turn.diff_target(snapshot),
            namespace: namespace.to_owned(),
            changed: new.changed_from(baseline.map(|old| &*old.content)).cloned().collect(),
            applied: applied.map(|manifest| manifest.id().clone()).collect(),
            has_webhooks: all.any(|id| id.kind.is_webhook_configuration()),
            backups,
        }))
    })
}

fn judge(
    turn: &mut Turn,
    leg: &Leg,
    snapshot: &Snapshot,
    findings: &[Finding],
) -> Result<Option<Clearance>, Fault> {
    let Some(taken_over) = ownership::claim(turn, snapshot, findings)? else { return Ok(None) };
    let mut clearance = Clearance { taken_over, ..Clearance::default() };
    let deferral = Deferral::of(turn.me, leg, snapshot);
    for finding in findings {
        match refusal(turn.me, finding) {
            Some(_) if deferral.covers(finding) => clearance.deferred.push(finding.id.clone()),
            Some(fault) => return Err(fault),
            None => {}
        }
        match &finding.kind {
            FindingKind::DropsVersions(drop) => {
                follow::await_followers(turn, drop)?;
                clearance.storage_tasks.push(Task::DropVersions(drop.clone()))
            }
            FindingKind::ChangesStorage(version) => {
                clearance.storage_changes.push((finding.id.name.clone(), version.clone()))
            }
            _ => {}
        }
    }
    let exists = |name: &String| {
        findings.iter().any(|found| {
            matches!(found.kind, FindingKind::Exists { .. })
                && found.id.kind.is_crd()
                && found.id.name == *name
        })
    };
    clearance.brings_chart_crds = !snapshot.render.chart_crds.iter().all(exists);
    let may_go = served::check(turn, leg, snapshot)? && mass_prune(turn, leg, snapshot)?;
    Ok(may_go.then_some(clearance))
}

/// The fault that a finding amounts to, given the user's consent.
pub(crate) fn refusal(me: &Member, Finding { id, kind }: &Finding) -> Option<Fault> {
    let unless = |risk, cause: &String| {
        let listed = me.listed.filter(|listed| !listed.allows(risk))?;
        let version = listed.spec.version.as_ref()?;
        Some(Reason::PreflightFailed.persistent(format!(
            "{id}: {cause}; to go ahead, add allow: [{{action: {risk:?}, version: {version}}}]"
        )))
    };
    match kind {
        FindingKind::Rejected(fault) => Some(fault.clone()),
        FindingKind::Immutable(cause) => {
            itself::irreplaceable(me, id, cause).or_else(|| unless(Risk::Recreate, cause))
        }
        FindingKind::UnsafeCrdChange(cause) => unless(Risk::UnsafeCrdChange, cause),
        FindingKind::DropsVersions(drop)
            if drop.stored
                && me.asked()?.bundle.upgrade.storage_migration == StorageMigration::Manual =>
        {
            Some(Reason::PreflightFailed.persistent(format!(
                "{id} may still store objects as {}, and the Bundle says storageMigration: Manual; convert them to {} and trim the CRD's status.storedVersions",
                drop.versions.join(", "),
                drop.successor
            )))
        }
        _ => None,
    }
}

/// What runs before the apply, and so may change what a trial finds.
pub(crate) struct Deferral<'a> {
    actions: Vec<&'a Action>,
    namespace: &'a str,
    /// There is no telling what a Job or a hook does.
    opaque: bool,
    hooked: bool,
}

impl<'a> Deferral<'a> {
    pub fn of(me: &Member<'a>, leg: &Leg<'a>, snapshot: &Snapshot) -> Self {
        let actions = itinerary::actions_before(me, leg);
        let (event, _) = itinerary::hook_events(me);
        let hooked = snapshot.render.hooks.iter().any(|hook| hook.events.contains(&event));
        let opaque = actions.iter().any(|action| matches!(action, Action::Job(_)));
        Self { actions, namespace: &me.placement(leg.desired).namespace, opaque, hooked }
    }

    pub fn covers(&self, finding: &Finding) -> bool {
        let mut targets = self.actions.iter().filter_map(|action| action.changes());
        match &finding.kind {
            // It is the data that stands in the way, and fixing data is what migrations are for.
            FindingKind::DropsVersions(drop) => {
                let migrates =
                    |it: &&Action| matches!(it, Action::MigrateStorage(it) if it.crd == drop.crd);
                self.opaque || self.actions.iter().any(migrates)
            }
            FindingKind::UnsafeCrdChange(_) => {
                let group = crd::group_of(&finding.id.name).unwrap_or_default();
                self.opaque
                    || targets.any(|target| {
                        GroupKind::new(&target.api_version, &target.kind).group == group
                    })
            }
            // Charts delete such objects in a hook.
            FindingKind::Immutable(_) if self.hooked => true,
            _ => targets.any(|target| target.may_match(&finding.id, self.namespace)),
        }
    }
}

/// Says whether the hop may go on; `false` while that waits on another component's render.
fn mass_prune(turn: &mut Turn, leg: &Leg, snapshot: &Snapshot) -> Result<bool, Fault> {
    let Some(before) = leg.healthy.map(|stored| stored.content.objects()) else { return Ok(true) };
    let is_mass = |dropped: usize| {
        dropped == before.len() || (before.len() >= 10 && dropped * 2 > before.len())
    };
    let mut dropped: Vec<_> = before
        .iter()
        .map(|manifest| manifest.id())
        .filter(|id| snapshot.get(id).is_none())
        .collect();
    if dropped.is_empty() || !is_mass(dropped.len()) || turn.me.allows(Risk::MassPrune) {
        return Ok(true);
    }
    turn.decision.awaits_claims = true;
    for (_, claims) in claims::of_peers(turn.scope, turn.index) {
        if matches!(claims, Claims::Pending) {
            return Ok(false);
        }
        dropped.retain(|id| claims.snapshot().is_none_or(|theirs| theirs.get(id).is_none()));
    }
    if !is_mass(dropped.len()) {
        return Ok(true);
    }
    Err(Reason::PreflightFailed.terminal(format!(
        "{} drops {} of its {} objects ({}); to go ahead, add allow: [{{action: MassPrune, version: {}}}]",
        leg.version,
        dropped.len(),
        before.len(),
        enumerate(&dropped),
        leg.desired.version
    )))
}

/// Checked against the end of the route, so that no stop is made on the way to a refusal.
fn changed_immutable_value(turn: &Turn, leg: &Leg) -> Option<Fault> {
    let Leg { desired, .. } = leg;
    let pointers =
        Some(&desired.bundle.upgrade.immutable_values).filter(|pointers| !pointers.is_empty())?;
    let adopted = turn.seen.predecessor.as_ref().and_then(|found| found.helm_values.as_ref());
    let mut before = leg
        .previous
        .filter(|_| turn.me.installed().is_some())
        .map(|stored| &stored.content.inputs.values)
        .or(adopted)?
        .clone();
    rewrite::apply(&mut before, &desired.bundle.migrations_between(None, &desired.version));
    // Writing out a switch that was off by default changes nothing.
    let set = |values: &Value, pointer: &str| {
        values
            .pointer(pointer)
            .filter(|value| !matches!(value, Value::Null | Value::Bool(false)))
            .cloned()
    };
    let changed = pointers
        .iter()
        .find(|pointer| set(&before, pointer) != set(&desired.inputs.values, pointer))?;
    Some(Reason::PreflightFailed.terminal(format!(
        "the value {changed} cannot change once installed (immutableValues); set it back"
    )))
}

/// Cluster API's core accepts providers of its own contract, and from v1beta2 also those of v1beta1.
fn broken_contract(turn: &Turn, snapshot: &Snapshot) -> Option<Fault> {
    let (me, mine) = (turn.me, snapshot.render.contract.as_deref()?);
    let is_core = |member: &Member| {
        member.provider().is_some_and(|provider| provider.role == ProviderType::Core)
    };
    turn.scope.members.iter().filter(|other| me.shares_cluster_with(other) && is_core(other) != is_core(me)).find_map(|other| {
        let theirs = other.record()?.healthy.as_ref()?.contract.as_deref()?;
        let (core, provider) = if is_core(me) { (mine, theirs) } else { (theirs, mine) };
        let accepted = core == provider || (core, provider) == ("v1beta2", "v1beta1");
        // A provider that is itself about to move gets its own check when it does.
        let follows = is_core(me) && !other.is_current();
        (!accepted && !follows).then(|| {
            Reason::PreflightFailed.terminal(format!(
                "its Cluster API contract {mine} does not go with {theirs} of {}; choose versions whose contracts match",
                me.owner.name_for(&other.owner)
            ))
        })
    })
}
