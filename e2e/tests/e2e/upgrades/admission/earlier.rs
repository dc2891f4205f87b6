//! What a hook, a migration or the chart's own operator does first is not held against the rest.

use super::*;

#[test]
#[ignore = "needs a cluster, helm"]
fn a_hook_whose_kind_is_registered_at_run_time_is_awaited() {
    let t = Test::new();
    let hook = |kind, event| as_hook(&manifest("$GROUP/v1", kind, "first", json!({})), event);
    let invalid = manifest("v1", "Service", "odd", json!({"spec": {"ports": [{"port": 70000}]}}));
    let platform = t.install([]);
    for (version, hook, words) in [
        ("0.1.0", hook("Local", "pre-install"), ["Local", "serve"]),
        ("0.2.0", as_hook(&invalid, "post-install"), ["odd", "spec.ports[0].port"]),
    ] {
        platform.set([app_chart(&t, version, &(config_map("app", version) + &hook))]);
        assert_contains(&platform.await_reason("app", "PreflightFailed"), &words);
        assert_eq!(t.value("app"), Value::Null);
    }

    let events = "post-install,post-upgrade";
    let hooks = hook("Global", events) + &hook("Local", events);
    let unchecked = approve(&platform, app_chart(&t, "1.0.0", &(config_map("app", "1") + &hooks)));
    assert_contains(&unchecked, &["Global", "Local", "when the hook is due"]);
    platform.await_message("app", "does not serve");
    assert_eq!(t.value("app"), "1");
    t.apply(
        &(crd("Local", json!({})) + &crd("Global", json!({})).replace("Namespaced", "Cluster")),
    );
    platform.await_version("app", "1.0.0");

    let second = app_chart(&t, "2.0.0", &(config_map("app", "2") + &hooks));
    platform.set_spec(json!({"approval": "Automatic", "components": [second]}));
    platform.await_version("app", "2.0.0");
    assert!(t.object("Local.$GROUP", "first").exists());
    assert!(t.object("Global.$GROUP", "first").exists());
}

#[test]
#[ignore = "needs a cluster, helm"]
fn what_a_hook_creates_or_a_migration_changes_first_counts() {
    let t = Test::new();
    let user = pod("user", json!({"priorityClassName": "$ID"}));
    let secret = manifest("v1", "Secret", "key", json!({}));
    let class = as_hook(&priority_class("$ID"), "pre-upgrade");
    let (old, new) = (config_map("app", "1"), config_map("app", "2") + &class + &user + &secret);
    let release = |version, template: &str| json!({"version": version, "digest": t.chart("app", version, &[("templates/a.yaml", template)])});
    let target = json!({"apiVersion": "v1", "kind": "ResourceQuota", "name": "quota"});
    let steps = json!([{"patch": {"target": target, "merge": {"spec": {"hard": {"secrets": 1}}}}}]);
    t.bundle(
        "app",
        json!({
            "source": {"helm": {"repository": "$FILES/charts", "chart": "app"}},
            "releases": [release("1.0.0", &old), release("2.0.0", &new)],
            "migrations": [{"name": "raise", "version": "2.0.0", "steps": steps}],
        }),
    );
    let platform = t.install([bundled("app", "1.0.0")]);
    platform.await_ready();
    t.try_kubectl("-n $APP create -f -", &quota(json!({"secrets": 0}))).unwrap();
    await_refused(&t, &[&secret]);

    let unchecked = approve(&platform, bundled("app", "2.0.0").with(no_wait()));
    assert_contains(&unchecked, &["PriorityClass", "key: checked once the migrations"]);
    platform.await_version("app", "2.0.0");
    assert!(t.object("Pod", "user").exists() && t.object("Secret", "key").exists());
}

#[test]
#[ignore = "needs a cluster"]
fn a_tenants_binding_waits_for_the_role_that_comes_with_it() {
    let t = Test::new();
    t.create_namespace("$TENANT");
    t.kubectl("-n $TENANT create serviceaccount deployer");
    t.kubectl(
        "-n $TENANT create role deployer --verb=get,list,watch,create,patch,delete \
         --resource=roles,rolebindings,configmaps",
    );
    t.kubectl(
        "-n $TENANT create rolebinding deployer --role=deployer --serviceaccount=$TENANT:deployer",
    );
    let rbac = "rbac.authorization.k8s.io/v1";
    let rules = json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]}]);
    let role = manifest(rbac, "Role", "reader", json!({"rules": rules}));
    let binding = |role| {
        manifest(rbac, "RoleBinding", "reader", json!({"roleRef": {"kind": "Role", "name": role}}))
    };
    t.source_in("$TENANT", "app", "1.0.0", &(role.clone() + &binding("typo")));
    t.source_in("$TENANT", "app", "2.0.0", &(role + &binding("reader")));
    let component = inline("app", "1.0.0").with(json!({"namespace": "$TENANT"}));
    let spec = json!({"serviceAccountName": "deployer", "components": [component]});
    let tenant = t.install_in("$TENANT", "apps", spec);
    assert_contains(&tenant.await_reason("app", "PreflightFailed"), &["typo"]);

    tenant.ask_for("app", "2.0.0");
    tenant.await_version("app", "2.0.0");
}
