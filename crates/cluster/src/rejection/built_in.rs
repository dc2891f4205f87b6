//! What a refusal by the API server's own checks may rest on. It names none of that in its Status.

use stanchion_api::meta::OwnerLabels;
use stanchion_model::{Object, ObjectId};

use super::node_ports;
use crate::{Error, ResourceManager, quota};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// The fields of a Pod that name an object which must exist, with its API version and kind.
pub(super) const POD_REFERENCES: [(&str, &str, &str); 4] = [
    ("/spec/serviceAccountName", "v1", "ServiceAccount"),
    ("/spec/serviceAccount", "v1", "ServiceAccount"),
    ("/spec/priorityClassName", "scheduling.k8s.io/v1", "PriorityClass"),
    ("/spec/runtimeClassName", "node.k8s.io/v1", "RuntimeClass"),
];

impl ResourceManager<'_> {
    pub(super) async fn missing_references(&self, error: &Error, object: &Object) -> Vec<ObjectId> {
        // A tenant may be unable to read the role, but the 404 has said that it is missing.
        if error.missing_resource().is_some() {
            return Vec::from_iter(role_of(object));
        }
        let mut missing = Vec::new();
        for id in pod_references(object) {
            if self.is_absent(&id).await {
                missing.push(id);
            }
        }
        missing
    }

    pub(super) async fn admission_settings(&self, error: &Error, object: &Object) -> Vec<ObjectId> {
        if error.is_escalation() {
            return Vec::from_iter(role_of(object));
        }
        let mut ids = Vec::new();
        if error.is_from_quota() {
            ids.extend(self.in_namespace_of(object, "ResourceQuota").await.iter().map(Object::id));
            ids.extend(self.shrinking_services(object).await);
            // A LimitRange gives the defaults that a quota demands and counts.
            ids.extend(self.limit_ranges(object).await);
            return ids;
        }
        match object.id().kind.pair() {
            ("", "Pod") => {
                let is_read = |key: &str| {
                    key.starts_with("pod-security.kubernetes.io/enforce")
                        || key.starts_with("scheduler.alpha.kubernetes.io/")
                };
                ids.extend(self.namespace_if_relabeled(object, is_read).await);
            }
            ("", "PersistentVolumeClaim") => ids.extend(self.storage_class_of(object).await),
            ("scheduling.k8s.io", "PriorityClass") => {
                let others = self.others_like(object).await;
                ids.extend(others.iter().filter(|it| it["globalDefault"] == true).map(Object::id));
            }
            _ => {}
        }
        ids.extend(self.limit_ranges(object).await);
        ids
    }

    /// The Services that hold a node port which `service` asks for, and whose render does not keep it.
    pub(super) async fn port_holders(&self, error: &Error, service: &Object) -> Vec<ObjectId> {
        let is_service = service.id().kind.pair() == ("", "Service");
        if !is_service || !error.causes().iter().any(|cause| cause.field.ends_with("nodePort")) {
            return Vec::new();
        }
        let wanted = node_ports::of(service);
        let holds = |other: &Object| node_ports::of(other).iter().any(|it| wanted.contains(it));
        let mut holders = self.others_like(service).await;
        holders.retain(holds);
        let ids = self.deciding_holders(holders);
        let keeps_it = ids.iter().filter_map(|id| self.rendered(id)).any(|new| holds(&new));
        if keeps_it { Vec::new() } else { ids }
    }

    /// While someone else's object holds a port or a host, it is of no use that the component's own
    /// give theirs up.
    pub(super) fn deciding_holders(&self, mut holders: Vec<Object>) -> Vec<ObjectId> {
        let is_foreign = |it: &Object| OwnerLabels::of(it).owner() != Some(self.name_on(it));
        if holders.iter().any(is_foreign) {
            holders.retain(is_foreign);
        }
        holders.iter().map(Object::id).collect()
    }

    /// The live and the rendered objects of a core kind.
    async fn in_namespace_of(&self, object: &Object, kind: &str) -> Vec<Object> {
        let mut all = self.visible("v1", kind, object.namespace()).await;
        let is_wanted = |id: &&ObjectId| {
            id.kind.pair() == ("", kind) && id.namespace.as_deref() == object.namespace()
        };
        all.extend(self.rendered_ids().filter(is_wanted).filter_map(|id| self.rendered(id)));
        all
    }

    async fn limit_ranges(&self, object: &Object) -> Vec<ObjectId> {
        let types: &[&str] = match object.id().kind.pair() {
            ("", "Pod") => &["Pod", "Container"],
            ("", "PersistentVolumeClaim") => &["PersistentVolumeClaim"],
            _ => return Vec::new(),
        };
        let mut ranges = self.in_namespace_of(object, "LimitRange").await;
        ranges.retain(|range| {
            range
                .list("/spec/limits")
                .iter()
                .any(|limit| types.iter().any(|it| limit["type"] == *it))
        });
        ranges.iter().map(Object::id).collect()
    }

    /// The Services whose render gives up a load balancer or a node port.
    async fn shrinking_services(&self, object: &Object) -> Vec<ObjectId> {
        if object.id().kind.pair() != ("", "Service") {
            return Vec::new();
        }
        let mut live = self.visible("v1", "Service", object.namespace()).await;
        live.retain(|old| self.rendered(&old.id()).is_some_and(|new| quota::shrinks(&new, old)));
        live.iter().map(Object::id).filter(|id| *id != object.id()).collect()
    }

    /// A claim that names no class has been given the default one.
    async fn storage_class_of(&self, claim: &Object) -> Option<ObjectId> {
        let live = self.cluster.find(&claim.id()).await.ok()??;
        let name = live.text("/spec/storageClassName")?;
        Some(ObjectId::new("storage.k8s.io/v1", "StorageClass", None, name))
    }
}

fn role_of(binding: &Object) -> Option<ObjectId> {
    let (kind, name) = (binding.text("/roleRef/kind")?, binding.text("/roleRef/name")?);
    let namespace = if kind == "Role" { binding.namespace() } else { None };
    Some(ObjectId::new(RBAC, kind, namespace, name))
}

fn pod_references(object: &Object) -> Vec<ObjectId> {
    if object.id().kind.pair() != ("", "Pod") {
        return Vec::new();
    }
    let mut ids = Vec::new();
    for (pointer, api_version, kind) in POD_REFERENCES {
        let Some(name) = object.text(pointer).filter(|name| !name.is_empty()) else { continue };
        let namespace = if api_version == "v1" { object.namespace() } else { None };
        ids.push(ObjectId::new(api_version, kind, namespace, name));
    }
    if !ids.iter().any(|id| id.kind.kind == "ServiceAccount") {
        ids.push(ObjectId::new("v1", "ServiceAccount", object.namespace(), "default"));
    }
    ids
}
