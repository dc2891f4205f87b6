//! What a write or a removal does, given the live object. These are the executor's last checks: the
//! planner has allowed the step, but the object may have changed since.

use stanchion_api::{
    intent::{Overwrite, RemovalAction},
    meta::{self, Owner, OwnerLabels},
    observation::Health,
};
use stanchion_model::{Object, ObjectId};

use crate::{drift, health};

const AGGREGATOR: &str = "clusterrole-aggregation-controller";

#[derive(Debug, PartialEq)]
pub(crate) enum WriteDecision {
    Write,
    /// The object is only to be created, or is a Namespace that another component manages.
    UseAsItIs,
    /// The object belongs to this component, or with `None` to someone else.
    Refuse(Option<Owner>),
}

pub(crate) fn write(owner: &Owner, live: &Object, overwrite: Overwrite) -> WriteDecision {
    let is_namespace = live.id().kind.is_namespace();
    match (OwnerLabels::of(live), overwrite) {
        (_, Overwrite::None) => WriteDecision::UseAsItIs,
        (OwnerLabels::Managed(other), _) if other == *owner => WriteDecision::Write,
        (OwnerLabels::Managed(_), _) if is_namespace => WriteDecision::UseAsItIs,
        (OwnerLabels::Released(other), _) if other.is_sibling_of(owner) => WriteDecision::Write,
        (_, Overwrite::Any) | (OwnerLabels::None, Overwrite::Unmarked) => WriteDecision::Write,
        // A hook that Helm left belongs to no release. Preflight refuses it without `adopt`, but
        // an uninstall has no preflight, and its hooks could otherwise never run.
        (OwnerLabels::None, Overwrite::Own) if live.annotation("helm.sh/hook").is_some() => {
            WriteDecision::Write
        }
        _ if is_namespace || is_aggregation_leftover(live) => WriteDecision::Write,
        (labels, _) => WriteDecision::Refuse(labels.owner().cloned()),
    }
}

/// Whether this is a deleted, aggregated ClusterRole that the aggregation controller has created
/// again, by applying its rules from a stale cache. Such a role has no owner.
pub fn is_aggregation_leftover(live: &Object) -> bool {
    live.id().kind.pair() == ("rbac.authorization.k8s.io", "ClusterRole")
        && live["aggregationRule"].is_null()
        && ["labels", "annotations"].iter().all(|key| live["metadata"][key].is_null())
        && drift::fields::entries(live).all(|entry| entry.manager() == AGGREGATOR)
        && (live.list("/rules").is_empty() || drift::fields::entries(live).next().is_some())
}

#[derive(Debug, PartialEq)]
pub(crate) enum RemovalDecision {
    /// The object is not the component's, or is going already.
    Ignore,
    /// The component has released the object before.
    AlreadyReleased,
    /// Keep the object, labelled as released.
    Release,
    /// Keep the object, with no owner labels.
    Orphan,
    Delete {
        with_volumes: bool,
    },
}

pub(crate) fn removal(owner: &Owner, live: &Object, action: RemovalAction) -> RemovalDecision {
    let id = live.id();
    let purges_namespace = action == RemovalAction::Purge && id.kind.is_namespace();
    let is_released = match OwnerLabels::of(live) {
        OwnerLabels::Managed(other) if other == *owner => false,
        OwnerLabels::Released(other) if other == *owner => true,
        // The last of an Installation's components to leave a Namespace deletes it.
        OwnerLabels::Released(other) if purges_namespace && other.is_sibling_of(owner) => true,
        _ => return RemovalDecision::Ignore,
    };
    match action {
        RemovalAction::Orphan => RemovalDecision::Orphan,
        // The owner labels of an object that was let go outlast a takeover by someone else.
        RemovalAction::Purge if is_released && drift::has_another_installer(live) => {
            RemovalDecision::AlreadyReleased
        }
        // The object's deletion was requested earlier, and cannot be undone.
        RemovalAction::Release if live.is_terminating() => RemovalDecision::Ignore,
        RemovalAction::Release | RemovalAction::Delete if is_released => {
            RemovalDecision::AlreadyReleased
        }
        RemovalAction::Purge if !is_permanent(&id) => {
            RemovalDecision::Delete { with_volumes: true }
        }
        RemovalAction::Delete if !meta::is_kept(live) || is_spent_hook(live) => {
            RemovalDecision::Delete { with_volumes: false }
        }
        RemovalAction::Release | RemovalAction::Delete | RemovalAction::Purge => {
            RemovalDecision::Release
        }
    }
}

/// Whether a hook's delete policy is due. Helm's `keep` does not hold against that; Stanchion's does.
fn is_spent_hook(live: &Object) -> bool {
    let policies = live.annotation("helm.sh/hook-delete-policy").unwrap_or_default();
    let has = |policy| policies.split(',').any(|named| named.trim().eq_ignore_ascii_case(policy));
    let has_failed = matches!(health::of(live), Health::Failed(_));
    live.annotation("helm.sh/hook").is_some()
        && live.annotation("stanchion.dev/resource-policy").is_none()
        && has(if has_failed { "hook-failed" } else { "hook-succeeded" })
}

/// The namespaces that a cluster cannot do without.
fn is_permanent(id: &ObjectId) -> bool {
    id.kind.is_namespace()
        && matches!(id.name.as_str(), "default" | "kube-system" | "kube-public" | "kube-node-lease")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn owner(component: &str) -> Owner {
        Owner::new("system", "platform", component)
    }

    fn managed(kind: &str, name: &str, by: &str) -> Object {
        let mut object = Object::new("v1", kind, json!({"name": name}));
        owner(by).stamp(&mut object);
        object
    }

    #[test]
    fn only_an_own_object_that_is_neither_kept_nor_permanent_is_deleted() {
        use RemovalAction::{Delete, Purge};
        let decide = |live: &Object, action| removal(&owner("app"), live, action);
        let mut own = managed("ConfigMap", "a", "app");
        assert_eq!(decide(&own, Delete), RemovalDecision::Delete { with_volumes: false });
        assert_eq!(decide(&managed("ConfigMap", "a", "other"), Purge), RemovalDecision::Ignore);
        assert_eq!(
            decide(&managed("Namespace", "default", "app"), Purge),
            RemovalDecision::Release
        );

        own.set_annotation("helm.sh/resource-policy", "keep");
        assert_eq!(decide(&own, Delete), RemovalDecision::Release);
        assert_eq!(decide(&own, Purge), RemovalDecision::Delete { with_volumes: true });
    }

    #[test]
    fn a_released_object_is_not_purged_once_another_installer_has_it() {
        let mut released = managed("PersistentVolumeClaim", "a", "app");
        released.set_label(meta::MANAGED, "false");
        let mut purge = |manager: &str, operation: &str| {
            let entry = |manager: &str, operation: &str| json!({"manager": manager, "operation": operation});
            released.json_mut()["metadata"]["managedFields"] =
                json!([entry("stanchion", "Apply"), entry(manager, operation)]);
            removal(&owner("app"), &released, RemovalAction::Purge)
        };
        assert_eq!(purge("helm", "Apply"), RemovalDecision::AlreadyReleased);
        let deleted = RemovalDecision::Delete { with_volumes: true };
        assert_eq!(purge("kube-controller-manager", "Update"), deleted);
    }

    #[test]
    fn an_object_of_someone_else_is_written_only_if_it_is_taken_over() {
        let decide = |live: &Object, overwrite| write(&owner("app"), live, overwrite);
        let others = managed("ConfigMap", "a", "other");
        assert_eq!(
            decide(&others, Overwrite::Unmarked),
            WriteDecision::Refuse(Some(owner("other")))
        );
        assert_eq!(decide(&others, Overwrite::Any), WriteDecision::Write);
        assert_eq!(decide(&others, Overwrite::None), WriteDecision::UseAsItIs);
        assert_eq!(
            decide(&managed("Namespace", "a", "other"), Overwrite::Any),
            WriteDecision::UseAsItIs
        );

        let unlabelled = Object::new("v1", "ConfigMap", json!({"name": "a"}));
        assert_eq!(decide(&unlabelled, Overwrite::Own), WriteDecision::Refuse(None));
        assert_eq!(decide(&unlabelled, Overwrite::Unmarked), WriteDecision::Write);
    }

    #[test]
    fn helms_keep_yields_to_a_hooks_delete_policy_that_is_due() {
        let decide = |annotations: &[(&str, &str)]| {
            let mut hook = managed("Secret", "token", "a");
            hook.set_annotation("helm.sh/hook", "pre-install");
            hook.set_annotation("helm.sh/resource-policy", " Keep");
            annotations.iter().for_each(|(key, value)| hook.set_annotation(key, value));
            removal(&owner("a"), &hook, RemovalAction::Delete)
        };
        let policy = |policy| ("helm.sh/hook-delete-policy", policy);
        let (spent, ours) = (policy("hook-succeeded"), ("stanchion.dev/resource-policy", "keep"));
        assert_eq!(decide(&[spent]), RemovalDecision::Delete { with_volumes: false });
        assert_eq!(decide(&[policy("hook-failed")]), RemovalDecision::Release);
        assert_eq!(decide(&[spent, ours]), RemovalDecision::Release);
    }

    #[test]
    fn a_hook_that_helm_left_is_replaced_and_another_components_is_not() {
        let decide = |mut live: Object| {
            live.set_annotation("helm.sh/hook", "post-install,pre-delete");
            write(&owner("a"), &live, Overwrite::Own)
        };
        assert_eq!(
            decide(Object::new("v1", "Secret", json!({"name": "token"}))),
            WriteDecision::Write
        );
        assert_eq!(
            decide(managed("Secret", "token", "b")),
            WriteDecision::Refuse(Some(owner("b")))
        );
    }
}
