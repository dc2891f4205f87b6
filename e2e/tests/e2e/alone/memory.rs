//! The operator's memory follows what it manages, not the size of the cluster.

use stanchion_e2e::*;

const SECRETS: usize = 2000;
const BASE64_BYTES_EACH: usize = 64 << 10;

#[test]
#[ignore = "needs a cluster"]
fn thousands_of_large_unrelated_secrets_cost_little_memory() {
    let t = Test::new();
    t.kubectl("create secret generic variables --from-literal=WORD=a");
    let login = manifest("v1", "Secret", "login", json!({"stringData": {"word": "${WORD}"}}));
    t.install_app(&login, json!({"variablesFrom": [{"secretRef": {"name": "variables"}}]}));
    let before = t.operator.peak_memory();

    let data = json!({"blob": "A".repeat(BASE64_BYTES_EACH)});
    for index in 0..SECRETS {
        let metadata = json!({"name": format!("unrelated-{index}")});
        let namespace = ["$SYSTEM", "$APP"][index % 2];
        t.create(namespace, &json!({"kind": "Secret", "metadata": metadata, "data": data}));
    }

    // First as they arrive by watch, then as a new process lists them.
    let login = t.object("Secret", "login");
    for _ in 0..2 {
        login.delete();
        login.await_field("/data/word", "YQ==");
        let peak = t.operator.peak_memory();
        assert!(peak < before + 30, "from {before} MiB to {peak} MiB, beside 94 MiB of Secrets");
        t.operator.start();
    }
}

/// On cores that other tests share, the time limit of a render can be reached before its size limit.
#[test]
#[ignore = "needs a cluster"]
fn a_small_chart_that_renders_to_250_mib_is_refused_within_the_pods_memory() {
    let t = Test::new();
    let mebibyte = "x".repeat(1 << 20);
    let template = format!(
        "{{{{ range until 25 }}}}\n---\napiVersion: v1\nkind: ConfigMap\n\
         metadata: {{name: c{{{{ . }}}}}}\ndata: {{a: &a {mebibyte}, b: [{}]}}\n{{{{ end }}}}",
        ["*a"; 9].join(", ")
    );
    let digest = t.chart("large", "1.0.0", &[("templates/all.yaml", &template)]);
    let platform = t.install([charted("large", "1.0.0", &digest)]);
    let refusal = platform.await_reason("large", "RenderFailed");
    assert_contains(&refusal, &["over 128 MiB", "memory limit"]);
    let peak = t.operator.peak_memory();
    assert!(peak < 400, "the operator took {peak} MiB");
}
