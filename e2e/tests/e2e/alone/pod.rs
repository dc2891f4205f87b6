//! The operator as users run it: a pod, from install.yaml.

use stanchion_e2e::*;

const KUSTOMIZATION: &str = "configMapGenerator: [{name: built, literals: [value=kustomize]}]
generatorOptions: {disableNameSuffixHash: true}";

#[test]
#[ignore = "needs a node"]
fn one_manifest_gives_a_restricted_pod_that_renders_repairs_and_manages_itself() {
    lab::require_node();
    let t = Test::bare();
    t.kubectl("apply --warnings-as-errors --server-side -f install.yaml");
    t.kubectl("delete -f install.yaml");
    t.kubectl("apply --warnings-as-errors -f install.yaml");
    lab::run(&mut t.command(lab::binary(), "install --timeout 2m"), "").unwrap();
    let operator = t.object_in("stanchion-system", "Deployment", "stanchion");
    assert_eq!(operator.field("/status/availableReplicas"), 1);

    let level = "/metadata/labels/pod-security.kubernetes.io~1enforce";
    assert_eq!(t.object("Namespace", "stanchion-system").field(level), "restricted");
    let pod = t.list("stanchion-system", "Pod").remove(0);
    let container = &pod["spec"]["containers"][0];
    assert_eq!(pod["spec"]["securityContext"]["runAsNonRoot"], true);
    assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true);
    for field in ["/livenessProbe", "/readinessProbe", "/resources/requests", "/resources/limits"] {
        assert!(container.pointer(field).is_some(), "{field}");
    }
    let shell = t.try_kubectl("-n stanchion-system exec deploy/stanchion -- sh -c true", "");
    assert_contains(&shell.expect_err("the image has no shell"), &["not found"]);

    let chart = t.chart("chart", "1.0.0", &[("templates/a.yaml", &config_map("rendered", "helm"))]);
    let archive = t.files.put("overlay.tar.gz", tar_gz(&[("kustomization.yaml", KUSTOMIZATION)]));
    let source = json!({"source": {"url": "$FILES/overlay.tar.gz"}});
    let components =
        [charted("chart", "1.0.0", &chart), downloaded("overlay", "1.0.0", &archive).with(source)];
    t.await_established("-f crds");
    let platform = t.install_in("stanchion-system", "platform", json!({"components": components}));
    platform.await_ready();
    assert_eq!((t.value("rendered"), t.value("built")), (json!("helm"), json!("kustomize")));

    let rendered = t.object("ConfigMap", "rendered");
    rendered.delete();
    rendered.await_field("/data/value", "helm");
    let status = &t.list("stanchion-system", "Pod")[0]["status"];
    assert_eq!(status["containerStatuses"][0]["restartCount"], 0);

    super::itself::from_adoption_to_removal(&t);
}
