//! Sources behind a login, a signature, a proxy or a private CA.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use stanchion_e2e::*;

use super::{LOGIN, secret, templated};

fn trust(t: &Test, authority: &Path) {
    secret(t, "authority", "ca.crt", &fs::read_to_string(authority).expect("a certificate"));
}

#[test]
#[ignore = "needs a cluster"]
fn a_chart_in_a_registry_is_installed_only_with_the_right_login_and_signature() {
    let t = Test::new();
    let registry = Registry::start(&t);
    t.chart("app", "1.0.0", &[("templates/a.yaml", &templated("settings", "signed"))]);
    let digest = registry.push_chart("app", "1.0.0");
    let (ours, theirs) = (registry.new_key("ours"), registry.new_key("theirs"));
    registry.sign_chart("app", &digest, "ours");

    let log_in =
        |password| secret(&t, "login", ".dockerconfigjson", &registry.docker_config(password));
    log_in("out-of-date");
    secret(&t, "keys", "cosign.pub", &theirs);
    trust(&t, &lab::authority());
    let platform = t.install([inline("app", "1.0.0").with(json!({"source": {
        "helm": {"repository": format!("oci://{}/charts", registry.host), "chart": "app"},
        "credentialsSecretRef": {"name": "login"},
        "caSecretRef": {"name": "authority"},
        "verify": {"publicKeySecretRef": {"name": "keys"}},
    }}))]);
    assert_contains(&platform.await_reason("app", "SourceUnavailable"), &["401"]);
    let mut reports = platform.all_reports();

    log_in(Registry::PASSWORD);
    assert_contains(&platform.await_reason("app", "SignatureInvalid"), &["not signed by"]);
    assert!(platform.is("Stalled"));
    assert_eq!(t.operator.renders(), [""; 0], "unverified bytes reach no program");

    secret(&t, "keys", "cosign.pub", &ours);
    platform.await_ready();
    assert_eq!(t.value("settings"), "signed");
    assert_eq!(platform.component("app")["digest"], digest);
    reports += &platform.all_reports();
    assert!(!reports.contains(Registry::PASSWORD) && !reports.contains("out-of-date"), "{reports}");
}

#[test]
#[ignore = "needs a cluster"]
fn twelve_installations_of_an_unpinned_chart_pull_its_manifest_once() {
    let t = Test::new();
    let registry = Registry::start(&t);
    let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Release.Name }}'}}";
    t.chart("app", "1.0.0", &[("templates/a.yaml", template)]);
    let digest = registry.push_chart("app", "1.0.0");
    secret(&t, "login", ".dockerconfigjson", &registry.docker_config(Registry::PASSWORD));
    trust(&t, &lab::authority());
    let source = json!({"source": {
        "helm": {"repository": format!("oci://{}/charts", registry.host), "chart": "app"},
        "credentialsSecretRef": {"name": "login"},
        "caSecretRef": {"name": "authority"},
    }});
    let install = |name: String| {
        let components = [inline(&name, "1.0.0").with(source.clone())];
        (t.install_in("$SYSTEM", &name, json!({"components": components})), name)
    };
    for (installation, name) in
        Vec::from_iter((0..12).map(|number| install(format!("app-{number}"))))
    {
        installation.await_ready();
        assert_eq!(installation.component(&name)["digest"], digest);
    }
    assert_eq!(registry.pulls(), 1);
}

#[test]
#[ignore = "needs a cluster"]
fn a_source_is_not_asked_again_before_its_retry_after_even_for_an_edit() {
    let t = Test::new();
    let digest = t.files.put("app-1.0.0.yaml", config_map("settings", "blue"));
    t.files.throttle(10);
    let started = Instant::now();
    let platform = t.install([downloaded("app", "1.0.0", &digest)]);
    assert_contains(&platform.await_reason("app", "SourceUnavailable"), &["429", "after 10 s"]);
    t.files.come_back();
    platform.set([downloaded("app", "1.0.0", &digest).with(no_wait())]);
    platform.await_ready();
    assert!(started.elapsed() >= Duration::from_secs(10), "{:?}", started.elapsed());
}

#[test]
#[ignore = "needs a cluster"]
fn a_chart_with_loose_versions_is_adopted_and_upgraded_past_a_stale_index_by_its_pin() {
    let t = Test::new();
    let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, \
                    data: {value: '{{ .Chart.Version }}'}}";
    let publish = |version: &str| t.chart("app", version, &[("templates/a.yaml", template)]);
    let (first, second) = (publish("52.4"), publish("2024.01.15"));
    t.helm(&format!("install app {}", t.path("charts/app-52.4.tgz").display()));
    let platform = t.install([charted("app", "52.4.0", &first).with(json!({"adopt": true}))]);
    platform.await_version("app", "52.4.0");
    assert_eq!(platform.component("app")["warnings"], Value::Null);

    let stale = digest("an earlier archive");
    let index = fs::read_to_string(t.path("charts/index.yaml")).unwrap();
    t.files.put("charts/index.yaml", index.replace(&second[7..], &stale[7..]));
    platform.set([charted("app", "2024.1.15", &second)]);
    platform.await_version("app", "2024.1.15");
    assert_eq!(t.value("settings"), "2024.01.15");
    let warnings = platform.component("app")["warnings"].to_string();
    assert_contains(&warnings, &["stale digest", &stale, &second]);
}

#[test]
#[ignore = "needs a cluster"]
fn sources_go_through_the_proxy_and_api_traffic_does_not() {
    // A file server answers a proxy's requests as any others, and counts a tunnel as it refuses it.
    let (t, proxy) = (Test::new(), Files::http());
    t.operator.start_with(|command| {
        command.env_remove("NO_PROXY").env_remove("no_proxy");
        for name in ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"] {
            command.env(name, proxy.url());
        }
    });
    // The chart's `lookup` is API traffic too, and Helm's own.
    let digest = t.chart("app", "1.0.0", &[("templates/a.yaml", LOGIN)]);
    for path in ["charts/index.yaml", "charts/app-1.0.0.tgz"] {
        proxy.put(path, fs::read(t.path(path)).unwrap());
    }
    t.install([charted("app", "1.0.0", &digest)]).await_ready();

    assert!(t.object("Secret", "login").exists());
    assert_eq!(t.files.requests(""), 0);
    assert_eq!((proxy.requests("charts/"), proxy.requests("")), (2, 2));
}

#[test]
#[ignore = "needs a cluster"]
fn a_private_ca_adds_to_the_systems_roots() {
    let (t, server) = (Test::new(), Files::https());
    let unrelated = t.path("unrelated.crt");
    let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=unrelated";
    let mut openssl = t.command("openssl", new);
    openssl.arg("-keyout").arg(t.path("unrelated.key")).arg("-out").arg(&unrelated);
    lab::run(&mut openssl, "").unwrap();
    let app = |version: &str| {
        server.put(&format!("app-{version}.yaml"), config_map("settings", version));
        let url = server.url() + "/app-{version}.yaml";
        let source = json!({"url": url, "caSecretRef": {"name": "authority"}});
        [inline("app", version).with(json!({"source": source}))]
    };

    t.operator.start_trusting(&unrelated);
    trust(&t, &unrelated);
    let platform = t.install(app("1.0.0"));
    assert_contains(&platform.await_reason("app", "SourceUnavailable"), &["not trusted"]);

    // Only the private CA knows the server.
    trust(&t, &lab::authority());
    platform.await_version("app", "1.0.0");

    // Only the system's roots do.
    trust(&t, &unrelated);
    t.operator.start_trusting(&lab::authority());
    platform.set(app("1.1.0"));
    platform.await_version("app", "1.1.0");
}
