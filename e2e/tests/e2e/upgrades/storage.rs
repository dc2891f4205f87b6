//! A CRD changes the version that it stores, and gives up the old one.

mod survival;

use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

/// More than one page of a list.
const ORDERS: usize = 520;

fn alpha() -> Value {
    served("v1alpha1", &["colour"])
}

fn beta() -> Value {
    served("v1beta1", &["color"])
}

fn by_webhook(client_config: Value) -> Option<Value> {
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": client_config});
    Some(json!({"strategy": "Webhook", "webhook": webhook}))
}

/// The manifests that run this package's `converter` in a pod, and the `clientConfig` to reach it.
fn converter(t: &Test) -> (String, Value) {
    let [key, certificate] = ["tls.key", "tls.crt"].map(|name| t.write(name, ""));
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=converter \
                   -addext subjectAltName=DNS:converter.$APP.svc";
    let mut openssl = t.command("openssl", request);
    lab::run(openssl.arg("-keyout").arg(&key).arg("-out").arg(&certificate), "").expect("a key");
    let [key, certificate] =
        [key, certificate].map(|file| BASE64_STANDARD.encode(fs::read(file).expect("its output")));

    // The node is this machine, so the pod can borrow the program and its libraries from it.
    let program = env!("CARGO_BIN_EXE_converter");
    let libraries = lab::run(t.command("ldd", "").arg(program), "").expect("its libraries");
    let files = libraries.split_whitespace().filter(|word| word.starts_with('/')).chain([program]);
    let mut volumes = vec![json!({"name": "tls", "secret": {"secretName": "converter"}})];
    let mut mounts = vec![json!({"name": "tls", "mountPath": "/tls"})];
    for (index, file) in files.enumerate() {
        let name = format!("file-{index}");
        let inside = Path::new("/usr/lib").join(Path::new(file).file_name().expect("a file"));
        volumes.push(json!({"name": name, "hostPath": {"path": file, "type": "File"}}));
        mounts.push(json!({"name": name, "mountPath": inside, "readOnly": true}));
    }
    let main = json!({
        "name": "main", "image": BUSYBOX, "command": ["/usr/lib/converter"], "workingDir": "/tls",
        "volumeMounts": mounts,
    });
    let labels = json!({"app": "converter"});
    let pod = json!({"terminationGracePeriodSeconds": 0, "containers": [main], "volumes": volumes});
    let template = json!({"template": {"metadata": {"labels": labels}, "spec": pod}});
    let service = json!({"selector": labels, "ports": [{"port": 443, "targetPort": 8443}]});
    let manifests = [
        manifest(
            "v1",
            "Secret",
            "converter",
            json!({"data": {"tls.key": key, "tls.crt": certificate}}),
        ),
        manifest("v1", "Service", "converter", json!({"spec": service})),
        deployment("converter", json!({}), template),
    ];
    let service = json!({"namespace": "$APP", "name": "converter"});
    (manifests.concat(), json!({"service": service, "caBundle": certificate}))
}

#[test]
#[ignore = "needs a node"]
fn objects_are_rewritten_page_by_page_while_conversion_still_works() {
    lab::require_node();
    let t = Test::new();
    let (webhook, client_config) = converter(&t);
    let own = |version, spec| order(version, "own", spec);
    let sources = [
        order_crd(&[alpha()], None) + &own("v1alpha1", json!({"colour": "red"})),
        order_crd(&[alpha(), beta()], by_webhook(client_config))
            + &own("v1beta1", json!({"color": "green"}))
            + &webhook,
        order_crd(&[beta()], None) + &own("v1beta1", json!({"color": "blue"})),
    ];
    for (version, manifests) in ["1.0.0", "2.0.0", "3.0.0"].iter().zip(&sources) {
        t.source("app", version, manifests);
    }
    let releases = json!([{"version": "2.0.0"}, {"version": "3.0.0", "upgradeFrom": ">=2"}]);
    t.bundle("app", json!({"releases": releases}));
    let platform = t.install([bundled("app", "1.0.0")]);
    platform.await_ready();
    t.apply(&order("v1alpha1", "applied", json!({"colour": "applied"})));
    for name in (0..ORDERS).map(|index| format!("created-{index}")) {
        let head = json!({"apiVersion": t.expand("$GROUP/v1alpha1"), "kind": "Order"});
        t.create("$APP", &head.with(json!({"metadata": {"name": name}, "spec": {"colour": name}})));
    }
    let audit = t.audit();

    platform.ask_for("app", "3.0.0");
    platform.await_version("app", "3.0.0");
    t.object("Deployment", "converter").await_gone();
    assert_eq!(live_order_crd(&t).field("/status/storedVersions"), json!(["v1beta1"]));
    let all = orders(&t, "v1beta1");
    assert_eq!(all.len(), ORDERS + 2);
    for order in &all {
        let name = order["metadata"]["name"].as_str().unwrap();
        assert_eq!(order["spec"], json!({"color": if name == "own" { "blue" } else { name }}));
    }
    let lists = audit.requests().only(|read| read.verb == "list" && read.resource == "orders");
    assert!(lists.iter().any(|list| list.uri.contains("continue=")), "{lists:#?}");

    // Each of these had a field manager that named v1alpha1.
    let repaint = |name| order("v1beta1", name, json!({"color": "black"}));
    t.apply(&(repaint("applied") + &repaint("created-0")));
}

#[test]
#[ignore = "needs a cluster"]
fn a_migrate_storage_step_rewrites_the_objects_while_both_versions_are_served() {
    let t = Test::new();
    let same = |version| served(version, &["item"]);
    t.source("app", "1.0.0", &order_crd(&[same("v1alpha1")], None));
    t.source("app", "2.0.0", &order_crd(&[same("v1alpha1"), same("v1beta1")], None));
    let steps = json!([{"migrateStorage": {"crd": "orders.$GROUP"}}]);
    let migration = json!({"name": "store", "version": "2.0.0", "when": "After", "steps": steps});
    t.bundle("app", json!({"migrations": [migration]}));
    let platform = t.install([bundled("app", "1.0.0")]);
    platform.await_ready();
    t.apply(&order("v1alpha1", "first", json!({"item": "tea"})));
    let before = orders(&t, "v1alpha1").remove(0);

    platform.ask_for("app", "2.0.0");
    platform.await_version("app", "2.0.0");
    assert_eq!(live_order_crd(&t).field("/status/storedVersions"), json!(["v1beta1"]));
    let after = orders(&t, "v1alpha1").remove(0);
    assert_eq!(after["spec"], before["spec"]);
    assert_ne!(after["metadata"]["resourceVersion"], before["metadata"]["resourceVersion"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_crd_gives_up_its_conversion_webhook_though_an_injected_ca_bundle_remains() {
    let (t, webhook) = (Test::new(), Webhook::silent());
    // With one version, nothing is ever converted.
    let conversion = by_webhook(json!({"url": webhook.client_config()["url"]}));
    let platform = t.install_app(&order_crd(&[beta()], conversion), json!({}));
    let crd = live_order_crd(&t);
    let injected = json!({"webhook": {"clientConfig": {"caBundle": Webhook::ca_bundle()}}});
    crd.patch_as("cainjector", json!({"spec": {"conversion": injected}}));
    let uid = crd.uid();

    platform.upgrade("app", "2.0.0", &order_crd(&[beta()], None));
    assert_eq!((crd.uid(), crd.field("/spec/conversion")), (uid, json!({"strategy": "None"})));
}
