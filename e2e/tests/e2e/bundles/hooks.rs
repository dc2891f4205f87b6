//! Helm hooks: their phases, weights and delete policies.

use stanchion_e2e::*;

use super::{LOGIN, chart, hook, hook_metadata, templated};

fn job_hook(name: &str, events: &str, weight: i32, policy: &str, spec: Value) -> String {
    let metadata = hook_metadata(name, events, weight, policy);
    manifest("batch/v1", "Job", name, json!({"metadata": metadata, "spec": spec}))
}

#[test]
#[ignore = "needs a node"]
fn hooks_keep_phase_weight_and_policy_and_a_pre_upgrade_one_finds_the_installs_secret() {
    lab::require_node();
    let t = Test::new();
    t.define_widgets();
    let mut migrate = job_spec(&format!("test -n \"$PASSWORD\"\n{}", report_run("migrate")));
    migrate["template"]["spec"]["containers"][0]["env"] = json!([
        {"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "login", "key": "password"}}},
    ]);
    // By name, or by weight as text, the first three would come in another order.
    let template = [
        LOGIN.to_owned(),
        templated("settings", "{{ .Chart.Version }}"),
        widget("main", 1),
        hook("a-heavy", "pre-install,pre-upgrade", 10, ""),
        hook("b-spent", "pre-install", 9, "hook-succeeded"),
        hook("c-light", "pre-install", -1, ""),
        job_hook("migrate", "pre-upgrade", 0, "hook-succeeded", migrate),
        hook("installed", "post-install", -5, ""),
        hook("upgraded", "post-upgrade", -5, ""),
        hook("smoke-test", "test", 0, ""),
    ]
    .concat();
    let exists = |name| t.object("ConfigMap", name).exists();

    let audit = t.audit();
    let platform = t.install([chart(&t, "app", "1.0.0", &template)]);
    platform.await_message("app", "main is not healthy");
    assert!(!exists("installed"), "a post-install hook waits for health");
    t.widget("main").report_ready();
    platform.await_ready();
    audit.writes().assert_order(&[
        "patch configmaps c-light",
        "patch configmaps b-spent",
        "patch configmaps a-heavy",
        "delete configmaps b-spent",
        "patch configmaps settings",
        "patch configmaps installed",
    ]);
    assert!(!exists("b-spent") && !exists("upgraded") && !exists("smoke-test"));
    assert_eq!(t.runs("migrate"), 0);
    let uids = || ["a-heavy", "c-light", "installed"].map(|name| t.object("ConfigMap", name).uid());
    let [heavy, light, installed] = uids();

    let audit = t.audit();
    platform.set([chart(&t, "app", "1.1.0", &template)]);
    platform.await_version("app", "1.1.0");
    audit.writes().assert_order(&[
        "patch jobs migrate",
        "patch configmaps a-heavy",
        "patch configmaps settings",
        "patch configmaps upgraded",
    ]);
    assert_eq!(t.runs("migrate"), 1);
    assert!(!t.object("Job", "migrate").is_intact());
    let now = uids();
    assert_ne!(now[0], heavy, "with no policy, a hook is deleted before it is made again");
    assert_eq!(now[1..], [light, installed], "hooks of other events are left alone");
}

#[test]
#[ignore = "needs a node"]
fn a_failed_hook_stops_the_upgrade_and_is_not_run_again() {
    lab::require_node();
    let t = Test::new();
    let script = report_run("check") + "exit 1";
    let template = templated("settings", "{{ .Chart.Version }}")
        + &job_hook("check", "pre-upgrade", 0, "hook-failed", job_spec(&script))
        + &hook("later", "pre-upgrade", 1, "");
    let platform = t.install([chart(&t, "app", "1.0.0", &template)]);
    platform.await_ready();

    let audit = t.audit_from_rest();
    platform.set([chart(&t, "app", "1.1.0", &template)]);
    let message = platform.await_reason("app", "RolledBack");
    assert_contains(&message, &[&t.expand("hook Job $APP/check"), "1.1.0"]);
    t.object("Job", "check").await_gone();

    t.operator.start();
    stays(2, "it is stalled", || platform.is("Stalled"));
    assert_eq!(t.runs("check"), 1);
    assert_eq!(platform.component("app")["version"], "1.0.0");
    audit.writes().only(|write| write.resource == "configmaps").assert_none();
}

#[test]
#[ignore = "needs a node"]
fn an_uninstall_waits_for_its_pre_delete_hook_across_a_restart_and_leaves_no_hook_behind() {
    lab::require_node();
    let t = Test::new();
    let drain = job_spec(&(report_run("drain") + &await_gate("drain")));
    let template = templated("settings", "blue")
        + &hook("installed", "post-install", 0, "")
        + &job_hook("drain", "pre-delete", 0, "", drain)
        + &hook("farewell", "post-delete", 0, "");
    let platform = t.install([chart(&t, "app", "1.0.0", &template)]);
    platform.await_ready();
    assert!(!t.object("Job", "drain").exists());

    // Delete hooks come from the saved render.
    t.operator.start();
    let (audit, renders) = (t.audit(), t.operator.renders());
    platform.delete();
    eventually("the hook runs", || t.runs("drain") > 0);
    t.operator.start();
    stays(1, "nothing is removed yet", || t.value("settings") == "blue");

    t.open_gate("drain");
    platform.await_gone();
    audit.writes().assert_order(&[
        "patch jobs drain",
        "delete configmaps settings",
        "patch configmaps farewell",
    ]);
    assert_eq!(t.runs("drain"), 1);
    assert_eq!(t.operator.renders(), renders);
    assert!(!t.object("Job", "drain").is_intact());
    for name in ["settings", "installed", "farewell"] {
        assert!(!t.object("ConfigMap", name).exists(), "{name} is left");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_hook_that_is_rendered_only_once_stays_until_the_uninstall() {
    let t = Test::new();
    let password = |name: &str, condition: &str| {
        let metadata = hook_metadata(name, "pre-install,pre-upgrade", 0, "");
        let data = json!({"password": "{{ randAlphaNum 24 }}"});
        let secret =
            manifest("v1", "Secret", name, json!({"metadata": metadata, "stringData": data}));
        format!("{{{{ if {condition} }}}}\n{secret}{{{{ end }}}}\n")
    };
    let template = templated("settings", "{{ .Values.round }}")
        + &password("on-install", ".Release.IsInstall")
        + &password("if-absent", r#"not (lookup "v1" "Secret" .Release.Namespace "if-absent")"#)
        + &hook("undo", "pre-rollback", 0, "");
    let app = chart(&t, "app", "1.0.0", &template);
    let round = |round: u32| [app.clone().with(json!({"values": {"round": round}}))];
    let platform = t.install(round(0));
    platform.await_ready();
    let secrets = ["on-install", "if-absent"].map(|name| t.object("Secret", name));
    let installed = secrets.each_ref().map(Object::try_get);
    assert!(installed.iter().all(Option::is_some));

    for number in 1..=2 {
        t.operator.start();
        platform.set(round(number));
        platform.await_ready();
        assert_eq!(t.value("settings"), number.to_string());
        assert_eq!(secrets.each_ref().map(Object::try_get), installed);
    }
    assert!(!t.object("ConfigMap", "undo").exists());

    platform.delete();
    platform.await_gone();
    assert!(!secrets.iter().any(Object::exists));
}
