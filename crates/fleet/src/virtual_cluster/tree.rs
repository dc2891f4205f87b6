//! The VirtualClusters of one namespace, and what follows from who is inside whom.

use std::collections::BTreeMap;

use serde::Deserialize;
use stanchion_api::{ClusterTarget, Fault, Reason, VirtualClusterSpec};
use stanchion_model::Object;

use super::parts::target_of;

pub struct VirtualClusterTree {
    members: BTreeMap<String, (Object, Result<VirtualClusterSpec, String>)>,
    /// It is not in the operator's namespace.
    is_tenants: bool,
}

/// One VirtualCluster, among the others.
#[derive(Clone, Copy)]
pub struct VirtualClusterView<'a> {
    pub object: &'a Object,
    pub spec: &'a VirtualClusterSpec,
    tree: &'a VirtualClusterTree,
}

impl VirtualClusterTree {
    pub fn new(clusters: impl IntoIterator<Item = Object>, is_tenants: bool) -> Self {
        let read = |object: Object| {
            let spec = VirtualClusterSpec::deserialize(&object["spec"]);
            (object.name().to_owned(), (object, spec.map_err(|error| error.to_string())))
        };
        Self { members: clusters.into_iter().map(read).collect(), is_tenants }
    }

    pub fn get(&self, name: &str) -> Result<VirtualClusterView<'_>, Fault> {
        let (object, spec) = self.members.get(name).ok_or_else(|| {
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
        self.members.keys().filter_map(|name| self.get(name).ok())
    }
}

impl<'a> VirtualClusterView<'a> {
    pub fn name(self) -> &'a str {
        self.object.name()
    }

    pub(super) fn generation(self) -> i64 {
        self.object["metadata"]["generation"].as_i64().unwrap_or_default()
    }

    /// The cluster that it runs on; `None` for the hub.
    pub fn host(self) -> Option<ClusterTarget> {
        self.spec.parent.as_deref().map(target_of).or_else(|| self.spec.target.clone())
    }

    /// The namespace that it runs in, on its host.
    pub fn host_namespace(self) -> String {
        match (&self.spec.namespace, self.object.namespace()) {
            (Some(given), _) => given.to_string(),
            (None, Some(own)) if self.tree.is_tenants && self.host().is_none() => own.to_owned(),
            (None, _) => format!("vc-{}", self.name()),
        }
    }

    /// Itself, its parent, and so on up to one that runs on a real cluster.
    fn lineage(self) -> Result<Vec<Self>, Fault> {
        let mut lineage = vec![self];
        while let Some(parent) = lineage.last().and_then(|last| last.spec.parent.as_deref()) {
            if lineage.iter().any(|member| member.name() == parent) {
                let names: Vec<_> = lineage.iter().map(|member| member.name()).collect();
                return Err(Reason::DependencyCycle.terminal(format!(
                    "the parents form a cycle, {} -> {parent}; delete one that is part of it, and create it again with another parent",
                    names.join(" -> ")
                )));
            }
            lineage.push(self.tree.get(parent)?);
        }
        Ok(lineage)
    }

    pub(super) fn ancestors(self) -> impl Iterator<Item = Self> {
        self.lineage().into_iter().flatten().skip(1)
    }

    /// Whether its pods run on another cluster than the hub.
    pub(super) fn is_remote(self) -> bool {
        self.lineage().is_ok_and(|all| all.iter().any(|member| member.spec.target.is_some()))
    }

    /// Its own labels and those of its ancestors. vcluster would let a parent's value silently win
    /// over a child's, so a contradiction is refused.
    pub(super) fn node_selector(self) -> Result<BTreeMap<String, String>, Fault> {
        let mut selector = BTreeMap::new();
        for member in self.lineage()?.into_iter().rev() {
            for (key, value) in &member.spec.node_selector {
                let inherited = selector.entry(key.clone()).or_insert_with(|| value.clone());
                if inherited != value {
                    return Err(Reason::InvalidSpec.terminal(format!(
                        "the nodeSelector of VirtualCluster {} asks for {key}={value}, but it inherits {key}={inherited}; a child can only add labels",
                        member.name()
                    )));
                }
            }
        }
        Ok(selector)
    }

    /// Whether some cluster inside it, at any depth, chooses nodes.
    pub(super) fn has_selective_descendant(self) -> bool {
        let selective = self.tree.all().filter(|other| !other.spec.node_selector.is_empty());
        let mut ancestors = selective.flat_map(|other| other.ancestors());
        ancestors.any(|ancestor| ancestor.name() == self.name())
    }

    /// Those that run directly inside it. Nothing runs inside one that is part of a cycle.
    pub(super) fn children(self) -> Vec<Self> {
        if self.lineage().is_err_and(|fault| fault.reason == Reason::DependencyCycle) {
            return Vec::new();
        }
        let is_child = |other: &Self| other.spec.parent.as_deref() == Some(self.name());
        self.tree.all().filter(is_child).collect()
    }

    /// The others that ask for its namespace on its host, of which vcluster allows only one.
    pub fn namespace_conflicts(self) -> Vec<Self> {
        let place = |member: Self| (member.host(), member.host_namespace());
        let is_rival = |other: &Self| other.name() != self.name() && place(*other) == place(self);
        self.tree.all().filter(is_rival).collect()
    }

    pub(super) fn is_older_than(self, other: Self) -> bool {
        let age = |member: Self| (member.object.text("/metadata/creationTimestamp"), member.name());
        age(self) < age(other)
    }
}
