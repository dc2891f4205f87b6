//! Installations with a `target`.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

/// An administrator with a client certificate and an RSA key, as Cluster API makes them.
fn certified(t: &Test) -> Value {
    let [key, certificate] = ["client.key", "client.crt"].map(|name| t.write(name, ""));
    let request = "req -x509 -newkey rsa:2048 -nodes -subj /O=system:masters/CN=kubernetes-admin \
                   -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=clientAuth";
    let mut openssl = t.command("openssl", request);
    openssl.arg("-CA").arg(lab::authority()).arg("-CAkey").arg(lab::folder().join("ca.key"));
    lab::run(openssl.arg("-keyout").arg(&key).arg("-out").arg(&certificate), "").expect("a pair");
    let key = lab::run(t.command("openssl", "rsa -traditional -in").arg(key), "").expect("PKCS #1");
    json!({
        "client-certificate-data": BASE64_STANDARD.encode(fs::read(certificate).expect("a file")),
        "client-key-data": BASE64_STANDARD.encode(key),
    })
}

fn chart(t: &Test, version: &str) -> Value {
    let cluster = r#"{{ (lookup "v1" "Namespace" "" "kube-system").metadata.uid }}"#;
    let looked_up = format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: cluster}}\ndata: {{value: '{cluster}'}}"
    );
    let own = config_map("chart", version);
    let files = [("templates/a.yaml", &*looked_up), ("templates/b.yaml", &*own)];
    charted("chart", version, &t.chart("chart", version, &files))
}

#[test]
#[ignore = "needs a cluster"]
fn a_spoke_is_installed_repaired_and_uninstalled_while_its_kubeconfig_rotates() {
    let (t, spokes) = (Test::new(), Spoke::shared());
    let spoke = &spokes[0];
    let edge = install_on(&t, "edge", "edge", chart(&t, "1.0.0"));
    assert_contains(&await_ready_reason(&edge, "ReferenceNotFound"), &["Secret", "edge"]);
    let publish =
        |user| register(&t, "$SYSTEM", "edge", &kubeconfig(&spoke.address(), user), json!({}));
    publish(json!({"exec": {"command": "true"}}));
    assert_contains(&await_ready_reason(&edge, "InvalidSpec"), &["`exec` is not allowed"]);

    publish(certified(&t));
    edge.await_ready();
    let system = spoke.get(&t, "/api/v1/namespaces/kube-system");
    assert_eq!(spoke.value(&t, "cluster"), system["metadata"]["uid"], "Helm looks at the spoke");
    assert!(!t.object("ConfigMap", "chart").exists(), "nothing is installed on the hub");
    spoke.kubectl(&t, "-n $APP delete configmap chart", "");
    spoke.await_value(&t, "chart", "1.0.0");

    publish(json!({"token": "expired-token"}));
    assert_contains(&await_ready_reason(&edge, "TargetUnreachable"), &["Unauthorized"]);
    publish(json!({"token": lab::admin_token()}));
    edge.await_ready();
    spoke.kubectl(&t, "-n $APP delete configmap chart", "");
    spoke.await_value(&t, "chart", "1.0.0");
    assert_eq!(t.operator.renders().len(), 1, "a rotation renders nothing");

    edge.set([chart(&t, "1.1.0")]);
    edge.await_version("chart", "1.1.0");
    assert_eq!(spoke.value(&t, "chart"), "1.1.0");
    let reports = edge.all_reports();
    assert!(!reports.contains("expired-token") && !reports.contains(&lab::admin_token()));
    edge.delete();
    edge.await_gone();
    assert_eq!(spoke.value(&t, "chart"), Value::Null);
}

#[test]
#[ignore = "needs a cluster"]
fn a_new_token_does_not_retry_a_failed_hop() {
    let (t, spokes) = (Test::new(), Spoke::shared());
    let spoke = &spokes[0];
    let publish =
        |user| register(&t, "$SYSTEM", "edge", &kubeconfig(&spoke.address(), user), json!({}));
    publish(certified(&t));
    t.source("app", "1.0.0", &config_map("app", "1.0.0"));
    // Nothing on a spoke of the lab runs a Deployment.
    t.source(
        "app",
        "2.0.0",
        &(config_map("app", "2.0.0") + &deployment("app", json!({}), json!({}))),
    );
    let edge = install_on(&t, "edge", "edge", inline("app", "1.0.0"));
    edge.await_ready();
    edge.set([inline("app", "2.0.0").with(json!({"timeout": "2s"}))]);
    edge.await_reason("app", "RolledBack");

    publish(json!({"token": "expired-token"}));
    await_ready_reason(&edge, "TargetUnreachable");
    publish(json!({"token": lab::admin_token()}));
    await_ready_reason(&edge, "RolledBack");
    spoke.kubectl(&t, "-n $APP delete configmap app", "");
    spoke.await_value(&t, "app", "1.0.0");
    assert_eq!(count_events(&edge, "UpgradeStarted"), 1);
}

#[test]
#[ignore = "needs a cluster"]
fn a_silent_spoke_slows_nobody_and_orphan_releases_its_installation() {
    let (t, spoke) = (Test::new(), Spoke::start());
    register(&t, "$SYSTEM", "edge", &spoke.kubeconfig(), json!({}));
    t.source("app", "1.0.0", &config_map("app", "1.0.0"));
    let edge = install_on(&t, "edge", "edge", inline("app", "1.0.0"));
    edge.await_ready();

    // These two have been read, and come to render only once their spoke is silent. Helm would
    // wait for it, and only two charts render at a time.
    t.define_widgets();
    t.source("gate", "1.0.0", &widget("gate", 1));
    let gate = t.install_in("$SYSTEM", "gate", json!({"components": [inline("gate", "1.0.0")]}));
    let component = chart(&t, "1.0.0");
    let waiting = ["one", "two"].map(|name| {
        let fields = after("gate/gate").with(json!({"namespace": name}));
        install_on(&t, "edge", name, component.clone().with(fields))
    });
    waiting.iter().for_each(|each| drop(each.await_reason("chart", "DependencyNotReady")));
    spoke.freeze();
    t.widget("gate").report_ready();
    gate.await_ready();
    let platform = t.install([component]);
    eventually_within(20, "the hub's chart is installed", || platform.is("Ready"));
    assert_eq!(t.operator.renders().len(), 1, "Helm is not started for a silent spoke");

    edge.delete();
    let message = await_ready_reason(&edge, "TargetUnreachable");
    assert_contains(&message, &["no answer", "Secret edge", "deletionPolicy: Orphan"]);
    edge.set_spec(json!({"deletionPolicy": "Orphan"}));
    edge.await_gone();

    spoke.thaw();
    waiting.iter().for_each(Installation::await_ready);
    assert_eq!(spoke.value(&t, "app"), "1.0.0");
}

#[test]
#[ignore = "needs a cluster"]
fn a_recreated_spoke_is_installed_afresh_and_a_restored_one_carries_on() {
    let (t, mut spoke) = (Test::new(), Spoke::start());
    register(&t, "$SYSTEM", "edge", &spoke.kubeconfig(), json!({}));
    t.source("app", "1.0.0", &(config_map("app", "1.0.0") + &config_map("other", "kept")));
    t.source("app", "2.0.0", &(config_map("app", "2.0.0") + &config_map("other", "kept")));
    let journal = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "journal"});
    let steps = json!([{"patch": {"target": journal, "merge": {"data": {"value": "migrated"}}}}]);
    t.bundle("app", json!({"migrations": [{"name": "note", "version": "2.0.0", "steps": steps}]}));
    let edge = install_on(&t, "edge", "edge", bundled("app", "1.0.0"));
    edge.await_ready();
    let count = |reason: &str| count_events(&edge, reason);

    spoke.replace();
    edge.await_event("NewCluster", "app");
    spoke.await_value(&t, "app", "1.0.0");
    eventually("it is installed a second time", || count("InstallStarted") == 2);
    edge.await_ready();
    spoke.kubectl(&t, "-n $APP delete configmap app", "");
    spoke.await_value(&t, "app", "1.0.0");
    assert_eq!(count("Restored"), 0);

    let mut backup = spoke.get(&t, "/api/v1/namespaces/$APP/configmaps/other");
    backup["metadata"]["resourceVersion"].take();
    backup["metadata"]["uid"].take();
    t.operator.kill();
    spoke.replace();
    spoke.kubectl(&t, "create namespace $APP", "");
    spoke.kubectl(&t, "-n $APP create -f -", &backup.to_string());
    t.operator.start();
    edge.await_event("Restored", "app");
    spoke.await_value(&t, "app", "1.0.0");
    edge.await_ready();
    assert_eq!((count("InstallStarted"), count("NewCluster")), (2, 1));

    spoke.kubectl(&t, "-n $APP create configmap journal", "");
    edge.ask_for("app", "2.0.0");
    edge.await_version("app", "2.0.0");
    assert_eq!(spoke.value(&t, "journal"), "migrated");
}

#[test]
#[ignore = "needs a cluster"]
fn the_components_of_a_spoke_that_is_out_of_reach_are_unknown() {
    let (t, spokes) = (Test::new(), Spoke::shared());
    t.source("app", "1.0.0", &config_map("app", ""));
    register(&t, "$SYSTEM", "edge", &spokes[0].kubeconfig(), json!({}));
    let edge = install_on(&t, "edge", "edge", inline("app", "1.0.0"));
    edge.await_condition("Healthy");
    edge.await_ready();

    let dead = kubeconfig(&format!("{}:1", lab::ip()), json!({"token": "any"}));
    register(&t, "$SYSTEM", "edge", &dead, json!({}));
    let app = edge.await_phase("app", "Unknown");
    assert_eq!(
        [&app["health"], &app["reason"], &app["version"]],
        ["Unknown", "TargetUnreachable", "1.0.0"]
    );
    assert_eq!(
        [&edge.condition("Healthy")["status"], &edge.field("/status/ready")],
        ["Unknown", "0/1"]
    );

    register(&t, "$SYSTEM", "edge", &spokes[0].kubeconfig(), json!({}));
    edge.await_condition("Healthy");
}
