//! Upgrades of particular real charts that are known to be hard.

use stanchion_e2e::differential::{Chart, ChartVersion, Oracle, Stage};
use stanchion_e2e::*;

use super::assert_alike;

/// The chart `name` of `STANCHION_CHARTS`, at exactly these versions.
fn find(name: &str, wanted: &[&str]) -> Chart {
    let chart = Chart::read_all(&lab::charts())
        .expect("the charts")
        .into_iter()
        .find(|chart| chart.name == name);
    let mut versions = chart.map(|chart| chart.versions).unwrap_or_default();
    versions.retain(|it| wanted.contains(&it.version.as_str()));
    assert!(
        versions.len() == wanted.len(),
        "this test needs {name} {} in STANCHION_CHARTS",
        wanted.join(" ")
    );
    Chart { name: name.into(), namespace: name.into(), versions }
}

/// Publishes a chart's releases, with a Bundle that installs them into `$APP`.
fn publish(t: &Test, Chart { name, versions, .. }: &Chart, rules: Value) {
    let publish = |ChartVersion { version, archive, .. }: &ChartVersion| {
        let archive = std::fs::read(archive).expect("an archive");
        json!({"version": version, "digest": t.files.put(&format!("{name}-{version}.tgz"), archive)})
    };
    let source = json!({"url": format!("$FILES/{name}-{{version}}.tgz")});
    let releases = Value::from_iter(versions.iter().map(publish));
    t.bundle(name, json!({"source": source, "releases": releases}).with(rules));
}

#[test]
#[ignore = "needs a cluster, strimzi-kafka-operator 0.51.0 1.2.0 in STANCHION_CHARTS"]
fn strimzi_is_refused_while_an_object_has_a_field_that_v1_lacks() {
    const NAME: &str = "strimzi-kafka-operator";
    let chart = find(NAME, &["0.51.0", "1.2.0"]);
    Cluster::enter_one_without_node(|| {
        let t = Test::new();
        publish(&t, &chart, json!({}));
        let platform = t.install([bundled(NAME, "0.51.0").with(no_wait())]);
        platform.await_ready();
        let apply = |spec: Value| {
            let fields = json!({"metadata": {"name": "sink", "namespace": "$APP"}, "spec": spec});
            t.apply(&manifest("kafka.strimzi.io/v1beta2", "KafkaConnector", "sink", fields));
        };
        let read = |version: &str| -> Value {
            let path = format!("/apis/kafka.strimzi.io/{version}/namespaces/$APP/kafkaconnectors");
            serde_json::from_str(&t.kubectl(&format!("get --raw {path}/sink"))).expect("JSON")
        };
        apply(json!({"class": "FileSink", "pause": true}));
        let before = read("v1beta2");

        let audit = t.audit_from_rest();
        platform.ask_for(NAME, "1.2.0");
        let message = platform.await_reason(NAME, "PreflightFailed");
        let harm = t.expand("$APP/sink (spec.pause would be dropped)");
        assert_contains(&message, &["KafkaConnector", &harm, "UnsafeCrdChange"]);
        let reports = ["installations/status", "events"];
        audit.writes().only(|write| !reports.contains(&&*write.resource)).assert_none();
        assert_eq!(read("v1beta2"), before);

        let converted = json!({"class": "FileSink", "state": "paused"});
        apply(converted.clone());
        platform.await_version(NAME, "1.2.0");
        assert_eq!(read("v1")["spec"], converted);
        let crd = t.object("CustomResourceDefinition", "kafkaconnectors.kafka.strimzi.io");
        assert_eq!(crd.field("/status/storedVersions"), json!(["v1"]));
    });
}

#[test]
#[ignore = "needs a cluster, Kubernetes 1.31, gateway-helm 1.8.3 1.9.0 in STANCHION_CHARTS"]
fn envoy_gateway_keeps_what_helm_keeps_through_an_upgrade_and_two_changes_of_values() {
    let mut chart = find("gateway-helm", &["1.8.3", "1.9.0"]);
    for replicas in [2, 3] {
        let values = json!({"deployment": {"replicas": replicas}}).to_string();
        chart.versions.push(ChartVersion { values, ..chart.versions[1].clone() });
    }
    Cluster::enter_one_without_node(|| {
        let stages = [Stage::Install, Stage::Upgrade, Stage::Upgrade, Stage::Upgrade];
        let oracle = Oracle::start();
        oracle.complete_hook_pods();
        let reports = assert_alike(&oracle, &chart, &stages);
        for kind in ["validatingadmissionpolicies", "validatingadmissionpolicybindings"] {
            let name = "safe-upgrades.gateway.networking.k8s.io";
            let key = format!("{kind}.admissionregistration.k8s.io /{name}");
            let uids =
                Vec::from_iter(reports.iter().map(|it| &it.objects[&key]["metadata"]["uid"]));
            assert_eq!(uids, [uids[0]; 4], "{kind}");
        }
    });
}

/// Holds a hop in the middle of its apply: Deployments of `version` pass only a dry run until the
/// webhook answers.
fn hold_deployments(t: &Test, version: &str) -> Webhook {
    let webhook = Webhook::silent();
    let hold = json!({
        "name": "hold.$GROUP", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": webhook.client_config(),
        "matchConditions": [{"name": "real", "expression": "!request.dryRun"}],
        "objectSelector": {"matchLabels": {"app.kubernetes.io/version": format!("v{version}")}},
        "rules": [{
            "apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"],
            "operations": ["UPDATE"],
        }],
    });
    let (kind, name) = ("ValidatingWebhookConfiguration", format!("$ID-{version}"));
    t.apply(&manifest("admissionregistration.k8s.io/v1", kind, &name, json!({"webhooks": [hold]})));
    webhook
}

#[test]
#[ignore = "needs a cluster, cert-manager 1.19.1 1.20.3 1.21.1 in STANCHION_CHARTS"]
fn cert_manager_goes_up_two_minors_with_the_operator_killed_in_each_hop() {
    const NAME: &str = "cert-manager";
    const VERSION: &str = "/metadata/labels/app.kubernetes.io~1version";
    let chart = find(NAME, &["1.19.1", "1.20.3", "1.21.1"]);
    Cluster::enter_one_without_node(|| {
        let t = Test::new();
        let holds = ["1.20.3", "1.21.1"].map(|version| (version, hold_deployments(&t, version)));
        let values = json!({"crds": {"enabled": true}, "startupapicheck": {"enabled": false}});
        publish(&t, &chart, json!({"upgrade": {"maxMinorStep": 1}, "values": values}));
        let platform = t.install([bundled(NAME, "1.19.1").with(no_wait())]);
        platform.await_ready();
        let issuers = t.object("CustomResourceDefinition", "issuers.cert-manager.io");
        let controller = t.object("Deployment", NAME);
        let (uids, installed) = ([issuers.uid(), controller.uid()], controller.get());

        platform.ask_for(NAME, "1.21.1");
        for (version, hold) in &holds {
            issuers.await_field(VERSION, format!("v{version}"));
            platform.await_message(NAME, "failed calling webhook");
            t.operator.kill();
            assert_ne!(controller.field(VERSION), format!("v{version}"));
            hold.answer();
            t.operator.start();
        }
        platform.await_version(NAME, "1.21.1");
        assert_eq!(controller.changes(&installed, VERSION), ["v1.19.1", "v1.20.3", "v1.21.1"]);
        assert_eq!([issuers.uid(), controller.uid()], uids);
        assert_eq!(t.operator.renders().len(), 3, "a restart renders nothing again");

        let audit = t.audit_from_rest();
        t.operator.start();
        stays(3, "it is Ready", || platform.is("Ready"));
        audit.writes().assert_none();
    });
}
