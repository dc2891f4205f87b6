//! What `mirror` saves is enough to upgrade with the sources out of reach.

use std::fs;

use super::*;

fn serve(server: &Files, root: &Path, folder: &Path) {
    for entry in fs::read_dir(folder).expect("a folder").flatten() {
        let path = entry.path();
        if path.is_dir() {
            serve(server, root, &path);
        } else {
            let name = path.strip_prefix(root).expect("a path within").to_string_lossy();
            server.put(&name, fs::read(&path).expect("a file"));
        }
    }
}

#[test]
#[ignore = "needs a cluster"]
fn the_operator_upgrades_from_a_mirror_with_the_sources_gone() {
    let (t, mirror) = (Test::new(), Files::https());
    let release = |version: &str| {
        let image = json!({"image": format!("lab.test/shop:{version}")});
        let manifests = paused_deployment("shop", image, json!({}));
        json!({"version": version, "digest": t.chart("shop", version, &[("templates/a.yaml", &manifests)])})
    };
    let bundle = resource(
        "Bundle",
        "shop",
        json!({
            "source": {"helm": {"repository": "$FILES/charts", "chart": "shop"}},
            "namespace": "$APP",
            "upgrade": {"maxMinorStep": 1},
            "releases": (["1.0.0", "1.1.0", "1.2.0"].map(release)),
        }),
    );
    t.apply(&bundle);
    let platform = t.install([bundled("shop", "1.0.0").with(no_wait())]);
    platform.await_ready();
    assert_contains(&online(&t, "outdated").exits(0), &["1.1.0 -> 1.2.0"]);

    let registry = Registry::start(&t);
    t.chart("signed", "1.0.0", &[("templates/a.yaml", &config_map("signed", "yes"))]);
    let digest = registry.push_chart("signed", "1.0.0");
    let key = registry.new_key("ours");
    registry.sign_chart("signed", &digest, "ours");
    t.apply(
        &(secret("keys", "cosign.pub", &key)
            + &secret("login", ".dockerconfigjson", &registry.docker_config(Registry::PASSWORD))),
    );
    let signed = inline("signed", "1.0.0").with(json!({"source": {
        "helm": {"repository": format!("oci://{}/charts", registry.host), "chart": "signed"},
        "credentialsSecretRef": {"name": "login"},
        "verify": {"publicKeySecretRef": {"name": "keys"}},
    }}));
    let plain =
        downloaded("plain", "1.0.0", &t.files.put("plain-1.0.0.yaml", config_map("plain", "yes")));
    let components = json!([bundled("shop", "1.2.0").with(no_wait()), plain, signed]);
    t.write("next.yaml", &installation(json!({"components": components})));

    let flags = format!("--to out --from shop=1.0.0 --url {} --registry images.test", mirror.url());
    let printed = online(&t, &format!("mirror -f next.yaml --cluster {flags}")).exits(0);
    let images = fs::read_to_string(t.path("out/images.txt")).unwrap();
    assert_eq!(images, "lab.test/shop:1.1.0\nlab.test/shop:1.2.0\n");
    serve(&mirror, &t.path("out"), &t.path("out"));
    t.files.go_away();
    drop(registry);

    let spec: String = printed.lines().map(|line| format!("  {line}\n")).collect();
    let head = "apiVersion: stanchion.dev/v1alpha1\nkind: Installation\nmetadata: {name: platform}";
    t.apply(&secret("authority", "ca.crt", &fs::read_to_string(lab::authority()).unwrap()));
    let trust = "    caSecretRef: {name: authority}";
    t.apply(&format!("{head}\nspec:\n  components: {components}\n{spec}{trust}"));
    platform.await_ready();
    assert_eq!([t.value("plain"), t.value("signed")], ["yes", "yes"]);
    let image = t.object("Deployment", "shop").field("/spec/template/spec/containers/0/image");
    assert_eq!(image, "images.test/lab.test/shop:1.2.0");
}

#[test]
#[ignore = "needs a cluster"]
fn a_mirror_has_what_overrides_ask_for_and_serves_a_virtual_cluster() {
    let (t, mirror) = (Test::new(), Files::https());
    t.operator.start_trusting(&lab::authority());
    let image = json!({"image": "lab.test/{{ .Values.image }}:{{ .Chart.Version }}"});
    let manifests = paused_deployment("shop", image, json!({"replicas": 0}));
    let files = [("templates/a.yaml", &*manifests), ("values.yaml", "image: shop")];
    let release = |version| json!({"version": version, "digest": t.chart("shop", version, &files)});
    let source = json!({"helm": {"repository": "$FILES/charts", "chart": "shop"}});
    let releases = ["1.0.0", "1.1.0", "3.0.0"].map(release);
    let bundle = resource("Bundle", "shop", json!({"source": source, "releases": releases}));
    let over = |key: &str, fields: Value| {
        let component = json!({"name": "shop"}).with(fields);
        json!({"selector": {"matchLabels": {key: "yes"}}, "components": [component]})
    };
    let set = json!({
        "clusterSelector": {"matchLabels": {"fleet": "edge"}},
        "template": {"components": [bundled("shop", "1.0.0")]},
        "overrides": [
            over("canary", json!({"version": "1.1.0"})),
            over("arm", json!({"values": {"image": "arm"}})),
        ],
    });
    let cluster = json!({"bundle": "shop", "version": "3.0.0", "namespace": "$APP", "values": {"image": "plane"}});
    let both = resource("InstallationSet", "edge", set)
        + &resource("VirtualCluster", "world", cluster.clone());
    t.write("fleet.yaml", &(both + &bundle));

    let flags = format!("--to out --url {} --registry images.test", mirror.url());
    let printed = online(&t, &format!("mirror -f fleet.yaml {flags}")).exits(0);
    let images = ["arm:1.0.0", "arm:1.1.0", "plane:3.0.0", "shop:1.0.0", "shop:1.1.0"];
    let images = images.map(|image| format!("lab.test/{image}\n")).concat();
    assert_eq!(fs::read_to_string(t.path("out/images.txt")).unwrap(), images);
    serve(&mirror, &t.path("out"), &t.path("out"));
    t.files.go_away();

    let fields = cluster.as_object().unwrap().iter().map(|(key, value)| format!("{key}: {value}"));
    let spec: String =
        fields.chain(printed.lines().map(String::from)).map(|line| format!("  {line}\n")).collect();
    let head = "apiVersion: stanchion.dev/v1alpha1\nkind: VirtualCluster\nmetadata: {name: world}";
    t.apply(&format!("{head}\nspec:\n{spec}{bundle}"));
    let image = "/spec/template/spec/containers/0/image";
    t.object("Deployment", "shop").await_field(image, "images.test/lab.test/plane:3.0.0");
}
