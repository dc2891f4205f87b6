//! A component is Ready when its objects are, by their health rules.

use stanchion_e2e::*;

/// A workload whose pod is ready once the gate of its name is open.
fn gated(kind: &str, name: &str) -> String {
    let probe = json!({"exec": {"command": ["wget", "-qO-", format!("$FILES/gate/{name}")]}, "periodSeconds": 1});
    let workload = deployment(name, json!({"readinessProbe": probe}), json!({}));
    workload.replace("Deployment", kind).replace(r#""replicas":1,"#, "")
}

#[test]
#[ignore = "needs a node"]
fn workloads_and_jobs_count_once_their_pods_do() {
    lab::require_node();
    let t = Test::new();
    let job = manifest("batch/v1", "Job", "batch", json!({"spec": job_spec(&await_gate("batch"))}));
    let cases = [
        ("web", "Deployment", gated("Deployment", "web")),
        ("store", "StatefulSet", gated("StatefulSet", "store")),
        ("agent", "DaemonSet", gated("DaemonSet", "agent")),
        ("batch", "Job", job),
    ];
    let platform = t.install(cases.iter().map(|(name, _, manifests)| {
        t.source(name, "1.0.0", manifests);
        inline(name, "1.0.0")
    }));

    for (name, kind, _) in &cases {
        eventually("its pod runs", || t.files.requests(&format!("gate/{name}")) > 0);
        let component = platform.await_message(name, kind);
        assert_eq!(component["phase"], "Installing", "{component}");
    }
    for (name, ..) in &cases {
        t.open_gate(name);
    }
    platform.await_ready();
}

#[test]
#[ignore = "needs a node"]
fn a_failed_job_fails_the_install_without_waiting_for_the_timeout() {
    lab::require_node();
    let t = Test::new();
    t.source(
        "app",
        "1.0.0",
        &manifest("batch/v1", "Job", "doomed", json!({"spec": job_spec("exit 1")})),
    );
    let platform = t.install([inline("app", "1.0.0")]);

    assert_contains(&platform.await_reason("app", "HealthCheckFailed"), &["doomed"]);
    assert!(platform.is("Stalled"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_claim_counts_once_it_is_bound() {
    let t = Test::new();
    t.source("app", "1.0.0", &claim("data"));
    let platform = t.install([inline("app", "1.0.0")]);
    assert_eq!(platform.await_message("app", "PersistentVolumeClaim")["phase"], "Installing");

    let volume = json!({"spec": {
        "capacity": {"storage": "1Mi"},
        "accessModes": ["ReadWriteOnce"],
        "hostPath": {"path": "/never-mounted"},
        "claimRef": {"namespace": "$APP", "name": "data"},
    }});
    t.apply(&manifest("v1", "PersistentVolume", "$ID-data", volume));
    platform.await_ready();
}

#[test]
#[ignore = "needs a cluster"]
fn a_claim_that_waits_for_its_first_pod_is_healthy() {
    let t = Test::new();
    let class =
        json!({"provisioner": "example.com/none", "volumeBindingMode": "WaitForFirstConsumer"});
    t.apply(&manifest("storage.k8s.io/v1", "StorageClass", "$ID", class));
    let late = claim("data").replace(r#""storageClassName":"""#, r#""storageClassName":"$ID""#);
    t.install_app(&late, json!({}));
    assert_eq!(t.object("PersistentVolumeClaim", "data").field("/status/phase"), "Pending");
}

#[test]
#[ignore = "needs a cluster"]
fn health_rules_decide_and_an_edit_only_judges_the_objects_again() {
    let t = Test::new();
    t.define_widgets();
    t.source("app", "1.0.0", &widget("main", 1));
    let lenient = json!({"apiVersion": "$GROUP/v1", "kind": "Widget", "healthy": "true"});
    t.bundle("app", json!({"healthRules": [lenient]}));
    let app = |healthy: &str| {
        let failed = "self.status.?door.orValue('') == 'gone'";
        let rule = json!({"apiVersion": "$GROUP/v1", "kind": "Widget", "healthy": healthy, "failed": failed});
        bundled("app", "1.0.0").with(json!({"healthRules": [rule]}))
    };
    let platform = t.install([app("status.door == 'open'")]);
    assert_contains(&platform.await_reason("app", "InvalidSpec"), &["healthRules", "`self`"]);

    platform.set([app("self.status.door == 'open'")]);
    platform.await_message("app", "reads `door`, which the object lacks");
    let main = t.widget("main");
    main.set_status(json!({"door": "gone"}));
    assert_contains(&platform.await_reason("app", "HealthCheckFailed"), &["main", "'gone'"]);

    // The Widget's condition Ready stays False throughout.
    main.set_status(json!({"door": "ajar"}));
    let written = main.field("/metadata/resourceVersion");
    platform.set([app("self.status.door == 'ajar'")]);
    platform.await_ready();

    let audit = t.audit_from_rest();
    platform.set([app("self.status.door == 'open'")]);
    let component = platform.await_phase("app", "Degraded");
    assert_contains(&component.to_string(), &["`self.status.door == 'open'` is false"]);

    // Without the component's rule, the Bundle's applies.
    platform.set([bundled("app", "1.0.0")]);
    platform.await_ready();
    // A new render or a rollback would be recorded in the state Secrets.
    audit.writes().only(|write| write.resource == "secrets").assert_none();
    assert_eq!(main.field("/metadata/resourceVersion"), written);
}

#[test]
#[ignore = "needs a cluster"]
fn health_is_watched_and_not_polled() {
    let t = Test::new();
    t.source("app", "1.0.0", &(widget_crd() + &widget("main", 1)));
    let platform = t.install([inline("app", "1.0.0")]);
    platform.await_message("app", "warming up");

    let audit = t.audit_from_rest();
    stays(5, "it waits", || !platform.is("Ready"));
    let reads = audit.requests().only(|read| read.resource == "widgets" && read.verb != "watch");
    assert!(reads.len() <= 1, "{reads:#?}");

    t.widget("main").report_ready();
    eventually_within(10, "it notices", || platform.is("Ready"));
}

#[test]
#[ignore = "needs a cluster"]
fn an_installed_component_that_falls_ill_is_degraded_until_it_recovers() {
    let t = Test::new();
    t.source("app", "1.0.0", &(widget_crd() + &widget("main", 1)));
    let platform = t.install([inline("app", "1.0.0")]);
    t.widget("main").report_ready();
    platform.await_ready();

    let ill = json!({"type": "Ready", "status": "False", "message": "out of oil"});
    t.widget("main").set_status(json!({"conditions": [ill]}));
    let component = platform.await_message("app", "out of oil");
    assert_eq!((&component["phase"], &component["version"]), (&json!("Degraded"), &json!("1.0.0")));
    assert!(!platform.is("Ready"));

    t.widget("main").report_ready();
    platform.await_ready();
}

#[test]
#[ignore = "needs a cluster"]
fn a_first_install_that_times_out_holds_and_carries_on_once_healthy() {
    let t = Test::new();
    t.define_widgets();
    t.source("app", "1.0.0", &widget("main", 1));
    let platform = t.install([inline("app", "1.0.0").with(json!({"timeout": "3s"}))]);
    assert_contains(&platform.await_reason("app", "HealthCheckFailed"), &["main"]);
    assert!(platform.is("Stalled"));

    t.widget("main").report_ready();
    platform.await_ready();
}

#[test]
#[ignore = "needs a node"]
fn a_bad_image_is_named_and_correcting_it_does_not_wait_for_the_timeout() {
    lab::require_node();
    let t = Test::new();
    let web = |container| deployment("web", container, json!({}));
    let platform = t.install_app(&web(json!({})), json!({"timeout": "30m"}));

    t.source("app", "1.1.0", &web(json!({"image": "lab.test/typo:1", "imagePullPolicy": "Never"})));
    platform.ask_for("app", "1.1.0");
    let live = t.object("Deployment", "web");
    let image = "/spec/template/spec/containers/0/image";
    live.await_field(image, "lab.test/typo:1");
    let component = platform.await_message("app", "cannot start: ErrImageNeverPull");
    assert_contains(&component.to_string(), &["Upgrading", "lab.test/typo:1"]);

    t.source("app", "1.1.1", &web(json!({"workingDir": "/tmp"})));
    platform.ask_for("app", "1.1.1");
    eventually_within(15, "the fix is applied", || live.field(image) == BUSYBOX);
    platform.await_version("app", "1.1.1");
}
