//! No object loses a field to a new storage version, unless the user consents.

use super::*;

const SPEC: &str = "/schema/openAPIV3Schema/properties/spec";

/// Adds keywords to the schema of a version's spec.
fn constrained(mut version: Value, keywords: Value) -> Value {
    let spec = version.pointer_mut(SPEC).expect("a spec");
    *spec = spec.take().with(keywords);
    version
}

/// Installs the first of `sources` as 1.0.0. The others are 2.0.0 and so on.
fn install<'t>(t: &'t Test, sources: &[String], bundle: Value) -> Installation<'t> {
    for (major, manifests) in (1..).zip(sources) {
        t.source("app", &format!("{major}.0.0"), manifests);
    }
    t.bundle("app", bundle);
    let platform = t.install([bundled("app", "1.0.0")]);
    platform.await_ready();
    platform
}

/// Waits for a refusal that names `parts`, and neither a value nor the object `plain`.
#[track_caller]
fn await_refusal(platform: &Installation, parts: &[&str]) -> Value {
    let component = platform.await_message("app", parts[0]);
    let message = component["message"].as_str().expect("a message");
    assert_contains(message, parts);
    assert_contains(message, &["UnsafeCrdChange"]);
    assert!(!message.contains("plain") && !platform.all_reports().contains("hush"), "{message}");
    component
}

fn spec_of(t: &Test, version: &str, name: &str) -> Value {
    let mut all = orders(t, version).into_iter();
    all.find(|order| order["metadata"]["name"] == name).expect("the order")["spec"].take()
}

fn consent(platform: &Installation, version: &str) {
    platform.set([bundled("app", version).with(allow("UnsafeCrdChange", version))]);
    platform.await_version("app", version);
}

#[test]
#[ignore = "needs a cluster"]
fn a_dropped_version_is_refused_while_its_successor_would_prune_or_refuse_an_object() {
    let t = Test::new();
    let rules = json!([{"rule": "!has(self.item) || !self.item.startsWith('hush')"}]);
    let keywords = json!({"required": ["item"], "x-kubernetes-validations": rules});
    let new = constrained(served("v1", &["item"]), keywords);
    let old = served("v1beta2", &["item", "note"]);
    let sources = [order_crd(&[new.clone(), old], None), order_crd(&[new], None)];
    let platform = install(&t, &sources, json!({}));
    let apply = |name, spec| t.apply(&order("v1beta2", name, spec));
    apply("plain", json!({"item": "tea"}));
    apply("wordy", json!({"item": "tea", "note": "hush-1"}));
    apply("bare", json!({}));

    let audit = t.audit_from_rest();
    platform.ask_for("app", "2.0.0");
    let parts = ["wordy (spec.note would be dropped)", "bare (spec.item is now required)"];
    assert_eq!(await_refusal(&platform, &parts)["reason"], "PreflightFailed");

    // Only the API server can evaluate a CEL rule.
    apply("wordy", json!({"item": "hush-2"}));
    apply("bare", json!({"item": "tea"}));
    await_refusal(&platform, &["wordy (spec would be refused)"]);
    assert_only_reports(&audit);

    apply("bare", json!({"note": "given up"}));
    consent(&platform, "2.0.0");
    assert_eq!(live_order_crd(&t).field("/status/storedVersions"), json!(["v1"]));
    assert_eq!(spec_of(&t, "v1", "wordy"), json!({"item": "hush-2"}));
    assert_eq!(spec_of(&t, "v1", "bare"), json!({}));
}

#[test]
#[ignore = "needs a cluster"]
fn a_new_storage_version_a_migrate_storage_step_and_the_drop_of_an_unserved_one_are_all_checked() {
    let t = Test::new();
    let old = served("v1alpha1", &["item", "note"]);
    let unserved = old.clone().with(json!({"served": false}));
    let new = constrained(served("v1", &["item", "buyer"]), json!({"required": ["buyer"]}));
    let both = order_crd(&[old.clone(), new.clone()], None);
    let sources = [
        order_crd(&[old], None),
        both.clone(),
        both,
        order_crd(&[unserved, new.clone()], None),
        order_crd(&[new], None),
    ];
    let platform = install(&t, &sources, json!({}));
    t.apply(&order("v1alpha1", "wordy", json!({"note": "hush"})));
    let lost = ["wordy", "spec.note would be dropped"];

    platform.ask_for("app", "2.0.0");
    assert_eq!(await_refusal(&platform, &lost)["reason"], "PreflightFailed");
    consent(&platform, "2.0.0");
    // Read at v1alpha1, this one seems to lack what v1 requires.
    t.apply(&order("v1", "plain", json!({"buyer": "a"})));

    let steps = json!([{"migrateStorage": {"crd": "orders.$GROUP"}}]);
    let store = json!({"name": "store", "version": "3.0.0", "steps": steps}).with(reversible());
    t.bundle("app", json!({"migrations": [store]}));
    let audit = t.audit_from_rest();
    platform.set([bundled("app", "3.0.0")]);
    await_refusal(&platform, &lost);
    audit.writes().only(|write| write.resource == "orders").assert_none();
    assert_eq!(spec_of(&t, "v1alpha1", "wordy"), json!({"note": "hush"}));

    t.bundle("app", json!({}));
    platform.ask_for("app", "4.0.0");
    platform.await_version("app", "4.0.0");
    platform.ask_for("app", "5.0.0");
    assert_eq!(await_refusal(&platform, &lost)["reason"], "PreflightFailed");
}

#[test]
#[ignore = "needs a cluster"]
fn an_object_that_is_written_after_preflight_stops_the_migration_before_its_first_write() {
    let (t, webhook) = (Test::new(), Webhook::silent());
    // While this webhook is silent, the migration cannot get past its dry runs.
    let guard = json!({
        "name": "guard.$GROUP", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": webhook.client_config(),
        "rules": [{
            "apiGroups": ["$GROUP"], "apiVersions": ["*"], "resources": ["orders"],
            "operations": ["UPDATE"],
        }],
    });
    let kind = "ValidatingWebhookConfiguration";
    t.apply(&manifest(
        "admissionregistration.k8s.io/v1",
        kind,
        "$ID",
        json!({"webhooks": [guard]}),
    ));
    let (new, old) = (served("v1", &["item"]), served("v1beta2", &["item", "note"]));
    let sources = [order_crd(&[new.clone(), old], None), order_crd(&[new], None)];
    let platform = install(&t, &sources, json!({}));
    t.apply(&order("v1beta2", "plain", json!({"item": "tea"})));

    let audit = t.audit_from_rest();
    platform.ask_for("app", "2.0.0");
    platform.await_event("UpgradeStarted", "2.0.0");
    platform.await_message("app", "failed calling webhook");
    t.apply(&order("v1beta2", "late", json!({"note": "hush"})));
    await_refusal(&platform, &["late (spec.note would be dropped)"]);
    let is_migration = |resource: &str| resource == "orders" || resource.starts_with("customres");
    audit.writes().only(|write| is_migration(&write.resource)).assert_none();
    assert_eq!(spec_of(&t, "v1beta2", "late"), json!({"note": "hush"}));
}

#[test]
#[ignore = "needs a node"]
fn what_a_conversion_webhook_loses_is_found_before_any_object_is_rewritten() {
    lab::require_node();
    let t = Test::new();
    let (webhook, client_config) = converter(&t);
    let fields = json!({
        "colour": {"type": "string"}, "note": {"type": "string"}, "gift": {"type": "boolean"},
    });
    let old = constrained(alpha(), json!({"properties": fields}));
    let sources = [
        order_crd(&[beta(), old], by_webhook(client_config)) + &webhook,
        order_crd(&[beta()], None) + &webhook,
    ];
    let platform = install(&t, &sources, json!({}));
    let apply = |name, spec| t.apply(&order("v1alpha1", name, spec));
    apply("plain", json!({"colour": "red"}));
    eventually("the webhook answers", || t.try_kubectl("get orders.v1beta1.$GROUP -A", "").is_ok());
    apply("wordy", json!({"colour": "red", "note": "hush"}));

    let audit = t.audit_from_rest();
    platform.ask_for("app", "2.0.0");
    let refusal = await_refusal(&platform, &["wordy (spec.note would be dropped)"]);
    assert_eq!(refusal["reason"], "PreflightFailed");
    assert_only_reports(&audit);

    // Leaving a field out may mean `false`, so only the way back shows that this is lost.
    let subtle = json!({"colour": "red", "gift": false});
    apply("wordy", subtle.clone());
    await_refusal(&platform, &["wordy (spec.gift would be dropped)"]);
    audit.writes().only(|write| write.resource == "orders").assert_none();
    assert_eq!(spec_of(&t, "v1alpha1", "wordy"), subtle);
    assert_eq!(live_order_crd(&t).field("/spec/versions/1/storage"), true);
}
