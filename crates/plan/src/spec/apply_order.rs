//! The order in which kinds are applied, and in reverse removed.

use stanchion_model::ObjectId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ApplyOrder {
    /// Namespaces and CRDs.
    Prerequisite,
    /// What built-in admission judges other objects by, and takes their defaults from.
    AdmissionSetting,
    /// What pods and bindings refer to. Autoscalers too, so that workloads find theirs in place.
    Configuration,
    Binding,
    Workload,
    /// Admission webhooks, policies and APIServices, which need their workloads to run.
    Interception,
    Custom,
}

impl ApplyOrder {
    pub fn of(id: &ObjectId) -> Self {
        match id.kind.pair() {
            _ if id.kind.is_crd() || id.kind.is_namespace() => Self::Prerequisite,
            _ if id.kind.is_custom() => Self::Custom,
            ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => Self::Interception,
            ("", "ResourceQuota" | "LimitRange")
            | (_, "PriorityClass" | "RuntimeClass" | "StorageClass" | "IngressClass") => {
                Self::AdmissionSetting
            }
            ("apps" | "batch", _) | ("", "Pod" | "ReplicationController") => Self::Workload,
            ("rbac.authorization.k8s.io", "RoleBinding" | "ClusterRoleBinding") => Self::Binding,
            _ => Self::Configuration,
        }
    }

    /// Sorts objects for removal. A CRD goes right after the custom resources, since deleting it
    /// deletes the rest of them, whose finalizers need the controller.
    pub fn removal_rank(id: &ObjectId) -> (std::cmp::Reverse<Self>, bool) {
        let order = if id.kind.is_crd() { Self::Custom } else { Self::of(id) };
        (std::cmp::Reverse(order), id.kind.is_crd())
    }
}

/// Those of `items` that share the lowest rank.
pub(crate) fn first_by<T, R: Ord>(mut items: Vec<T>, rank: impl Fn(&T) -> R) -> Vec<T> {
    if let Some(lowest) = items.iter().map(&rank).min() {
        items.retain(|item| rank(item) == lowest);
    }
    items
}
