//! What counts as drift, and how it is repaired.

use stanchion_e2e::*;

const CONTAINER: &str = "/spec/template/spec/containers/0";

#[test]
#[ignore = "needs a cluster"]
fn changed_removed_and_deleted_are_repaired_one_object_at_a_time() {
    let t = Test::new();
    let manifests = config_map("settings", "blue") + &config_map("bystander", "blue");
    let platform = t.install_app(&manifests, json!({}));
    let audit = t.audit_from_rest();
    let settings = t.object("ConfigMap", "settings");

    settings.edit(json!({"data": {"value": "red"}}));
    eventually_within(10, "a watch reports the edit", || t.value("settings") == "blue");
    settings.edit(json!({"data": {"value": null}}));
    settings.await_field("/data/value", "blue");
    settings.delete();
    settings.await_field("/data/value", "blue");

    platform.await_event("DriftCorrected", "settings");
    audit.writes().to("configmaps", "bystander").assert_none();
    assert!(platform.is("Ready"));
}

#[test]
#[ignore = "needs a cluster"]
fn hand_edits_that_a_plain_apply_cannot_undo_are_repaired() {
    let t = Test::new();
    let env = json!([{"name": "MODE", "value": "live"}]);
    let ports = json!({"spec": {"ports": [{"name": "http", "port": 80}]}});
    let manifests = paused_deployment("web", json!({"env": env}), json!({}))
        + &manifest("v1", "Service", "web", ports);
    t.install_app(&manifests, no_wait());
    let (web, service) = (t.object("Deployment", "web"), t.object("Service", "web"));
    let uids = (web.uid(), service.uid());

    let args = format!("{CONTAINER}/args");
    web.edit(json!([{"op": "add", "path": args, "value": ["--debug"]}]));
    web.await_field(&args, Value::Null);

    let from_field =
        json!({"name": "MODE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
    web.edit(json!([{"op": "replace", "path": format!("{CONTAINER}/env/0"), "value": from_field}]));
    web.await_field(&format!("{CONTAINER}/env"), env);

    service.edit(json!([{"op": "replace", "path": "/spec/ports/0/port", "value": 81}]));
    service.await_field("/spec/ports/0/port", 80);
    assert_eq!(service.field("/spec/ports/1"), Value::Null);
    assert_eq!((web.uid(), service.uid()), uids);
}

#[test]
#[ignore = "needs a node"]
fn added_metadata_added_keys_and_a_restart_are_kept() {
    lab::require_node();
    let t = Test::new();
    let manifests = deployment("web", json!({}), json!({})) + &config_map("settings", "blue");
    t.install_app(&manifests, json!({}));
    let (web, settings) = (t.object("Deployment", "web"), t.object("ConfigMap", "settings"));

    t.kubectl("-n $APP rollout restart deploy/web");
    t.kubectl("-n $APP label deploy/web team=shop");
    t.kubectl("-n $APP annotate deploy/web note=mine");
    web.patch_as("tuner", json!({"spec": {"minReadySeconds": 1}}));
    settings.edit(json!({"data": {"extra": "mine"}}));

    // They must outlast a real repair of the same objects, too.
    t.kubectl("-n $APP scale deploy/web --replicas=0");
    settings.edit(json!({"data": {"value": "red"}}));
    web.await_field("/spec/replicas", 1);
    settings.await_field("/data", json!({"value": "blue", "extra": "mine"}));
    assert_eq!(web.field("/metadata/labels/team"), "shop");
    assert_eq!(web.field("/metadata/annotations/note"), "mine");
    assert_eq!(web.field("/spec/minReadySeconds"), 1);
    assert_contains(
        &web.field("/spec/template/metadata/annotations").to_string(),
        &["restartedAt"],
    );
}

#[test]
#[ignore = "needs a cluster"]
fn removing_the_label_is_not_taken_for_a_deletion() {
    let t = Test::new();
    t.install_app(&config_map("settings", "blue"), json!({}));
    let settings = t.object("ConfigMap", "settings");
    let uid = settings.uid();

    t.kubectl("-n $APP label configmap/settings stanchion.dev/managed-");
    settings.await_field("/metadata/labels/stanchion.dev~1managed", "true");
    assert_eq!(settings.uid(), uid);
}

#[test]
#[ignore = "needs a cluster"]
fn a_secret_in_the_last_applied_annotation_reaches_no_report() {
    let t = Test::new();
    t.operator.start_with(|command| {
        command.env("RUST_LOG", "info,stanchion=trace");
    });
    let secret =
        |password| manifest("v1", "Secret", "login", json!({"stringData": {"password": password}}));
    let platform = t.install_app(&secret("first-secret"), json!({}));

    t.try_kubectl("-n $APP apply -f -", &secret("other-secret")).unwrap();
    t.object("Secret", "login").await_field("/data/password", "Zmlyc3Qtc2VjcmV0");
    platform.await_event("DriftCorrected", "login");
    let reports = platform.all_reports();
    for leak in ["first-secret", "other-secret", "Zmlyc3Qtc2VjcmV0", "b3RoZXItc2VjcmV0"] {
        assert!(!reports.contains(leak), "{leak} is in: {reports}");
    }
}

#[test]
#[ignore = "needs a node"]
fn a_job_is_never_repaired() {
    lab::require_node();
    let t = Test::new();
    let job = manifest("batch/v1", "Job", "once", json!({"spec": job_spec(&report_run("once"))}));
    let platform = t.install_app(&job, json!({}));

    t.object("Job", "once").delete();
    t.operator.start();
    stays(4, "it stays away", || !t.object("Job", "once").exists() && platform.is("Ready"));
    assert_eq!(t.runs("once"), 1);
}

#[test]
#[ignore = "needs a cluster"]
fn at_rest_there_is_no_write_render_or_download() {
    let t = Test::new();
    // Each apply of an empty `ingress` bumps the generation, though nothing changes.
    let policy = json!({"spec": {"podSelector": {}, "ingress": []}});
    let manifests = [
        manifest("networking.k8s.io/v1", "NetworkPolicy", "deny", policy),
        paused_deployment("web", json!({"resources": {"limits": {"cpu": "1000m"}}}), json!({})),
        widget("main", 1),
    ];
    t.define_widgets();
    let digest = t.chart("app", "1.0.0", &[("templates/all.yaml", &manifests.concat())]);
    let everything = t.audit();
    t.install([charted("app", "1.0.0", &digest).with(no_wait())]).await_ready();
    let audit = t.audit_from_rest();
    let (downloads, renders) = (t.files.requests(""), t.operator.renders());
    assert!(downloads > 0 && !renders.is_empty());

    t.widget("main").report_ready();
    t.kubectl("-n $APP annotate networkpolicy/deny note=mine");
    stays(3, "nothing is written", || audit.writes().is_empty());
    t.operator.start();
    // Long enough for every watch to be renewed.
    stays(50, "nothing is downloaded", || t.files.requests("") == downloads);
    audit.writes().assert_none();
    assert_eq!(t.operator.renders(), renders);

    // On an old etcd, an API server serves neither a streaming list nor a watch from no
    // particular version.
    let watches = everything.requests().only(|request| request.verb == "watch");
    assert!(watches.iter().any(|watch| watch.resource == "networkpolicies"));
    watches.only(|watch| watch.uri.contains("sendInitialEvents")).assert_none();
    watches.only(|watch| !watch.uri.contains("resourceVersion=")).assert_none();
}
