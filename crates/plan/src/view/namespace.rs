//! The components of one namespace, which may depend on each other and so are planned together.

use std::collections::{BTreeMap, BTreeSet};

use stanchion_api::{ClusterTarget, Reason, meta::Owner, state::Record};
use stanchion_model::Version;

use super::{
    claims::Claims,
    component::ComponentView,
    dependencies::{DependencyGraph, DependencyKind},
    downgrade,
    renames::{self, Rename},
};
use crate::{
    route::{self, RouteRequest},
    state::{Freshness, InstallationKey, InstallationState, World, in_namespace},
};

type KeyedInstallation<'a> = (&'a InstallationKey, &'a InstallationState);

pub(crate) struct NamespaceView<'a> {
    pub world: &'a World,
    /// Sorted by owner.
    pub components: Vec<ComponentView<'a>>,
    pub graph: DependencyGraph,
    /// The hops to come, as component index and version, in an order that keeps every requirement.
    pub route: Vec<(usize, Version)>,
    /// The operator's own component while it moves. The others wait for it.
    pub moving_operator: Option<usize>,
    pub renames: Vec<Rename>,
    /// The components whose record is being copied or has been, each with the index of its new name.
    copies: Vec<(&'a Owner, usize)>,
    /// The Installations whose current spec has not been resolved.
    unresolved: Vec<KeyedInstallation<'a>>,
    /// The targets on which some component's version is yet to be read.
    loading: BTreeSet<&'a Option<ClusterTarget>>,
}

impl<'a> NamespaceView<'a> {
    pub fn new(world: &'a World, namespace: &str) -> Self {
        let (mut components, mut unresolved) = (Vec::new(), Vec::new());
        let mut loading = BTreeSet::new();
        for (key, state) in in_namespace(world, namespace) {
            if state.freshness != Freshness::Current {
                unresolved.push((key, state));
            }
            let Some(resolved) = &state.resolved else {
                if state.freshness == Freshness::Reading {
                    loading.insert(&state.target);
                }
                continue;
            };
            for (name, observed) in &state.components {
                let (index, owner) = (components.len(), key.owner(name));
                let component =
                    ComponentView::new(index, owner, resolved, state.freshness, observed);
                if component.is_loading() {
                    loading.insert(&resolved.spec.target);
                }
                components.push(component);
            }
        }

        let graph = DependencyGraph::build(world, &mut components);
        let mut clusters: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        let mut copies = Vec::new();
        for component in &mut components {
            if component.fault.is_none() {
                component.fault = downgrade::refusal(component);
            }
            clusters.entry(component.cluster()).or_default().push(component.index);
            let mut records =
                component.observed.next_record().into_iter().chain(component.record());
            if let Some(original) = records.find_map(|record| record.predecessor.as_ref()) {
                copies.push((original, component.index));
            }
        }

        let mut view = Self {
            world,
            renames: renames::find(&components),
            components,
            graph,
            route: Vec::new(),
            moving_operator: None,
            copies,
            unresolved,
            loading,
        };
        for cluster in clusters.values() {
            view.find_route(cluster);
        }
        view
    }

    /// Routes the components of one cluster. Those that cannot move stay where they are.
    fn find_route(&mut self, cluster: &[usize]) {
        let destination = |component: &ComponentView<'a>| match component.desired() {
            _ if component.is_removed() => None,
            Some(desired) if !component.policy.suspend => Some(&desired.version),
            _ => component.versions.route_start,
        };
        let routed: Vec<(usize, &Version)> = cluster
            .iter()
            .filter_map(|&it| Some((it, destination(&self.components[it])?)))
            .collect();
        if routed.iter().all(|(it, to)| self.components[*it].versions.route_start == Some(to)) {
            return;
        }

        let position = |index: usize| routed.binary_search_by_key(&index, |(it, _)| *it).ok();
        let request = |&(index, target): &(usize, &Version)| {
            let component = &self.components[index];
            let fault = component.fault.as_ref().map(|fault| fault.reason);
            let dependencies = self.graph.node(index).dependencies.iter();
            let ordered =
                dependencies.filter(|it| it.kind != DependencyKind::Requires && fault.is_none());
            RouteRequest {
                name: component.owner.component.clone(),
                bundle: component.bundle_name(),
                bundle_spec: match fault {
                    Some(Reason::DependencyCycle) => None,
                    _ => component.requested().map(|requested| &*requested.bundle),
                },
                current: component.versions.route_start.cloned(),
                to: target.clone(),
                depends_on: ordered.filter_map(|dependency| position(dependency.on)).collect(),
            }
        };
        let requests = Vec::from_iter(routed.iter().map(request));
        let found =
            route::find(&requests, &self.components[cluster[0]].installation.target.version);

        self.route.extend(found.hops.into_iter().map(|hop| (routed[hop.component].0, hop.to)));
        for (position, why) in found.refusals {
            self.components[routed[position].0].fault = Some(Reason::NoUpgradeRoute.terminal(why));
        }
    }

    /// Whether the versions of all components on a component's cluster are known. Until then, the
    /// route may still change.
    pub fn is_route_final(&self, component: &ComponentView) -> bool {
        !self.loading.contains(&component.installation.spec.target)
    }

    /// Where a component's next hop stands in the route.
    pub fn route_position(&self, component: &ComponentView) -> Option<usize> {
        self.route.iter().position(|(index, _)| *index == component.index)
    }

    /// The version of a component's next hop, if it has one to start.
    pub fn next_version(&self, component: &ComponentView<'a>) -> Option<&Version> {
        let desired = component.desired()?;
        if component.is_in_sync()
            || component.policy.suspend
            || component.active_hop().is_some()
            || component.active_failure().is_some()
        {
            return None;
        }
        Some(self.route_position(component).map_or(&desired.version, |it| &self.route[it].1))
    }

    /// The versions of all the hops that a component has yet to start.
    pub fn remaining_versions(&self, component: &ComponentView<'a>) -> Vec<&Version> {
        let own = self.route.iter().filter(|(index, _)| *index == component.index);
        let versions = Vec::from_iter(own.map(|(_, version)| version));
        if versions.is_empty() { Vec::from_iter(self.next_version(component)) } else { versions }
    }

    pub fn find(&self, owner: &Owner) -> Option<&ComponentView<'a>> {
        let index = self.components.binary_search_by(|it| it.owner.cmp(owner)).ok()?;
        Some(&self.components[index])
    }

    /// The components of one Installation.
    pub fn components_of(&self, installation: &str) -> &[ComponentView<'a>] {
        let start = self.components.partition_point(|it| *it.owner.installation < *installation);
        let end = self.components.partition_point(|it| *it.owner.installation <= *installation);
        &self.components[start..end]
    }

    /// The components that one depends on, each with how.
    pub fn dependencies(
        &self,
        of: &ComponentView,
    ) -> impl Iterator<Item = (&ComponentView<'a>, DependencyKind)> + use<'_, 'a> {
        let dependencies = self.graph.node(of.index).dependencies.iter();
        dependencies.map(|dependency| (&self.components[dependency.on], dependency.kind))
    }

    /// The components that depend on one, each with how.
    pub fn dependents(
        &self,
        of: &ComponentView,
    ) -> impl Iterator<Item = (&ComponentView<'a>, DependencyKind)> + use<'_, 'a> {
        self.graph.dependents(of.index).map(|(index, kind)| (&self.components[index], kind))
    }

    /// Whether one component depends on another, directly or not.
    pub fn depends_on(&self, dependent: &ComponentView, dependency: &ComponentView) -> bool {
        self.graph.path(dependent.index, dependency.index).is_some()
    }

    /// What a component's record should say that it depends on.
    pub fn dependency_names(&self, of: &ComponentView) -> BTreeSet<Owner> {
        self.dependencies(of).map(|(dependency, _)| dependency.owner.clone()).collect()
    }

    /// The other components of this namespace that are on the same cluster.
    pub fn peers(
        &self,
        of: &ComponentView<'a>,
    ) -> impl Iterator<Item = &ComponentView<'a>> + use<'_, 'a> {
        let (index, cluster) = (of.index, of.cluster());
        self.components.iter().filter(move |it| it.index != index && it.cluster() == cluster)
    }

    /// Whether a peer that has no record is still being rendered.
    pub fn is_a_new_peer_pending(&self, of: &ComponentView<'a>) -> bool {
        self.peers(of).any(|it| it.record().is_none() && matches!(Claims::of(it), Claims::Pending))
    }

    /// The component that has, or is getting, a copy of this one's record.
    pub fn copied_to(&self, original: &ComponentView) -> Option<&ComponentView<'a>> {
        let (_, index) = self.copies.iter().find(|(from, _)| **from == original.owner)?;
        Some(&self.components[*index])
    }

    /// The Installations of this namespace that are not resolved, and may be on the same cluster.
    pub fn unresolved_peers(
        &self,
        of: &ComponentView,
    ) -> impl Iterator<Item = KeyedInstallation<'a>> {
        self.unresolved.iter().copied().filter(|(_, state)| {
            state.target == of.installation.spec.target
                || state.resolved.as_ref().is_some_and(|it| it.target.uid == of.cluster())
        })
    }

    /// An Installation, of any namespace, that may be on the same cluster and whose records are
    /// not all read.
    pub fn unread_on_cluster(&self, of: &ComponentView) -> Option<KeyedInstallation<'a>> {
        let target = &of.installation.spec.target;
        self.world.iter().find(|(key, state)| {
            let may_share = state.target == *target
                && (target.is_none() || key.namespace == of.owner.namespace);
            may_share && !state.has_read_all_records()
        })
    }

    /// The records of all other components on the same cluster, in any namespace.
    pub fn records_on_cluster(&self, of: &ComponentView<'a>) -> impl Iterator<Item = &'a Record> {
        let all = self.world.values().flat_map(|state| state.components.values());
        let others = all.filter(|observed| !std::ptr::eq(*observed, of.observed));
        others.filter_map(|it| it.record()).filter(|record| record.cluster == of.cluster())
    }
}
