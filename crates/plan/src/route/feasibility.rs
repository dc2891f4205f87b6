//! What the rules imply in any order of hops, given which components move and which stay.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    constraints::{Constraints, RequirementEdge},
    graph::{self, Adjacency},
    request::RouteConflict,
    versions::START,
};

const ADVICE: &str = "Ask for versions that agree";

pub struct Feasibility<'a> {
    pub constraints: &'a Constraints<'a>,
    moving: &'a BTreeSet<usize>,
    /// For each moving component and stop, the fewest hops to its target, supposing that the other
    /// components are always at versions that allow them.
    distances: BTreeMap<usize, Vec<Option<usize>>>,
}

impl<'a> Feasibility<'a> {
    /// Fails with every conflict that no order of hops could avoid.
    pub fn new(
        constraints: &'a Constraints<'a>,
        moving: &'a BTreeSet<usize>,
    ) -> Result<Self, Vec<RouteConflict>> {
        let mut feasibility = Self { constraints, moving, distances: BTreeMap::new() };
        feasibility.distances =
            moving.iter().map(|&own| (own, feasibility.distances_to_target(own))).collect();
        let conflicts: Vec<_> = moving.iter().flat_map(|&own| feasibility.conflicts(own)).collect();
        if conflicts.is_empty() { Ok(feasibility) } else { Err(conflicts) }
    }

    pub fn distance(&self, component: usize, stop: usize) -> Option<usize> {
        self.distances[&component][stop]
    }

    /// The hops from a stop that can lead to the target, newest first. Each comes with the number
    /// of hops that it adds to the shortest route.
    pub fn hops(&self, own: usize, from: usize) -> Vec<(usize, usize)> {
        let ahead =
            (from + 1..=self.final_stop(own)).rev().filter(|&to| self.may_hop(own, from, to));
        let detour = |to| Some(1 + self.distance(own, to)? - self.distance(own, from)?);
        ahead.filter_map(|to| Some((to, detour(to)?))).collect()
    }

    /// The moving components, in groups whose hops may need interleaving. A group can reach its
    /// targets once the groups before it have, whatever stops it takes.
    pub fn interleaved_groups(&self) -> Vec<Vec<usize>> {
        let waits_for = |own: usize| {
            let edges = self.constraints.edges[own].iter();
            let binding = edges.filter(|edge| edge.dependent || !self.can_go_first(**edge));
            binding.map(|edge| edge.other).chain(self.constraints.depends_on(own)).collect()
        };
        let waits: Adjacency = self.moving.iter().map(|&own| (own, waits_for(own))).collect();
        let mut groups = graph::strongly_connected_components(&waits);
        for group in &mut groups {
            group.sort_by_key(|&each| self.constraints.rank[each]);
        }
        groups
    }

    /// The stop where a component is at the end of the route.
    fn final_stop(&self, component: usize) -> usize {
        if self.moving.contains(&component) {
            self.constraints.versions[component].last()
        } else {
            START
        }
    }

    /// Whether `edge` holds throughout if `own` reaches its target before `other` makes a hop.
    fn can_go_first(&self, edge: RequirementEdge) -> bool {
        let arrived = self.final_stop(edge.own);
        (1..=arrived).all(|own| self.constraints.holds(edge, own, START))
            && (1..=self.final_stop(edge.other))
                .all(|other| self.constraints.holds(edge, arrived, other))
    }

    fn may_hop(&self, own: usize, from: usize, to: usize) -> bool {
        self.constraints.versions[own].allows(from, to)
            && self.constraints.edges[own].iter().all(|&edge| self.other_end_allows(edge, from, to))
    }

    /// Whether the other end of `edge` has a stop at which this hop is allowed.
    fn other_end_allows(&self, edge: RequirementEdge, from: usize, to: usize) -> bool {
        let constraints = self.constraints;
        let possible =
            |other| constraints.holds(edge, from, other) || !constraints.holds(edge, START, START);
        let mut stops = (START..=self.final_stop(edge.other)).rev();
        stops.any(|other| constraints.permits(edge, from, to, other) && possible(other))
    }

    fn distances_to_target(&self, own: usize) -> Vec<Option<usize>> {
        let last = self.final_stop(own);
        let mut distances = vec![None; last + 1];
        distances[last] = Some(0);
        for from in (START..last).rev() {
            let mut best: Option<usize> = None;
            for to in (from + 1..=last).rev() {
                let via = distances[to].map(|rest: usize| rest + 1);
                if via.is_some_and(|via| best.is_none_or(|best| via < best))
                    && self.may_hop(own, from, to)
                {
                    best = via;
                }
            }
            distances[from] = best;
        }
        distances
    }

    fn conflicts(&self, own: usize) -> Vec<RouteConflict> {
        let version_graph = &self.constraints.versions[own];
        let refuse_alone = |why| vec![RouteConflict { candidates: vec![own], why }];
        if let Some(why) = version_graph.forbidden.get(&version_graph.request.to) {
            return refuse_alone(why.clone());
        }
        let mut shared = Vec::new();
        for &edge in &self.constraints.edges[own] {
            let Some(violation) =
                self.constraints.violation(edge, version_graph.last(), self.final_stop(edge.other))
            else {
                continue;
            };
            let other = &self.constraints.versions[edge.other];
            if self.moving.contains(&edge.other) {
                let (dependent, dependency) = edge.orient(own, edge.other);
                let why = format!("{violation}. {ADVICE}");
                shared.push(RouteConflict { candidates: vec![dependent, dependency], why });
            } else if other.last() == START {
                return refuse_alone(format!("{violation}. {ADVICE}"));
            } else {
                let name = &other.request.name;
                return refuse_alone(format!(
                    "{violation}, and {name} has no route. See to {name} first"
                ));
            }
        }
        if self.distance(own, START).is_some() {
            return shared;
        }
        match shared.pop() {
            Some(conflict) => refuse_alone(conflict.why),
            None => refuse_alone(self.explain_dead_end(own)),
        }
    }

    /// Why a component gets no further than the newest stop that it can reach.
    fn explain_dead_end(&self, own: usize) -> String {
        let version_graph = &self.constraints.versions[own];
        let mut reached = vec![START];
        for to in 1..version_graph.last() {
            if reached.iter().rev().any(|&from| self.may_hop(own, from, to)) {
                reached.push(to);
            }
        }
        let from = reached.pop().unwrap_or(START);
        let Some(limit) = version_graph.exceeded_step(from, &version_graph.request.to) else {
            return self.explain_forbidden_hop(own, from, version_graph.last());
        };
        let here = version_graph.stops[from].version;
        let in_reach =
            |version| Some(version) > here && version_graph.exceeded_step(from, version).is_none();
        let stop = version_graph.stops.iter().rposition(|stop| stop.version.is_some_and(in_reach));
        let forbidden = version_graph.forbidden.iter().rfind(|(version, _)| in_reach(version));
        let rest = match (stop, forbidden) {
            (Some(to), _) => self.explain_forbidden_hop(own, from, to),
            (None, Some((_, why))) => why.clone(),
            (None, None) => "its Bundle lists no release to stop at. List one, or ask for a \
                             nearer version"
                .to_owned(),
        };
        format!(
            "maxMinorStep {limit} calls for a stop after {}, but {rest}",
            version_graph.label(from)
        )
    }

    /// Why a hop that is within `maxMinorStep` is not allowed.
    fn explain_forbidden_hop(&self, own: usize, from: usize, to: usize) -> String {
        let version_graph = &self.constraints.versions[own];
        let (here, there) = (version_graph.label(from), version_graph.label(to));
        if let Some(range) = version_graph.unmet_upgrade_from(from, to) {
            return format!(
                "{there} has upgradeFrom {range}, and the way ends at {here}. List a release in \
                 that range in its Bundle, or ask for one first"
            );
        }
        let edges = self.constraints.edges[own]
            .iter()
            .filter(|&&edge| !self.other_end_allows(edge, from, to));
        let mut violations = edges.filter_map(|&edge| {
            let mut stops = START..=self.final_stop(edge.other);
            let violation = stops.find_map(|other| self.constraints.violation(edge, to, other))?;
            let other = &self.constraints.versions[edge.other].request.name;
            Some(format!("{violation}, and no version of {other} on its way suits both"))
        });
        let cause = violations.next().unwrap_or_else(|| "no hop is allowed between".to_owned());
        format!("{cause} {here} and {there}. {ADVICE}")
    }
}
