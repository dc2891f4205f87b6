//! What `plan` says of a removal or a rename is what the operator then does.

use super::*;

#[test]
#[ignore = "needs a cluster"]
fn a_purge_beside_a_tenant_is_planned_as_it_happens() {
    let t = Test::new();
    t.tenant();
    t.source_in("$TENANT", "theirs", "1.0.0", &config_map("theirs", ""));
    let theirs = inline("theirs", "1.0.0").with(json!({"namespace": "$TENANT"}));
    let spec = json!({"serviceAccountName": "deployer", "components": [theirs]});
    t.install_in("$TENANT", "theirs", spec).await_ready();
    let purging = |components: Value| json!({"deletionPolicy": "Purge", "components": components});
    let place = |name: &str, namespace: &str| {
        t.source(name, "1.0.0", &config_map(name, ""));
        inline(name, "1.0.0").with(json!({"namespace": namespace}))
    };
    let both = json!([place("alone", "$ID-own"), place("guest", "$TENANT")]);
    let platform = t.install_in("$SYSTEM", "platform", purging(both));
    platform.await_ready();

    t.write("empty.yaml", &installation(purging(json!([]))));
    let plan = online(&t, "plan -n $SYSTEM -f empty.yaml").exits(2);
    assert_contains(&plan, &["- ConfigMap", &t.expand("- Namespace $ID-own")]);
    assert!(!plan.contains(&t.expand("- Namespace $TENANT")), "{plan}");
    platform.set([]);
    t.object("Namespace", "$ID-own").await_gone();
}

#[test]
#[ignore = "needs a cluster"]
fn a_purge_goes_on_once_another_namespaces_installation_can_be_read() {
    let t = Test::new();
    t.tenant();
    let platform = t.install_app(&config_map("app", ""), json!({}));
    // With its finalizer refused, the operator does not get as far as reading it.
    let rule = json!({"apiGroups": ["stanchion.dev"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["installations"]});
    let within = json!({"matchLabels": {"kubernetes.io/metadata.name": "$TENANT"}});
    let policy = json!({
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": within},
        "validations": [{"expression": "has(object.metadata.annotations) && 'stanchion.dev/retry' in object.metadata.annotations"}],
    });
    let admission = |kind, spec| {
        manifest("admissionregistration.k8s.io/v1", kind, "$ID", json!({"spec": spec}))
    };
    t.apply(&admission("ValidatingAdmissionPolicy", policy));
    let binding = json!({"policyName": "$ID", "validationActions": ["Deny"]});
    t.apply(&admission("ValidatingAdmissionPolicyBinding", binding));
    t.operator.kill();
    let theirs = t.install_in("$TENANT", "theirs", json!({"components": []}));
    eventually("the policy is in force", || {
        t.try_kubectl("-n $TENANT label --dry-run=server stinst theirs a=b", "").is_err()
    });
    t.operator.start();
    theirs.await_condition("Stalled");

    platform.set_spec(json!({"deletionPolicy": "Purge", "components": []}));
    assert_contains(&platform.await_reason("app", "DeletionBlocked"), &["theirs"]);
    t.kubectl("-n $TENANT annotate stinst theirs stanchion.dev/retry=1");
    t.object("ConfigMap", "app").await_gone();
}

#[test]
#[ignore = "needs a cluster"]
fn a_rename_is_planned_as_an_upgrade_with_the_hash_that_the_operator_asks_for() {
    let t = Test::new();
    t.source("app", "1.0.0", &(config_map("app", "1") + &config_map("dropped", "")));
    t.source("app", "2.0.0", &config_map("app", "2"));
    t.bundle("app", json!({}));
    let platform = t.install([bundled("app", "1.0.0")]);
    platform.await_ready();

    let renamed = bundled("renamed", "2.0.0").with(json!({"bundle": "app"}));
    let spec = json!({"approval": "Manual", "components": [renamed]});
    t.write("renamed.yaml", &installation(spec.clone()));
    let plan = online(&t, "plan -n $SYSTEM -f renamed.yaml").exits(2);
    assert_contains(&plan, &["Upgrade renamed 1.0.0 -> 2.0.0", "1 step, 1 to change, 1 to delete"]);
    assert_contains(&plan, &["it is app renamed"]);
    let moved =
        resource("Installation", "other", spec.clone()) + &installation(json!({"components": []}));
    t.write("moved.yaml", &moved);
    let move_plan = online(&t, "plan -n $SYSTEM -f moved.yaml").exits(2);
    assert_contains(&move_plan, &["apply other before platform"]);

    platform.set_spec(spec);
    platform.await_component("renamed", "awaiting approval at 1.0.0", |renamed| {
        renamed["version"] == "1.0.0" && renamed["reason"] == "AwaitingApproval"
    });
    assert_contains(&plan, &[platform.field("/status/plan/hash").as_str().unwrap()]);
}

#[test]
#[ignore = "needs a cluster"]
fn an_object_that_was_annotated_by_hand_to_be_kept_is_not_planned_as_a_deletion() {
    let t = Test::new();
    t.source("app", "1.0.0", &(config_map("app", "1") + &config_map("dropped", "")));
    t.source("app", "2.0.0", &config_map("app", "1"));
    t.install([inline("app", "1.0.0")]).await_ready();
    t.write("next.yaml", &installation(json!({"components": [inline("app", "2.0.0")]})));
    let plan = || online(&t, "plan -n $SYSTEM -f next.yaml").exits(2);
    assert_contains(&plan(), &["1 to delete"]);

    let keep = json!({"metadata": {"annotations": {"stanchion.dev/resource-policy": "keep"}}});
    t.object("ConfigMap", "dropped").edit(keep);
    let plan = plan();
    assert_contains(&plan, &["let go, not deleted"]);
    assert!(!plan.contains("to delete"), "{plan}");
}

#[test]
#[ignore = "needs a cluster"]
fn a_purge_is_not_planned_to_delete_a_namespace_that_was_there_before() {
    let t = Test::new();
    t.kubectl("create namespace $ID-before");
    t.source("app", "1.0.0", &config_map("app", ""));
    let purging = |components: Value| json!({"deletionPolicy": "Purge", "components": components});
    let app = inline("app", "1.0.0").with(json!({"namespace": "$ID-before"}));
    t.install_in("$SYSTEM", "platform", purging(json!([app]))).await_ready();

    t.write("empty.yaml", &installation(purging(json!([]))));
    let plan = online(&t, "plan -n $SYSTEM -f empty.yaml").exits(2);
    assert_contains(&plan, &["- ConfigMap", "1 to delete"]);
    assert!(!plan.contains("- Namespace"), "{plan}");
}

#[test]
#[ignore = "needs a cluster"]
fn uninstalls_are_planned_with_dependents_first() {
    let t = Test::new();
    for name in ["base", "top"] {
        t.source(name, "1.0.0", &config_map(name, ""));
    }
    t.install([inline("base", "1.0.0"), inline("top", "1.0.0").with(after("base"))]).await_ready();
    t.write("empty.yaml", &installation(json!({"components": []})));
    let plan = online(&t, "plan -n $SYSTEM -f empty.yaml").exits(2);
    assert_contains(&plan, &["1. Uninstall top", "2. Uninstall base"]);
}

#[test]
#[ignore = "needs a cluster"]
fn the_keys_that_an_adoption_removes_are_planned_without_their_values() {
    let t = Test::new();
    t.kubectl(
        "-n $APP create secret generic login --from-literal=a=1 --from-literal=extra=precious",
    );
    t.source("app", "1.0.0", &secret("login", "a", "1"));
    let app = inline("app", "1.0.0").with(json!({"adopt": true}));
    t.write("adopt.yaml", &installation(json!({"components": [app]})));

    let plan = online(&t, "plan -n $SYSTEM -f adopt.yaml").exits(2);
    assert_contains(&plan, &["(adopted)", "extra", "removed"]);
    assert!(!plan.contains("precious") && !plan.contains("cHJlY2lvdXM"), "{plan}");
}
