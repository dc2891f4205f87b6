//! The VirtualClusters of one namespace, linked by `spec.parent`.

use std::collections::BTreeMap;

use serde::Deserialize;
use stanchion_api::{ClusterTarget, Fault, Reason, VirtualClusterSpec};
use stanchion_model::Object;

use super::names::target_inside;

pub struct VirtualClusterTree {
    clusters: BTreeMap<String, (Object, Result<VirtualClusterSpec, String>)>,
    /// The namespace is not the operator's.
    is_tenant_namespace: bool,
}

/// One VirtualCluster, with access to its ancestors and descendants.
#[derive(Clone, Copy)]
pub struct VirtualClusterView<'a> {
    pub object: &'a Object,
    pub spec: &'a VirtualClusterSpec,
    tree: &'a VirtualClusterTree,
}

impl VirtualClusterTree {
    pub fn new(clusters: impl IntoIterator<Item = Object>, is_tenant_namespace: bool) -> Self {
        let read = |object: Object| {
            let spec = VirtualClusterSpec::deserialize(&object["spec"]);
            (object.name().to_owned(), (object, spec.map_err(|error| error.to_string())))
        };
        Self { clusters: clusters.into_iter().map(read).collect(), is_tenant_namespace }
    }

    pub fn get(&self, name: &str) -> Result<VirtualClusterView<'_>, Fault> {
        let (object, spec) = self.clusters.get(name).ok_or_else(|| {
            Reason::DependencyNotFound.persistent(format!(
                "there is no VirtualCluster {name} in this namespace; create it"
            ))
        })?;
        let spec = spec.as_ref().map_err(|why| {
            Reason::InvalidSpec
                .terminal(format!("the spec of VirtualCluster {name} cannot be read: {why}"))
        })?;
        Ok(VirtualClusterView { object, spec, tree: self })
    }

    fn all(&self) -> impl Iterator<Item = VirtualClusterView<'_>> {
        self.clusters.keys().filter_map(|name| self.get(name).ok())
    }
}

impl<'a> VirtualClusterView<'a> {
    pub fn name(self) -> &'a str {
        self.object.name()
    }

    pub(super) fn generation(self) -> i64 {
        self.object["metadata"]["generation"].as_i64().unwrap_or_default()
    }

    /// The cluster on which the control plane runs; `None` for the hub.
    pub fn host(self) -> Option<ClusterTarget> {
        match &self.spec.parent {
            Some(parent) => Some(target_inside(parent)),
            None => self.spec.target.clone(),
        }
    }

    /// The namespace of the control plane, on the host.
    pub fn host_namespace(self) -> String {
        match (&self.spec.namespace, self.object.namespace()) {
            (Some(given), _) => given.to_string(),
            (None, Some(own)) if self.tree.is_tenant_namespace && self.host().is_none() => {
                own.to_owned()
            }
            (None, _) => format!("vc-{}", self.name()),
        }
    }

    /// This cluster, its parent, and so on up to the one that runs on a real cluster.
    fn self_and_ancestors(self) -> Result<Vec<Self>, Fault> {
        let mut chain = vec![self];
        while let Some(parent) = chain.last().and_then(|last| last.spec.parent.as_deref()) {
            if chain.iter().any(|cluster| cluster.name() == parent) {
                let names: Vec<_> = chain.iter().map(|cluster| cluster.name()).collect();
                return Err(Reason::DependencyCycle.terminal(format!(
                    "the parents form a cycle, {} -> {parent}; delete one that is part of it, and create it again with another parent",
                    names.join(" -> ")
                )));
            }
            chain.push(self.tree.get(parent)?);
        }
        Ok(chain)
    }

    pub(super) fn ancestors(self) -> impl Iterator<Item = Self> {
        self.self_and_ancestors().into_iter().flatten().skip(1)
    }

    /// Whether the cluster's pods run on another real cluster than the hub.
    pub(super) fn is_remote(self) -> bool {
        self.self_and_ancestors()
            .is_ok_and(|all| all.iter().any(|cluster| cluster.spec.target.is_some()))
    }

    /// The cluster's `nodeSelector` merged with those of its ancestors. vcluster would silently let
    /// a parent's value win over a child's, so a contradiction is refused.
    pub(super) fn node_selector(self) -> Result<BTreeMap<String, String>, Fault> {
        let mut selector = BTreeMap::new();
        for cluster in self.self_and_ancestors()?.into_iter().rev() {
            for (key, value) in &cluster.spec.node_selector {
                let inherited = selector.entry(key.clone()).or_insert_with(|| value.clone());
                if inherited != value {
                    return Err(Reason::InvalidSpec.terminal(format!(
                        "the nodeSelector of VirtualCluster {} asks for {key}={value}, but it inherits {key}={inherited}; a child can only add labels",
                        cluster.name()
                    )));
                }
            }
        }
        Ok(selector)
    }

    /// Whether a descendant at any depth has a `nodeSelector`.
    pub(super) fn has_descendant_with_node_selector(self) -> bool {
        let with_selector = self.tree.all().filter(|other| !other.spec.node_selector.is_empty());
        let mut ancestors = with_selector.flat_map(|other| other.ancestors());
        ancestors.any(|ancestor| ancestor.name() == self.name())
    }

    /// The clusters that run directly inside this one. A cluster in a cycle of parents has none.
    pub(super) fn children(self) -> Vec<Self> {
        if self.self_and_ancestors().is_err_and(|fault| fault.reason == Reason::DependencyCycle) {
            return Vec::new();
        }
        let is_child = |other: &Self| other.spec.parent.as_deref() == Some(self.name());
        self.tree.all().filter(is_child).collect()
    }

    /// The other clusters that ask for the same namespace on the same host. vcluster allows only
    /// one in a namespace.
    pub fn namespace_conflicts(self) -> Vec<Self> {
        let location = |cluster: Self| (cluster.host(), cluster.host_namespace());
        let conflicts =
            |other: &Self| other.name() != self.name() && location(*other) == location(self);
        self.tree.all().filter(conflicts).collect()
    }

    pub(super) fn is_older_than(self, other: Self) -> bool {
        let age =
            |cluster: Self| (cluster.object.text("/metadata/creationTimestamp"), cluster.name());
        age(self) < age(other)
    }
}
