//! Kustomizations, patches, variables and the catalog.

use std::fs;

use stanchion_e2e::*;

use super::{chart, secret, templated};

#[test]
#[ignore = "needs a cluster"]
fn an_overlay_in_an_archive_is_built_and_patches_reach_it_and_a_chart() {
    let t = Test::new();
    let overlay = "resources: [../../base]\nnamePrefix: prod-\n\
                   configMapGenerator: [{name: made, literals: [value=generated]}]\n\
                   generatorOptions: {disableNameSuffixHash: true}\n";
    let archive = tar_gz(&[
        ("app-1.0.0/base/kustomization.yaml", "resources: [all.yaml]"),
        ("app-1.0.0/base/all.yaml", &(templated("plain", "base") + &templated("patched", "base"))),
        ("app-1.0.0/overlays/prod/kustomization.yaml", overlay),
    ]);
    let source = json!({"url": "$FILES/app-{version}.tar.gz", "path": "overlays/prod"});
    let by_pointer = json!({
        "target": {"kind": "ConfigMap", "name": "prod-patched"},
        "patch": "- {op: replace, path: /data/value, value: by pointer}",
    });
    let built = downloaded("app", "1.0.0", &t.files.put("app-1.0.0.tar.gz", archive))
        .with(json!({"source": source, "patches": [by_pointer]}));
    let charted = chart(&t, "shop", "1.0.0", &templated("shop", "unpatched"));
    let by_merge = json!({"patches": [{"patch": templated("shop", "by merge")}]});
    let platform = t.install([built.clone(), charted.clone().with(by_merge)]);
    platform.await_ready();

    assert_eq!(t.value("prod-plain"), "base");
    assert_eq!(t.value("prod-made"), "generated");
    assert_eq!(t.value("prod-patched"), "by pointer");
    assert_eq!(t.value("shop"), "by merge");

    platform.set([built, charted]);
    platform.await_ready();
    assert_eq!(t.value("shop"), "unpatched");
}

#[test]
#[ignore = "needs a cluster"]
fn a_dashboards_placeholder_is_left_alone() {
    let t = Test::new();
    let variables = || json!({"variables": {"TITLE": "Orders"}});
    t.source("plain", "1.0.0", &config_map("plain", "${datasource} $$5"));
    t.source("escaped", "1.0.0", &config_map("escaped", "${TITLE} $${datasource}"));
    let platform = t.install([
        inline("plain", "1.0.0"),
        inline("escaped", "1.0.0").with(variables()),
        chart(&t, "charted", "1.0.0", &templated("charted", "${datasource}")).with(variables()),
    ]);
    platform.await_ready();

    assert_eq!(t.value("plain"), "${datasource} $$5");
    assert_eq!(t.value("escaped"), "Orders ${datasource}");
    assert_eq!(t.value("charted"), "${datasource}");
}

#[test]
#[ignore = "needs a cluster"]
fn mirrors_take_the_place_of_a_source_and_of_its_images() {
    let (t, origin) = (Test::new(), Files::http());
    let image = json!({"image": "registry.example.com/team/busybox:1"});
    let web = paused_deployment("web", image, json!({}));
    let digest = t.files.put("copy/app-1.0.0.yaml", web);
    let source = json!({"url": format!("{}/releases/app-{{version}}.yaml", origin.url())});
    let app = downloaded("app", "1.0.0", &digest).with(json!({"source": source, "wait": false}));
    let mirrors = json!({
        "sources": [{"from": origin.url() + "/releases", "to": "$FILES/copy"}],
        "images": [{"from": "registry.example.com/team", "to": "lab.test"}],
    });
    t.install_in("$SYSTEM", "platform", json!({"components": [app], "mirrors": mirrors}))
        .await_ready();

    let web = t.object("Deployment", "web");
    assert_eq!(web.field("/spec/template/spec/containers/0/image"), BUSYBOX);
    assert_eq!(origin.requests(""), 0);
}

/// The charts are stand-ins that show their version and values: the entries' rules are under test.
#[test]
#[ignore = "needs a cluster"]
fn a_catalog_entry_keeps_its_values_route_and_digests_through_a_mirror() {
    let (t, mirror) = (Test::new(), Files::https());
    let template = templated("seen", "{{ .Chart.Version }} crds={{ .Values.crds.enabled }}");
    for version in ["1.16.5", "1.17.4", "1.18.6"] {
        t.chart("cert-manager", version, &[("templates/a.yaml", &template)]);
    }
    let impostor = t.chart("dex", "0.24.0", &[("templates/a.yaml", &templated("dex", "impostor"))]);
    mirror.put("index.yaml", fs::read(t.path("charts/index.yaml")).unwrap());

    let sources = ["https://charts.jetstack.io", "https://charts.dexidp.io"]
        .map(|from| json!({"from": from, "to": mirror.url()}));
    let components = [bundled("cert-manager", "1.16.5"), bundled("dex", "0.24.0")]
        .map(|component| component.with(json!({"namespace": "$APP", "wait": false})));
    let mirrors = json!({"sources": sources, "caSecretRef": {"name": "authority"}});
    let platform =
        t.install_in("$SYSTEM", "platform", json!({"components": components, "mirrors": mirrors}));
    assert_contains(&platform.await_reason("cert-manager", "ReferenceNotFound"), &["authority"]);
    secret(&t, "authority", "ca.crt", &fs::read_to_string(lab::authority()).unwrap());
    platform.await_version("cert-manager", "1.16.5");
    assert_contains(&platform.await_reason("dex", "DigestMismatch"), &[&impostor]);
    assert_eq!(t.value("dex"), Value::Null);

    let seen = t.object("ConfigMap", "seen");
    let before = seen.get();
    platform.ask_for("cert-manager", "1.18.6");
    platform.await_version("cert-manager", "1.18.6");
    assert_eq!(
        seen.changes(&before, "/data/value"),
        ["1.16.5 crds=true", "1.17.4 crds=true", "1.18.6 crds=true"]
    );
}
