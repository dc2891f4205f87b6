//! Interleaves the hops of components that wait for each other.
//!
//! This is a depth-first search that tries the preferred hop first, so that the usual case never
//! backtracks. It allows no detour at first and then one more hop at a time, so the first route
//! that it finds is both the shortest and the most preferred.

use std::collections::{BTreeMap, HashMap};

use stanchion_model::enumerate;

use super::{
    constraints::RequirementEdge,
    feasibility::Feasibility,
    request::{RouteConflict, RouteHop},
    versions::START,
};

/// Limits backtracking. A search may abandon this many states, divided by the number of its
/// members' stops, since the work for one state grows with those.
const SEARCH_BUDGET: usize = 500_000;

/// The hops of all moving components, or the conflicts that prevent a route.
pub fn order(feasibility: &Feasibility) -> Result<Vec<RouteHop>, Vec<RouteConflict>> {
    let (mut route, mut conflicts) = (Vec::new(), Vec::new());
    for group in feasibility.interleaved_groups() {
        // Search pairs first. A conflict between two components is found at once that way, whereas
        // a search of a large group would try every order of the others' hops.
        let mut pair_conflicts = Vec::new();
        for pair in dependent_pairs(feasibility, &group) {
            if let Err(found) = HopSearch::new(feasibility, &pair).run() {
                pair_conflicts.extend(found);
            }
        }
        if !pair_conflicts.is_empty() {
            conflicts.extend(pair_conflicts);
            continue;
        }
        match HopSearch::new(feasibility, &group).run() {
            Ok(found) => route.extend(found),
            Err(found) => conflicts.extend(found),
        }
    }
    if conflicts.is_empty() { Ok(route) } else { Err(conflicts) }
}

/// Each dependency with its dependent. Empty for a group that is itself no more than a pair.
fn dependent_pairs(feasibility: &Feasibility, group: &[usize]) -> Vec<[usize; 2]> {
    if group.len() <= 2 {
        return Vec::new();
    }
    let edges = group.iter().flat_map(|&own| &feasibility.constraints.edges[own]);
    let inside = edges.filter(|edge| edge.dependent && group.contains(&edge.other));
    inside.map(|edge| [edge.other, edge.own]).collect()
}

struct HopSearch<'a> {
    feasibility: &'a Feasibility<'a>,
    /// Dependencies first. Everything below is indexed as this is.
    members: Vec<GroupMember>,
    /// [`Feasibility::hops`], by member and stop.
    hops: HashMap<(usize, usize), Vec<(usize, usize)>>,
    /// How many more states the search may backtrack from.
    budget: usize,
    /// Each member's stop when the search first had to backtrack, for the message.
    first_dead_end: Option<Vec<usize>>,
}

/// A component of the group that is searched. `edges` and `after` hold indices of other members.
struct GroupMember {
    component: usize,
    last: usize,
    edges: Vec<(RequirementEdge, usize)>,
    depends_on: Vec<usize>,
}

#[derive(Clone, Copy)]
struct CandidateHop {
    member: usize,
    from: usize,
    to: usize,
    /// By how many hops the route so far, this hop included, exceeds the shortest conceivable.
    detour: usize,
}

struct BudgetExhausted;

impl<'a> HopSearch<'a> {
    fn new(feasibility: &'a Feasibility<'a>, group: &[usize]) -> Self {
        let constraints = feasibility.constraints;
        let indices: BTreeMap<usize, usize> = group.iter().copied().zip(0..).collect();
        let index_of = |component| indices.get(&component).copied();
        let member = |&component: &usize| GroupMember {
            component,
            last: constraints.versions[component].last(),
            edges: constraints.edges[component]
                .iter()
                .filter_map(|&edge| Some((edge, index_of(edge.other)?)))
                .collect(),
            depends_on: constraints.depends_on(component).filter_map(index_of).collect(),
        };
        let members: Vec<_> = group.iter().map(member).collect();
        let budget = SEARCH_BUDGET / members.iter().map(|member| member.last + 1).sum::<usize>();
        Self { feasibility, members, hops: HashMap::new(), budget, first_dead_end: None }
    }

    fn run(mut self) -> Result<Vec<RouteHop>, Vec<RouteConflict>> {
        let outcome = self.shortest();
        let versions = &self.feasibility.constraints.versions;
        let candidates: Vec<_> = self.members.iter().rev().map(|member| member.component).collect();
        let names = || enumerate(candidates.iter().rev().map(|&each| &versions[each].request.name));
        match outcome {
            Ok(Some(hops)) => Ok(hops.iter().filter_map(|hop| self.to_route_hop(hop)).collect()),
            Ok(None) => {
                let why = format!(
                    "no order of the hops of {} keeps every rule ({}). Ask for versions that \
                     agree, or change dependsOn",
                    names(),
                    self.describe_dead_end()
                );
                Err(vec![RouteConflict { candidates, why }])
            }
            Err(BudgetExhausted) => {
                let why = format!(
                    "the hops of {} have too many orders to try, and none that was tried keeps \
                     every rule ({}). Change fewer versions at once",
                    names(),
                    self.describe_dead_end()
                );
                let alone = |&each| RouteConflict { candidates: vec![each], why: why.clone() };
                Err(candidates.iter().map(alone).collect())
            }
        }
    }

    fn shortest(&mut self) -> Result<Option<Vec<CandidateHop>>, BudgetExhausted> {
        let budget = self.budget;
        if let Ok(Some(direct)) = self.depth_first(Some(0)) {
            return Ok(Some(direct));
        }
        self.budget = budget;
        let Some(any) = self.depth_first(None)? else { return Ok(None) };
        // If the budget runs out here, a route that may be longer than needed is better than a
        // refusal.
        for max_detour in 1..any.len() {
            match self.depth_first(Some(max_detour)) {
                Ok(Some(shorter)) => return Ok(Some(shorter)),
                Ok(None) => {}
                Err(BudgetExhausted) => break,
            }
        }
        Ok(Some(any))
    }

    /// The most preferred route whose detour is at most `max_detour`. With `None`, any route.
    fn depth_first(
        &mut self,
        max_detour: Option<usize>,
    ) -> Result<Option<Vec<CandidateHop>>, BudgetExhausted> {
        let mut at = vec![START; self.members.len()];
        let mut path: Vec<CandidateHop> = Vec::new();
        let mut untried = vec![self.choices(&at, 0, max_detour)];
        // The least detour with which each state was found to lead nowhere.
        let mut failed: HashMap<Vec<usize>, usize> = HashMap::new();
        while let Some(choices) = untried.last_mut() {
            let Some(hop) = choices.pop() else {
                self.first_dead_end.get_or_insert_with(|| at.clone());
                self.budget = self.budget.checked_sub(1).ok_or(BudgetExhausted)?;
                untried.pop();
                if let Some(hop) = path.pop() {
                    failed.insert(at.clone(), hop.detour);
                    at[hop.member] = hop.from;
                }
                continue;
            };
            at[hop.member] = hop.to;
            if failed.get(&at).is_some_and(|&detour| detour <= hop.detour) {
                at[hop.member] = hop.from;
                continue;
            }
            path.push(hop);
            if (0..at.len()).all(|member| self.is_at_target(member, &at)) {
                return Ok(Some(path));
            }
            untried.push(self.choices(&at, hop.detour, max_detour));
        }
        Ok(None)
    }

    /// The hops that may come next, the most preferred last.
    fn choices(
        &mut self,
        at: &[usize],
        so_far: usize,
        max_detour: Option<usize>,
    ) -> Vec<CandidateHop> {
        let mut choices = Vec::new();
        for (member, &from) in at.iter().enumerate() {
            let component = self.members[member].component;
            self.hops
                .entry((member, from))
                .or_insert_with(|| self.feasibility.hops(component, from));
            let within_detour = self.hops[&(member, from)].iter().filter_map(|&(to, extra)| {
                let detour = max_detour.map_or(0, |_| so_far + extra);
                (detour <= max_detour.unwrap_or(0)).then_some(CandidateHop {
                    member,
                    from,
                    to,
                    detour,
                })
            });
            for (age, hop) in within_detour.enumerate() {
                if self.unfinished_dependency(&hop, at).is_none()
                    && self.broken_requirement(&hop, at).is_none()
                {
                    choices.push(((self.is_early(&hop, at), age, member), hop));
                }
            }
        }
        choices.sort_unstable_by_key(|(preference, _)| *preference);
        choices.into_iter().rev().map(|(_, hop)| hop).collect()
    }

    fn is_at_target(&self, member: usize, at: &[usize]) -> bool {
        at[member] == self.members[member].last
    }

    /// A member that must be at its target before this hop, and is not.
    fn unfinished_dependency(&self, hop: &CandidateHop, at: &[usize]) -> Option<usize> {
        let member = &self.members[hop.member];
        if hop.to != member.last {
            return None;
        }
        member.depends_on.iter().copied().find(|&other| !self.is_at_target(other, at))
    }

    /// A requirement that this hop would break, and the stop of its other end.
    fn broken_requirement(
        &self,
        hop: &CandidateHop,
        at: &[usize],
    ) -> Option<(RequirementEdge, usize)> {
        let mut edges =
            self.members[hop.member].edges.iter().map(|&(edge, other)| (edge, at[other]));
        edges.find(|&(edge, other)| {
            !self.feasibility.constraints.permits(edge, hop.from, hop.to, other)
        })
    }

    /// Whether this hop reaches the target before a component that it requires has reached its own.
    fn is_early(&self, hop: &CandidateHop, at: &[usize]) -> bool {
        let member = &self.members[hop.member];
        let required = |edge| self.feasibility.constraints.range(edge, hop.to, START).is_some();
        let lags = |&(edge, other): &(RequirementEdge, usize)| {
            edge.dependent && !self.is_at_target(other, at) && required(edge)
        };
        hop.to == member.last && member.edges.iter().any(lags)
    }

    fn to_route_hop(&self, hop: &CandidateHop) -> Option<RouteHop> {
        let component = self.members[hop.member].component;
        let to = self.feasibility.constraints.versions[component].stops[hop.to].version?.clone();
        Some(RouteHop { component, to })
    }

    fn describe_dead_end(&self) -> String {
        let constraints = self.feasibility.constraints;
        let at = self.first_dead_end.as_deref().unwrap_or_default();
        let name =
            |member: usize| &constraints.versions[self.members[member].component].request.name;
        enumerate(at.iter().enumerate().filter_map(|(member, &from)| {
            let hops = self.feasibility.hops(self.members[member].component, from);
            let (to, detour) = hops.into_iter().find(|&(_, detour)| detour == 0)?;
            let hop = CandidateHop { member, from, to, detour };
            match self.broken_requirement(&hop, at) {
                Some((edge, other)) => constraints.violation(edge, to, other),
                None => Some(format!(
                    "{} depends on {}",
                    name(member),
                    name(self.unfinished_dependency(&hop, at)?)
                )),
            }
        }))
    }
}
