//! `install`, as far as it goes with no node. `alone::pod` sees it succeed.

use std::fs;
use std::process::Command;

use super::*;

#[test]
fn the_printed_manifest_is_install_yaml_with_the_given_image() {
    let print = |flags: &[&str]| {
        lab::run(Command::new(lab::binary()).args(["install", "--print"]).args(flags), "")
    };
    let file = fs::read_to_string(lab::checkout().join("install.yaml")).unwrap();
    assert!(print(&[]).unwrap() == file, "run `cargo xtask generate`");
    let release = concat!("app.kubernetes.io/version: ", env!("CARGO_PKG_VERSION"), "\n");
    assert!(
        file.split("\n---\n").all(|it| it.contains(release)),
        "see manifests/kustomization.yaml"
    );

    let changed = print(&["--image", "lab.test/other:2", "--operator-namespace", "ops"]).unwrap();
    assert_contains(&changed, &[r#"image: "lab.test/other:2""#, r#"namespace: "ops""#]);
    assert!(!changed.contains("localhost/stanchion") && !changed.contains("stanchion-system"));
    assert_contains(&print(&["--image", "two words"]).unwrap_err(), &["--image"]);
    assert_contains(&print(&["-n", "ops"]).unwrap_err(), &["--operator-namespace"]);
}

#[test]
#[ignore = "needs a cluster"]
fn an_empty_cluster_gets_one_operator_and_is_told_what_is_not_ready() {
    Cluster::enter_one_without_node(|| {
        let t = Test::bare();
        assert_refused(&t, "status", &["not installed"]);
        let install = "install --image lab.test/other:2 --timeout 2s";
        assert_refused(&t, install, &["is not ready in time", "describe pods"]);
        let operator = t.object_in("$SYSTEM", "Deployment", "stanchion");
        let image = || operator.field("/spec/template/spec/containers/0/image");
        assert_eq!(image(), "lab.test/other:2");

        let again = "install --image lab.test/other:3 --timeout 1s";
        let newer = json!({"metadata": {"labels": {"app.kubernetes.io/version": "90.0.0"}}});
        for object in [&operator, &t.object("CustomResourceDefinition", "stacks.stanchion.dev")] {
            let before = image();
            object.edit(newer.clone());
            assert_refused(&t, again, &["is of Stanchion 90.0.0", "--allow-downgrade"]);
            assert_eq!(image(), before);
            assert_refused(&t, &format!("{again} --allow-downgrade"), &["is not ready in time"]);
            assert_eq!(image(), "lab.test/other:3");
        }

        let second = lab::run(&mut t.command(lab::binary(), "install"), "").unwrap_err();
        assert_contains(&second, &[&t.expand("already installed in $SYSTEM")]);
        assert!(!t.object("Namespace", "stanchion-system").exists());

        t.await_established("-f crds");
        t.install([bundled("cert-manager", "1.21.1")]);
        assert_contains(&run(&t, "status"), &["has not yet reported", "next: kubectl get pods"]);

        // The name of clusterctl's CRD is fixed, so it needs a cluster of its own too.
        import::providers_are_matched_with_the_catalog(&t);
    });
}
