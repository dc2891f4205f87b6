//! `stanchion render`, with no cluster.

use std::{fs, os::unix::fs::PermissionsExt};

use super::*;

#[test]
fn a_helm_of_another_major_version_is_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let chart = json!({"data": {"Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}"}});
    let component = inline("app", "1.0.0").with(json!({"namespace": "app"}));
    let files = manifest("v1", "ConfigMap", "app-1.0.0", chart)
        + &installation(json!({"components": [component]}));
    fs::write(folder.path().join("platform.yaml"), files).unwrap();
    let helm = folder.path().join("helm");
    fs::write(&helm, "#!/bin/sh\necho v3.19.0+g3d8990f\n").unwrap();
    fs::set_permissions(helm, fs::Permissions::from_mode(0o755)).unwrap();

    let mut render = Command::new(lab::binary());
    render.args(["render", "-f", "platform.yaml"]).current_dir(&folder).env("PATH", folder.path());
    assert_contains(&Ran::of(&mut render).refusal(), &["is Helm 3 (v3.19.0)", "Helm 4"]);
}

#[test]
fn a_moved_image_goes_through_the_mirrors_and_a_placeholder_does_not() {
    let folder = tempfile::tempdir().unwrap();
    let images = ["old.test/proxy:1", "auto", "nginx"].map(|image| json!({"image": image}));
    let pod = manifest("v1", "Pod", "web", json!({"spec": {"containers": images}}));
    let bundle = json!({
        "source": {"configMapRef": {"name": "app-{version}"}},
        "movedImages": [{"from": "old.test/proxy", "to": "new.test/proxy"}],
    });
    let mirrors = ["old.test", "new.test", "docker.io"]
        .map(|host| json!({"from": host, "to": format!("mirror.test/{host}")}));
    let spec = json!({"components": [bundled("app", "1.0.0")], "mirrors": {"images": mirrors}});
    let files =
        source("app", "1.0.0", &pod) + &resource("Bundle", "app", bundle) + &installation(spec);
    fs::write(folder.path().join("platform.yaml"), files).unwrap();

    let rendered = offline(folder.path(), "render -f platform.yaml -o json").json(0);
    let expected = ["mirror.test/new.test/proxy:1", "auto", "mirror.test/docker.io/library/nginx"];
    let expected = expected.map(|image| json!({"image": image}));
    assert_eq!(rendered["items"][0]["spec"]["containers"], json!(expected));
}
