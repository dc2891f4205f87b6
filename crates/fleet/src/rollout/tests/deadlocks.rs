use super::*;

fn waiting_status(message: &str, blocked_by: Option<&str>) -> Value {
    json!([{
        "name": "app", "version": "1.0.0", "targetVersion": "2.0.0", "phase": "Pending",
        "reason": "DependencyNotReady", "message": message, "blockedBy": blocked_by,
    }])
}

/// The canary `a` waits for the hub. The hub's message always names `set-b`.
fn with_hub_blocked_by(blocked_by: Option<&str>) -> TestSet {
    let mut set = TestSet::installed();
    set.spec["template"]["components"][0] = json!({"name": "app", "version": "2.0.0", "only": "CustomResourceDefinitions", "dependsOn": ["hub/app"]});
    assert_eq!(set.step(), "a");
    set.report('a', Reason::DependencyNotReady);
    set.member('a')["status"]["components"] = waiting_status("waiting for hub/app", None);
    assert_eq!(Vec::from_iter(awaited_installations(&set.members)), ["hub"]);

    let components = waiting_status("waiting for Installation set-b", blocked_by);
    let hub = Object::new(API_VERSION, "Installation", json!({"name": "hub"}));
    set.dependencies =
        vec![hub.with("status", json!({"observedGeneration": 1, "components": components}))];
    assert_eq!(set.step(), "");
    set
}

#[test]
fn a_deadlock_names_the_cluster_in_blocked_by_whatever_the_message_says() {
    let set = with_hub_blocked_by(Some("set-d"));
    assert_eq!(set.reason(), Reason::DependencyCycle);
    let message = &set.status.conditions[0].message;
    let start = "a waits for hub/app to run 2.0.0. That component waits for d to store";
    assert!(message.starts_with(start), "{message}");
}

#[test]
fn there_is_no_deadlock_unless_blocked_by_names_a_cluster_that_has_not_started() {
    for blocked_by in [None, Some("set-a"), Some("not-a-member")] {
        let reason = with_hub_blocked_by(blocked_by).reason();
        assert_eq!(reason, Reason::DependencyNotReady, "{blocked_by:?}");
    }
}
