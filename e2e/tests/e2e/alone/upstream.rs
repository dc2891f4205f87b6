//! Upgrades of real manifests. Their images cannot be pulled, so nothing waits for their pods.

use stanchion_e2e::*;

const IMAGE: &str = "/spec/template/spec/containers/0/image";

#[test]
#[ignore = "needs a cluster, ../shared/upstream"]
fn cert_manager_and_ingress_nginx_upgrade_and_come_to_rest() {
    let releases = |name: &str, file: &str, versions: &[&str]| {
        let read = |version: &str| lab::upstream(&format!("{name}/v{version}/{file}"));
        versions.iter().map(|version| (version.to_string(), read(version))).collect::<Vec<_>>()
    };
    let cert_manager =
        releases("cert-manager", "cert-manager.yaml", &["1.19.1", "1.20.3", "1.21.1"]);
    let ingress = releases("ingress-nginx", "deploy.yaml", &["1.14.5", "1.15.1"]);
    let t = Test::new();
    for (name, releases) in [("cert-manager", cert_manager), ("ingress-nginx", ingress)] {
        let publish = |(version, content): &(String, String)| json!({"version": version, "digest": t.files.put(&format!("{name}-{version}.yaml"), content)});
        t.bundle(
            name,
            json!({
                "source": {"url": format!("$FILES/{name}-{{version}}.yaml")},
                "namespace": name,
                "upgrade": {"maxMinorStep": 1},
                "releases": Value::from_iter(releases.iter().map(publish)),
            }),
        );
    }
    let versions = |cert_manager, ingress| {
        [bundled("cert-manager", cert_manager), bundled("ingress-nginx", ingress)]
            .map(|component| component.with(no_wait()))
    };
    let platform = t.install(versions("1.19.1", "1.14.5"));
    platform.await_ready();
    let issuers = t.object("CustomResourceDefinition", "issuers.cert-manager.io");
    let uid = issuers.uid();

    platform.set(versions("1.20.3", "1.15.1"));
    platform.await_ready();
    platform.set(versions("1.21.1", "1.15.1"));
    platform.await_ready();
    let webhook = t.object_in("cert-manager", "Deployment", "cert-manager-webhook");
    let controller = t.object_in("ingress-nginx", "Deployment", "ingress-nginx-controller");
    assert_contains(&webhook.field(IMAGE).to_string(), &["v1.21.1"]);
    assert_contains(&controller.field(IMAGE).to_string(), &["v1.15.1"]);
    assert_eq!(issuers.uid(), uid);

    let audit = t.audit_from_rest();
    t.operator.start();
    stays(8, "both are Ready", || platform.is("Ready"));
    audit.writes().assert_none();

    webhook.delete();
    webhook.await_exists();
}
