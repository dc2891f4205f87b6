//! Dry runs tell an immutable change, and nothing is deleted until its replacement is admitted.

use super::*;

fn database_crd(description: &str) -> String {
    let rules = json!([
        {"rule": "self == oldSelf", "message": "pick one and stay there"},
        {"rule": "self != 'moon'", "message": "the laws of physics are immutable"},
    ]);
    let zone = json!({"type": "string", "maxLength": 9, "x-kubernetes-validations": rules});
    let spec = json!({"type": "object", "description": description, "properties": {"zone": zone}});
    crd("Database", json!({"spec": spec}))
}

fn database(zone: &str) -> String {
    manifest("$GROUP/v1", "Database", "main", json!({"spec": {"zone": zone}}))
}

#[test]
#[ignore = "needs a cluster"]
fn an_immutable_change_is_one_whose_replacement_is_admitted_whatever_the_message() {
    let t = Test::new();
    let webhook = Webhook::denying(|_| Some("not today".to_owned()));
    t.apply(&webhook_for("frozen", rules("", "configmaps", &["UPDATE"]), &webhook));
    t.apply(&policy("zones", rules("$GROUP", "databases", &["CREATE"]), "object.spec.zone != 'c'"));
    let release = |zone, value, service: Value| {
        let limits = quota(json!({"services": 1, "services.nodeports": 1}));
        let rest = config_map("frozen", value) + &node_port_service("web", 5, service);
        database_crd("") + &limits + &database(zone) + &rest
    };
    let platform = t.install_app(&release("a", "old", json!({})), no_wait());
    t.object("ResourceQuota", "quota").await_field("/status/used/services", "1");
    await_refused(&t, &[&config_map("frozen", "new"), &database("c").replace("main", "other")]);
    let objects = [("Database.$GROUP", "main"), ("ConfigMap", "frozen"), ("Service", "web")]
        .map(|(kind, name)| t.object(kind, name));
    let uids = objects.each_ref().map(Object::uid);

    let taken = t.object_in("default", "Service", "kubernetes").field("/spec/clusterIP");
    let free = json!({"clusterIP": format!("{}3", taken.as_str().unwrap())});
    let two_ports = json!({"ports": [{"name": "a", "port": 80}, {"name": "b", "port": 81}]});
    assert_refused(
        &t,
        &platform,
        &[
            (release("moon", "old", json!({})), &["laws of physics"]),
            (release("c", "old", json!({})), &["stay there", "replacement", "-zones"]),
            (release("a", "old", json!({"clusterIP": taken})), &["taken by", "kubernetes"]),
            (release("a", "old", free.clone().with(two_ports)), &["exceeded quota"]),
        ],
    );
    for (version, manifests, words) in [
        ("1.8.0", release("b", "old", json!({})), ["stay there", "action: Recreate"]),
        ("1.9.0", release("a", "new", json!({})), ["not today", "action: Recreate"]),
    ] {
        t.source("app", version, &manifests);
        platform.set([inline("app", version).with(no_wait())]);
        assert_contains(&platform.await_reason("app", "PreflightFailed"), &words);
    }
    assert_eq!(objects.each_ref().map(Object::uid), uids);

    t.source("app", "2.0.0", &release("b", "new", free.clone()));
    platform.set([inline("app", "2.0.0").with(no_wait()).with(allow("Recreate", "2.0.0"))]);
    platform.await_version("app", "2.0.0");
    assert!(objects.iter().zip(uids).all(|(object, old)| object.uid() != old));
    assert_eq!(objects[2].field("/spec/clusterIP"), free["clusterIP"]);
    assert_eq!(objects[2].field("/spec/ports/0/nodePort"), 30045);
}

#[test]
#[ignore = "needs a cluster"]
fn where_preflight_could_not_check_nothing_is_deleted_for_a_replacement_that_is_refused() {
    let t = Test::new();
    let platform = t.install_app(&(database_crd("1") + &database("a")), no_wait());
    let main = t.object("Database.$GROUP", "main");
    let uid = main.uid();

    t.source("app", "2.0.0", &(database_crd("2") + &database("moon")));
    platform.set([inline("app", "2.0.0").with(no_wait()).with(allow("Recreate", "2.0.0"))]);
    assert_contains(&platform.await_reason("app", "RolledBack"), &["laws of physics"]);
    t.source("app", "3.0.0", &(database_crd("3") + &database("b")));
    platform.set([inline("app", "3.0.0").with(no_wait())]);
    assert_contains(&platform.await_reason("app", "RolledBack"), &["action: Recreate, version: 3"]);
    assert_eq!((main.uid(), main.field("/spec/zone")), (uid, json!("a")));
}

#[test]
#[ignore = "needs a cluster, helm"]
fn a_job_or_a_hook_stays_if_its_next_run_would_be_refused() {
    let t = Test::new();
    let job = |policy: &str| {
        let mut spec = job_spec("true").with(json!({"suspend": true}));
        spec["template"]["spec"]["restartPolicy"] = policy.into();
        manifest("batch/v1", "Job", "once", json!({"spec": spec}))
    };
    let release = |version, policy, value| {
        let hook = as_hook(&config_map("hook", value), "pre-install,pre-upgrade");
        let limits = quota(json!({"count/jobs.batch": 1}));
        app_chart(&t, version, &(job(policy) + &hook + &limits)).with(no_wait())
    };
    t.apply(&policy(
        "hooks",
        rules("", "configmaps", &["CREATE"]),
        "object.metadata.name != 'hook' || object.data.value != 'bad'",
    ));
    await_refused(&t, &[&config_map("hook", "bad")]);
    let platform = t.install([release("1.0.0", "Never", "good")]);
    platform.await_ready();
    let objects = [t.object("Job", "once"), t.object("ConfigMap", "hook")];
    let uids = objects.each_ref().map(Object::uid);

    platform.set([release("2.0.0", "Always", "good")]);
    assert_contains(&platform.await_reason("app", "PreflightFailed"), &["once", "restartPolicy"]);
    platform.set([release("3.0.0", "Never", "bad")]);
    assert_contains(&platform.await_reason("app", "RolledBack"), &["hook", "-hooks"]);
    assert_eq!(objects.each_ref().map(Object::uid), uids);

    platform.set([release("4.0.0", "OnFailure", "better")]);
    platform.await_version("app", "4.0.0");
    assert!(objects.iter().zip(uids).all(|(object, old)| object.uid() != old));
}
