//! A `backup` step saves objects, and `stanchion backup` prints them for kubectl.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

/// A migration that saves some objects and then deletes them.
fn retiring(name: &str, version: &str, target: Value) -> Value {
    let steps = json!([{"backup": {"target": target}}, {"delete": {"target": target}}]);
    json!({"name": name, "version": version, "steps": steps})
}

fn secrets() -> Value {
    json!({"apiVersion": "v1", "kind": "Secret"})
}

#[test]
#[ignore = "needs a cluster"]
fn kubectl_restores_what_a_migration_saved_and_deleted() {
    let t = Test::new();
    let crd = order_crd(&[served("v1", &["item"])], None);
    for version in ["1.0.0", "2.0.0", "3.0.0"] {
        t.source("app", version, &(config_map("app", version) + &crd));
    }
    let migrations = [
        retiring("old-orders", "2.0.0", json!({"apiVersion": "$GROUP/v1", "kind": "Order"})),
        retiring("old-keys", "3.0.0", secrets()),
    ];
    t.bundle("app", json!({"migrations": migrations}));
    let platform = t.install([bundled("app", "1.0.0")]);
    platform.await_ready();
    // YAML 1.1 reads both as something other than a string, unless they are quoted.
    let specs = [json!({"item": "no"}), json!({"item": "010"})];
    t.apply(&(order("v1", "a", specs[0].clone()) + &order("v1", "b", specs[1].clone())));
    t.kubectl("-n $APP create secret generic key --from-literal=password=open-sesame");
    assert_contains(&read_backup(&t, "platform app").unwrap_err(), &["backup"]);

    platform.ask_for("app", "2.0.0");
    platform.await_version("app", "2.0.0");
    let saved_orders = read_backup(&t, "platform app").unwrap();
    platform.ask_for("app", "3.0.0");
    platform.await_version("app", "3.0.0");
    let key = t.object("Secret", "key");
    assert!(orders(&t, "v1").is_empty() && !key.exists());

    // Reading a backup must not depend on an operator that runs.
    t.operator.kill();
    assert_eq!(read_backup(&t, "platform app --migration old-orders").unwrap(), saved_orders);
    t.try_kubectl("apply -f -", &saved_orders).unwrap();
    let restored: Vec<_> = orders(&t, "v1").iter().map(|order| order["spec"].clone()).collect();
    assert_eq!(restored, specs);
    assert!(!key.exists());

    t.apply(&read_backup(&t, "platform app --migration old-keys").unwrap());
    let encoded = BASE64_STANDARD.encode("open-sesame");
    assert_eq!(key.field("/data/password"), encoded);
    let reports = platform.all_reports();
    assert!(!reports.contains("open-sesame") && !reports.contains(&encoded), "{reports}");

    assert_contains(&read_backup(&t, "platform app --migration typo").unwrap_err(), &["typo"]);
    assert_contains(&read_backup(&t, "platform stranger").unwrap_err(), &["stranger"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_backup_over_the_limit_fails_before_any_change() {
    let t = Test::new();
    let mut state = 1_u64;
    let mut noise = || {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        state.to_le_bytes()
    };
    // One megabyte serves for all: a repeat is too far away for the compressor to see.
    let megabyte: Vec<_> = (0..125_000).map(|_| noise()).collect();
    let data = json!({"noise": BASE64_STANDARD.encode(megabyte.as_flattened())});
    for index in 0..18 {
        let metadata = json!({"name": format!("large-{index}")});
        t.create("$APP", &json!({"kind": "Secret", "metadata": metadata, "data": data}));
    }
    publish(&t, "app", &["1.0.0", "2.0.0"]);
    t.bundle("app", json!({"migrations": [retiring("old-keys", "2.0.0", secrets())]}));
    let platform = t.install([bundled("app", "1.0.0")]);
    platform.await_ready();
    let audit = t.audit_from_rest();

    platform.ask_for("app", "2.0.0");
    assert_contains(&platform.await_reason("app", "MigrationFailed"), &["old-keys", "16 MiB"]);
    audit.writes().only(|write| write.namespace == t.expand("$APP")).assert_none();
}
