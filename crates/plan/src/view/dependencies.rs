//! Which component depends on which.

use std::collections::BTreeMap;

use stanchion_api::{ProviderType, Reason, meta::Owner};

use super::component::ComponentView;
use crate::{
    route::graph,
    state::{Freshness, InstallationKey, World},
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Dependency {
    /// The index of the component that is depended on.
    pub on: usize,
    pub kind: DependencyKind,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum DependencyKind {
    DependsOn,
    /// A Bundle's `requires`, which binds the versions of both components.
    Requires,
    /// The order in which Cluster API installs its providers.
    ProviderOrder,
}

/// One component's place in the graph.
#[derive(Default)]
pub(crate) struct DependencyNode {
    pub dependencies: Vec<Dependency>,
    pub warnings: Vec<String>,
    /// A `dependsOn` entry whose Installation cannot be read yet.
    pub unread: Option<String>,
    /// A `dependsOn` entry that names no component.
    missing: Option<String>,
}

/// Indexed as the namespace's components are.
pub(crate) struct DependencyGraph(Vec<DependencyNode>);

impl DependencyGraph {
    /// Also gives a fault to each component whose dependencies can never be met.
    pub fn build(world: &World, components: &mut [ComponentView]) -> Self {
        let graph = Self(ComponentIndex::new(world, components).nodes());
        for (component, node) in components.iter_mut().zip(&graph.0) {
            if let Some(reference) = &node.missing
                && component.fault.is_none()
            {
                component.fault = Some(Reason::DependencyNotFound.terminal(format!(
                    "dependsOn names {reference}, which no Installation of this namespace lists; add it, or remove the dependency"
                )));
            }
        }
        graph.refuse_cycles(components);
        graph
    }

    fn refuse_cycles(&self, components: &mut [ComponentView]) {
        let edges = (0..self.0.len()).map(|index| (index, self.edges(index).collect())).collect();
        let mut groups = graph::strongly_connected_components(&edges);
        groups.retain(|group| group.len() > 1 || self.edges(group[0]).any(|on| on == group[0]));
        for index in groups.into_iter().flatten() {
            if let Some(cycle) = self.path(index, index)
                && !components[index].is_removed()
            {
                let names = cycle.iter().map(|&each| components[index].name_for(&components[each]));
                let names = Vec::from_iter(names).join(" -> ");
                let message =
                    format!("{names} depend on each other; remove one of these dependencies");
                components[index].fault = Some(Reason::DependencyCycle.terminal(message));
            }
        }
    }

    fn edges(&self, index: usize) -> impl Iterator<Item = usize> {
        self.0[index].dependencies.iter().map(|dependency| dependency.on)
    }

    pub fn node(&self, index: usize) -> &DependencyNode {
        &self.0[index]
    }

    /// The shortest chain of one or more dependencies from one component to another, both included.
    pub fn path(&self, from: usize, to: usize) -> Option<Vec<usize>> {
        graph::shortest_path(from, to, |index| self.edges(index))
    }

    /// The components that depend on one, each with how.
    pub fn dependents(&self, of: usize) -> impl Iterator<Item = (usize, DependencyKind)> {
        self.0.iter().enumerate().flat_map(move |(index, node)| {
            node.dependencies.iter().filter(move |it| it.on == of).map(move |it| (index, it.kind))
        })
    }
}

/// Finds components by name and by Bundle.
struct ComponentIndex<'a> {
    world: &'a World,
    components: &'a [ComponentView<'a>],
    by_owner: BTreeMap<&'a Owner, usize>,
    /// By cluster and Bundle name.
    by_bundle: BTreeMap<(&'a str, &'a str), Vec<usize>>,
}

impl<'a> ComponentIndex<'a> {
    fn new(world: &'a World, components: &'a [ComponentView<'a>]) -> Self {
        let by_owner = components.iter().map(|each| (&each.owner, each.index)).collect();
        let mut by_bundle = BTreeMap::<_, Vec<_>>::new();
        for component in components.iter().filter(|component| !component.is_removed()) {
            if let Some(bundle) = component.bundle_name() {
                by_bundle.entry((component.cluster(), bundle)).or_default().push(component.index);
            }
        }
        Self { world, components, by_owner, by_bundle }
    }

    fn nodes(&self) -> Vec<DependencyNode> {
        let node = |component| {
            let mut node = DependencyNode::default();
            self.add_depends_on(component, &mut node);
            self.add_requires(component, &mut node);
            self.add_earlier_providers(component, &mut node);
            node
        };
        self.components.iter().map(node).collect()
    }

    fn add_depends_on(&self, component: &ComponentView, node: &mut DependencyNode) {
        let depends_on = |&on: &usize| Dependency { on, kind: DependencyKind::DependsOn };
        let Some(listed) = component.listed else {
            // The spec is gone, so the record gives the order of uninstalling.
            let recorded = component.record().into_iter().flat_map(|record| &record.needs);
            node.dependencies
                .extend(recorded.filter_map(|it| self.by_owner.get(it)).map(depends_on));
            return;
        };
        for reference in &listed.spec.depends_on {
            let owner = component.owner.resolve(reference);
            let found = self.by_owner.get(&owner);
            node.dependencies.extend(found.map(depends_on));

            let installation = self.world.get(&InstallationKey::from(&owner));
            if installation.is_some_and(|it| it.freshness != Freshness::Current) {
                node.unread = Some(reference.clone());
            } else if found.is_none_or(|&on| self.components[on].is_removed()) {
                node.missing = Some(reference.clone());
            }
        }
    }

    /// What the Bundle requires at the installed version counts as well as at the requested one.
    fn add_requires(&self, component: &ComponentView<'a>, node: &mut DependencyNode) {
        let Some(requested) = component.requested() else { return };
        let mut required = requested.bundle.requires_at(&requested.version);
        if let Some(installed) = component.versions.installed {
            required.extend(requested.bundle.requires_at(installed));
        }
        let requires = |&on: &usize| Dependency { on, kind: DependencyKind::Requires };
        for bundle in required.into_keys().filter(|it| Some(*it) != component.bundle_name()) {
            match self.by_bundle.get(&(component.cluster(), bundle)) {
                Some(found) => node.dependencies.extend(found.iter().map(requires)),
                None => node.warnings.push(format!(
                    "it requires {bundle}, which no Installation of this namespace lists"
                )),
            }
        }
    }

    /// Cluster API's order: core, bootstrap, control plane, infrastructure, the rest.
    fn add_earlier_providers(&self, component: &ComponentView, node: &mut DependencyNode) {
        let rank = |it: &ComponentView| Some(it.provider()?.role.min(ProviderType::Ipam));
        let Some(own) = rank(component) else { return };
        for other in self.components {
            if other.cluster() == component.cluster() && rank(other).is_some_and(|it| it < own) {
                let kind = DependencyKind::ProviderOrder;
                node.dependencies.push(Dependency { on: other.index, kind });
            }
        }
    }
}
