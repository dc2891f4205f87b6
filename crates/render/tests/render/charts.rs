use std::net::TcpListener;

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use stanchion_api::snapshot::HookEvent;

use super::*;

pub const CRD: &str =
    "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a.b}}";

pub fn hook(kind: &str, name: &str, events: &str, annotations: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: {kind}\nmetadata:\n  name: {name}\n  \
         annotations: {{helm.sh/hook: '{events}', {annotations}}}\n"
    )
}

pub fn kubeconfig(server: &TcpListener) -> secrecy::SecretString {
    let server = format!("http://{}", server.local_addr().unwrap());
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": server}}],
    });
    config.to_string().into()
}

#[tokio::test]
async fn an_object_is_as_the_chart_wrote_it() {
    let template = config_map(
        "{{ .Release.Name }}",
        "  labels: {app.kubernetes.io/managed-by: {{ .Release.Service }} }\n\
         data: {at: {{ .Release.Namespace }}, upgrade: '{{ .Release.IsUpgrade }}'}",
    );
    for is_upgrade in [false, true] {
        let request = chart(&template, &[("templates/NOTES.txt", "Thanks")]);
        let render = render(RenderInput { is_upgrade, ..request }).await;
        let expected = json!([{
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "front", "labels": {"app.kubernetes.io/managed-by": "Helm"}},
            "data": {"at": "shop", "upgrade": is_upgrade.to_string()},
        }]);
        assert_eq!((json!(render.objects), render.warnings), (expected, vec![]));
    }
}

#[tokio::test]
async fn helm_gets_nulls_and_strings_exactly() {
    let template = config_map("a", "data: {values: {{ toJson .Values | quote }} }");
    let mut request = chart(&template, &[("values.yaml", "limits: {cpu: 1, memory: 2}")]);
    let strings = json!(["yes", "0644", "null", "${V}", "a\nb", "\u{7f}\u{85}😀"]);
    request.inputs.values = json!({"limits": {"cpu": null}, "strings": strings});
    request.inputs.variables = Some([].into());
    let object = named(&render(request).await, "a");
    let seen: Value = serde_json::from_str(object.text("/data/values").unwrap()).unwrap();
    assert_eq!(seen, json!({"limits": {"memory": 2}, "strings": strings}));
}

/// The expected strings are those that `helm install` stores.
#[tokio::test]
async fn block_scalars_keep_their_line_breaks() {
    let template = config_map("a", "data:\n  folded: >\n    a\n      b\n    c\n  last: |\n    a")
        + &config_map("b", "");
    let data = json!({"folded": "a\n  b\nc\n", "last": "a\n"});
    assert_eq!(named(&render(chart(&template, &[])).await, "a")["data"], data);
}

#[tokio::test]
async fn a_key_emitted_twice_installs_with_a_warning() {
    let render = render(chart(&config_map("a", "  labels:\n    app: x\n    app: z"), &[])).await;
    assert_eq!(named(&render, "a").label("app"), Some("z"));
    let warning =
        "shop/templates/all.yaml as rendered, line 9: the key `app` is set twice; the last wins";
    assert_eq!(render.warnings, [warning]);
}

#[tokio::test]
async fn the_crds_folder_is_told_from_templated_crds_and_counts_once() {
    let others = [
        ("crds/a.yaml", CRD),
        ("charts/sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}"),
        ("charts/sub/crds/a.yaml", CRD),
        ("charts/crds/Chart.yaml", "{apiVersion: v2, name: crds, version: 1.0.0}"),
        ("charts/crds/templates/crds/a.yaml", &CRD.replace("a.b", "sub.b")),
        (".helmignore", "crds/"),
    ];
    let render = render(chart(&CRD.replace("a.b", "templated.b"), &others)).await;
    assert_eq!(names(&render), ["a.b", "sub.b", "templated.b"]);
    assert_eq!(render.chart_crds, ["a.b"]);
}

#[tokio::test]
async fn hooks_are_in_helms_order_with_their_policies() {
    let policies = "helm.sh/hook-delete-policy: 'hook-succeeded, hook-failed'";
    let template = [
        config_map("plain", ""),
        hook("Secret", "late", "post-upgrade", "helm.sh/hook-weight: '10'"),
        hook("Pod", "b", "pre-install", ""),
        hook("ServiceAccount", "b", "pre-install", ""),
        hook("Pod", "a", "pre-install", "helm.sh/hook-weight: heavy"),
        hook(
            "Pod",
            "z",
            "pre-install, Pre-Upgrade,test",
            &format!("helm.sh/hook-weight: '-5', {policies}"),
        ),
        hook("Pod", "test", "test", ""),
        hook("Pod", "undo", "pre-rollback,post-rollback", ""),
        hook("Pod", "typo", "pre-instal", ""),
    ];
    let render = render(chart(&template.concat(), &[])).await;
    assert_eq!(names(&render), ["plain"]);
    let order: Vec<_> = render.hooks.iter().map(|hook| hook.manifest.id().to_string()).collect();
    assert_eq!(order, ["Pod z", "Pod a", "ServiceAccount b", "Pod b", "Pod undo", "Secret late"]);
    assert_eq!(render.hooks[4].events, []);
    assert_eq!(render.hooks[0].events, [HookEvent::PreInstall, HookEvent::PreUpgrade]);
    let policies = |index: usize| {
        let hook = &render.hooks[index];
        (hook.delete_before, hook.delete_on_success, hook.delete_on_failure)
    };
    assert_eq!([policies(0), policies(1)], [(false, true, true), (true, false, false)]);
    assert_says(&render.warnings.concat(), "pre-instal");
}

const SCHEMA: &str = r#"{"properties": {"db": {"properties": {"port": {"pattern": "^[0-9]+$"}}}}}"#;

#[tokio::test]
async fn a_schema_error_names_the_value_and_hides_a_secret() {
    let mut request = chart(&config_map("a", ""), &[("values.schema.json", SCHEMA)]);
    request.inputs.values = json!({"db": {"port": "hunter2"}});
    request.inputs.secrets.add("hunter2");
    let message = refusal(request).await;
    assert_says(&message, "'/db/port': '***' does not match");
}

#[tokio::test]
async fn a_subcharts_schema_cannot_make_helm_download() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let schema = json!({"$ref": format!("http://{}/schema.json", server.local_addr().unwrap())});
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    let folder = "long".repeat(30);
    for (name, text) in [
        ("Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}".to_owned()),
        ("values.schema.json", schema.to_string()),
    ] {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        archive.append_data(&mut header, format!("{folder}/{name}"), text.as_bytes()).unwrap();
    }
    let mut chart = chart_files(&config_map("a", ""), &[]);
    chart.insert("charts/sub.tgz".into(), archive.into_inner().unwrap().finish().unwrap());
    let render = render(request(Content::Chart(chart))).await;
    assert_says(&render.warnings.concat(), "values.schema.json in charts/sub.tgz refers to");
    assert!(server.accept().is_err());
}

#[tokio::test]
async fn a_charts_own_failure_is_not_taken_for_the_clusters() {
    let message = refusal(chart(r#"{{ fail "forbidden: connection refused" }}"#, &[])).await;
    assert_says(&message, "shop/templates/all.yaml:1:3): forbidden: connection refused; correct");
    assert_says(&refusal(chart("a: b: c", &[])).await, "shop/templates/all.yaml");
    assert_says(&refusal(chart("{{/* off */}}", &[])).await, "renders nothing");
}

#[tokio::test]
async fn a_cluster_that_is_down_is_a_passing_fault() {
    let closed = kubeconfig(&TcpListener::bind("127.0.0.1:0").unwrap());
    let request = RenderInput { kubeconfig: Some(closed), ..chart(&config_map("a", ""), &[]) };
    let fault = Renderer::new().render(request).await.unwrap_err();
    assert_eq!((fault.reason, fault.retry), (Reason::TargetUnreachable, Retry::Soon), "{fault}");
}

#[tokio::test]
async fn a_file_cannot_be_written_outside_the_scratch_folder() {
    for name in ["../kubeconfig", "Chart.yaml/inside"] {
        assert_says(&refusal(chart("", &[(name, "")])).await, "unusable path");
    }
}

#[tokio::test]
async fn a_chart_may_have_only_hooks_but_not_only_tests() {
    let render = render(chart(&hook("Secret", "a", "post-install", ""), &[])).await;
    assert_eq!((render.objects.len(), render.hooks.len()), (0, 1));
    assert_says(&refusal(chart(&hook("Pod", "a", "test", ""), &[])).await, "renders nothing");
}

#[tokio::test]
async fn a_lists_annotations_say_whether_its_items_are_hooks() {
    let list = |own: &str, name: &str, items: &str| {
        format!(
            "---\n{{apiVersion: v1, kind: List, metadata: {{annotations: {{ {own} }} }}, items: \
             [{{apiVersion: v1, kind: Secret, metadata: {{name: {name}, annotations: {{ {items} }} }} }}]}}\n"
        )
    };
    let farewell = "helm.sh/hook: pre-delete";
    let render =
        render(chart(&(list(farewell, "hook", "") + &list("", "plain", farewell)), &[])).await;
    let ([plain], [hook]) = (&render.objects[..], &render.hooks[..]) else { panic!("{render:?}") };
    assert_eq!((&*plain.id().name, &*hook.manifest.id().name), ("plain", "hook"));
    assert_eq!(hook.events, [HookEvent::PreDelete]);
}

#[tokio::test]
async fn of_two_copies_of_an_object_the_one_in_the_later_file_is_used() {
    let last = config_map("a", "  namespace: shop\ndata: {copy: last}");
    let first = config_map("a", "data: {copy: first}");
    let render = render(chart(&first, &[("templates/later.yaml", &last)])).await;
    assert_eq!((render.objects.len(), &named(&render, "a")["data"]["copy"]), (1, &json!("last")));
    assert_says(&render.warnings.concat(), "is rendered twice; the last one is used");
}
