//! Outside the operator's namespace, an Installation has only its ServiceAccount's rights.

use stanchion_e2e::*;

fn install_as<'t>(t: &'t Test, account: Option<&str>, component: Value) -> Installation<'t> {
    let component = component.with(json!({"namespace": "$TENANT"}));
    t.install_in(
        "$TENANT",
        "apps",
        json!({"serviceAccountName": account, "components": [component]}),
    )
}

#[test]
#[ignore = "needs a cluster"]
fn install_migration_repair_and_uninstall_are_all_impersonated() {
    let t = Test::new();
    t.tenant();
    t.kubectl("-n $TENANT create secret generic variables --from-literal=COLOUR=blue");
    t.kubectl("-n $TENANT create configmap legacy");
    t.source_in("$TENANT", "app", "1.0.0", &config_map("settings", "${COLOUR}"));
    let target = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "legacy"});
    let bundle = json!({"spec": {
        "source": {"configMapRef": {"name": "app-{version}"}},
        "migrations": [{"name": "tidy", "version": "2.0.0", "steps": [{"delete": {"target": target}}]}],
    }});
    let bundle = manifest("stanchion.dev/v1alpha1", "Bundle", "app", bundle);
    t.try_kubectl("-n $TENANT create -f -", &bundle).unwrap();
    let audit = t.audit();

    let variables = json!({"variablesFrom": [{"secretRef": {"name": "variables"}}]});
    let apps = install_as(&t, Some("deployer"), bundled("app", "1.0.0").with(variables));
    apps.await_ready();
    let settings = t.object_in("$TENANT", "ConfigMap", "settings");
    settings.delete();
    settings.await_field("/data/value", "blue");
    apps.upgrade("app", "2.0.0", &config_map("settings", "green"));
    apps.delete();
    apps.await_gone();

    let (tenant, deployer) =
        (t.expand("$TENANT"), t.expand("system:serviceaccount:$TENANT:deployer"));
    let requests = audit.requests().only(|request| {
        request.namespace == tenant
            && ["configmaps", "secrets"].contains(&request.resource.as_str())
            && !["list", "watch"].contains(&request.verb.as_str())
    });
    requests.assert_order(&[
        "get secrets variables",
        "delete configmaps legacy",
        "delete configmaps settings",
    ]);
    requests.only(|request| request.impersonated != deployer).assert_none();
    assert_eq!(t.list("$TENANT", "Secret").len(), 1, "its record is not the tenant's to edit");
}

#[test]
#[ignore = "needs a cluster"]
fn a_tenant_cannot_install_what_its_account_may_not() {
    let t = Test::new();
    t.tenant();
    let role = manifest("rbac.authorization.k8s.io/v1", "ClusterRole", "$ID-wide", json!({}));
    t.source_in("$TENANT", "app", "1.0.0", &(config_map("settings", "blue") + &role));
    let apps = install_as(&t, Some("deployer"), inline("app", "1.0.0"));

    assert_contains(&apps.await_reason("app", "Forbidden"), &["deployer", &t.expand("$ID-wide")]);
    assert!(!t.object("ClusterRole", "$ID-wide").exists());
    assert!(!t.object_in("$TENANT", "ConfigMap", "settings").exists());
}

#[test]
#[ignore = "needs a cluster"]
fn without_a_named_account_a_tenant_is_the_powerless_default() {
    let t = Test::new();
    t.tenant();
    t.source_in("$TENANT", "app", "1.0.0", &config_map("settings", "blue"));
    let apps = install_as(&t, None, inline("app", "1.0.0"));

    assert_contains(&apps.await_reason("app", "Forbidden"), &["default"]);
    assert!(!t.object_in("$TENANT", "ConfigMap", "settings").exists());
}

#[test]
#[ignore = "needs a cluster"]
fn a_tenants_chart_looks_up_only_what_the_tenant_may_read() {
    let t = Test::new();
    t.tenant();
    t.kubectl("-n $TENANT create configmap note --from-literal=value=own");
    t.kubectl("-n $SYSTEM create configmap note --from-literal=value=foreign");
    let template = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: copy}
data:
  value: {{ (lookup "v1" "ConfigMap" .Values.from "note").data.value }}
"#;
    let digest = t.chart("app", "1.0.0", &[("templates/copy.yaml", template)]);
    let reading = |namespace: &str| {
        let fields = json!({"namespace": "$TENANT", "values": {"from": namespace}});
        charted("app", "1.0.0", &digest).with(fields)
    };
    let apps = install_as(&t, Some("deployer"), reading("$TENANT"));
    apps.await_ready();
    let copy = t.object_in("$TENANT", "ConfigMap", "copy");
    assert_eq!(copy.field("/data/value"), "own");

    apps.set([reading("$SYSTEM")]);
    apps.await_message("app", "forbidden");
    assert_eq!(copy.field("/data/value"), "own");
}

#[test]
#[ignore = "needs a cluster"]
fn repair_ends_with_the_tenants_rights() {
    let t = Test::new();
    t.tenant();
    t.source_in("$TENANT", "app", "1.0.0", &config_map("settings", "blue"));
    let apps = install_as(&t, Some("deployer"), inline("app", "1.0.0"));
    apps.await_ready();

    t.kubectl("-n $TENANT delete rolebinding deployer");
    let may = "-n $TENANT auth can-i patch configmaps --as=system:serviceaccount:$TENANT:deployer";
    eventually("the right is gone", || t.try_kubectl(may, "").is_err());
    let settings = t.object_in("$TENANT", "ConfigMap", "settings");
    settings.edit(json!({"data": {"value": "red"}}));
    apps.await_reason("app", "Forbidden");
    assert_eq!(settings.field("/data/value"), "red");
}
