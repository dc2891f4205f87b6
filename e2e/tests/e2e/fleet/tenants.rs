//! InstallationSets outside the operator's namespace.

use super::*;

#[test]
#[ignore = "needs a cluster"]
fn a_tenants_set_has_only_the_rights_of_its_service_account() {
    let (t, spokes) = (Test::new(), Spoke::shared());
    t.tenant();
    register(&t, "$TENANT", "one", &spokes[0].kubeconfig(), ring("one"));
    register(&t, "$SYSTEM", "other", &spokes[1].kubeconfig(), ring("other"));
    t.source_in("$TENANT", "app", "1.0.0", &config_map("app", "1.0.0"));
    let audit = t.audit();
    let set =
        apply_set(&t, "$TENANT", json!({"template": {"components": [inline("app", "1.0.0")]}}));
    assert_contains(&await_ready_reason(&set, "Forbidden"), &["Secrets", "-tenant:default"]);

    let squatter = t.install_in("$TENANT", "edge-one", json!({"components": []}));
    set.edit(json!({"spec": {"template": {"serviceAccountName": "deployer"}}}));
    assert_contains(&await_ready_reason(&set, "OwnershipConflict"), &["edge-one"]);
    squatter.delete();
    await_ready_reason(&set, "Ready");
    assert_eq!(
        spokes.each_ref().map(|spoke| spoke.value(&t, "app")),
        [json!("1.0.0"), Value::Null]
    );
    let created = audit.writes().only(|w| w.verb == "create" && w.resource == "installations");
    let deployer = t.expand("system:serviceaccount:$TENANT:deployer");
    assert!(!created.is_empty() && created.iter().all(|write| write.impersonated == deployer));

    let member = t.installation("$TENANT", "edge-one");
    member.set_spec(json!({"approval": "Manual"}));
    member.await_field("/spec/approval", Value::Null);

    for (spec, complaint) in [
        (json!({"clusterSelector": {"matchLabels": null}}), "at least one label"),
        (json!({"rollout": {"waves": [{"maxConcurrent": 0}]}}), "maxConcurrent"),
    ] {
        let patch =
            format!("-n $TENANT patch stset edge --type=merge -p {}", json!({"spec": spec}));
        assert_contains(&t.try_kubectl(&patch, "").expect_err("a refusal"), &[complaint]);
    }

    t.object("Namespace", "$TENANT").delete();
    member.await_gone();
    set.await_gone();
    assert_eq!(spokes[0].value(&t, "app"), "1.0.0", "deleting the namespace orphans too");
}

#[test]
#[ignore = "needs a cluster"]
fn the_documented_rights_are_enough_for_a_set_and_without_them_it_tells_and_deletes_nothing() {
    let (t, spokes) = (Test::new(), Spoke::shared());
    t.tenant();
    register(&t, "$TENANT", "hidden", &spokes[0].kubeconfig(), ring("one"));
    t.source_in("$TENANT", "app", "1.0.0", &config_map("app", "1.0.0"));
    let spec = json!({"template": {"components": [inline("app", "1.0.0")]}});
    let set = apply_set(&t, "$TENANT", spec.clone());
    await_ready_reason(&set, "Forbidden");
    let told = format!("{} {:?}", set.get(), t.list("$TENANT", "Event"));
    assert!(!told.contains("hidden"), "{told}");
    set.delete();
    set.await_gone();

    for (role, rights) in [
        ("read", "--verb=get,list --resource=secrets,configmaps"),
        ("write", "--verb=get,list,create,patch,delete --resource=installations.stanchion.dev"),
    ] {
        t.kubectl(&format!("-n $TENANT create role {role} {rights}"));
        let account = "--serviceaccount=$TENANT:default";
        t.kubectl(&format!("-n $TENANT create rolebinding {role} --role={role} {account}"));
    }
    let set = apply_set(&t, "$TENANT", spec);
    await_ready_reason(&set, "Ready");
    spokes[0].await_value(&t, "app", "1.0.0");

    let (member, audit) = (t.installation("$TENANT", "edge-hidden"), t.audit());
    let rights = t.object_in("$TENANT", "Role.rbac.authorization.k8s.io", "write");
    let allow =
        |verbs| rights.edit(json!([{"op": "add", "path": "/rules/0/verbs", "value": verbs}]));
    allow(json!(["get"]));
    set.delete();
    assert_contains(&await_ready_reason(&set, "Forbidden"), &["resource-policy=keep"]);
    assert!(member.is_intact());
    allow(json!(["list", "patch", "delete"]));
    // Any change of a member spares the wait for the next try.
    annotate(&member, "example.com/news", "1");
    set.await_gone();
    let deleted = audit.writes().only(|w| w.verb == "delete" && w.resource == "installations");
    let account = t.expand("system:serviceaccount:$TENANT:default");
    assert!(!deleted.is_empty() && deleted.iter().all(|write| write.impersonated == account));
    assert_eq!((member.exists(), spokes[0].value(&t, "app")), (false, json!("1.0.0")));
}
