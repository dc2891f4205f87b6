//! A VirtualCluster gives a tenant no more than its ServiceAccount has.

use super::*;

/// Creates `$TENANT`, with the account `narrow`: the rights that docs/virtual-clusters.md lists, and
/// those for the chart's Secret and Service.
fn narrow_tenant(t: &Test) {
    t.tenant();
    t.kubectl("-n $TENANT create serviceaccount narrow");
    for (role, verbs, resources) in [
        ("parts", "get,create,patch,delete", "installations.stanchion.dev"),
        ("kubeconfig", "get,create,update,delete", "secrets"),
        ("claims", "list,update,delete", "persistentvolumeclaims"),
        ("chart", "get,create,patch,delete", "secrets,services"),
    ] {
        t.kubectl(&format!("-n $TENANT create role {role} --verb={verbs} --resource={resources}"));
        let subject = "--serviceaccount=$TENANT:narrow";
        t.kubectl(&format!("-n $TENANT create rolebinding {role} --role={role} {subject}"));
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_tenants_cluster_is_read_and_written_as_its_account_and_its_kubeconfig_is_vetted() {
    let t = Test::new();
    narrow_tenant(&t);
    shelve(&t, &["0.1.0"]);
    let (audit, working) = (t.audit(), borrowing_the_hub(&lab::admin_token()));
    let dev =
        declare(&t, "$TENANT", "dev", json!({"serviceAccountName": "narrow", "values": working}));
    await_reason(&dev, "Ready");
    let published = t.object_in("$TENANT", "Secret", "dev-kubeconfig");
    let (before, hub) = (published.field("/data"), lab::api_server());

    let plain = kubeconfig(&hub, json!({})).replace(&format!("https://{hub}"), &t.expand("$FILES"));
    for (exported, words) in [
        (kubeconfig(&hub, json!({"exec": {"command": "true"}})), "`exec` is not allowed"),
        (kubeconfig(&hub, json!({"tokenFile": "token"})), "`tokenFile` is not allowed"),
        (kubeconfig(&format!("admin:hush@{hub}"), json!({})), "a plain URL"),
        (plain, "not an https:// URL"),
        // With no credentials of its own, it does not get the operator's.
        (kubeconfig(&hub, json!({})), "system:anonymous"),
    ] {
        dev.edit(json!({"spec": {"values": borrowing(&exported)}}));
        let said = dev.await_that(&format!("says {words}"), |dev| {
            dev["status"]["conditions"][0]["message"].to_string().contains(words)
        });
        assert!(!said["status"].to_string().contains("hush"));
    }
    assert_eq!(published.field("/data"), before);
    dev.delete();
    dev.await_gone();

    let own = audit.requests().only(|request| {
        request.namespace.ends_with("-tenant")
            && request.impersonated.is_empty()
            && !["list", "watch"].contains(&request.verb.as_str())
    });
    let allowed = |request: &Request| match request.resource.as_str() {
        "installations" | "virtualclusters" => request.verb == "patch",
        "bundles" | "namespaces" => request.verb == "get",
        other => other.ends_with("/status") || other == "events",
    };
    own.only(|request| !allowed(request)).assert_none();
}

#[test]
#[ignore = "needs a cluster"]
fn a_tenant_gets_nothing_of_a_cluster_in_another_namespace() {
    let t = Test::new();
    t.tenant();
    shelve(&t, &["0.1.0"]);
    let theirs = json!({"namespace": "$APP", "values": borrowing_the_hub(&lab::admin_token())});
    await_reason(&declare(&t, "$SYSTEM", "dev", theirs), "Ready");
    let copied = copied_claim(&t, "$APP", "dev");
    let (audit, before) = (t.audit_from_rest(), copied.get());

    let namesake = json!({
        "serviceAccountName": "deployer", "namespace": "$APP", "deletionPolicy": "Purge",
        "values": borrowing_the_hub("none"),
    });
    let namesake = declare(&t, "$TENANT", "dev", namesake);
    assert_contains(&await_reason(&namesake, "Forbidden"), &[":deployer"]);
    assert!(!t.object_in("$TENANT", "Secret", "dev-kubeconfig").exists());
    namesake.delete();
    namesake.await_gone();

    let child = json!({"serviceAccountName": "deployer", "parent": "dev"});
    await_reason(&declare(&t, "$TENANT", "child", child), "DependencyNotFound");
    audit.writes().only(|write| write.namespace.ends_with("-app")).assert_none();
    assert_eq!(copied.get(), before);
}

#[test]
#[ignore = "needs a cluster"]
fn a_cluster_whose_account_has_no_rights_can_be_deleted_and_so_can_a_tenants_namespace() {
    let t = Test::new();
    t.tenant();
    let powerless = declare(&t, "$TENANT", "powerless", json!({}));
    await_reason(&powerless, "Forbidden");
    powerless.delete();
    powerless.await_gone();

    let dev =
        declare(&t, "$TENANT", "dev", json!({"bundle": "none", "serviceAccountName": "deployer"}));
    await_reason(&dev, "BundleNotFound");
    t.kubectl("-n $TENANT delete rolebinding deployer");
    t.object("Namespace", "$TENANT").delete();
    dev.await_gone();
}
