use serde_json::json;
use stanchion_api::{KustomizePatch, Mirror, PatchTarget};

use super::{charts::hook, *};

fn kustomization(files: Files) -> RenderInput {
    request(Content::Kustomization { files, root: "app".into() })
}

fn for_kind(kind: &str, patch: &str) -> KustomizePatch {
    let target = PatchTarget { kind: Some(kind.into()), ..PatchTarget::default() };
    KustomizePatch { patch: patch.into(), target: Some(target) }
}

const ADD_LABEL: &str = "- {op: add, path: /metadata/labels, value: {patched: 'yes'}}";

#[tokio::test]
async fn an_overlay_is_built_and_then_gets_its_variables() {
    let overlay = "resources: [../base]\nnamePrefix: eu-\ntransformers: [labels.yaml]\n\
                   configMapGenerator: [{name: made, files: [k=note.txt]}]\n\
                   generatorOptions: {disableNameSuffixHash: true}";
    let labels = "{apiVersion: builtin, kind: LabelTransformer, metadata: {name: l}, \
                  labels: {team: a}, fieldSpecs: [{path: metadata/labels, create: true}]}";
    let mut files = files(&[
        ("app/kustomization.yaml", overlay),
        ("app/labels.yaml", labels),
        ("app/note.txt", "kept\r\n"),
        ("base/kustomization.yml", "\u{feff}resources:\r\n- a.yaml\r\n"),
    ]);
    let saved = config_map("a", "data: {region: '${REGION}'}");
    files.insert("base/a.yaml".into(), saved.encode_utf16().flat_map(u16::to_le_bytes).collect());
    let mut request = kustomization(files);
    request.inputs.variables = Some([("REGION".into(), "west".into())].into());
    let render = render(request).await;
    let object = named(&render, "eu-a");
    assert_eq!((object.label("team"), object.text("/data/region")), (Some("a"), Some("west")));
    assert_eq!(named(&render, "eu-made")["data"]["k"], "kept\r\n");
}

#[tokio::test]
async fn a_remote_base_is_refused_and_never_asked_for() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let remote = format!("resources: ['http://{}/a.yaml']", server.local_addr().unwrap());
    let message = refusal(kustomization(files(&[("app/kustomization.yaml", &remote)]))).await;
    assert_says(&message, "app/kustomization.yaml: it names a remote base");
    assert!(server.accept().is_err());
}

#[tokio::test]
async fn the_same_mistake_gets_the_same_message() {
    let broken = [("app/kustomization.yaml", "resources: [sub]"), ("app/sub/a.yaml", "")];
    let message = refusal(kustomization(files(&broken))).await;
    assert_says(&message, "./app/sub");
    assert_eq!(refusal(kustomization(files(&broken))).await, message);
}

#[tokio::test]
async fn a_strategic_merge_patch_changes_only_what_it_names() {
    let pod = |image: &str| {
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"containers": [
            {"name": "app", "image": image, "args": ["yes", "0644", "1e3", "2001-01-01", "é😀"]},
            {"name": "side", "image": "quay.io/side", "ports": [{"containerPort": 8080}]},
        ]}})
    };
    let mut request = manifests(&format!("{}\n{}", pod("old"), config_map("gone", "")));
    let patch = "{apiVersion: v1, kind: Pod, metadata: {name: a}, \
                 spec: {containers: [{name: app, image: new}]}}";
    let delete = config_map("gone", "$patch: delete");
    request.inputs.patches =
        [patch, &delete].map(|p| KustomizePatch { patch: p.into(), target: None }).into();
    request.inputs.image_mirrors = vec![Mirror { from: "docker.io".into(), to: "m.test".into() }];
    let render = render(request).await;
    assert_eq!(json!(render.objects), json!([pod("m.test/library/new")]));
    assert!(render.warnings.is_empty());
}

#[tokio::test]
async fn patches_reach_hooks_even_those_that_share_a_name() {
    let template = [
        config_map("a", ""),
        hook("ConfigMap", "a", "pre-install", ""),
        hook("ConfigMap", "b", "pre-upgrade", ""),
    ];
    let mut request = chart(&template.concat(), &[("crds/a.yaml", charts::CRD)]);
    request.inputs.patches = vec![for_kind("Config.*|Custom.*", ADD_LABEL)];
    let render = render(request).await;
    assert_eq!((render.objects.len(), render.hooks.len()), (2, 2));
    assert_eq!(render.chart_crds, ["a.b"]);
    for manifest in render.objects.iter().chain(render.hooks.iter().map(|hook| &hook.manifest)) {
        assert_eq!(manifest.unpack().label("patched"), Some("yes"), "{manifest:?}");
    }
}

#[tokio::test]
async fn patches_that_miss_are_reported() {
    let with = |patch| {
        let mut request = manifests(&config_map("a", ""));
        request.inputs.patches = vec![patch];
        request
    };
    let missed = render(with(for_kind("Deployment", ADD_LABEL))).await;
    assert_eq!(names(&missed), ["a"]);
    assert_says(&missed.warnings.concat(), "changed nothing");
    let absent = KustomizePatch { patch: config_map("absent", ""), target: None };
    assert_says(&refusal(with(absent)).await, "absent");
    assert_says(&refusal(with(for_kind("Pod", "a:\n\tb"))).await, "patches[0], line 2");
}

#[tokio::test]
async fn a_secret_that_kustomize_quotes_is_hidden() {
    // kustomize cannot write this character, and quotes the object that has it.
    let secret = config_map("a", r#"stringData: {k: hunter2, odd: "\x7f"}"#);
    let secret = secret.replace("ConfigMap", "Secret");
    let mut patched = manifests(&secret);
    patched.inputs.patches = vec![for_kind("Secret", ADD_LABEL)];
    let built = files(&[("app/kustomization.yaml", "resources: [a]"), ("app/a", &secret)]);
    for request in [patched, kustomization(built)] {
        assert_says(&refusal(request).await, r#""k":"***""#);
    }
}
