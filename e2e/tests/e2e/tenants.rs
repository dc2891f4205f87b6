//! No part of an Installation or a Bundle gives a tenant more than its ServiceAccount has.

use std::fs;

use stanchion_e2e::*;

fn install<'t>(t: &'t Test, name: &str, components: &[Value], spec: Value) -> Installation<'t> {
    let at_home = |component: &Value| component.clone().with(json!({"namespace": "$TENANT"}));
    let components: Vec<_> = components.iter().map(at_home).collect();
    let base = json!({"serviceAccountName": "deployer", "components": components});
    t.install_in("$TENANT", name, base.with(spec))
}

fn create(t: &Test, manifests: &str) {
    t.try_kubectl("-n $TENANT create -f -", manifests).expect("valid manifests");
}

fn own_bundle(t: &Test, name: &str, spec: Value) {
    let source = json!({"source": {"configMapRef": {"name": format!("{name}-{{version}}")}}});
    let fields = json!({"spec": source.with(spec)});
    create(t, &manifest("stanchion.dev/v1alpha1", "Bundle", name, fields));
}

#[test]
#[ignore = "needs a cluster"]
fn migrations_health_rules_and_hooks_stop_at_the_tenants_rights() {
    let t = Test::new();
    t.tenant();
    t.kubectl("-n $APP create configmap foreign --from-literal=value=untouched");
    let target =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": "$APP", "name": "foreign"});
    let everywhere = json!({"apiVersion": "v1", "kind": "Secret", "namespace": "*"});
    let steps = [
        ("assert", json!({"target": target, "cel": "self.data.value == 'untouched'"})),
        ("backup", json!({"target": everywhere})),
        ("patch", json!({"target": target, "merge": {"data": {"value": "changed"}}})),
        ("delete", json!({"target": target})),
    ];
    for (verb, step) in &steps {
        let migration = json!({"name": "reach", "version": "2.0.0", "steps": [{*verb: step}]});
        own_bundle(&t, verb, json!({"migrations": [migration]}));
        for version in ["1.0.0", "2.0.0"] {
            t.source_in("$TENANT", verb, version, &config_map(verb, version));
        }
    }
    let apps =
        install(&t, "apps", &steps.clone().map(|(verb, _)| bundled(verb, "1.0.0")), json!({}));
    apps.await_ready();
    let audit = t.audit();
    for (verb, _) in steps.clone() {
        apps.ask_for(verb, "2.0.0");
    }

    own_bundle(&t, "check", json!({"health": [{"check": {"target": target, "cel": "true"}}]}));
    t.source_in("$TENANT", "check", "1.0.0", &config_map("check", "blue"));
    let metadata = json!({"name": "hook", "namespace": "$APP", "annotations": {"helm.sh/hook": "pre-install"}});
    let template = manifest("v1", "ConfigMap", "hook", json!({"metadata": metadata}))
        + &config_map("hooked", "blue");
    let digest = t.chart("hook", "1.0.0", &[("templates/all.yaml", &template)]);
    let components = [bundled("check", "1.0.0"), charted("hook", "1.0.0", &digest)];
    let more = install(&t, "more", &components, json!({}));

    let refusal = "$TENANT:deployer\" cannot";
    for (verb, _) in steps {
        assert_eq!(apps.await_message(verb, refusal)["version"], "1.0.0");
    }
    more.await_message("check", refusal);
    more.await_message("hook", refusal);
    assert_eq!((t.value("foreign"), t.value("hook")), (json!("untouched"), Value::Null));
    let abroad = audit.requests().only(|request| request.namespace == t.expand("$APP"));
    assert!(!abroad.is_empty());
    abroad.only(|request| request.code != 403).assert_none();
}

#[test]
#[ignore = "needs a cluster"]
fn references_stay_at_home_but_for_the_operators_bundles_whose_login_no_mirror_gets() {
    let t = Test::new();
    t.tenant();
    t.kubectl(
        "create secret generic login --from-literal=token=hush --from-literal=values.yaml={}",
    );
    t.source("private", "1.0.0", &config_map("private", "the operator's"));
    t.source_in("$TENANT", "values", "1.0.0", &config_map("values", "blue"));
    let content = config_map("published", "blue");
    let digest = t.files.put("published-1.0.0.yaml", &content);
    let source = json!({
        "url": "$FILES/published-{version}.yaml?key=hush",
        "credentialsSecretRef": {"name": "login"},
    });
    t.bundle(
        "published",
        json!({"source": source, "releases": [{"version": "1.0.0", "digest": digest}]}),
    );
    let from = json!({"valuesFrom": [{"secretRef": {"name": "login"}}]});
    let components = [
        bundled("published", "1.0.0"),
        inline("private", "1.0.0"),
        inline("values", "1.0.0").with(from),
        downloaded("login", "1.0.0", &digest).with(json!({"source": source})),
    ];
    let mirror = Files::http();
    let from = "$FILES/published-1.0.0.yaml?key=";
    let mirrors = json!({"sources": [{"from": from, "to": format!("{}/", mirror.url())}]});
    let apps = install(&t, "apps", &components, json!({"mirrors": mirrors}));

    apps.await_version("published", "1.0.0");
    assert_eq!(mirror.requests(""), 0);
    for name in ["private", "values", "login"] {
        let entry = apps.await_message(name, "does not exist");
        assert_contains(&entry["message"].to_string(), &[&t.expand("$TENANT/")]);
    }

    // What is in its own namespace, an account must still be allowed to read.
    t.kubectl("-n $TENANT create serviceaccount blind");
    t.kubectl("-n $TENANT create secret generic login --from-literal=values.yaml={}");
    own_bundle(&t, "own", json!({}));
    let components = [bundled("own", "1.0.0"), components[2].clone()];
    let blind = install(&t, "blind", &components, json!({"serviceAccountName": "blind"}));
    assert_contains(&blind.await_reason("own", "Forbidden"), &["bundles"]);
    assert_contains(&blind.await_reason("values", "Forbidden"), &["secrets"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_kubeconfig_gives_its_own_rights_and_no_command_or_file() {
    let t = Test::new();
    t.tenant();
    let kubeconfig = |name: &str, user: Value| {
        let server = format!("https://{}", lab::api_server());
        let cluster = json!({"server": server, "insecure-skip-tls-verify": true});
        let value = json!({
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "u", "user": user}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
        });
        let fields = json!({"stringData": {"value": value.to_string()}});
        create(&t, &manifest("v1", "Secret", name, fields));
        json!({"target": {"kubeconfigSecretRef": {"name": name}}})
    };
    t.source_in("$TENANT", "app", "1.0.0", &config_map("settings", "blue"));
    let app = [inline("app", "1.0.0")];
    let (trace, file) = (t.path("ran"), t.write("token", &t.token("$TENANT", "deployer")));
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [trace]});
    for (name, user, word) in [
        ("command", json!({"exec": exec}), "`exec` is not allowed"),
        ("file", json!({"tokenFile": file}), "`tokenFile` is not allowed"),
    ] {
        let stalled = install(&t, name, &app, kubeconfig(name, user)).await_condition("Stalled");
        assert_contains(&stalled["message"].to_string(), &[word]);
    }
    assert!(!trace.exists());

    // The target is the hub itself, where the operator and `deployer` could both install it.
    t.kubectl("-n $TENANT create serviceaccount visitor");
    t.kubectl("create clusterrole $ID-visit --verb=get --resource=namespaces");
    t.kubectl("create clusterrolebinding $ID-visit --clusterrole=$ID-visit --serviceaccount=$TENANT:visitor");
    let target = kubeconfig("visitor", json!({"token": t.token("$TENANT", "visitor")}));
    let visit = install(&t, "visit", &app, target.clone());
    assert_contains(&visit.await_reason("app", "Forbidden"), &["visitor"]);
    let unread = install(&t, "unread", &app, target.with(json!({"serviceAccountName": "default"})));
    assert_eq!(unread.await_condition("Stalled")["reason"], "Forbidden");
    assert!(!t.object_in("$TENANT", "ConfigMap", "settings").exists());
}

#[test]
#[ignore = "needs a cluster"]
fn a_tenants_component_called_stanchion_is_like_any_other() {
    let t = Test::new();
    t.tenant();
    t.kubectl("-n $TENANT create configmap settings");
    t.source_in("$TENANT", "stanchion", "1.0.0", &config_map("settings", "blue"));
    let apps = install(&t, "apps", &[inline("stanchion", "1.0.0")], json!({}));
    apps.await_reason("stanchion", "OwnershipConflict");
    apps.set([inline("stanchion", "1.0.0").with(json!({"namespace": "$TENANT", "adopt": true}))]);
    apps.await_ready();
    apps.delete();
    t.object_in("$TENANT", "ConfigMap", "settings").await_gone();

    let foreign = json!({"spec": {"serviceAccountName": "other:admin", "components": []}});
    let foreign = manifest("stanchion.dev/v1alpha1", "Installation", "foreign", foreign);
    assert_contains(&t.try_apply(&foreign).unwrap_err(), &["serviceAccountName"]);
}

#[test]
#[ignore = "needs a cluster"]
fn view_and_edit_take_in_every_kind_but_no_status() {
    let t = Test::new();
    let roles = fs::read_to_string(lab::checkout().join("manifests/roles.yaml")).unwrap();
    t.apply(&roles.replace("name: stanchion-", "name: $ID-"));
    for role in ["view", "edit"] {
        t.kubectl(&format!("-n $APP create rolebinding {role} --clusterrole={role} --user={role}"));
    }
    let may = |user: &str, what: &str| {
        t.try_kubectl(&format!("-n $APP auth can-i {what} --as={user}"), "").is_ok()
    };
    for kind in t.kubectl("api-resources --api-group=stanchion.dev -o name").lines() {
        eventually(&format!("view may list and edit may create {kind}"), || {
            may("view", &format!("list {kind}")) && may("edit", &format!("create {kind}"))
        });
    }
    assert!(!may("view", "patch installations.stanchion.dev"));
    assert!(!may("edit", "patch installations.stanchion.dev --subresource=status"));
    assert!(may("edit", "impersonate serviceaccounts"), "so an Installation adds nothing to edit");

    // An account with `edit` is all that a tenant needs, its own Bundles included.
    t.create_namespace("$TENANT");
    t.kubectl("-n $TENANT create serviceaccount deployer");
    t.kubectl(
        "-n $TENANT create rolebinding e --clusterrole=edit --serviceaccount=$TENANT:deployer",
    );
    own_bundle(&t, "app", json!({}));
    t.source_in("$TENANT", "app", "1.0.0", &config_map("settings", "blue"));
    install(&t, "apps", &[bundled("app", "1.0.0")], json!({})).await_ready();
}
