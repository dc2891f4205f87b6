//! The identity of Kubernetes objects. The API version is no part of it.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The API groups that the API server itself serves.
const BUILT_IN_GROUPS: [&str; 22] = [
    "",
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "apiregistration.k8s.io",
    "apps",
    "authentication.k8s.io",
    "authorization.k8s.io",
    "autoscaling",
    "batch",
    "certificates.k8s.io",
    "coordination.k8s.io",
    "discovery.k8s.io",
    "events.k8s.io",
    "flowcontrol.apiserver.k8s.io",
    "internal.apiserver.k8s.io",
    "networking.k8s.io",
    "node.k8s.io",
    "policy",
    "rbac.authorization.k8s.io",
    "resource.k8s.io",
    "scheduling.k8s.io",
    "storage.k8s.io",
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct GroupKind {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub group: String,
    pub kind: String,
}

impl GroupKind {
    pub fn new(api_version: &str, kind: &str) -> Self {
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        Self { group: group.to_owned(), kind: kind.to_owned() }
    }

    /// Group and kind as a pair, for matching on.
    pub fn pair(&self) -> (&str, &str) {
        (&self.group, &self.kind)
    }

    pub fn is_crd(&self) -> bool {
        self.pair() == ("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    pub fn is_namespace(&self) -> bool {
        self.pair() == ("", "Namespace")
    }

    pub fn is_job(&self) -> bool {
        self.pair() == ("batch", "Job")
    }

    /// Whether a hook of this kind runs to an end.
    pub fn is_job_or_pod(&self) -> bool {
        self.is_job() || self.pair() == ("", "Pod")
    }

    pub fn is_secret(&self) -> bool {
        self.pair() == ("", "Secret")
    }

    pub fn is_webhook_configuration(&self) -> bool {
        self.group == "admissionregistration.k8s.io" && self.kind.ends_with("WebhookConfiguration")
    }

    /// Whether deleting such an object deletes users' data with it.
    pub fn holds_data(&self) -> bool {
        self.is_crd()
            || matches!(
                self.pair(),
                ("", "Namespace" | "PersistentVolumeClaim" | "PersistentVolume")
            )
    }

    pub fn is_custom(&self) -> bool {
        !BUILT_IN_GROUPS.contains(&self.group.as_str())
    }
}

impl fmt::Display for GroupKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_custom() {
            write!(f, "{}.{}", self.kind, self.group)
        } else {
            f.write_str(&self.kind)
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectId {
    #[serde(flatten)]
    pub kind: GroupKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
}

impl ObjectId {
    pub fn new(api_version: &str, kind: &str, namespace: Option<&str>, name: &str) -> Self {
        Self {
            kind: GroupKind::new(api_version, kind),
            namespace: namespace.map(str::to_owned),
            name: name.to_owned(),
        }
    }

    pub fn of_namespace(name: &str) -> Self {
        Self::new("v1", "Namespace", None, name)
    }

    pub fn of_crd(name: &str) -> Self {
        Self::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", None, name)
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_api_version_is_no_part_of_an_identity() {
        let at = |version| ObjectId::new(version, "Order", Some("shop"), "first");
        assert_eq!(at("shop.example.com/v1"), at("shop.example.com/v2"));
        assert_eq!(at("shop.example.com/v1").to_string(), "Order.shop.example.com shop/first");
    }

    #[test]
    fn a_k8s_io_group_can_be_custom() {
        assert!(GroupKind::new("gateway.networking.k8s.io/v1", "Gateway").is_custom());
        assert!(!GroupKind::new("networking.k8s.io/v1", "Ingress").is_custom());
    }
}
