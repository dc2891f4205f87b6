//! What prune and uninstall delete, in which order, and what they keep.

mod own_policy;
mod workloads;

use stanchion_e2e::*;

/// One object that always goes, and one of each sort that `Delete` keeps.
fn mixed_manifests() -> String {
    let marked = json!({"name": "marked", "annotations": {"helm.sh/resource-policy": "keep"}});
    [
        config_map("plain", "installed"),
        manifest("v1", "ConfigMap", "marked", json!({"metadata": marked})),
        manifest("v1", "Namespace", "$APP-own", json!({})),
        claim("data"),
        widget_crd(),
    ]
    .concat()
}

fn precious(t: &Test) -> [Object<'_>; 4] {
    [
        t.object("ConfigMap", "marked"),
        t.object("Namespace", "$APP-own"),
        t.object("PersistentVolumeClaim", "data"),
        t.object("CustomResourceDefinition", "widgets.$GROUP"),
    ]
}

fn uninstall_by(t: &Test, policy: Value) {
    let platform = t.install_app(&mixed_manifests(), no_wait());
    platform.set_spec(json!({"deletionPolicy": policy}));
    platform.delete();
    platform.await_gone();
}

#[test]
#[ignore = "needs a cluster"]
fn by_default_uninstall_keeps_what_may_hold_data_and_says_so() {
    let t = Test::new();
    uninstall_by(&t, Value::Null);

    assert_eq!(t.value("plain"), Value::Null);
    for object in precious(&t) {
        assert!(object.is_intact(), "{object}");
    }
    t.installation("$SYSTEM", "platform").await_event("Kept", "data");
}

#[test]
#[ignore = "needs a cluster"]
fn orphan_deletes_nothing() {
    let t = Test::new();
    uninstall_by(&t, json!("Orphan"));

    assert_eq!(t.value("plain"), "installed");
    for object in precious(&t) {
        assert!(object.is_intact(), "{object}");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn purge_deletes_everything() {
    let t = Test::new();
    uninstall_by(&t, json!("Purge"));

    assert_eq!(t.value("plain"), Value::Null);
    for object in precious(&t) {
        object.await_gone();
    }
}

#[test]
#[ignore = "needs a cluster"]
fn components_are_uninstalled_in_reverse_order() {
    let t = Test::new();
    for name in ["base", "middle", "top", "extra"] {
        t.source(name, "1.0.0", &config_map(name, "installed"));
    }
    let chain = [
        inline("base", "1.0.0"),
        inline("top", "1.0.0").with(after("middle")),
        inline("middle", "1.0.0").with(after("base")),
    ];
    let platform = t.install(chain.iter().cloned().chain([inline("extra", "1.0.0")]));
    platform.await_ready();
    let audit = t.audit_from_rest();

    platform.set(chain);
    platform.await_component("extra", "no more", Value::is_null);
    assert_eq!(t.value("extra"), Value::Null);
    assert_eq!(audit.writes().only(|write| write.resource == "configmaps").len(), 1);

    platform.delete();
    platform.await_gone();
    audit.writes().assert_order(&[
        "delete configmaps top",
        "delete configmaps middle",
        "delete configmaps base",
    ]);
    assert!(!t.operator.log().contains("DeletionBlocked"), "the usual order drew a warning");
}

#[test]
#[ignore = "needs a cluster"]
fn a_custom_resource_goes_before_the_controller_that_must_release_it() {
    let t = Test::new();
    let controller = paused_deployment("controller", json!({}), json!({}));
    let platform =
        t.install_app(&[widget_crd(), controller, widget("main", 1)].concat(), no_wait());
    let finalizers = |list: Value| json!({"metadata": {"finalizers": list}});
    t.widget("main").patch_as("widget-controller", finalizers(json!(["example.com/drain"])));

    platform.delete();
    let blocked = platform.await_message("app", "example.com/drain");
    assert_eq!(blocked["phase"], "Uninstalling");
    assert_contains(&blocked["message"].to_string(), &["Widget", "main"]);
    assert!(!t.widget("main").is_intact());
    stays(3, "the controller and the finalizer stay", || {
        t.object("Deployment", "controller").is_intact()
            && t.widget("main").field("/metadata/finalizers") == json!(["example.com/drain"])
    });

    t.widget("main").patch_as("widget-controller", finalizers(Value::Null));
    platform.await_gone();
    t.object("Deployment", "controller").await_gone();
}

#[test]
#[ignore = "needs a cluster"]
fn a_namespace_that_is_no_longer_listed_stays_with_the_users_claim() {
    let t = Test::new();
    let namespace = manifest("v1", "Namespace", "$APP-own", json!({}));
    let platform = t.install_app(&(namespace + &config_map("settings", "old")), json!({}));
    t.try_kubectl("-n $APP-own create -f -", &claim("theirs")).unwrap();

    platform.upgrade("app", "2.0.0", &config_map("settings", "new"));
    assert!(t.object("Namespace", "$APP-own").is_intact());
    assert!(t.object_in("$APP-own", "PersistentVolumeClaim", "theirs").is_intact());
    assert_contains(&platform.component("app")["kept"].to_string(), &[&t.expand("$APP-own")]);
    platform.await_event("Kept", "$APP-own");
}

#[test]
#[ignore = "needs a cluster"]
fn prune_spares_an_object_that_someone_else_has_made_anew() {
    let t = Test::new();
    let manifests = config_map("settings", "old") + &config_map("dropped", "ours");
    let platform = t.install_app(&manifests, json!({"drift": {"mode": "Disabled"}}));
    t.object("ConfigMap", "dropped").delete();
    t.kubectl("-n $APP create configmap dropped --from-literal=value=theirs");

    platform.upgrade("app", "2.0.0", &config_map("settings", "new"));
    assert_eq!(t.value("dropped"), "theirs");
}

#[test]
#[ignore = "needs a cluster"]
fn an_object_that_moves_between_components_is_handed_over() {
    let t = Test::new();
    let platform =
        t.install_app(&(config_map("stays", "a") + &config_map("moves", "a")), json!({}));
    let moves = t.object("ConfigMap", "moves");
    let uid = moves.uid();

    t.source("app", "2.0.0", &config_map("stays", "a"));
    t.source("heir", "1.0.0", &config_map("moves", "b"));
    platform.set([inline("app", "2.0.0"), inline("heir", "1.0.0")]);
    platform.await_ready();
    assert_eq!((moves.uid(), t.value("moves")), (uid, json!("b")));
}

/// Makes the hub a target too, and gives the `target` of an Installation.
fn hub_as_spoke(t: &Test) -> Value {
    let data = json!({"value": t.kubeconfig_of_new_account("spoke")});
    t.apply(&manifest("v1", "Secret", "spoke", json!({"stringData": data})));
    json!({"kubeconfigSecretRef": {"name": "spoke"}})
}

#[test]
#[ignore = "needs a cluster"]
fn a_spokes_operator_is_orphaned_even_under_purge() {
    let t = Test::new();
    let components = ["stanchion", "app"].map(|name| {
        t.source(name, "1.0.0", &config_map(name, "installed"));
        inline(name, "1.0.0")
    });
    let spec =
        json!({"target": hub_as_spoke(&t), "deletionPolicy": "Purge", "components": components});
    let edge = t.install_in("$SYSTEM", "edge", spec);
    edge.await_ready();

    edge.delete();
    edge.await_gone();
    assert_eq!((t.value("stanchion"), t.value("app")), (json!("installed"), Value::Null));
    assert_eq!(t.object("ConfigMap", "stanchion").field("/metadata/labels"), Value::Null);
}

#[test]
#[ignore = "needs a cluster"]
fn purge_waits_for_an_installation_that_has_not_been_read() {
    let t = Test::new();
    t.source("app", "1.0.0", &claim("data"));
    let target = hub_as_spoke(&t);
    let components = [inline("app", "1.0.0").with(no_wait())];
    let spec = json!({"target": target, "deletionPolicy": "Purge", "components": components});
    let platform = t.install_in("$SYSTEM", "platform", spec);
    platform.await_ready();
    // That account may not read the kubeconfig.
    let spec = json!({"target": target, "serviceAccountName": "nobody", "components": []});
    let unread = t.install_in("$SYSTEM", "unread", spec);
    assert_eq!(unread.await_condition("Stalled")["reason"], "Forbidden");

    platform.delete();
    let message = platform.await_reason("app", "DeletionBlocked");
    assert_contains(&message, &["unread cannot be read yet"]);
    let data = t.object("PersistentVolumeClaim", "data");
    assert!(data.is_intact());

    unread.set_spec(json!({"serviceAccountName": null}));
    platform.await_gone();
    data.await_gone();
}

#[test]
#[ignore = "needs a cluster"]
fn nothing_is_made_while_the_finalizer_is_refused_and_the_status_says_why() {
    let t = Test::new();
    let rule = json!({
        "apiGroups": ["stanchion.dev"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"],
        "resources": ["installations", "virtualclusters"],
    });
    let here = json!({"matchLabels": {"kubernetes.io/metadata.name": "$SYSTEM"}});
    let policy = json!({"spec": {
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": here},
        "validations": [{"expression": "!has(object.metadata.finalizers)", "message": "not here"}],
    }});
    let binding = json!({"spec": {"policyName": "$ID", "validationActions": ["Deny"]}});
    let admission = "admissionregistration.k8s.io/v1";
    let both = manifest(admission, "ValidatingAdmissionPolicy", "$ID", policy)
        + &manifest(admission, "ValidatingAdmissionPolicyBinding", "$ID", binding);
    t.apply(&both);
    let own = |kind, fields| manifest("stanchion.dev/v1alpha1", kind, "dev", fields);
    let metadata = json!({"name": "trial", "finalizers": ["example.com/trial"]});
    let trial = own("Installation", json!({"metadata": metadata, "spec": {"components": []}}));
    eventually("the policy is in force", || {
        t.try_kubectl("create --dry-run=server -f -", &trial)
            .is_err_and(|it| it.contains("not here"))
    });

    t.source("app", "1.0.0", &config_map("settings", "blue"));
    let platform = t.install([inline("app", "1.0.0")]);
    t.apply(&own("VirtualCluster", json!({"spec": {"version": "0.1.0", "bundle": "none"}})));
    let cluster = t.object_in("$SYSTEM", "VirtualCluster.stanchion.dev", "dev");
    for resource in [&platform, &cluster] {
        resource.await_field("/status/conditions/0/reason", "Forbidden");
        let message = resource.field("/status/conditions/0/message").to_string();
        assert_contains(&message, &["stanchion.dev/uninstall", "not here"]);
    }
    let control_plane = t.installation("$SYSTEM", "dev-control-plane");
    assert!(t.value("settings").is_null() && !control_plane.exists());

    t.try_kubectl("delete -f -", &both).unwrap();
    platform.await_ready();
    control_plane.await_exists();
}
