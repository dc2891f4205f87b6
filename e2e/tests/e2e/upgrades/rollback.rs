//! A rollback recreates nothing, puts back all that it can, and is waited for.

use super::*;

/// Installs the first manifests as 1.0.0, and publishes the others as 2.0.0 and 3.0.0.
fn installed<'t>(t: &'t Test, releases: &[String]) -> Installation<'t> {
    t.define_widgets();
    for (manifests, major) in releases.iter().zip(1..).skip(1) {
        t.source("app", &format!("{major}.0.0"), manifests);
    }
    t.install_app(&releases[0], json!({}))
}

#[test]
#[ignore = "needs a cluster"]
fn what_cannot_be_put_back_is_named_and_never_recreated() {
    let t = Test::new();
    let once =
        json!({"rule": "!has(oldSelf.zone) || has(self.zone)", "message": "zone is immutable"});
    let zone = json!({"zone": {"type": "string"}});
    let spec = json!({"type": "object", "properties": zone, "x-kubernetes-validations": [once]});
    let database = |spec: Value| manifest("$GROUP/v1", "Database", "main", json!({"spec": spec}));
    let crd = crd("Database", json!({"spec": spec}));
    let class = json!({"provisioner": "example.com/none", "allowVolumeExpansion": true});
    t.apply(&manifest("storage.k8s.io/v1", "StorageClass", "$ID", class));
    let disk = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": "$ID"});
    let volume = json!({"capacity": {"storage": "1Mi"}, "hostPath": {"path": "/nowhere"}});
    t.apply(&manifest("v1", "PersistentVolume", "$ID", json!({"spec": disk.clone().with(volume)})));
    let claim = |size: &str| {
        let spec = disk.clone().with(json!({"resources": {"requests": {"storage": size}}}));
        manifest("v1", "PersistentVolumeClaim", "data", json!({"spec": spec}))
    };
    let release = |value, size, spec| {
        let web = deployment(
            "web",
            json!({"env": [{"name": "V", "value": value}]}),
            json!({"replicas": 0}),
        );
        [crd.clone(), claim(size), web, database(spec)].concat()
    };
    let newer = release("new", "2Mi", json!({"zone": "a"})) + &widget("cold", 1);
    let platform = installed(&t, &[release("old", "1Mi", json!({})), newer]);
    let main = t.object("Database.$GROUP", "main");
    let uid = main.uid();

    platform.set([inline("app", "2.0.0").with(json!({"timeout": "12s"}))]);
    let message = platform.await_reason("app", "RollbackFailed");
    assert_contains(&message, &["all but", "Database", "PersistentVolumeClaim", "cold"]);
    assert_eq!((main.uid(), main.field("/spec/zone")), (uid, json!("a")));
    let env = "/spec/template/spec/containers/0/env/0/value";
    assert_eq!(t.object("Deployment", "web").field(env), "old");
    assert!(!t.widget("cold").exists());

    platform.set([inline("app", "1.0.0")]);
    platform.await_ready();
    assert_contains(&platform.component("app")["warnings"].to_string(), &["could not put back"]);
}

#[test]
#[ignore = "needs a cluster"]
fn consent_to_recreate_does_not_let_a_rollback_delete_a_custom_resource() {
    let t = Test::new();
    let forward = json!([{"rule": "self >= oldSelf", "message": "no way back"}]);
    let major = json!({"major": {"type": "integer", "x-kubernetes-validations": forward}});
    let crd = crd("Database", json!({"spec": {"type": "object", "properties": major}}));
    let release = |major: u32| {
        crd.clone() + &manifest("$GROUP/v1", "Database", "main", json!({"spec": {"major": major}}))
    };
    let platform = installed(&t, &[release(16), release(17) + &widget("cold", 1)]);
    let main = t.object("Database.$GROUP", "main");
    let uid = main.uid();

    let consent = json!([{"action": "Recreate", "version": "2.0.0"}]);
    platform.set([inline("app", "2.0.0").with(json!({"timeout": "12s", "allow": consent}))]);
    assert_contains(&platform.await_reason("app", "RollbackFailed"), &["Database", "no way back"]);
    assert_eq!((main.uid(), main.field("/spec/major")), (uid, json!(17)));
}

#[test]
#[ignore = "needs a cluster"]
fn rolled_back_waits_for_the_old_version_to_be_healthy() {
    let t = Test::new();
    t.define_widgets();
    t.source("app", "1.0.0", &widget("main", 1));
    t.source("app", "2.0.0", &widget("main", 2));
    let platform = t.install([inline("app", "1.0.0")]);
    t.widget("main").report_ready();
    platform.await_ready();

    platform.set([inline("app", "2.0.0").with(impatient())]);
    let message = platform.await_reason("app", "RollbackFailed");
    assert_contains(&message, &["rollback to 1.0.0 failed", "2.0.0 did not become healthy"]);
    t.widget("main").report_ready();
    platform.await_reason("app", "RolledBack");
    stays(2, "2.0.0 is not tried again", || t.widget("main").field("/spec/size") == 1);
}

#[test]
#[ignore = "needs a node"]
fn the_stuck_pod_of_a_stateful_set_is_replaced() {
    lab::require_node();
    let t = Test::new();
    let set = |image: &str, label: &str| {
        let container =
            json!({"image": image, "imagePullPolicy": "Never", "env": [{"name": label}]});
        deployment("db", container, json!({"serviceName": "db"}))
            .replace("Deployment", "StatefulSet")
    };
    let platform =
        installed(&t, &[set(BUSYBOX, "A"), set("lab.test/missing:1", "B"), set(BUSYBOX, "C")]);
    let pod = t.object("Pod", "db-0");

    platform.set([inline("app", "2.0.0").with(json!({"timeout": "15s"}))]);
    platform.await_reason("app", "RolledBack");
    assert_eq!(pod.field("/status/containerStatuses/0/ready"), true);
    platform.await_event("PodReplaced", "db-0");

    platform.set([inline("app", "3.0.0")]);
    platform.await_version("app", "3.0.0");
    assert_eq!(pod.field("/spec/containers/0/env/0/name"), "C");
}

#[test]
#[ignore = "needs a cluster"]
fn a_release_that_breaks_its_own_webhook_is_rolled_back_or_fixed_forward() {
    let t = Test::new();
    let (alive, dead) = (Webhook::silent(), Webhook::silent());
    alive.answer();
    let guarded = |value: &str| {
        let metadata = json!({"name": "guarded", "labels": {"guarded": "true"}});
        manifest(
            "v1",
            "ConfigMap",
            "guarded",
            json!({"metadata": metadata, "data": {"value": value}}),
        )
    };
    let release = |value, hook: &Webhook| {
        guarded(value) + &webhook_configuration("$ID", hook.client_config())
    };
    let broken = release("2", &dead) + &widget("cold", 1);
    let platform = installed(&t, &[release("1", &alive), broken, guarded("3")]);
    let configuration = t.object("ValidatingWebhookConfiguration", "$ID");
    let before = configuration.get();
    let fails = json!({"timeout": "12s"});

    platform.set([inline("app", "2.0.0").with(fails.clone())]);
    platform.await_reason("app", "RolledBack");
    assert_eq!(t.value("guarded"), "1");
    assert_eq!(configuration.changes(&before, "/webhooks/0/failurePolicy"), ["Fail"]);

    platform.set([inline("app", "2.0.0").with(impatient()).with(json!({"onFailure": "Hold"}))]);
    platform.await_reason("app", "HealthCheckFailed");
    platform.set([inline("app", "3.0.0")]);
    platform.await_version("app", "3.0.0");
    assert_eq!(t.value("guarded"), "3");
}

#[test]
#[ignore = "needs a cluster"]
fn a_chart_that_fails_its_second_render_is_rolled_back() {
    let t = Test::new();
    let web = paused_deployment("web", json!({}), json!({}));
    let fails = r#"{{ if .Capabilities.APIVersions.Has "$GROUP/v1" }}{{ fail "no" }}{{ end }}"#;
    let crd = order_crd(&[served("v1", &["item"])], None);
    let old = t.chart("app", "1.0.0", &[("templates/web.yaml", &web)]);
    let files = [("templates/web.yaml", &*web), ("templates/x.yaml", fails), ("crds/a.yaml", &crd)];
    let new = t.chart("app", "2.0.0", &files);
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let steps = json!([{"scale": {"target": target, "replicas": 0}}]);
    t.bundle(
        "app",
        json!({
            "source": {"helm": {"repository": "$FILES/charts", "chart": "app"}},
            "releases": [{"version": "1.0.0", "digest": old}, {"version": "2.0.0", "digest": new}],
            "migrations": [{"name": "stop", "version": "2.0.0", "reversible": true, "steps": steps}],
        }),
    );
    let platform = t.install([bundled("app", "1.0.0").with(no_wait())]);
    platform.await_ready();
    let web = t.object("Deployment", "web");
    let before = web.get();

    platform.ask_for("app", "2.0.0");
    assert_contains(&platform.await_reason("app", "RolledBack"), &["CRDs were in place", "x.yaml"]);
    assert_eq!(web.changes(&before, "/spec/replicas"), [1, 0, 1]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_rollback_is_dry_run_first_and_runs_the_old_charts_rollback_hooks() {
    let t = Test::new();
    t.define_widgets();
    let hook = |name: &str, event: &str| {
        let metadata = json!({"name": name, "annotations": {"helm.sh/hook": event}});
        manifest("v1", "ConfigMap", name, json!({"metadata": metadata}))
    };
    let hooks = hook("before", "pre-rollback") + &hook("after", "post-install,post-rollback");
    let platform = t.install([app_chart(&t, "1.0.0", &(config_map("app", "1") + &hooks))]);
    platform.await_ready();
    assert!(!t.object("ConfigMap", "before").exists());

    let failing = config_map("app", "2") + &widget("cold", 1) + &hook("newer", "pre-rollback");
    platform.set([app_chart(&t, "2.0.0", &failing).with(impatient())]);
    t.widget("cold").await_exists();
    let audit = t.audit();
    platform.await_reason("app", "RolledBack");
    let (dry_runs, writes) = (audit.requests().only(|it| it.dry_run), audit.writes());
    assert_eq!(dry_runs.to("configmaps", "app").len(), 1);
    writes.assert_order(&[
        "patch configmaps before",
        "patch configmaps app",
        "patch configmaps after",
    ]);
    assert!(!t.object("ConfigMap", "newer").exists());
}

#[test]
#[ignore = "needs a cluster"]
fn a_bundle_can_forbid_rollbacks() {
    let t = Test::new();
    t.bundle("app", json!({"upgrade": {"rollback": "Never"}}));
    t.define_widgets();
    t.source("app", "1.0.0", &config_map("app", "1"));
    t.source("app", "2.0.0", &(config_map("app", "2") + &widget("cold", 1)));
    let platform = t.install([bundled("app", "1.0.0")]);
    platform.await_ready();

    platform.set([bundled("app", "2.0.0").with(impatient())]);
    assert_contains(&platform.await_reason("app", "HealthCheckFailed"), &["rollback: Never"]);
    assert_eq!(t.value("app"), "2");
}
