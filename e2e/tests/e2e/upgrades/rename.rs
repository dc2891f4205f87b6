//! A renamed component keeps its objects, its version and its ledger.

use super::*;

const OWNER: &str = "/metadata/annotations/stanchion.dev~1owner";

#[test]
#[ignore = "needs a cluster"]
fn two_typos_in_a_row_delete_nothing_and_a_mere_rename_restarts_nothing() {
    let t = Test::new();
    let manifests =
        config_map("data", "precious") + &paused_deployment("web", json!({}), json!({}));
    let platform = t.install_app(&manifests, no_wait());
    let (data, web) = (t.object("ConfigMap", "data"), t.object("Deployment", "web"));
    let before = (data.uid(), web.uid(), web.field("/spec"));
    let renamed = |source: &str| {
        let source = json!({"configMapRef": {"name": format!("{source}-{{version}}")}});
        inline("renamed", "1.0.0").with(no_wait()).with(json!({"source": source}))
    };

    for typo in ["ap", "appp"] {
        platform.set([renamed(typo)]);
        platform.await_message("renamed", &format!("{typo}-1.0.0"));
        assert_contains(&platform.await_reason("app", "DeletionBlocked"), &["renamed"]);
    }
    platform.set([renamed("app")]);
    platform.await_ready();
    assert_eq!((data.uid(), web.uid(), web.field("/spec")), before);
    assert_eq!(data.field(OWNER), t.expand("$SYSTEM/platform/renamed"));
    assert_eq!(platform.field("/status/ready"), "1/1");

    // The objects are wholly the new name's: they are repaired, updated and deleted as its own.
    data.edit(json!({"data": {"value": "edited"}}));
    data.await_field("/data/value", "precious");
    platform.set([]);
    web.await_gone();
}

#[test]
#[ignore = "needs a cluster"]
fn a_purge_spares_the_namespace_while_the_new_name_waits() {
    let t = Test::new();
    t.define_widgets();
    t.source("app", "1.0.0", &(config_map("app", "") + &claim("data")));
    t.source("base", "1.0.0", &widget("base", 1));
    t.bundle("app", json!({"namespace": "$ID-own"}));
    let app = |name| bundled(name, "1.0.0").with(of_app()).with(no_wait());
    let spec = json!({"deletionPolicy": "Purge", "components": [app("app")]});
    let platform = t.install_in("$SYSTEM", "platform", spec);
    platform.await_ready();
    let data = t.object_in("$ID-own", "PersistentVolumeClaim", "data");
    let uid = data.uid();

    platform.set([app("renamed").with(after("base")), inline("base", "1.0.0")]);
    platform.await_reason("renamed", "DependencyNotReady");
    platform.await_component("app", "no more", Value::is_null);
    assert!(t.object("Namespace", "$ID-own").is_intact());
    t.widget("base").report_ready();
    platform.await_ready();
    assert_eq!(data.uid(), uid);

    // The namespace has come along, and is still purged in the end.
    platform.set([]);
    t.object("Namespace", "$ID-own").await_gone();
}

#[test]
#[ignore = "needs a cluster"]
fn the_route_the_approval_the_ledger_and_the_backups_follow_the_objects() {
    let t = Test::new();
    let journal = users_map(&t, "journal", json!({}));
    users_map(&t, "prices", json!({"euros": "5"}));
    publish(&t, "app", &["1.0.0", "2.0.0", "3.0.0"]);
    let save = json!({"backup": {"target": map_target("prices")}});
    t.bundle(
        "app",
        json!({
            "releases": [{"version": "2.0.0"}, {"version": "3.0.0", "upgradeFrom": ">=2.0.0"}],
            "migrations": [
                noting("convert", "2.0.0").with(json!({"needsApproval": true})),
                {"name": "save", "version": "2.0.0", "steps": [save]},
            ],
        }),
    );
    let platform = t.install([bundled("app", "1.0.0")]);
    platform.await_ready();
    let (uid, audit) = (t.object("ConfigMap", "app").uid(), t.audit_from_rest());

    platform.set([bundled("second", "3.0.0").with(of_app())]);
    platform.await_component("second", "awaiting approval at 1.0.0", |second| {
        second["version"] == "1.0.0" && second["reason"] == "AwaitingApproval"
    });
    audit.writes().only(|write| write.namespace == t.expand("$APP")).assert_none();
    let hash = platform.field("/status/plan/hash");
    annotate(&platform, "stanchion.dev/approved-plan", hash.as_str().unwrap());
    platform.await_version("second", "3.0.0");
    assert_eq!(hops(&audit), ["app-2.0.0", "app-3.0.0"]);
    assert_eq!(take_notes(&journal), ["convert"]);

    // Another Installation lists it first, and this one then lets go.
    let back = bundled("third", "1.0.0").with(of_app()).with(allow("Downgrade", "1.0.0"));
    let other = t.install_in("$SYSTEM", "other", json!({"components": [back]}));
    other.await_reason("third", "OwnershipConflict");
    platform.delete();
    assert_contains(&other.await_reason("third", "NoUpgradeRoute"), &["irreversible"]);
    platform.await_gone();
    other.ask_for("third", "3.0.0");
    other.await_ready();
    assert_eq!((t.object("ConfigMap", "app").uid(), t.value("app")), (uid, json!("3.0.0")));
    assert_contains(&read_backup(&t, "other third").unwrap(), &["euros"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_default_that_follows_the_name_is_asked_about_before_it_replaces_anything() {
    let t = Test::new();
    let chart = app_chart(&t, "1.0.0", &config_map("{{ .Release.Name }}-data", "precious"));
    let platform = t.install([chart.clone()]);
    platform.await_ready();
    let data = t.object("ConfigMap", "app-data");
    let uid = data.uid();

    platform.set([chart.clone().with(json!({"name": "second"}))]);
    assert_contains(
        &platform.await_reason("second", "InvalidSpec"),
        &["app-data", "releaseName: app"],
    );
    platform.await_reason("app", "DeletionBlocked");
    platform.set([chart.clone().with(json!({"name": "second", "releaseName": "app"}))]);
    platform.await_ready();
    assert_eq!(data.uid(), uid);

    platform.set([chart.with(json!({"name": "third", "releaseName": "third"}))]);
    platform.await_ready();
    assert_eq!((data.exists(), t.value("third-data")), (false, json!("precious")));
}

#[test]
#[ignore = "needs a cluster"]
fn neither_a_swap_of_names_nor_a_split_takes_over_the_wrong_version() {
    let t = Test::new();
    let journal = users_map(&t, "journal", json!({}));
    for name in ["left", "right"] {
        for version in ["1.0.0", "2.0.0", "3.0.0"] {
            let maps = ["a", "b", "c"].map(|part| config_map(&format!("{name}-{part}"), version));
            t.source(name, version, &maps.concat());
        }
        t.bundle(name, json!({"migrations": [noting(name, "2.0.0")]}));
    }
    let platform = t.install([bundled("left", "1.0.0"), bundled("right", "2.0.0")]);
    platform.await_ready();
    let uid = t.object("ConfigMap", "right-a").uid();

    let swapped = |name, bundle| bundled(name, "3.0.0").with(json!({"bundle": bundle}));
    platform.set([swapped("left", "right"), swapped("right", "left")]);
    for name in ["left", "right"] {
        assert_contains(&platform.await_reason(name, "OwnershipConflict"), &["unused name"]);
    }

    t.source("most", "1.0.0", &(config_map("right-a", "most") + &config_map("right-b", "most")));
    t.source("rest", "1.0.0", &config_map("right-c", "rest"));
    platform.set([bundled("left", "1.0.0"), inline("most", "1.0.0"), inline("rest", "1.0.0")]);
    platform.await_ready();
    assert_eq!((t.object("ConfigMap", "right-a").uid(), t.value("right-a")), (uid, json!("most")));
    assert!(take_notes(&journal).is_empty());
}
