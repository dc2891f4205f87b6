//! What is checked of a route's bytes, and when they are rendered again.

use super::*;

#[test]
#[ignore = "needs a cluster"]
fn a_stale_digest_at_the_end_of_a_route_is_refused_before_the_first_hop() {
    let t = Test::new();
    let publish =
        |version: &str| t.files.put(&format!("app-{version}.yaml"), config_map("app", version));
    let (old, stop) = (publish("1.0.0"), publish("1.1.0"));
    publish("1.2.0");
    let source = json!({"url": "$FILES/app-{version}.yaml"});
    let stops = json!([{"version": "1.1.0", "digest": stop}]);
    t.bundle("app", json!({"source": source, "upgrade": {"maxMinorStep": 1}, "releases": stops}));
    let platform = t.install([bundled("app", "1.0.0").with(json!({"digest": old}))]);
    platform.await_ready();
    let audit = t.audit_from_rest();

    platform.ask_for("app", "1.2.0");
    assert_contains(&platform.await_reason("app", "DigestMismatch"), &["1.2.0", "lock --update"]);
    assert_only_reports(&audit);
}

#[test]
#[ignore = "needs a cluster"]
fn an_approval_is_void_if_bytes_with_no_digest_have_changed() {
    let (t, server) = (Test::new(), Files::https());
    t.operator.start_trusting(&lab::authority());
    server.put("app.yaml", config_map("app", "reviewed"));
    let source = json!({"source": {"url": format!("{}/app.yaml", server.url())}});
    let spec = json!({"approval": "Manual", "components": [inline("app", "1.0.0").with(source)]});
    let platform = t.install_in("$SYSTEM", "platform", spec);
    let await_hash = |other_than: &Value| {
        let found = platform.await_that("awaits another approval", |object| {
            object["status"]["components"][0]["reason"] == "AwaitingApproval"
                && object["status"]["plan"]["hash"] != *other_than
        });
        found["status"]["plan"]["hash"].clone()
    };
    let reviewed = await_hash(&Value::Null);

    server.put("app.yaml", config_map("app", "swapped"));
    annotate(&platform, "stanchion.dev/approved-plan", reviewed.as_str().unwrap());
    let swapped = await_hash(&reviewed);
    assert_eq!(t.value("app"), Value::Null);

    annotate(&platform, "stanchion.dev/approved-plan", swapped.as_str().unwrap());
    platform.await_ready();
    assert_eq!(t.value("app"), "swapped");
}

#[test]
#[ignore = "needs a cluster"]
fn an_edit_of_the_image_mirrors_renders_only_the_components_whose_images_change() {
    let t = Test::new();
    let chart = |name: &str, image: &str| {
        let web = paused_deployment(name, json!({"image": image}), json!({}));
        charted(name, "1.0.0", &t.chart(name, "1.0.0", &[("templates/web.yaml", &web)]))
            .with(no_wait())
    };
    let platform = t.install([chart("hub", "nginx:1"), chart("quay", "quay.example.com/web:1")]);
    platform.await_ready();
    let image = |name| t.object("Deployment", name).field("/spec/template/spec/containers/0/image");
    let mirror = |from: &str, to: &str| json!({"from": from, "to": format!("lab.test/{to}")});

    for (mirrors, renders) in [
        (json!([mirror("quay.example.com", "quay")]), 3),
        (json!([mirror("quay.example.com", "quay"), mirror("docker.io", "hub")]), 4),
        (json!([mirror("other.example.com", "other"), mirror("docker.io", "hub")]), 5),
    ] {
        platform.set_spec(json!({"mirrors": {"images": mirrors}}));
        platform.await_ready();
        assert_eq!(t.operator.renders().len(), renders, "{mirrors}");
    }
    assert_eq!(
        [image("hub"), image("quay")],
        ["lab.test/hub/library/nginx:1", "quay.example.com/web:1"]
    );
}
