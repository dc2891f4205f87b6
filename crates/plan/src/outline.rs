//! The plan that an Installation shows: the hops and uninstalls to come, and their hash.

use std::{cmp::Ordering, ops::Range};

use stanchion_api::{
    PlanAction, PlanStatus, PlanStep,
    observation::FindingKind,
    state::{Purpose, Task},
};
use stanchion_model::{Digest, Version};

use crate::{
    change::{Leg, itinerary, preflight, sources},
    member::Member,
    scope::Scope,
};

/// How many of preflight's notes one step shows.
const NOTES: usize = 10;

/// `family` is the Installation's members. `None` with no steps, and while the hash is not known.
pub(crate) fn plan(scope: &Scope, family: Range<usize>) -> Option<PlanStatus> {
    let members = &scope.members[family.clone()];
    let goes_first = family
        .clone()
        .any(|index| scope.members[index].is_operator() && scope.graph.needs[index].is_empty());
    let mut steps: Vec<PlanStep> = members.iter().filter_map(under_way).collect();
    let mut at: Vec<Option<&Version>> = members.iter().map(Member::position).collect();
    for (index, to) in scope.moves.iter().filter(|(index, _)| family.contains(index)) {
        let from = at[index - family.start].replace(to);
        steps.extend(hop(scope, *index, from, to));
    }
    for index in family.clone().filter(|&index| scope.turn_of(index).is_none()) {
        let member = &scope.members[index];
        steps
            .extend(scope.next_stop(index).and_then(|to| hop(scope, index, member.position(), to)));
        if member.is_leaving() && member.record().is_some() {
            steps.push(step(&member.owner.component, member.installed(), None));
        }
    }
    if goes_first {
        steps.sort_by_key(|step| step.component != stanchion_api::OPERATOR_NAME);
    }
    if steps.is_empty() {
        return None;
    }
    Some(PlanStatus { hash: hash(scope, family)?, steps })
}

/// A removed component's revision is left out: its record goes while the plan is carried out.
fn hash(scope: &Scope, family: Range<usize>) -> Option<String> {
    let approval_digest =
        scope.members.get(family.start).map(|member| member.resolved.approval_digest);
    let (mut starts, mut unpinned) = (Vec::new(), Vec::new());
    for index in family.filter(|&index| !scope.members[index].is_leaving()) {
        let member = &scope.members[index];
        let healthy = member.record().and_then(|record| record.healthy.as_ref());
        let resting = healthy.map_or(0, |healthy| healthy.number);
        starts.push((
            approval_digest,
            member.plan_start().map_or(resting, |plan_start| plan_start.revision),
        ));
        unpinned.extend(sources::to_approve(scope, index)?);
    }
    // With every source pinned, this is the hash of format 1.
    let pinned = Digest::of_json(&(approval_digest, starts));
    let hash = if unpinned.is_empty() { pinned } else { Digest::of_json(&(pinned, unpinned)) };
    Some(hash.short(20))
}

pub(crate) fn step(component: &str, from: Option<&Version>, to: Option<&Version>) -> PlanStep {
    let action = match (from, to) {
        (_, None) => PlanAction::Uninstall,
        (None, _) => PlanAction::Install,
        (Some(from), Some(to)) => match to.cmp(from) {
            Ordering::Greater => PlanAction::Upgrade,
            Ordering::Equal => PlanAction::Update,
            Ordering::Less => PlanAction::Downgrade,
        },
    };
    PlanStep {
        component: component.to_owned(),
        action,
        from: from.cloned(),
        to: to.cloned(),
        migrations: Vec::new(),
        unchecked: Vec::new(),
    }
}

fn under_way(member: &Member) -> Option<PlanStep> {
    let hop = member.active_hop().filter(|hop| hop.purpose == Purpose::Advance)?;
    let mut step = step(&member.owner.component, hop.from.as_ref(), Some(&hop.to.version));
    let keys = hop
        .tasks
        .iter()
        .filter_map(|task| if let Task::Migrate { key, .. } = task { Some(key) } else { None });
    step.migrations.extend(keys.map(|key| key.migration.clone()));
    step.migrations.dedup();
    Some(step)
}

fn hop(scope: &Scope, index: usize, from: Option<&Version>, to: &Version) -> Option<PlanStep> {
    let member = &scope.members[index];
    let leg = Leg {
        desired: member.desired()?,
        version: to,
        baseline: None,
        healthy: None,
        previous: None,
    };
    let is_next = from == member.position() && member.active_hop().is_none();
    let due = itinerary::due(member, &leg)
        .into_iter()
        .filter(|migration| is_next || Some(&migration.version) > from);
    let mut step = step(&member.owner.component, from, Some(to));
    step.migrations.extend(due.map(|migration| migration.name.to_string()));

    let candidate = (member.seen.candidates.iter())
        .find(|candidate| candidate.preparation_key.version == *to && candidate.findings.is_some());
    if let Some((rendered, (findings, _))) =
        candidate.and_then(|found| found.rendered.as_ref().zip(found.findings.as_ref()))
    {
        let deferral = preflight::Deferral::of(member, &leg, &rendered.snapshot.content);
        let notes = findings.iter().filter_map(|finding| match &finding.kind {
            FindingKind::Unchecked(why) => Some(format!("{}: {why}", finding.id)),
            _ => (preflight::refusal(member, finding).is_some() && deferral.covers(finding))
                .then(|| format!("{}: checked once the migrations and hooks have run", finding.id)),
        });
        step.unchecked.extend(notes);
        if step.unchecked.len() > NOTES {
            let rest = step.unchecked.split_off(NOTES).len();
            step.unchecked.push(format!("and {rest} more"));
        }
    }
    Some(step)
}
