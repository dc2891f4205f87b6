//! Chooses which components to refuse when not all can reach their targets.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{
    constraints::Constraints,
    feasibility::Feasibility,
    request::{Route, RouteConflict, RouteHop},
    search,
};

type Refusals = BTreeMap<usize, String>;

/// How many other sets of refusals are tried, to find a smaller one than the first that works.
const MAX_REFUSAL_RETRIES: usize = 48;

/// The route of one of [`Constraints::independent_groups`].
pub fn route_with_fewest_refusals(constraints: &Constraints, group: &[usize]) -> Route {
    let mut refusal_search =
        RefusalSearch { constraints, group, retries_left: MAX_REFUSAL_RETRIES };
    let mut refusals = Refusals::new();
    let conflicts = match refusal_search.attempt(&mut refusals) {
        Ok(hops) => return Route { hops, refusals },
        Err(conflicts) => conflicts,
    };
    let mut best = refusal_search.greedy(refusals.clone());
    refusal_search.improve(&refusals, &conflicts, &mut best);
    best
}

struct RefusalSearch<'a> {
    constraints: &'a Constraints<'a>,
    group: &'a [usize],
    retries_left: usize,
}

impl RefusalSearch<'_> {
    /// Refuses each component that is the only candidate of a conflict, and searches again. Fails
    /// with the conflicts that have several candidates.
    fn attempt(&self, refusals: &mut Refusals) -> Result<Vec<RouteHop>, Vec<RouteConflict>> {
        loop {
            let moving = self.group.iter().copied().filter(|each| !refusals.contains_key(each));
            let moving = moving.collect();
            let conflicts = match Feasibility::new(self.constraints, &moving)
                .and_then(|feasible| search::order(&feasible))
            {
                Ok(hops) => return Ok(hops),
                Err(conflicts) => conflicts,
            };
            let before = refusals.len();
            for conflict in &conflicts {
                if let [only] = conflict.candidates[..] {
                    self.refuse(only, conflict, refusals);
                }
            }
            if refusals.len() == before {
                return Err(conflicts);
            }
        }
    }

    /// Resolves each conflict by refusing the candidate that is in the most conflicts.
    fn greedy(&self, mut refusals: Refusals) -> Route {
        loop {
            let conflicts = match self.attempt(&mut refusals) {
                Ok(hops) => return Route { hops, refusals },
                Err(conflicts) => conflicts,
            };
            let conflict_counts = conflict_counts(&conflicts);
            for conflict in &conflicts {
                let candidates = conflict.candidates.iter();
                if !candidates.clone().any(|each| refusals.contains_key(each))
                    && let Some(&refused) =
                        candidates.min_by_key(|each| Reverse(conflict_counts[*each]))
                {
                    self.refuse(refused, conflict, &mut refusals);
                }
            }
        }
    }

    /// Tries each candidate of one conflict, for as long as that could refuse fewer than `best`.
    fn improve(&mut self, refusals: &Refusals, conflicts: &[RouteConflict], best: &mut Route) {
        let Some(conflict) = conflicts.iter().min_by_key(|each| each.candidates.len()) else {
            return;
        };
        for &candidate in &conflict.candidates {
            if self.retries_left == 0 || refusals.len() + 1 >= best.refusals.len() {
                return;
            }
            self.retries_left -= 1;
            let mut refusals = refusals.clone();
            self.refuse(candidate, conflict, &mut refusals);
            match self.attempt(&mut refusals) {
                Ok(hops) if refusals.len() < best.refusals.len() => {
                    *best = Route { hops, refusals }
                }
                Ok(_) => {}
                Err(conflicts) => self.improve(&refusals, &conflicts, best),
            }
        }
    }

    fn refuse(&self, component: usize, conflict: &RouteConflict, refusals: &mut Refusals) {
        let request = self.constraints.versions[component].request;
        let (name, to, why) = (&request.name, &request.to, &conflict.why);
        refusals.entry(component).or_insert_with(|| match &request.current {
            Some(at) => format!("{name} has no route from {at} to {to}: {why}."),
            None => format!("{name} cannot be installed at {to}: {why}."),
        });
    }
}

/// In how many conflicts each component is a candidate.
fn conflict_counts(conflicts: &[RouteConflict]) -> BTreeMap<usize, usize> {
    let mut counts = BTreeMap::new();
    for candidate in conflicts.iter().flat_map(|conflict| &conflict.candidates) {
        *counts.entry(*candidate).or_default() += 1;
    }
    counts
}
