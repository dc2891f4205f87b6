//! `plan` for what is more than a plain Installation on the hub.

use super::*;

/// Checks what `plan` says of an Installation, and that its hash lets the operator do it all.
#[track_caller]
fn plan_and_approve(t: &Test, namespace: &str, spec: Value, told: &[&str]) {
    let spec = spec.with(json!({"approval": "Manual"}));
    t.write("next.yaml", &installation(spec.clone()));
    let command = format!("plan -f next.yaml -n {namespace}");
    let text = online(t, &command).exits(2);
    told.iter().for_each(|part| assert_contains(&text, &[&t.expand(part)]));
    let hash = text.lines().find_map(|line| line.strip_prefix("Hash: ")).expect("a hash");

    let platform = t.install_in(namespace, "platform", spec);
    platform.await_field("/status/conditions/0/reason", "AwaitingApproval");
    assert_eq!(platform.field("/status/plan/hash"), hash);
    platform.edit(json!({"metadata": {"annotations": {"stanchion.dev/approved-plan": hash}}}));
    platform.await_ready();
    assert_contains(&online(t, &command).exits(0), &["No changes."]);
}

#[test]
#[ignore = "needs a cluster"]
fn plan_compares_an_adoption_with_what_helm_installed() {
    let t = Test::new();
    let chart = |version: &str, extra: &str| {
        let manifests = config_map("app", version) + &config_map(extra, "");
        charted("app", version, &t.chart("app", version, &[("templates/a.yaml", &manifests)]))
    };
    chart("1.0.0", "old");
    t.helm("install app $FILES/charts/app-1.0.0.tgz");
    let next = chart("1.1.0", "new");
    t.write("next.yaml", &installation(json!({"components": [next]})));
    assert_contains(&online(&t, "plan -f next.yaml").refusal(), &["OwnershipConflict", "adopt"]);

    let told = [
        "Upgrade app 1.0.0 -> 1.1.0",
        "~ ConfigMap $APP/app (adopted)",
        r#"data.value: "1.0.0" -> "1.1.0""#,
        "+ ConfigMap $APP/new",
        "migration retire-helm-release",
        "Plan: 1 step, 1 to create, 1 to adopt.",
    ];
    plan_and_approve(
        &t,
        "$SYSTEM",
        json!({"components": [next.with(json!({"adopt": true}))]}),
        &told,
    );
    assert!(t.object("ConfigMap", "old").exists(), "only what Stanchion applied is pruned");
}

#[test]
#[ignore = "needs a cluster"]
fn plan_has_a_tenants_rights() {
    let t = Test::new();
    t.tenant();
    let digest = t.chart("app", "1.0.0", &[("templates/a.yaml", &config_map("app", "blue"))]);
    let spec = |namespace: &str| {
        let component = charted("app", "1.0.0", &digest).with(json!({"namespace": namespace}));
        json!({"serviceAccountName": "deployer", "components": [component]})
    };
    t.write("next.yaml", &installation(spec("$APP")));
    let refusal = online(&t, "plan -f next.yaml -n $TENANT").refusal();
    assert_contains(&refusal, &["Forbidden", "-tenant:deployer"]);
    plan_and_approve(&t, "$TENANT", spec("$TENANT"), &["+ ConfigMap $TENANT/app"]);
}

#[test]
#[ignore = "needs a cluster"]
fn plan_looks_at_the_spoke() {
    let (t, spokes) = (Test::new(), Spoke::shared());
    t.apply(&secret("edge", "value", &spokes[0].kubeconfig()));
    // On the hub, this would be in the way.
    t.kubectl("-n $APP create configmap app");
    let spec = |version: &str| {
        let digest = t.chart("app", version, &[("templates/a.yaml", &config_map("app", version))]);
        let target = json!({"kubeconfigSecretRef": {"name": "edge"}});
        json!({"target": target, "components": [charted("app", version, &digest)]})
    };
    plan_and_approve(&t, "$SYSTEM", spec("1.0.0"), &["+ ConfigMap $APP/app"]);
    plan_and_approve(&t, "$SYSTEM", spec("1.1.0"), &[r#"data.value: "1.0.0" -> "1.1.0""#]);
    assert_eq!(spokes[0].value(&t, "app"), "1.1.0");
}

#[test]
#[ignore = "needs a cluster"]
fn plan_shows_a_charts_crds_and_says_that_it_is_rendered_again() {
    let t = Test::new();
    let files = [("crds/widget.yaml", &*widget_crd()), ("templates/a.yaml", &*widget("first", 1))];
    let component = charted("app", "1.0.0", &t.chart("app", "1.0.0", &files)).with(no_wait());
    let told = [
        "the chart's CRDs go in first, and it is rendered again",
        "+ CustomResourceDefinition widgets.$GROUP",
        "+ Widget.$GROUP $APP/first",
        "Plan: 1 step, 2 to create.",
    ];
    plan_and_approve(&t, "$SYSTEM", json!({"components": [component]}), &told);
    assert!(t.widget("first").exists());
}

#[test]
#[ignore = "needs a cluster"]
fn a_changed_set_or_virtual_cluster_is_a_warning_and_a_change() {
    let t = Test::new();
    let set: fn(&str) -> Value = |version| {
        let template = json!({"components": [bundled("app", version)]});
        json!({"clusterSelector": {"matchLabels": {"fleet": "edge"}}, "template": template})
    };
    let cluster: fn(&str) -> Value = |version| json!({"version": version, "suspend": true});
    for (kind, spec) in [("InstallationSet", set), ("VirtualCluster", cluster)] {
        let plan = |version| {
            t.write("next.yaml", &resource(kind, "edge", spec(version)));
            online(&t, "plan -f next.yaml")
        };
        let assert_changes = |ran: Ran| {
            assert_contains(&ran.err, &["warning", kind, "edge changes, but is not planned"]);
            assert_eq!(ran.exits(2), "");
        };
        assert_changes(plan("1.0.0"));
        t.apply(&resource(kind, "edge", spec("1.0.0")));
        assert_contains(&plan("1.0.0").exits(0), &["No set or virtual cluster changes."]);
        assert_changes(plan("1.1.0"));
    }
}
