//! Adoption from any field manager, and from Stanchion's own `Orphan`.

use stanchion_e2e::*;

const CONTAINER: &str = "/spec/template/spec/containers/0";

fn web(name: &str, variables: &[&str], probe: Value) -> String {
    let env = Value::from_iter(variables.iter().map(|name| json!({"name": name, "value": "1"})));
    paused_deployment(name, json!({"env": env, "livenessProbe": probe}), json!({}))
}

fn first(name: &str) -> String {
    web(name, &["KEPT", "DROPPED"], json!({"httpGet": {"port": 80}}))
}

fn second(name: &str) -> String {
    web(name, &["KEPT"], json!({"tcpSocket": {"port": 80}}))
}

fn adopting(version: &str) -> Value {
    inline("app", version).with(no_wait()).with(json!({"adopt": true, "adoptedVersion": "1.0.0"}))
}

#[track_caller]
fn assert_is_second(web: &Object) {
    let container = web.field(CONTAINER);
    assert_eq!(container["env"], json!([{"name": "KEPT", "value": "1"}]), "{web}");
    let probe = &container["livenessProbe"];
    assert!(probe["httpGet"].is_null() && probe["tcpSocket"].is_object(), "{web}: {probe}");
}

#[test]
#[ignore = "needs a cluster"]
fn any_installers_fields_can_be_dropped_after_adoption_and_a_controllers_stay() {
    let t = Test::new();
    let run = |command: &str, manifest: &str| {
        t.try_kubectl(&format!("-n $APP {command} -f -"), manifest).expect("kubectl to succeed");
    };
    let forget_managers = |name| {
        t.object("Deployment", name).edit(json!({"metadata": {"managedFields": [{}]}}));
    };
    run("apply --server-side --field-manager=kustomize-controller", &first("flux"));
    run("apply --field-manager=argocd-controller", &first("argo"));
    run("create --field-manager=unheard-of", &first("created"));
    run("create", &first("untracked"));
    forget_managers("untracked");
    run("create", &first("old"));
    forget_managers("old");
    run("apply --server-side --field-manager=Terraform", &first("old"));
    run("create --field-manager=earlier", &web("patched", &["KEPT"], Value::Null));
    let container: Value = json!({
        "env": [{"name": "KEPT", "value": "1"}, {"name": "DROPPED", "value": "1"}],
        "livenessProbe": {"httpGet": {"port": 80}},
    });
    let add = |field| json!({"op": "add", "path": format!("{CONTAINER}/{field}"), "value": container[field]});
    t.object("Deployment", "patched").patch_as("later", json!([add("env"), add("livenessProbe")]));

    let names = ["flux", "argo", "created", "untracked", "old", "patched"];
    let shared = json!({"spec": {"replicas": 1, "paused": true, "minReadySeconds": 7}});
    for name in ["flux", "created", "old", "patched"] {
        let manifest = manifest("apps/v1", "Deployment", name, shared.clone());
        run("apply --server-side --field-manager=tuner", &manifest);
    }
    // kubectl's server-side apply would take over the fields of a client-side one.
    t.object("Deployment", "argo").patch_as("tuner", shared);
    let templates = || names.map(|name| t.object("Deployment", name).field("/spec/template"));
    let before = templates();

    t.source("app", "1.0.0", &names.map(first).concat());
    let platform = t.install([adopting("1.0.0")]);
    platform.await_ready();
    assert_eq!(templates(), before);

    platform.upgrade("app", "2.0.0", &names.map(second).concat());
    for name in names {
        let web = t.object("Deployment", name);
        assert_is_second(&web);
        assert!(name == "untracked" || web.field("/spec/minReadySeconds") == 7, "{web}");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn what_was_orphaned_is_adopted_again_with_all_its_fields() {
    let t = Test::new();
    let platform = t.install_app(&first("web"), no_wait());
    platform.set_spec(json!({"deletionPolicy": "Orphan"}));
    platform.delete();
    platform.await_gone();

    t.source("app", "2.0.0", &second("web"));
    t.install([adopting("2.0.0")]).await_ready();
    let web = t.object("Deployment", "web");
    assert_is_second(&web);
    assert!(!web.field("/metadata/managedFields").to_string().contains("helm"));
}
