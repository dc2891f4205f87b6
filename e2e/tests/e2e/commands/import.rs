//! `import`

use super::*;

#[test]
#[ignore = "needs a cluster"]
fn an_imported_release_is_adopted_by_following_the_files_own_comments() {
    let t = Test::new();
    let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Release.Name }}'}, \
                    data: {value: '{{ .Values.password }}'}}";
    let digest = t.chart("shop", "1.0.0", &[("templates/a.yaml", template)]);
    t.chart("dex", "0.1.0", &[]);
    let [shop, dex] = ["shop-1.0.0", "dex-0.1.0"].map(|name| t.path(&format!("charts/{name}.tgz")));
    t.helm(&format!("install shop.prod {} --set password=first", shop.display()));
    t.helm(&format!("upgrade shop.prod {} --set password=open-sesame", shop.display()));
    t.helm(&format!("install login {}", dex.display()));
    let uid = t.object("ConfigMap", "shop.prod").uid();

    assert_refused(&t, "import", &["found nothing", "-A"]);
    let partial = t.command(lab::binary(), "import -n $APP").output().unwrap();
    let [file, notes] =
        [partial.stdout, partial.stderr].map(|text| String::from_utf8(text).unwrap());
    assert_contains(
        &file,
        &["bundle: dex", "releaseName: login", "check that its chart came from"],
    );
    assert_contains(&notes, &["Left out", "shop.prod", "--repository shop=URL"]);
    t.helm("uninstall login");

    let import = "import -n $APP --repository shop=$FILES/charts";
    assert_contains(&run(&t, &format!("{import} --inline-values")), &["password: open-sesame"]);
    let file = run(&t, import);
    assert!(!file.contains("open-sesame"), "{file}");
    let command = file.lines().find(|line| line.contains("get values")).unwrap();
    lab::run(&mut t.command("sh", "-e"), command.trim_start_matches('#')).unwrap();
    // Plain HTTP needs a digest, which Helm does not record.
    t.apply(&file.replace("adopt: true", &format!("adopt: true\n    digest: {digest}")));

    let platform = t.installation("$SYSTEM", "platform");
    platform.await_reason("shop-prod", "AwaitingApproval");
    let hash = platform.field("/status/plan/hash");
    run(&t, &format!("approve platform --plan {}", hash.as_str().unwrap()));
    platform.await_ready();
    assert_eq!(
        (t.object("ConfigMap", "shop.prod").uid(), t.value("shop.prod")),
        (uid, json!("open-sesame"))
    );
    assert_refused(&t, import, &["found nothing"]);
}

pub fn providers_are_matched_with_the_catalog(t: &Test) {
    t.kubectl("apply -f crates/render/src/provider/crd.yaml");
    t.await_established("crd/providers.clusterctl.cluster.x-k8s.io");
    for name in ["bootstrap-kubeadm", "infrastructure-toy"] {
        let api = "clusterctl.cluster.x-k8s.io/v1alpha3";
        t.apply(&manifest(api, "Provider", name, json!({"version": "v1.10.10"})));
    }
    t.apply(&run(t, "import found -A"));
    let expected = json!([{
        "name": "kubeadm-bootstrap", "bundle": "kubeadm-bootstrap", "version": "1.10.10",
        "namespace": "$SYSTEM", "adopt": true,
    }]);
    assert_eq!(
        t.installation("$SYSTEM", "found").field("/spec/components"),
        t.expand_json(&expected)
    );
}

#[test]
#[ignore = "needs a cluster"]
fn an_import_never_takes_the_name_of_an_installation_that_exists() {
    let t = Test::new();
    let platform = t.install_app(&config_map("settings", "blue"), json!({}));
    let listed = platform.field("/spec/components");
    t.chart("dex", "0.1.0", &[]);
    t.helm(&format!("install login {}", t.path("charts/dex-0.1.0.tgz").display()));

    let file = run(&t, "import -n $APP");
    t.apply(&file);
    assert_eq!(platform.field("/spec/components"), listed);
    assert_contains(&file, &["platform exists", "name: platform-2"]);
    assert_eq!(t.installation("$SYSTEM", "platform-2").field("/spec/components/0/name"), "login");

    // The adoption is not approved yet, so Helm still has the release.
    assert_refused(&t, "import -n $APP", &["Left out", "platform-2 lists", "found nothing"]);
}
