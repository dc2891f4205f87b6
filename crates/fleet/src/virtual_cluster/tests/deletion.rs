//! What is deleted, in which order, and what is kept.

use super::*;

/// The three levels with these policies. Those named in `going` are being deleted.
fn nest(policies: [&str; 3], going: &[&str]) -> VirtualClusterTree {
    let levels = three_levels().into_iter().zip(policies).map(|(mut level, policy)| {
        level.json_mut()["spec"]["deletionPolicy"] = policy.into();
        if going.contains(&level.name()) { deleted(level) } else { level }
    });
    VirtualClusterTree::new(levels, false)
}

/// The actions and the status message of a running cluster that is being deleted.
fn step(tree: &VirtualClusterTree, name: &str) -> (String, String) {
    let me = tree.get(name).unwrap();
    let status = plan(me, &running(me), Timestamp::UNIX_EPOCH).status;
    (decide(me, &running(me)).1.join("; "), status.conditions[0].message.clone())
}

/// The actions for a deleted cluster on a spoke, with `change` applied to what was observed.
fn actions_on_deletion(
    mut spec: Value,
    change: impl FnOnce(&mut ObservedVirtualCluster),
) -> String {
    spec["target"] = json!({"kubeconfigSecretRef": {"name": "spoke"}});
    let tree = VirtualClusterTree::new([deleted(cluster("dev", spec))], true);
    let me = tree.get("dev").unwrap();
    let mut observed = running(me);
    change(&mut observed);
    decide(me, &observed).1.join("; ")
}

#[test]
fn a_parent_deletes_its_children_only_if_the_policies_agree_at_every_depth() {
    let world = |policies| step(&nest(policies, &["world"]), "world");
    for agreed in [
        ["Purge", "Purge", "Purge"],
        ["Delete", "Delete", "Delete"],
        ["Delete", "Delete", "Purge"],
        ["Orphan", "Orphan", "Orphan"],
    ] {
        assert_eq!(world(agreed).0, "delete continent", "{agreed:?}");
    }
    for (disputed, words) in [
        (["Purge", "Delete", "Delete"], "purging world would delete the volumes of continent"),
        (["Purge", "Orphan", "Orphan"], "purging world would delete the volumes of continent"),
        (["Purge", "Purge", "Delete"], "purging continent would delete the volumes of region"),
        (["Delete", "Purge", "Delete"], "purging continent would delete the volumes of region"),
        (["Delete", "Orphan", "Orphan"], "uninstalling world would stop continent"),
        (["Orphan", "Delete", "Delete"], "orphaning world does not uninstall continent"),
    ] {
        let (actions, message) = world(disputed);
        assert!(actions.is_empty() && message.contains(words), "{disputed:?}: {actions} {message}");
    }
}

#[test]
fn a_child_that_is_deleted_along_with_a_purged_ancestor_stays_to_guard_its_volumes() {
    let all = ["world", "continent", "region"];
    let tree = nest(["Purge", "Purge", "Delete"], &all);
    for name in all {
        let (actions, message) = step(&tree, name);
        assert!(actions.is_empty() && message.contains("the volumes of region"), "{message}");
    }
    let alone = nest(["Purge", "Purge", "Delete"], &["region"]);
    assert_eq!(step(&alone, "region").0, "delete region-components");
    let by_hand = nest(["Orphan", "Orphan", "Delete"], &["continent", "region"]);
    assert_eq!(step(&by_hand, "region").0, "delete region-components");
    assert!(step(&by_hand, "continent").1.starts_with("waiting for its children"));
}

#[test]
fn volumes_outlive_delete_and_go_with_purge_if_they_are_surely_its_own() {
    let claim = |metadata| Object::new("v1", "PersistentVolumeClaim", metadata);
    let claims = [
        claim(json!({"name": "store", "labels": {"app": "vcluster", "release": "dev"}})),
        claim(json!({"name": "copied", "ownerReferences": [{"kind": "Service", "name": "dev"}]})),
        claim(json!({"name": "other", "labels": {"app": "shop", "release": "dev"}})),
    ];
    let with = |policy: &str, has_control_plane: bool, has_secret: bool| {
        actions_on_deletion(json!({"deletionPolicy": policy}), |observed| {
            (observed.components, observed.claims) = (None, Ok(claims.to_vec()));
            observed.control_plane.take_if(|_| !has_control_plane);
            observed.secret.take_if(|_| !has_secret);
        })
    };
    let kept = "replace copied; respecify dev-control-plane: Delete; delete dev-control-plane";
    assert_eq!([with("Delete", true, true), with("Delete", true, false)], [kept; 2]);
    assert_eq!(with("Delete", false, true), "delete dev-kubeconfig; release");
    assert_eq!(
        with("Purge", true, true),
        "respecify dev-control-plane: Purge; delete dev-control-plane"
    );
    assert_eq!(with("Purge", false, true), "delete store; delete dev-kubeconfig; release");
    assert_eq!(with("Purge", false, false), "release");
    assert_eq!(with("Orphan", true, true), "delete dev-control-plane");
}

#[test]
fn a_control_plane_that_has_run_stays_while_its_claims_cannot_be_read() {
    let blind = |has_secret: bool, version: Value| {
        actions_on_deletion(json!({}), |observed| {
            (observed.components, observed.claims) =
                (None, Err(Reason::TargetUnreachable.transient("")));
            observed.secret.take_if(|_| !has_secret);
            observed.control_plane.as_mut().unwrap().json_mut()["status"]["components"] =
                json!([{"version": version}]);
        })
    };
    assert_eq!([blind(true, Value::Null), blind(false, json!("0.36.1"))], ["", ""]);
    assert!(blind(false, Value::Null).ends_with("delete dev-control-plane"));
}

#[test]
fn components_are_orphaned_only_after_the_grace_period() {
    let silent_for = |time| {
        actions_on_deletion(json!({}), |observed| {
            (observed.access, observed.unanswered_for) = (nothing_observed().access, time)
        })
    };
    assert_eq!(
        [None, Some(teardown::GRACE_PERIOD / 2)].map(silent_for),
        ["delete dev-components"; 2]
    );
    assert_eq!(
        silent_for(Some(teardown::GRACE_PERIOD)),
        "respecify dev-components: Orphan; delete dev-components"
    );
}

#[test]
fn resuming_a_component_or_correcting_the_account_reaches_a_deletion_under_way() {
    let spec =
        |suspend| json!({"components": [{"name": "app", "version": "1.0.0", "suspend": suspend}]});
    let with = |declared, pointer: &str, stale: Value| {
        actions_on_deletion(declared, |observed| {
            let live = observed.components.as_mut().unwrap().json_mut();
            let (parent, field) = pointer.rsplit_once('/').unwrap();
            live.pointer_mut(parent).unwrap()[field] = stale;
        })
    };
    let corrected = "respecify dev-components: Delete; delete dev-components";
    assert_eq!(
        with(spec(true), "/spec/components/0/suspend", json!(true)),
        "delete dev-components"
    );
    assert_eq!(with(spec(false), "/spec/components/0/suspend", json!(true)), corrected);
    assert_eq!(with(spec(false), "/spec/serviceAccountName", json!("typo")), corrected);
}

#[test]
fn a_part_that_was_deleted_by_hand_is_made_again_so_that_the_policy_is_carried_out() {
    assert_eq!(
        actions_on_deletion(json!({}), |observed| observed.secret = None),
        "create dev-kubeconfig; delete dev-components"
    );
    assert_eq!(
        actions_on_deletion(json!({}), |observed| observed.secret = Some(localhost_export())),
        "delete dev-components"
    );
    let going = |observed: &mut ObservedVirtualCluster| {
        (observed.components, observed.control_plane) =
            (None, observed.control_plane.take().map(deleted));
    };
    assert_eq!(actions_on_deletion(json!({}), going), "");
    let gone = |observed: &mut ObservedVirtualCluster| {
        (observed.components, observed.control_plane, observed.has_orphaned_record) =
            (None, None, true);
    };
    assert_eq!(actions_on_deletion(json!({}), gone), "create dev-control-plane");
}

#[test]
fn nothing_is_uninstalled_if_the_namespace_or_stanchion_is_deleted_or_the_cluster_is_suspended() {
    let amid = |deletion_scope| {
        actions_on_deletion(json!({}), |observed| observed.deletion_scope = deletion_scope)
    };
    assert_eq!(amid(DeletionScope::WithStanchion), "release");
    assert_eq!(amid(DeletionScope::WithNamespace), "respecify dev-components: Orphan; release");
    let overtaken = |observed: &mut ObservedVirtualCluster| {
        (observed.components, observed.deletion_scope) = (None, DeletionScope::WithNamespace);
        observed.control_plane.as_mut().unwrap().json_mut()["spec"]["deletionPolicy"] =
            "Delete".into();
    };
    assert_eq!(
        actions_on_deletion(json!({}), overtaken),
        "respecify dev-control-plane: Orphan; release"
    );
    assert_eq!(
        actions_on_deletion(json!({"suspend": true}), |_| {}),
        "respecify dev-control-plane: Orphan, suspended; respecify dev-components: Delete, suspended"
    );
}
