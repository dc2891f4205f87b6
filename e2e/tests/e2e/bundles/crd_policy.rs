//! `crds: Upgrade | Create | Skip`, and CRDs that someone else has upgraded.

use stanchion_e2e::*;

use super::templated;

const BUNDLE_VERSION: &str = "/metadata/annotations/example.com~1bundle-version";

/// A CRD that says which release of its API it is from.
fn definition(kind: &str, release: &str) -> String {
    let mut definition: Value =
        serde_json::from_str(crd(kind, json!({})).trim_start_matches("---")).expect("JSON");
    definition["metadata"]["annotations"] = json!({"example.com/bundle-version": release});
    format!("---\n{definition}\n")
}

/// A chart with these kinds in its `crds/`, of a release of their API.
fn publish(t: &Test, version: &str, kinds: &[&str], release: &str) -> Value {
    let crds = String::from_iter(kinds.iter().map(|kind| definition(kind, release)));
    let template = templated("'{{ .Release.Name }}'", version);
    let files = [("crds/all.yaml", &*crds), ("templates/all.yaml", &template)];
    charted("app", version, &t.chart("app", version, &files))
}

fn live<'a>(t: &'a Test, plural: &str) -> Object<'a> {
    t.object("CustomResourceDefinition", &format!("{plural}.$GROUP"))
}

#[test]
#[ignore = "needs a cluster"]
fn crds_of_the_cluster_are_skipped_and_are_downgraded_only_with_consent() {
    let t = Test::new();
    t.apply(&definition("Gadget", "v1.10.0"));
    t.await_established("crd/gadgets.$GROUP");
    let app = publish(&t, "1.0.0", &["Gadget", "Gizmo"], "v1.4.0");
    let before = live(&t, "gadgets").get();

    let platform = t.install([app.clone()]);
    assert_contains(&platform.await_reason("app", "OwnershipConflict"), &["crds: Skip"]);
    platform.set([app.clone().with(json!({"adopt": true}))]);
    let refusal = platform.await_reason("app", "PreflightFailed");
    assert_contains(
        &refusal,
        &["bundle-version is 1.10.0 in the cluster, and 1.4.0 in the render"],
    );

    platform.set([app.clone().with(json!({"crds": "Skip"}))]);
    platform.await_ready();
    assert_eq!(t.value("app"), "1.0.0");
    assert_eq!(live(&t, "gadgets").get(), before);
    assert!(!live(&t, "gizmos").exists());

    let consent = json!([{"action": "UnsafeCrdChange", "version": "1.0.0"}]);
    platform.set([app.with(json!({"adopt": true, "allow": consent}))]);
    live(&t, "gadgets").await_field(BUNDLE_VERSION, "v1.4.0");
    platform.await_ready();
}

#[test]
#[ignore = "needs a cluster"]
fn create_makes_the_missing_crds_and_never_writes_to_one_that_exists() {
    let t = Test::new();
    t.apply(&definition("Gadget", "v1.0.0"));
    t.await_established("crd/gadgets.$GROUP");
    let before = live(&t, "gadgets").get();
    // Two releases of one chart race to create the same CRD.
    let both = |app: Value| {
        let app = app.with(json!({"crds": "Create"}));
        [app.clone(), app.with(json!({"name": "twin"}))]
    };

    let platform = t.install(both(publish(&t, "1.0.0", &["Gadget", "Gizmo"], "v1.4.0")));
    platform.await_ready();
    assert_eq!(live(&t, "gizmos").field(BUNDLE_VERSION), "v1.4.0");

    let next = both(publish(&t, "1.1.0", &["Gadget", "Gizmo", "Doodad"], "v1.5.0"));
    let spec = json!({"spec": {"components": &next}});
    let file =
        t.write("next.yaml", &manifest("stanchion.dev/v1alpha1", "Installation", "platform", spec));
    let plan = t
        .command(
            lab::binary(),
            &format!("plan --operator-namespace $SYSTEM -n $SYSTEM -f {}", file.display()),
        )
        .output();
    let plan = String::from_utf8(plan.unwrap().stdout).unwrap();
    assert_contains(&plan, &["doodads."]);
    assert!(!plan.contains("gizmos.") && !plan.contains("let go"), "{plan}");

    platform.set(next);
    platform.await_version("app", "1.1.0");
    platform.await_version("twin", "1.1.0");
    platform.await_ready();
    assert_eq!(live(&t, "doodads").field(BUNDLE_VERSION), "v1.5.0");
    assert_eq!(live(&t, "gizmos").field(BUNDLE_VERSION), "v1.4.0");
    assert_eq!(live(&t, "gadgets").get(), before);
}

#[test]
#[ignore = "needs a cluster"]
fn a_crd_that_was_upgraded_by_hand_is_neither_repaired_nor_upgraded_downwards() {
    let t = Test::new();
    let kinds = ["A", "B", "C", "D", "E", "F", "G", "H", "I", "Gadget"];
    let platform = t.install([publish(&t, "1.0.0", &kinds, "v1.4.0")]);
    platform.await_ready();
    let gadgets = live(&t, "gadgets");
    gadgets.edit(json!({"metadata": {"annotations": {"example.com/bundle-version": "v1.6.0"}}}));
    assert_contains(&platform.await_reason("app", "DriftDetected"), &["it is not downgraded"]);

    let next = publish(&t, "1.1.0", &kinds, "v1.5.0");
    platform.set([next.clone()]);
    assert_contains(&platform.await_reason("app", "PreflightFailed"), &["would be downgraded"]);

    // Letting ten CRDs go is no mass prune.
    platform.set([next.with(json!({"crds": "Skip"}))]);
    platform.await_version("app", "1.1.0");
    assert!(gadgets.is_intact());
    assert_eq!(gadgets.field(BUNDLE_VERSION), "v1.6.0");
}

#[test]
#[ignore = "needs a cluster"]
fn a_purge_keeps_a_crd_that_another_chart_skips() {
    let t = Test::new();
    let app = publish(&t, "1.0.0", &["Gadget"], "v1.4.0");
    let user = app.clone().with(json!({"name": "user", "crds": "Skip"}));
    let platform = t.install([app.with(json!({"deletionPolicy": "Purge"})), user.clone()]);
    platform.await_ready();

    platform.set([user]);
    platform.await_component("app", "no more", Value::is_null);
    assert!(!t.object("ConfigMap", "app").exists());
    assert!(live(&t, "gadgets").is_intact());
}
