//! Where a component's bytes and values come from.

use base64::prelude::{BASE64_STANDARD, Engine};
use stanchion_e2e::*;

const GREETING: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: greeting}
data:
  value: "{{ .Values.a }} {{ .Values.b }} {{ .Values.c }} {{ .Values.d }}"
  release: "{{ .Release.Name }} in {{ .Release.Namespace }}"
"#;

#[test]
#[ignore = "needs a cluster"]
fn installs_from_a_url_an_archive_and_a_config_map() {
    let t = Test::new();
    let plain = t.files.put("plain-1.0.0.yaml", config_map("plain", "from a URL"));
    let archive = tar_gz(&[
        ("release/deploy/app.yaml", &config_map("packed", "from an archive")),
        ("release/examples/other.yaml", &config_map("example", "outside the path")),
    ]);
    let archive = t.files.put("packed-1.0.0.tar.gz", archive);
    let zipped = BASE64_STANDARD.encode(gzip(config_map("zipped", "from gzip")));
    let keys = json!({"data": {"a.yaml": config_map("key", "from a key")}, "binaryData": {"b.yaml.gz": zipped}});
    t.apply(&manifest("v1", "ConfigMap", "local-1.0.0", keys));

    let source = json!({"url": "$FILES/packed-{version}.tar.gz", "path": "release/deploy"});
    let platform = t.install([
        downloaded("plain", "v1.0.0", &plain),
        downloaded("packed", "1.0.0", &archive).with(json!({"source": source})),
        inline("local", "1.0.0"),
    ]);
    platform.await_ready();

    assert_eq!(t.value("plain"), "from a URL");
    assert_eq!(t.value("packed"), "from an archive");
    assert_eq!(t.value("example"), Value::Null);
    assert_eq!(t.value("key"), "from a key");
    assert_eq!(t.value("zipped"), "from gzip");
    assert_eq!(platform.component("plain")["digest"], plain);
    assert_eq!(platform.component("packed")["digest"], archive);
}

#[test]
#[ignore = "needs a cluster"]
fn marks_its_objects_and_keeps_its_record_in_secrets() {
    let t = Test::new();
    let audit = t.audit();
    let platform = t.install_app(&config_map("settings", "blue"), json!({"namespace": "$APP-new"}));

    let metadata = t.object_in("$APP-new", "ConfigMap", "settings").field("/metadata");
    assert_eq!(metadata["labels"]["stanchion.dev/managed"], "true");
    assert_eq!(metadata["annotations"]["stanchion.dev/owner"], t.expand("$SYSTEM/platform/app"));
    assert_eq!(metadata["managedFields"][0]["manager"], "stanchion");
    assert_eq!(metadata["managedFields"][0]["operation"], "Apply");
    assert_eq!(platform.field("/metadata/finalizers"), json!(["stanchion.dev/uninstall"]));
    audit.requests().only(|request| !request.user_agent.starts_with("stanchion")).assert_none();

    let records = t.list("$SYSTEM", "Secret");
    assert!(!records.is_empty());
    for record in records {
        assert_eq!(record["type"], "stanchion.dev/state");
        assert_eq!(record["metadata"]["ownerReferences"], Value::Null);
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_chart_follows_its_bundle_secret_and_config_map_with_no_edit_of_the_installation() {
    let t = Test::new();
    let digest = t.chart("greeter", "1.0.0", &[("templates/greeting.yaml", GREETING)]);
    let bundle = |a: &str| {
        let spec = json!({
            "source": {"helm": {"repository": "$FILES/charts", "chart": "greeter"}},
            "releases": [{"version": "1.0.0", "digest": digest}],
            "values": {"a": a, "b": "bundle", "c": "bundle", "d": "bundle"},
        });
        t.bundle("greeter", spec);
    };
    let values = |kind: &str, field: &str, yaml: &str| {
        t.apply(&manifest("v1", kind, "values", json!({field: {"values.yaml": yaml}})));
    };
    bundle("bundle");
    values("ConfigMap", "data", "{b: map, c: map, d: map}");
    values("Secret", "stringData", "{c: secret, d: secret}");
    let platform = t.install([bundled("greeter", "1.0.0").with(json!({
        "releaseName": "hello",
        "valuesFrom": [{"configMapRef": {"name": "values"}}, {"secretRef": {"name": "values"}}],
        "values": {"d": "inline"},
    }))]);
    platform.await_ready();
    let greeting = t.object("ConfigMap", "greeting");
    assert_eq!(t.value("greeting"), "bundle map secret inline");
    assert_eq!(greeting.field("/data/release"), t.expand("hello in $APP"));

    values("Secret", "stringData", "{c: SECRET}");
    greeting.await_field("/data/value", "bundle map SECRET inline");
    values("ConfigMap", "data", "{b: MAP}");
    greeting.await_field("/data/value", "bundle MAP SECRET inline");
    bundle("BUNDLE");
    greeting.await_field("/data/value", "BUNDLE MAP SECRET inline");
    platform.await_ready();
    assert_eq!(platform.field("/metadata/generation"), 1);
}

#[test]
#[ignore = "needs a cluster"]
fn megabytes_of_crds_that_compress_badly_meet_no_size_limit() {
    let t = Test::new();
    let publish = |version: &str| {
        let heavy = |index: u32| {
            let hash =
                |part| digest(format!("{version} {index} {part}")).split_off("sha256:".len());
            let noise: String = (0..10_000).map(hash).collect();
            crd(&format!("Heavy{index}"), json!({"spec": {"type": "string", "description": noise}}))
        };
        let manifests = (0..6).map(heavy).collect::<String>() + &config_map("settings", version);
        let digest = t.files.put(&format!("heavy-{version}.yaml"), t.expand(&manifests));
        downloaded("heavy", version, &digest)
    };
    let platform = t.install([publish("1.0.0")]);
    platform.await_ready();
    platform.set([publish("1.1.0")]);
    platform.await_version("heavy", "1.1.0");

    // Only a record that was saved whole, and read back whole, can serve this repair.
    t.files.go_away();
    t.operator.start();
    let settings = t.object("ConfigMap", "settings");
    settings.delete();
    settings.await_field("/data/value", "1.1.0");
}
