//! Bad input gets a reason and a message. Nothing is changed or lost, and other components go on.

use stanchion_e2e::*;

/// Installs `bad` beside a sound component, and checks that only the sound one is installed.
#[track_caller]
fn refused<'t>(t: &'t Test, bad: &[Value], reason: &str, causes: &[&str]) -> Installation<'t> {
    t.source("sound", "1.0.0", &config_map("sound", "installed"));
    let audit = t.audit();
    let platform = t.install(bad.iter().cloned().chain([inline("sound", "1.0.0")]));
    assert_contains(&platform.await_reason("app", reason), causes);
    platform.await_version("sound", "1.0.0");

    let ready = platform.condition("Ready");
    assert_eq!((&ready["status"], &ready["reason"]), (&json!("False"), &json!(reason)));
    assert_contains(&ready["message"].to_string(), causes);
    assert_eq!(platform.component("app")["version"], Value::Null);
    let app = t.expand("$APP");
    let writes =
        audit.writes().only(|write| write.namespace == app && write.resource != "namespaces");
    writes.only(|write| write.name != "sound").assert_none();
    platform
}

#[test]
#[ignore = "needs a cluster"]
fn a_wrong_digest_is_refused_until_it_is_corrected() {
    let t = Test::new();
    let actual = t.files.put("app-1.0.0.yaml", config_map("settings", "blue"));
    let wrong = digest("other bytes");
    let bad = [downloaded("app", "1.0.0", &wrong)];
    let platform = refused(&t, &bad, "DigestMismatch", &[&actual, &wrong]);
    assert!(platform.is("Stalled"));

    platform.set([downloaded("app", "1.0.0", &actual), inline("sound", "1.0.0")]);
    platform.await_ready();
    assert!(!platform.is("Stalled"));
}

#[test]
#[ignore = "needs a cluster"]
fn plain_http_without_a_digest_is_refused() {
    let t = Test::new();
    t.files.put("app.yaml", config_map("settings", "blue"));
    let bad = [inline("app", "1.0.0").with(json!({"source": {"url": "$FILES/app.yaml"}}))];
    refused(&t, &bad, "SourceRefused", &["digest"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_version_that_the_repository_lacks_is_named() {
    let t = Test::new();
    let digest = t.chart("app", "1.0.0", &[("templates/a.yaml", &config_map("settings", "blue"))]);
    refused(&t, &[charted("app", "9.9.9", &digest)], "VersionNotFound", &["9.9.9"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_missing_bundle_is_named_and_used_once_it_exists() {
    let t = Test::new();
    let bad = [bundled("app", "1.0.0").with(json!({"bundle": "late"}))];
    let platform = refused(&t, &bad, "BundleNotFound", &["late"]);

    t.source("late", "1.0.0", &config_map("settings", "blue"));
    t.bundle("late", json!({}));
    platform.await_ready();
}

#[test]
#[ignore = "needs a cluster"]
fn a_dependency_cycle_is_spelled_out() {
    let t = Test::new();
    t.source("app", "1.0.0", &config_map("app", "blue"));
    t.source("peer", "1.0.0", &config_map("peer", "blue"));
    let bad =
        [inline("app", "1.0.0").with(after("peer")), inline("peer", "1.0.0").with(after("app"))];
    let platform = refused(&t, &bad, "DependencyCycle", &["app", "peer"]);
    assert_eq!(platform.component("peer")["reason"], "DependencyCycle");
}

#[test]
#[ignore = "needs a cluster"]
fn a_dependency_that_is_not_listed_is_named() {
    let t = Test::new();
    t.source("app", "1.0.0", &config_map("app", "blue"));
    refused(&t, &[inline("app", "1.0.0").with(after("ghost"))], "DependencyNotFound", &["ghost"]);
}

#[test]
#[ignore = "needs a cluster"]
fn broken_yaml_installs_not_even_the_documents_before_it() {
    let t = Test::new();
    t.source("app", "1.0.0", &(config_map("settings", "blue") + "---\nkind: [unclosed\n"));
    refused(&t, &[inline("app", "1.0.0")], "RenderFailed", &["line"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_dead_source_is_named_and_tried_again() {
    let t = Test::new();
    let digest = t.files.put("app-1.0.0.yaml", config_map("settings", "blue"));
    t.files.go_away();
    let bad = [downloaded("app", "1.0.0", &digest)];
    let platform = refused(&t, &bad, "SourceUnavailable", &[&t.files.url()]);
    assert!(!platform.is("Stalled"));

    t.files.come_back();
    platform.await_ready();
}

#[test]
#[ignore = "needs a cluster"]
fn an_object_that_someone_else_made_is_left_alone() {
    let t = Test::new();
    t.kubectl("-n $APP create configmap taken --from-literal=value=theirs");
    t.source("app", "1.0.0", &(config_map("free", "ours") + &config_map("taken", "ours")));
    let platform = refused(&t, &[inline("app", "1.0.0")], "OwnershipConflict", &["taken", "adopt"]);

    platform.delete();
    platform.await_gone();
    assert_eq!(t.value("taken"), "theirs");
}

#[test]
#[ignore = "needs a cluster"]
fn an_object_of_a_live_component_cannot_be_adopted() {
    let t = Test::new();
    t.install_app(&config_map("settings", "first"), json!({}));
    t.source("rival", "1.0.0", &config_map("settings", "second"));
    let rival = inline("rival", "1.0.0").with(json!({"adopt": true, "adoptedVersion": "1.0.0"}));
    let other = t.install_in("$SYSTEM", "other", json!({"components": [rival]}));

    assert_contains(&other.await_reason("rival", "OwnershipConflict"), &["settings", "platform"]);
    assert_eq!(t.value("settings"), "first");
}

#[test]
#[ignore = "needs a cluster"]
fn a_source_that_turns_unparsable_or_empty_prunes_nothing() {
    let t = Test::new();
    let platform = t.install_app(&config_map("settings", "blue"), json!({}));
    let audit = t.audit_from_rest();

    t.source("app", "1.1.0", "kind: [unclosed\n");
    platform.ask_for("app", "1.1.0");
    platform.await_reason("app", "RenderFailed");

    t.source("app", "1.2.0", "# Nothing is left.\n");
    platform.ask_for("app", "1.2.0");
    let stalled = platform.await_condition("Stalled");
    assert_contains(&stalled["message"].to_string(), &["object"]);

    assert_eq!(platform.component("app")["version"], "1.0.0");
    audit.writes().to("configmaps", "settings").assert_none();
    let settings = t.object("ConfigMap", "settings");
    settings.edit(json!({"data": {"value": "red"}}));
    settings.await_field("/data/value", "blue");
}

#[test]
#[ignore = "needs a cluster"]
fn other_bytes_under_an_installed_version_are_refused() {
    let t = Test::new();
    let platform = t.install_app(&config_map("settings", "blue"), json!({}));

    let swapped = json!({"data": {"manifests.yaml": config_map("settings", "red")}});
    t.object_in("$SYSTEM", "ConfigMap", "app-1.0.0").edit(swapped);
    platform.await_reason("app", "DigestMismatch");
    assert_eq!(t.value("settings"), "blue");
}

#[test]
#[ignore = "needs a cluster"]
fn the_schema_refuses_what_it_can() {
    let t = Test::new();
    let app = || inline("app", "1.0.0");
    let two_sources = json!({"url": "https://example.com/a.yaml", "configMapRef": {"name": "a"}});
    for (components, complaint) in [
        (json!([inline("app", "latest")]), "version"),
        (json!([inline("app", ">=1.0.0")]), "version"),
        (json!([{"name": "app"}]), "version"),
        (json!([app(), app()]), "uplicate"),
        (json!([app().with(json!({"digest": "md5:00"}))]), "digest"),
        (json!([app().with(json!({"timeout": "soon"}))]), "timeout"),
        (json!([app().with(json!({"bundle": "app"}))]), "not both"),
        (json!([app().with(json!({"source": two_sources}))]), "exactly one"),
    ] {
        let spec = json!({"spec": {"components": components}});
        let answer = t.try_apply(&manifest("stanchion.dev/v1alpha1", "Installation", "bad", spec));
        assert_contains(&answer.expect_err(complaint), &[complaint]);
    }
}
