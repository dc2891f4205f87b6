//! The plan that an Installation shows: the hops and uninstalls to come, and their hash.

use std::{cmp::Ordering, ops::Range};

use stanchion_api::{
    Change, PlanStatus, PlanStep,
    sight::Fact,
    state::{Purpose, Task},
};
use stanchion_model::{Digest, Version};

use crate::{
    change::{Leg, itinerary, preflight},
    itself,
    member::Member,
    scope::Scope,
};

/// How many of preflight's notes one step shows.
const NOTES: usize = 10;

/// `family` is the Installation's members.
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
    for index in family.filter(|&index| scope.turn_of(index).is_none()) {
        let member = &scope.members[index];
        steps
            .extend(scope.next_stop(index).and_then(|to| hop(scope, index, member.position(), to)));
        if member.is_leaving() && member.record().is_some() {
            steps.push(step(member, member.installed(), None));
        }
    }
    if goes_first {
        steps.sort_by_key(|step| step.component != itself::NAME);
    }
    (!steps.is_empty()).then(|| PlanStatus { hash: hash(members), steps })
}

/// A removed component's revision is left out: its record goes while the plan is carried out.
fn hash(members: &[Member]) -> String {
    let starts: Vec<_> = members
        .iter()
        .filter(|member| !member.is_leaving())
        .map(|member| {
            let record = member.record();
            let departed = record
                .and_then(|record| record.departure.as_ref())
                .filter(|departure| departure.basis == member.declared.basis);
            let resting = record
                .and_then(|record| record.healthy.as_ref())
                .map_or(0, |healthy| healthy.number);
            (member.declared.basis, departed.map_or(resting, |departure| departure.revision))
        })
        .collect();
    Digest::of_json(&(members.first().map(|member| member.declared.basis), starts)).short(20)
}

fn step(member: &Member, from: Option<&Version>, to: Option<&Version>) -> PlanStep {
    let action = match (from, to) {
        (_, None) => Change::Uninstall,
        (None, _) => Change::Install,
        (Some(from), Some(to)) => match to.cmp(from) {
            Ordering::Greater => Change::Upgrade,
            Ordering::Equal => Change::Update,
            Ordering::Less => Change::Downgrade,
        },
    };
    let component = member.owner.component.clone();
    PlanStep {
        component,
        action,
        from: from.cloned(),
        to: to.cloned(),
        migrations: Vec::new(),
        unchecked: Vec::new(),
    }
}

fn under_way(member: &Member) -> Option<PlanStep> {
    let hop = member.active_hop().filter(|hop| hop.purpose == Purpose::Advance)?;
    let mut step = step(member, hop.from.as_ref(), Some(&hop.to.version));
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
        halted: None,
    };
    let is_next = from == member.position() && member.active_hop().is_none();
    let due = itinerary::due(member, &leg)
        .into_iter()
        .filter(|migration| is_next || Some(&migration.version) > from);
    let mut step = step(member, from, Some(to));
    step.migrations.extend(due.map(|migration| migration.name.to_string()));

    let candidate = member.seen.candidate.as_ref().filter(|candidate| candidate.aim.version == *to);
    if let Some((rendered, (findings, _))) =
        candidate.and_then(|found| found.rendered.as_ref().zip(found.findings.as_ref()))
    {
        let deferral = preflight::Deferral::of(member, &leg, &rendered.snapshot.content);
        let notes = findings.iter().filter_map(|finding| match &finding.fact {
            Fact::Unchecked(why) => Some(format!("{}: {why}", finding.id)),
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
