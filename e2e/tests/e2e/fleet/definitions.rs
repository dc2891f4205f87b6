//! CRDs on a spoke, with their controller and conversion webhook on the hub.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use super::*;
use crate::upgrades::{order, order_crd, served};

const CRD: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/orders.$GROUP";

/// This package's `converter`, at the hub's address.
struct Converter {
    process: Child,
    url: String,
}

impl Converter {
    fn start(t: &Test) -> Self {
        for (from, to) in [("api.crt", "tls.crt"), ("api.key", "tls.key")] {
            fs::copy(lab::folder().join(from), t.path(to)).expect("the lab's certificate");
        }
        let mut command = t.command(env!("CARGO_BIN_EXE_converter"), &format!("{}:0", lab::ip()));
        let mut process =
            command.current_dir(t.path("")).stdout(Stdio::piped()).spawn().expect("the converter");
        let mut address = String::new();
        let output = process.stdout.take().expect("a pipe");
        BufReader::new(output).read_line(&mut address).expect("its address");
        Self { process, url: format!("https://{}", address.trim()) }
    }

    /// The spokes' component.
    fn follower(&self) -> Value {
        let webhook = json!({"url": self.url, "caSecretRef": {"name": "ca"}});
        let fields = json!({"only": "CustomResourceDefinitions", "conversionWebhook": webhook});
        bundled("shop", "1.0.0").with(fields).with(after("platform/shop"))
    }
}

impl Drop for Converter {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

fn publish_authority(t: &Test, file: &str) {
    let pem = fs::read_to_string(lab::folder().join(file)).expect("a file of the lab");
    t.apply(&manifest("v1", "Secret", "ca", json!({"stringData": {"ca.crt": pem}})));
}

/// 1.0.0 has `v1alpha1`, 2.0.0 has `v1beta1` too and stores that, and 3.0.0 has only `v1beta1`.
fn publish_shop(t: &Test) {
    let (alpha, beta) = (served("v1alpha1", &["colour"]), served("v1beta1", &["color"]));
    let service = json!({"namespace": "$APP", "name": "shop", "path": "/convert"});
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": {"service": service}});
    let conversion = json!({"strategy": "Webhook", "webhook": webhook});
    for (version, crd) in [
        ("1.0.0", order_crd(std::slice::from_ref(&alpha), None)),
        ("2.0.0", order_crd(&[alpha, beta.clone()], Some(conversion))),
        ("3.0.0", order_crd(&[beta], None)),
    ] {
        t.source("shop", version, &(crd + &config_map("controller", version)));
    }
    // Neither the migration nor the health rule could pass where there is no controller.
    let target = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "controller"});
    let steps = json!([{"wait": {"target": target, "cel": "has(self.data.value)"}}]);
    let spec = json!({
        "releases": [{"version": "2.0.0"}, {"version": "3.0.0", "upgradeFrom": ">=2"}],
        "migrations": [{"name": "settle", "version": "2.0.0", "steps": steps}],
        "health": [{"check": {"target": target, "cel": "has(self.data.value)"}}],
    });
    t.bundle("shop", spec);
}

#[test]
#[ignore = "needs a cluster"]
fn a_spoke_converts_on_the_hub_never_runs_ahead_and_holds_back_the_drop_of_what_it_stores() {
    let (t, spokes) = (Test::new(), Spoke::shared());
    let (spoke, converter) = (&spokes[1], Converter::start(&t));
    publish_shop(&t);
    register(&t, "$SYSTEM", "edge", &spoke.kubeconfig(), json!({}));
    let platform = t.install([bundled("shop", "1.0.0")]);
    let follower = converter.follower();
    let authority = |file| publish_authority(&t, file);
    authority("api.key");
    let edge = install_on(&t, "edge", "edge", follower);
    assert_contains(&edge.await_reason("shop", "InvalidSpec"), &["no private key"]);
    authority("ca.crt");
    edge.await_ready();
    assert_eq!(spoke.get(&t, "/api/v1/namespaces/$APP"), Value::Null, "only the CRD is installed");
    spoke.kubectl(&t, "create namespace $APP", "");
    spoke.kubectl(
        &t,
        "apply --server-side -f -",
        &order("v1alpha1", "first", json!({"colour": "red"})),
    );

    edge.ask_for("shop", "3.0.0");
    edge.await_message("shop", "waiting for platform/shop to run 2.0.0 or later");
    edge.ask_for("shop", "1.0.0");
    edge.await_ready();

    platform.ask_for("shop", "3.0.0");
    let held = platform.await_message("shop", "edge/shop stores v1alpha1");
    assert_eq!(
        (&held["version"], &held["reason"]),
        (&json!("2.0.0"), &json!("DependencyNotReady"))
    );

    // A new process knows nothing of a spoke that it cannot reach, and must not take that for consent.
    t.operator.kill();
    t.object_in("$SYSTEM", "Secret", "edge").delete();
    t.operator.start();
    platform.await_message("shop", "Installation edge cannot be read");
    platform.set_spec(json!({"suspend": true}));
    platform.await_observed();
    register(&t, "$SYSTEM", "edge", &spoke.kubeconfig(), json!({}));

    edge.ask_for("shop", "2.0.0");
    edge.await_version("shop", "2.0.0");
    let crd = spoke.get(&t, CRD);
    let client = &crd["spec"]["conversion"]["webhook"]["clientConfig"];
    assert_eq!(client["url"], format!("{}/convert", converter.url));
    assert_eq!(crd["status"]["storedVersions"], json!(["v1beta1"]));
    let read = |version: &str| {
        let query = format!("-n $APP get orders.{version}.$GROUP first -o jsonpath={{.spec}}");
        spoke.kubectl(&t, &query, "")
    };
    assert_eq!([read("v1alpha1"), read("v1beta1")], [r#"{"colour":"red"}"#, r#"{"color":"red"}"#]);

    platform.set_spec(json!({"suspend": false}));
    platform.await_version("shop", "3.0.0");
    drop(converter);
    edge.ask_for("shop", "3.0.0");
    edge.await_version("shop", "3.0.0");
    assert_eq!(read("v1beta1"), r#"{"color":"red"}"#);
    let repaint = order("v1beta1", "first", json!({"color": "blue"}));
    spoke.kubectl(&t, "apply --server-side --force-conflicts -f -", &repaint);
    assert_eq!(spoke.value(&t, "controller"), Value::Null);
}

#[test]
#[ignore = "needs a cluster"]
fn a_set_whose_waves_and_hub_wait_for_each_other_says_so_and_its_advice_works() {
    let (t, spokes) = (Test::new(), Spoke::shared());
    let converter = Converter::start(&t);
    publish_shop(&t);
    publish_authority(&t, "ca.crt");
    for (name, spoke) in ["canary", "main"].into_iter().zip(&*spokes) {
        register(&t, "$SYSTEM", name, &spoke.kubeconfig(), ring(name));
    }
    let platform = t.install([bundled("shop", "1.0.0")]);
    let spec = json!({
        "template": {"components": [converter.follower()]},
        "rollout": {"waves": [{"selector": {"matchLabels": {"ring": "canary"}}}]},
    });
    let set = apply_set(&t, "$SYSTEM", spec);
    await_ready_reason(&set, "Ready");

    platform.ask_for("shop", "3.0.0");
    ask_for(&set, "3.0.0");
    assert_contains(
        &await_ready_reason(&set, "DependencyCycle"),
        &["canary waits for platform/shop", "edge-main/shop stores v1alpha1", "set for 2.0.0"],
    );
    for version in ["2.0.0", "3.0.0"] {
        ask_for(&set, version);
        await_ready_reason(&set, "Ready");
    }
    platform.await_version("shop", "3.0.0");
}
