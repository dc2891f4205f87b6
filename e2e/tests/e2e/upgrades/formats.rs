//! What earlier releases stored still opens, and what later ones store is left alone.
//!
//! A fixture is a backup of one test's namespaces, with the state Secrets as an operator wrote them.
//! `settled` is at rest after a migration with a backup. `moving` is in the middle of a migration.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use super::*;

const FORMAT: &str = "/metadata/annotations/stanchion.dev~1format";

/// The state is keyed by names, so a fixture opens only in the namespaces that it was made in.
const ID: &str = "state-fixture";

fn fixture(format: u32) -> PathBuf {
    lab::checkout().join(format!("e2e/fixtures/state-format-{format}.json"))
}

fn newest_format(t: &Test) -> u32 {
    let secrets = t.list("$SYSTEM", "Secret");
    let formats =
        secrets.iter().filter_map(|secret| secret.pointer(FORMAT)?.as_str()?.parse().ok());
    formats.max().expect("a state Secret")
}

#[test]
#[ignore = "needs a cluster"]
fn format_1_is_carried_on_from_and_a_newer_one_is_never_overwritten() {
    let t = Test::named(ID);
    t.operator.kill();
    let objects: Vec<Value> = serde_json::from_slice(&fs::read(fixture(1)).unwrap()).unwrap();
    for object in &objects {
        t.create(object["metadata"]["namespace"].as_str().unwrap(), object);
    }
    let (platform, audit) = (t.installation("$SYSTEM", "platform"), t.audit());
    let start = || t.operator.start_with(|command| _ = command.arg("--listen=127.0.0.1:0"));

    start();
    platform.await_message("moving", "gate");
    assert_eq!(platform.component("moving")["version"], "1.0.0");
    t.object("ConfigMap", "gate").edit(json!({"data": {"open": "yes"}}));
    platform.await_version("moving", "2.0.0");
    platform.await_version("settled", "2.0.0");
    assert!(!t.object("ConfigMap", "moving-1.0.0").exists());
    for untouched in ["journal", "settled"] {
        audit.writes().to("configmaps", untouched).assert_none();
    }
    assert_contains(&read_backup(&t, "platform settled").unwrap(), &["prices", "euros"]);
    t.object("ConfigMap", "settled").delete();
    t.object("ConfigMap", "settled").await_field("/data/value", "2.0.0");
    assert_eq!(t.operator.get("/readyz").0, 200);
    let written = newest_format(&t);
    assert!(fixture(written).exists(), "format {written} needs a fixture and a test");

    // A later release writes under a process that has already read the old records.
    t.audit_from_rest();
    t.kubectl(&format!("annotate secrets --all --overwrite stanchion.dev/format={}", written + 1));
    let (stored, audit) = (t.list("$SYSTEM", "Secret"), t.audit());
    platform.await_reason("settled", "StateUnreadable");
    platform.await_reason("moving", "StateUnreadable");
    platform.delete();
    eventually("it is not ready", || t.operator.get("/readyz").0 == 503);
    start();
    eventually("the next process says why", || t.operator.log().matches("not ready").count() == 2);
    stays(2, "it is not ready either", || t.operator.get("/readyz").0 == 503);
    assert_only_reports(&audit);
    assert_eq!(t.list("$SYSTEM", "Secret"), stored);
}

#[test]
#[ignore = "it writes the fixture of a new format, and is run once for each"]
fn record_a_fixture() {
    let t = Test::named(ID);
    users_map(&t, "journal", json!({}));
    users_map(&t, "prices", json!({"euros": "5"}));
    users_map(&t, "gate", json!({"open": "no"}));
    let last_steps = [
        ("settled", json!({"backup": {"target": map_target("prices")}})),
        (
            "moving",
            json!({"wait": {"target": map_target("gate"), "cel": "self.data.open == 'yes'"}}),
        ),
    ];
    for (name, step) in last_steps {
        publish(&t, name, &["1.0.0", "2.0.0"]);
        let last = json!({"name": "last", "version": "2.0.0", "steps": [step]});
        t.bundle(name, json!({"migrations": [noting(name, "2.0.0"), last]}));
    }
    let both = |version| [bundled("settled", version), bundled("moving", version)];
    let platform = t.install(both("1.0.0"));
    platform.await_ready();
    platform.set(both("2.0.0"));
    platform.await_version("settled", "2.0.0");
    platform.await_message("moving", "gate");
    t.operator.kill();

    let mut objects = Vec::new();
    for (namespace, kind) in [
        ("$SYSTEM", "Secret"),
        ("$APP", "ConfigMap"),
        ("$SYSTEM", "ConfigMap"),
        ("$SYSTEM", "Bundle.stanchion.dev"),
        ("$SYSTEM", "Installation.stanchion.dev"),
    ] {
        for mut object in t.list(namespace, kind) {
            object["kind"] = kind.split('.').next().into();
            object.as_object_mut().unwrap().remove("status");
            let metadata = object["metadata"].as_object_mut().unwrap();
            metadata.retain(|field, _| !["uid", "resourceVersion"].contains(&field.as_str()));
            // Drift is told by them. Elsewhere they only take up room.
            if namespace != "$APP" {
                metadata.remove("managedFields");
            }
            objects.push(object);
        }
    }
    objects.retain(|object| object["metadata"]["name"] != "kube-root-ca.crt");
    let mut file = fs::File::create_new(fixture(newest_format(&t))).expect("no such fixture yet");
    writeln!(file, "{:#}", Value::from(objects)).unwrap();
}
