//! Taking over what Helm, kubectl or clusterctl installed, and handing it back.

use stanchion_e2e::*;

use super::{LOGIN, chart, hook, templated};

/// What neither adopting nor leaving may change.
#[derive(Debug, PartialEq)]
struct Running {
    /// Of the [`workload`] and its Secret `login`.
    uids: [Value; 3],
    /// The kubelet may be slow to show a rollout; the template shows one that has begun.
    template: Value,
    pods: Vec<Value>,
    address: Value,
    password: Value,
}

impl Running {
    fn now(t: &Test) -> Self {
        let [web, service, login] = objects(t);
        web.await_field("/status/readyReplicas", 1);
        let pod = |pod: &Value| {
            json!([pod["metadata"]["uid"], pod["status"]["containerStatuses"][0]["containerID"]])
        };
        Self {
            uids: [web.uid(), service.uid(), login.uid()],
            template: web.field("/spec/template"),
            pods: t.list("$APP", "Pod").iter().map(pod).collect(),
            address: service.field("/spec/clusterIP"),
            password: login.field("/data/password"),
        }
    }
}

fn objects(t: &Test) -> [Object<'_>; 3] {
    [t.object("Deployment", "web"), t.object("Service", "web"), t.object("Secret", "login")]
}

/// A Deployment of one pod, and its Service.
fn workload(spec: Value) -> String {
    let service = json!({"spec": {"selector": {"app": "web"}, "ports": [{"port": 80}]}});
    deployment("web", json!({}), spec) + &manifest("v1", "Service", "web", service)
}

fn fixed_login() -> String {
    manifest("v1", "Secret", "login", json!({"stringData": {"password": "correcthorse"}}))
}

/// Checks that Stanchion has fields in each of [`objects`], and `installer` has none.
#[track_caller]
fn assert_retired(t: &Test, installer: &str) {
    for object in objects(t) {
        let entries = object.field("/metadata/managedFields");
        let has =
            |name: &str| entries.as_array().expect("managers").iter().any(|e| e["manager"] == name);
        assert!(has("stanchion") && !has(installer), "{object}: {entries}");
    }
}

/// Sets a field that is neither the old installer's nor Stanchion's.
fn edit_as_a_controller(t: &Test) {
    let patch = json!({"spec": {"progressDeadlineSeconds": 77}});
    t.object("Deployment", "web").patch_as("some-controller", patch);
}

/// The field that only the first version sets, and that of [`edit_as_a_controller`].
fn installers_and_controllers_fields(t: &Test) -> Value {
    let spec = t.object("Deployment", "web").field("/spec");
    json!([spec["minReadySeconds"], spec["progressDeadlineSeconds"]])
}

#[test]
#[ignore = "needs a node"]
fn a_helm_release_is_adopted_as_an_upgrade_with_no_restart_and_helm_can_no_longer_remove_it() {
    lab::require_node();
    let t = Test::new();
    let publish = |version: &str, spec: Value| {
        let template = workload(spec)
            + LOGIN
            + &templated("upgrade", "{{ .Release.IsUpgrade }}")
            + &hook("on-install", "pre-install", 0, "")
            + &hook("on-both", "pre-install,pre-upgrade", 0, "");
        chart(&t, "shop", version, &template).with(json!({"releaseName": "live"}))
    };
    let first = publish("1.0.0", json!({"minReadySeconds": 1}));
    t.helm("install live $FILES/charts/shop-1.0.0.tgz");
    chart(&t, "other", "1.0.0", &templated("other", "Helm's"));
    t.helm("install other $FILES/charts/other-1.0.0.tgz");
    let before = Running::now(&t);
    let hooks = || ["on-install", "on-both"].map(|name| t.object("ConfigMap", name).uid());
    let [on_install, on_both] = hooks();
    edit_as_a_controller(&t);

    let platform = t.install([first.with(json!({"adopt": true}))]);
    platform.await_ready();
    assert_eq!(Running::now(&t), before);
    assert_retired(&t, "helm");
    assert_eq!(t.value("upgrade"), "true");
    assert!(hooks()[0] == on_install && hooks()[1] != on_both, "only upgrade hooks run");

    assert_eq!(t.helm("list --short").trim(), "other");
    assert_contains(&t.try_helm("uninstall live").unwrap_err(), &["not found"]);

    assert_eq!(installers_and_controllers_fields(&t), json!([1, 77]));
    platform.set([publish("1.1.0", json!({}))]);
    platform.await_version("shop", "1.1.0");
    assert_eq!(installers_and_controllers_fields(&t), json!([null, 77]));
    assert_eq!(Running::now(&t), before);
}

#[test]
#[ignore = "needs a cluster"]
fn the_route_and_the_migrations_start_from_the_helm_releases_version_and_values() {
    let t = Test::new();
    let template = templated("settings", "{{ .Chart.Version }} {{ .Values.colour }}");
    let releases = ["1.0.0", "1.1.0", "1.2.0", "1.3.0"].map(|version| {
        json!({"version": version, "digest": chart(&t, "shop", version, &template)["digest"]})
    });
    let migrations = ["1.1.0", "1.2.0", "1.3.0"].map(|version| {
        let target = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "journal"});
        let step = json!({"patch": {"target": target, "merge": {"data": {version: "done"}}}});
        json!({"name": "note", "version": version, "steps": [step]})
    });
    t.bundle(
        "shop",
        json!({
            "source": {"helm": {"repository": "$FILES/charts", "chart": "shop"}},
            "upgrade": {"maxMinorStep": 1},
            "releases": releases,
            "migrations": migrations,
        }),
    );
    t.kubectl("-n $APP create configmap journal");
    // On the client's side, as Helm 3 applies. The newest revision is the one that counts.
    t.helm("install shop $FILES/charts/shop-1.0.0.tgz --server-side=false --set colour=red");
    t.helm("upgrade shop $FILES/charts/shop-1.1.0.tgz --server-side=false --set colour=green");
    let settings = t.object("ConfigMap", "settings");
    let before = settings.get();

    let shop = bundled("shop", "1.3.0").with(json!({"adopt": true, "values": {"colour": "blue"}}));
    t.install([shop]).await_ready();
    assert_eq!(
        settings.changes(&before, "/data/value"),
        ["1.1.0 green", "1.2.0 green", "1.3.0 blue"]
    );
    let journal = t.object("ConfigMap", "journal").field("/data");
    assert_eq!(journal, json!({"1.2.0": "done", "1.3.0": "done"}));
    assert_eq!(settings.uid(), before["metadata"]["uid"]);
    let secrets = t.list("$APP", "Secret");
    assert!(secrets.is_empty(), "a revision of the release is left: {secrets:?}");
}

#[test]
#[ignore = "needs a node"]
fn what_kubectl_applied_is_adopted_at_the_version_that_the_user_names() {
    lab::require_node();
    let t = Test::new();
    let first = workload(json!({"minReadySeconds": 1})) + &fixed_login();
    t.try_kubectl("-n $APP apply -f -", &first).unwrap();
    let before = Running::now(&t);
    t.source("app", "1.0.0", &first);
    edit_as_a_controller(&t);

    let adopted = |at| [inline("app", "1.0.0").with(json!({"adopt": true, "adoptedVersion": at}))];
    let platform = t.install(adopted("1.0.1"));
    assert_contains(&platform.await_reason("app", "NoUpgradeRoute"), &["1.0.1", "downgrade"]);
    platform.set(adopted("1.0.0"));
    platform.await_ready();
    assert_eq!(Running::now(&t), before);
    assert_retired(&t, "kubectl-client-side-apply");

    let audit = t.audit_from_rest();
    platform.set([inline("app", "1.0.0")]);
    platform.await_ready();
    let app = t.expand("$APP");
    audit.writes().only(|write| write.namespace == app).assert_none();

    assert_eq!(installers_and_controllers_fields(&t), json!([1, 77]));
    platform.upgrade("app", "1.1.0", &(workload(json!({})) + &fixed_login()));
    assert_eq!(installers_and_controllers_fields(&t), json!([null, 77]));
    assert_eq!(Running::now(&t), before);
}

/// Creates `manifests` and an inventory entry as clusterctl does: under its name, with its labels.
fn install_as_clusterctl(t: &Test, manifests: &str) {
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let version = json!({
        "name": "v1alpha3", "served": true, "storage": true, "schema": {"openAPIV3Schema": open},
    });
    let spec = json!({
        "group": "clusterctl.cluster.x-k8s.io",
        "scope": "Namespaced",
        "names": {"kind": "Provider", "plural": "providers"},
        "versions": [version],
    });
    // No other test of the shared cluster may use this CRD, whose name cannot hold a test's ID.
    let name = "providers.clusterctl.cluster.x-k8s.io";
    t.apply(&manifest(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        name,
        json!({"spec": spec}),
    ));
    t.await_established(&format!("crd/{name}"));

    let entry =
        json!({"providerName": "toy", "type": "InfrastructureProvider", "version": "v1.0.0"});
    let entry =
        manifest("clusterctl.cluster.x-k8s.io/v1alpha3", "Provider", "infrastructure-toy", entry);
    let all = manifests.to_owned() + &entry;
    let labels = "clusterctl.cluster.x-k8s.io= cluster.x-k8s.io/provider=infrastructure-toy";
    for verb in ["create".to_owned(), format!("label {labels}")] {
        t.try_kubectl(&format!("-n $APP {verb} --field-manager=clusterctl -f -"), &all)
            .expect("kubectl to succeed");
    }
}

#[test]
#[ignore = "needs a node"]
fn a_provider_is_adopted_at_the_version_in_clusterctls_inventory_and_stops_only_for_an_upgrade() {
    lab::require_node();
    let t = Test::new();
    let components =
        |version: &str| workload(json!({})) + &fixed_login() + &templated("api", version);
    for version in ["1.0.0", "1.1.0"] {
        let series = [0, 1].map(|minor| json!({"major": 1, "minor": minor, "contract": "v1beta1"}));
        let metadata = json!({"releaseSeries": series}).to_string();
        let data =
            json!({"data": {"components.yaml": components(version), "metadata.yaml": metadata}});
        t.apply(&manifest("v1", "ConfigMap", &format!("toy-{version}"), data));
    }
    t.bundle("toy", json!({"provider": {"type": "Infrastructure", "name": "toy"}}));
    install_as_clusterctl(&t, &components("1.0.0"));
    let before = Running::now(&t);
    let entry = t.object("Provider.clusterctl.cluster.x-k8s.io", "infrastructure-toy");
    let uid = entry.uid();

    let platform = t.install([bundled("toy", "0.9.0").with(json!({"adopt": true}))]);
    assert_contains(&platform.await_reason("toy", "NoUpgradeRoute"), &["from 1.0.0"]);
    platform.ask_for("toy", "1.0.0");
    platform.await_ready();
    assert_eq!(Running::now(&t), before);
    assert_retired(&t, "clusterctl");

    // The Deployment is the same in both versions, so only a scale-down can replace its pod.
    let (web, api) = (t.object("Deployment", "web"), t.object("ConfigMap", "api"));
    let earlier = web.get();
    platform.ask_for("toy", "1.1.0");
    platform.await_version("toy", "1.1.0");
    assert_eq!(web.changes(&earlier, "/spec/replicas"), [1, 0, 1]);
    assert_ne!(Running::now(&t).pods, before.pods);
    assert_eq!((entry.uid(), entry.field("/version")), (uid, json!("v1.1.0")));

    // One etcd counts the revisions of all kinds, so these can be compared.
    let revision = |object: &Value| -> u64 {
        object["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
    };
    let states = web.history(&earlier, "");
    let stopped = states.iter().find(|state| state["status"]["replicas"].is_null()).unwrap();
    assert!(revision(stopped) < revision(&api.get()), "the apply did not wait for the pod to stop");
}

#[test]
#[ignore = "needs a node"]
fn after_orphan_helm_takes_over_and_upgrades_with_no_restart() {
    lab::require_node();
    let t = Test::new();
    let publish = |version: &str, spec: Value| {
        let settings = templated("settings", "{{ .Chart.Version }}");
        let template = workload(spec) + LOGIN + &settings + &hook("farewell", "pre-delete", 0, "");
        chart(&t, "shop", version, &template)
    };
    let platform =
        t.install([publish("1.0.0", json!({"minReadySeconds": 1, "revisionHistoryLimit": 3}))]);
    platform.await_ready();
    let before = Running::now(&t);

    let audit = t.audit();
    platform.set_spec(json!({"deletionPolicy": "Orphan"}));
    platform.delete();
    platform.await_gone();
    audit.writes().to("configmaps", "farewell").assert_none();
    t.helm("install shop $FILES/charts/shop-1.0.0.tgz --take-ownership --force-conflicts");
    assert_eq!(Running::now(&t), before);
    for object in objects(&t) {
        let metadata = object.field("/metadata");
        let marks = format!("{} {}", metadata["labels"], metadata["annotations"]);
        assert!(!marks.contains("stanchion.dev"), "{object}: {marks}");
    }

    let upgrades = [
        ("1.1.0", "", json!({"revisionHistoryLimit": 3}), 3),
        ("1.2.0", "--server-side=false", json!({}), 10),
    ];
    for (version, flags, spec, history_limit) in upgrades {
        publish(version, spec);
        t.helm(format!("upgrade shop $FILES/charts/shop-{version}.tgz {flags}").trim());
        assert_eq!(t.value("settings"), version);
        let spec = t.object("Deployment", "web").field("/spec");
        assert_eq!(spec["minReadySeconds"], Value::Null);
        assert_eq!(spec["revisionHistoryLimit"], history_limit);
        assert_eq!(Running::now(&t), before);
    }

    t.helm("uninstall shop --no-hooks");
    objects(&t).iter().for_each(Object::await_gone);
}
