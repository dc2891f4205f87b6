//! The version graphs of all components, and the requirements between them.

use std::collections::{BTreeMap, BTreeSet};

use stanchion_model::{Constraint, Version};

use super::{
    graph::{self, Adjacency},
    request::RouteRequest,
    versions::{START, VersionGraph},
};

/// Each field is indexed by component.
pub struct Constraints<'a> {
    pub versions: Vec<VersionGraph<'a>>,
    /// Each requirement is here twice, once from either end.
    pub edges: Vec<Vec<RequirementEdge>>,
    /// The component's position in an order that has dependencies first.
    pub rank: Vec<usize>,
}

/// A `requires` of some version of one component on another, seen from one of the two.
#[derive(Clone, Copy)]
pub struct RequirementEdge {
    pub own: usize,
    pub other: usize,
    /// Whether `own` is the one that requires.
    pub dependent: bool,
}

impl RequirementEdge {
    /// Puts what belongs to `own` and to `other` in the order: dependent, dependency.
    pub fn orient<T>(self, own: T, other: T) -> (T, T) {
        if self.dependent { (own, other) } else { (other, own) }
    }
}

impl<'a> Constraints<'a> {
    pub fn new(requests: &'a [RouteRequest<'a>], kubernetes: &Version) -> Self {
        let versions: Vec<_> =
            requests.iter().map(|each| VersionGraph::new(each, kubernetes)).collect();
        let mut by_bundle = BTreeMap::<_, Vec<_>>::new();
        for (index, request) in requests.iter().enumerate() {
            by_bundle.entry(request.bundle).or_default().push(index);
        }
        let mut edges = vec![Vec::new(); requests.len()];
        let mut needs = Adjacency::new();
        for (own, version_graph) in versions.iter().enumerate() {
            let names: BTreeSet<_> =
                version_graph.stops.iter().flat_map(|s| s.requires.keys()).collect();
            let required = names.into_iter().filter_map(|name| by_bundle.get(&Some(*name)));
            let mut needed: Vec<_> = required.flatten().copied().filter(|&i| i != own).collect();
            for &other in &needed {
                edges[own].push(RequirementEdge { own, other, dependent: true });
                edges[other].push(RequirementEdge { own: other, other: own, dependent: false });
            }
            needed.extend(&version_graph.request.depends_on);
            needs.insert(own, needed);
        }
        let mut rank = vec![0; requests.len()];
        for (place, component) in graph::topological_order(&needs).into_iter().enumerate() {
            rank[component] = place;
        }
        Self { versions, edges, rank }
    }

    /// The components that are not at their targets, in groups that do not affect each other.
    pub fn independent_groups(&self) -> Vec<Vec<usize>> {
        let moving = (0..self.versions.len()).filter(|&each| self.versions[each].last() != START);
        let neighbours = |own: usize| self.edges[own].iter().map(|edge| edge.other).collect();
        let mut related: Adjacency = moving.clone().map(|own| (own, neighbours(own))).collect();
        for own in moving {
            for other in self.depends_on(own) {
                related.entry(own).and_modify(|others| others.push(other));
                related.entry(other).and_modify(|others| others.push(own));
            }
        }
        let mut independent_groups = graph::strongly_connected_components(&related);
        independent_groups.sort_by_key(|group| group.iter().min().copied());
        independent_groups
    }

    pub fn depends_on(&self, own: usize) -> impl Iterator<Item = usize> {
        self.versions[own].request.depends_on.iter().copied().filter(move |&other| other != own)
    }

    /// The range that is required when the two ends of `edge` are at these stops.
    pub fn range(&self, edge: RequirementEdge, own: usize, other: usize) -> Option<&'a Constraint> {
        let ((dependent, stop), (dependency, _)) =
            edge.orient((edge.own, own), (edge.other, other));
        let bundle = self.versions[dependency].request.bundle?;
        self.versions[dependent].stops[stop].requires.get(bundle).copied()
    }

    /// The range that is required and not met.
    pub fn unmet(&self, edge: RequirementEdge, own: usize, other: usize) -> Option<&'a Constraint> {
        let (_, (dependency, stop)) = edge.orient((edge.own, own), (edge.other, other));
        let version = self.versions[dependency].stops[stop].version;
        self.range(edge, own, other).filter(|range| !version.is_some_and(|v| range.allows(v)))
    }

    pub fn holds(&self, edge: RequirementEdge, own: usize, other: usize) -> bool {
        self.unmet(edge, own, other).is_none()
    }

    /// Whether a hop breaks nothing that was not broken before, with the other end at `other`.
    pub fn permits(&self, edge: RequirementEdge, from: usize, to: usize, other: usize) -> bool {
        self.unmet(edge, to, other).is_none_or(|range| self.unmet(edge, from, other) == Some(range))
    }

    /// Says which requirement is not met at these stops, if one is not.
    pub fn violation(&self, edge: RequirementEdge, own: usize, other: usize) -> Option<String> {
        let range = self.unmet(edge, own, other)?;
        let ((dependent, at), (dependency, stop)) =
            edge.orient((edge.own, own), (edge.other, other));
        let dependency = &self.versions[dependency];
        let found = match dependency.stops[stop].version {
            Some(version) => format!("which rules out {version}"),
            None => "which is not installed".to_owned(),
        };
        let (dependent, name) = (self.versions[dependent].label(at), &dependency.request.name);
        Some(format!("{dependent} requires {name} {range}, {found}"))
    }
}
