//! The record outlives the objects' UIDs, and nothing is guessed without it.

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::GzDecoder;

use super::*;

/// Deletes objects, and gives them as a backup tool would keep them: with no UID and no status.
fn take_away(t: &Test, namespace: &str, kind: &str) -> Vec<Value> {
    let mut objects = t.list(namespace, kind);
    objects.retain(|object| object["metadata"]["name"] != "kube-root-ca.crt");
    assert!(!objects.is_empty(), "there is no {kind}");
    for object in &mut objects {
        let live =
            t.object_in(namespace, kind, object["metadata"]["name"].as_str().expect("a name"));
        live.edit(json!({"metadata": {"finalizers": null}}));
        live.delete();
        for field in ["uid", "resourceVersion", "creationTimestamp", "managedFields"] {
            object["metadata"][field].take();
        }
        object.as_object_mut().expect("an object").remove("status");
        // The items of a list of a built-in kind do not name it.
        object["kind"] = kind.split('.').next().into();
    }
    objects
}

fn put_back(t: &Test, objects: &[Value]) {
    for object in objects {
        t.create(object["metadata"]["namespace"].as_str().expect("a namespace"), object);
    }
}

/// Installs 1.0.0 and upgrades it to 2.0.0. That and 3.0.0 each have a migration.
fn migrated(t: &Test) -> (Installation<'_>, Object<'_>) {
    let journal = users_map(t, "journal", json!({}));
    publish(t, "app", &["1.0.0", "2.0.0", "3.0.0"]);
    t.bundle("app", json!({"migrations": [noting("second", "2.0.0"), noting("third", "3.0.0")]}));
    let platform = t.install([bundled("app", "1.0.0")]);
    platform.await_ready();
    platform.ask_for("app", "2.0.0");
    platform.await_version("app", "2.0.0");
    assert_eq!(take_notes(&journal), ["second"]);
    (platform, journal)
}

#[test]
#[ignore = "needs a cluster"]
fn a_restored_backup_causes_no_reinstall_prune_or_second_migration() {
    let t = Test::new();
    let (platform, journal) = migrated(&t);
    t.operator.kill();
    let backup = [
        take_away(&t, "$SYSTEM", "Installation.stanchion.dev"),
        take_away(&t, "$SYSTEM", "Bundle.stanchion.dev"),
        take_away(&t, "$SYSTEM", "Secret"),
        take_away(&t, "$APP", "ConfigMap"),
    ];
    put_back(&t, &backup.concat());
    let (restored, audit) = (platform.get(), t.audit());

    t.operator.start();
    platform.await_version("app", "2.0.0");
    t.audit_from_rest();
    let phases = platform.history(&restored, "/status/components/0/phase");
    assert!(phases.iter().all(|phase| phase != "Installing" && phase != "Upgrading"), "{phases:?}");
    let in_app = audit.writes().only(|write| write.namespace == t.expand("$APP"));
    in_app.only(|write| write.verb == "delete" || write.code == 201).assert_none();
    in_app.to("configmaps", "journal").assert_none();

    platform.ask_for("app", "3.0.0");
    platform.await_version("app", "3.0.0");
    assert_eq!(take_notes(&journal), ["third"]);
    assert!(!t.object("ConfigMap", "app-2.0.0").exists());
}

#[test]
#[ignore = "needs a cluster"]
fn without_its_record_nothing_is_written_until_that_returns_or_the_objects_are_adopted() {
    let t = Test::new();
    let (platform, journal) = migrated(&t);
    let uid = t.object("ConfigMap", "app").uid();
    let lose_record = || {
        t.operator.kill();
        let (record, audit) = (take_away(&t, "$SYSTEM", "Secret"), t.audit());
        t.operator.start();
        assert_contains(&platform.await_reason("app", "StateMissing"), &["ConfigMap", "adopt"]);
        (record, audit)
    };

    let (record, audit) = lose_record();
    put_back(&t, &record);
    platform.await_version("app", "2.0.0");
    assert_only_reports(&audit);

    let (_, audit) = lose_record();
    platform.ask_for("app", "3.0.0");
    platform.await_reason("app", "StateMissing");
    assert_only_reports(&audit);

    platform.set([bundled("app", "3.0.0").with(json!({"adopt": true, "adoptedVersion": "2.0.0"}))]);
    platform.await_version("app", "3.0.0");
    assert_eq!(take_notes(&journal), ["third"]);
    assert_eq!(t.object("ConfigMap", "app").uid(), uid);
}

#[test]
#[ignore = "needs a cluster"]
fn a_record_of_a_newer_format_is_refused_and_not_overwritten() {
    let t = Test::new();
    publish(&t, "app", &["1.0.0", "2.0.0"]);
    let platform = t.install([inline("app", "1.0.0")]);
    platform.await_ready();
    t.operator.kill();
    t.kubectl("annotate secrets --all --overwrite stanchion.dev/format=999");
    platform.ask_for("app", "2.0.0");
    let audit = t.audit();

    t.operator.start();
    assert_contains(&platform.await_reason("app", "StateUnreadable"), &["999", "newer"]);
    assert_only_reports(&audit);
}

#[test]
#[ignore = "needs a cluster"]
fn objects_keep_their_uids_when_components_swap_them_or_are_renamed() {
    let t = Test::new();
    let maps = |names: [&str; 2], value| names.map(|name| config_map(name, value)).concat();
    t.source("base", "1.0.0", &maps(["base", "rises"], "base"));
    t.source("top", "1.0.0", &maps(["top", "sinks"], "top"));
    t.source("base", "2.0.0", &maps(["base", "sinks"], "base"));
    t.source("top", "2.0.0", &maps(["top", "rises"], "top"));
    t.source("peak", "2.0.0", &maps(["top", "rises"], "peak"));
    let both = |top, version| [inline("base", version), inline(top, version).with(after("base"))];
    let platform = t.install(both("top", "1.0.0"));
    platform.await_ready();
    let movers = ["sinks", "rises"].map(|name| t.object("ConfigMap", name));
    let uids = movers.each_ref().map(Object::uid);

    for top in ["top", "peak"] {
        platform.set(both(top, "2.0.0"));
        platform.await_ready();
        assert_eq!(movers.each_ref().map(Object::uid), uids);
        for (mover, heir) in movers.iter().zip(["base", top]) {
            let owner = mover.field("/metadata/annotations/stanchion.dev~1owner");
            assert_eq!(owner, t.expand(&format!("$SYSTEM/platform/{heir}")));
            assert_eq!(mover.field("/data/value"), heir);
        }
    }
}

/// Changes the stored record of the one component in `namespace`, with the operator stopped.
fn edit_record(t: &Test, namespace: &str, change: impl FnOnce(&mut Value)) {
    let is_wanted = |secret: &Value| {
        let owner = &secret["metadata"]["annotations"]["stanchion.dev/owner"];
        secret["metadata"]["labels"]["stanchion.dev/state"] == "head"
            && owner.as_str().is_some_and(|owner| owner.starts_with(&t.expand(namespace)))
    };
    t.audit_from_rest();
    t.operator.kill();
    let head = t.list("$SYSTEM", "Secret").into_iter().find(is_wanted).expect("a record");
    let packed = BASE64_STANDARD.decode(head["data"]["json.gz"].as_str().expect("data"));
    let packed = packed.expect("base64");
    let mut record = serde_json::from_reader(GzDecoder::new(&packed[..])).expect("JSON");
    change(&mut record);
    let data = json!({"json.gz": BASE64_STANDARD.encode(gzip(record.to_string()))});
    let name = head["metadata"]["name"].as_str().expect("a name");
    t.object_in("$SYSTEM", "Secret", name).edit(json!({"data": data}));
    t.operator.start();
}

/// A first install that is held for want of health.
fn held(t: &Test) -> Installation<'_> {
    t.define_widgets();
    t.source("app", "1.0.0", &widget("cold", 1));
    let platform = t.install([inline("app", "1.0.0").with(json!({"timeout": "3s"}))]);
    platform.await_reason("app", "HealthCheckFailed");
    platform
}

#[test]
#[ignore = "needs a cluster"]
fn a_later_releases_reason_is_shown_and_its_task_holds_the_component() {
    let t = Test::new();
    let platform = held(&t);
    edit_record(&t, "$SYSTEM", |record| record["failure"]["reason"] = "WritersRemain".into());
    assert_contains(&platform.await_reason("app", "WritersRemain"), &["cold"]);

    edit_record(&t, "$SYSTEM", |record| record["hop"]["tasks"][0] = json!({"awaitWriters": {}}));
    assert_contains(&platform.await_reason("app", "StateUnreadable"), &["awaitWriters"]);
    let audit = t.audit();
    platform.set([]);
    platform.await_reason("app", "StateUnreadable");
    assert_only_reports(&audit);
}

#[test]
#[ignore = "needs a cluster"]
fn a_panic_of_the_planner_stops_one_namespace_only() {
    let t = Test::new();
    let platform = held(&t);
    // No release writes this cursor. Counting on from it overflows, which a debug build catches.
    edit_record(&t, "$SYSTEM", |record| record["hop"]["cursor"] = u64::MAX.into());
    platform.await_reason("app", "InternalError");

    t.tenant();
    t.source_in("$TENANT", "app", "1.0.0", &config_map("theirs", ""));
    let app = inline("app", "1.0.0").with(json!({"namespace": "$TENANT"}));
    let spec = json!({"serviceAccountName": "deployer", "components": [app]});
    t.install_in("$TENANT", "theirs", spec).await_ready();
}
