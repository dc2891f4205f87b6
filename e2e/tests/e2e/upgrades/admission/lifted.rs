//! One version changes what refuses an object, and brings that object.

use std::sync::{Arc, Mutex};

use super::*;

#[test]
#[ignore = "needs a cluster"]
fn a_version_uses_the_quota_classes_limits_and_pod_security_that_it_brings() {
    let t = Test::new();
    let disk = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": "$ID"});
    let volume = json!({"capacity": {"storage": "1Mi"}, "hostPath": {"path": "/nowhere"}});
    t.apply(&manifest("v1", "PersistentVolume", "$ID", json!({"spec": disk.clone().with(volume)})));
    let grown = |size: &str| {
        let spec = disk.clone().with(json!({"resources": {"requests": {"storage": size}}}));
        manifest("v1", "PersistentVolumeClaim", "data", json!({"spec": spec}))
    };
    let settings = |count: u32, level: &str| {
        let labels = json!({"pod-security.kubernetes.io/enforce": level});
        let class = json!({"provisioner": "example.com/none", "allowVolumeExpansion": count > 1});
        let limit =
            json!({"type": "PersistentVolumeClaim", "max": {"storage": format!("{count}Mi")}});
        [
            manifest(
                "v1",
                "Namespace",
                "",
                json!({"metadata": {"name": "$APP", "labels": labels}}),
            ),
            manifest("storage.k8s.io/v1", "StorageClass", "$ID", class),
            manifest("v1", "LimitRange", "limits", json!({"spec": {"limits": [limit]}})),
            quota(json!({"secrets": count - 1})),
        ]
        .concat()
    };
    let old = settings(1, "baseline") + &grown("1Mi");
    let platform = t.install_app(&old, no_wait());
    t.object("PersistentVolumeClaim", "data").await_field("/status/phase", "Bound");
    let secret = manifest("v1", "Secret", "key", json!({}));
    let (on_host, large) =
        (pod("host", json!({"hostPID": true})), claim("large").replace("1Mi", "2Mi"));
    await_refused(&t, &[&secret, &on_host, &large]);

    let (old, class) = (old.as_str(), priority_class("$ID"));
    let invalid = pod("odd", json!({"priorityClassName": "$ID", "restartPolicy": "Seldom"}));
    let mistyped = pod("typo", json!({"priorityClassName": "$ID", "runtimeClassName": "typo"}));
    assert_refused(
        &t,
        &platform,
        &[
            ([old, &secret].concat(), &["exceeded quota"]),
            ([old, &class, &on_host].concat(), &["PodSecurity"]),
            ([old, &class, &invalid].concat(), &["spec.restartPolicy"]),
            ([old, &class, &mistyped].concat(), &["does not bring RuntimeClass typo"]),
        ],
    );

    let new = [
        settings(2, "privileged") + &class + &grown("2Mi") + &secret + &on_host + &large,
        manifest("node.k8s.io/v1", "RuntimeClass", "$ID", json!({"handler": "runc"})),
        pod("classy", json!({"priorityClassName": "$ID", "runtimeClassName": "$ID"})),
    ];
    t.source("app", "2.0.0", &new.concat());
    let unchecked = approve(&platform, inline("app", "2.0.0").with(no_wait()));
    assert_contains(
        &unchecked,
        &["ResourceQuota", "Namespace", "LimitRange", "PriorityClass", "StorageClass"],
    );
    platform.await_version("app", "2.0.0");
    assert_eq!(t.object("Pod", "classy").field("/spec/priority"), 1);
    assert!(t.object("Pod", "host").exists() && t.object("Secret", "key").exists());
    let size = "/spec/resources/requests/storage";
    assert_eq!(t.object("PersistentVolumeClaim", "data").field(size), "2Mi");
}

#[test]
#[ignore = "needs a cluster"]
fn a_version_gets_past_the_policies_and_webhooks_that_it_relaxes_or_drops_and_no_others() {
    let t = Test::new();
    let writes = || rules("", "configmaps", &["CREATE", "UPDATE"]);
    let banning = |word: &str| policy(word, writes(), &format!("object.data.value != '{word}'"));
    let by_params = policy("limit", writes(), "object.metadata.name != params.data.value");
    let webhook = Webhook::denying(|request| {
        (request["object"]["data"]["value"] == "hooked").then(|| "no".to_owned())
    });
    t.apply(&banning("foreign"));
    let old = [
        banning("relaxed") + &banning("dropped") + &by_params + &config_map("params", "limited"),
        webhook_for("own", writes(), &webhook),
        config_map("a", "") + &config_map("b", "") + &config_map("c", "") + &config_map("d", ""),
    ];
    let platform = t.install_app(&old.concat(), json!({}));
    let maps = [("a", "relaxed"), ("b", "dropped"), ("c", "hooked"), ("limited", "")]
        .map(|(name, value)| config_map(name, value));
    let foreign = config_map("e", "foreign");
    await_refused(&t, &[&maps[0], &maps[1], &maps[2], &maps[3], &foreign]);
    let uid = t.object("ConfigMap", "a").uid();

    let new = policy("relaxed", writes(), "true") + &by_params + &config_map("params", "none");
    let new = new + &maps.concat() + &config_map("d", "");
    assert_refused(&t, &platform, &[(new.clone() + &foreign, &["-foreign"])]);

    // Consent to replace an object is no reason to, while an update is about to be admitted.
    t.source("app", "2.0.0", &new);
    let unchecked = approve(&platform, inline("app", "2.0.0").with(allow("Recreate", "2.0.0")));
    assert_contains(&unchecked, &["-relaxed is applied", "-dropped is pruned", "-own is pruned"]);
    platform.await_version("app", "2.0.0");
    assert_eq!(["a", "b", "c"].map(|name| t.value(name)), ["relaxed", "dropped", "hooked"]);
    assert!(t.object("ConfigMap", "limited").exists());
    assert_eq!(t.object("ConfigMap", "a").uid(), uid);
}

#[test]
#[ignore = "needs a cluster"]
fn a_node_port_and_a_host_move_to_another_object_and_back_in_a_rollback() {
    let t = Test::new();
    t.define_widgets();
    // As an ingress controller's does, it admits one Ingress for the host.
    let holder = Arc::new(Mutex::new(Value::Null));
    let webhook = Webhook::denying(move |request| {
        let mut holder = holder.lock().unwrap();
        let wants_it = request["object"]["spec"]["rules"][0]["host"] == "shop.test";
        if wants_it && !holder.is_null() && *holder != request["name"] {
            return Some("the host is taken".to_owned());
        }
        if request["dryRun"] != true {
            *holder = if wants_it { request["name"].clone() } else { Value::Null };
        }
        None
    });
    let operations = ["CREATE", "UPDATE", "DELETE"];
    t.apply(&webhook_for("hosts", rules("networking.k8s.io", "ingresses", &operations), &webhook));
    let ingress = |name| {
        let spec = json!({"spec": {"rules": [{"host": "shop.test"}]}});
        manifest("networking.k8s.io/v1", "Ingress", name, spec)
    };
    let service = |name, index| node_port_service(name, index, json!({}));
    let old = service("old", 0) + &service("giver", 1) + &ingress("old");
    t.source("app", "1.0.0", &old);
    let platform = t.install([inline("app", "1.0.0").with(no_wait())]);
    platform.await_ready();
    eventually("the webhook has seen the Ingress", || {
        t.object("Ingress", "old").edit(json!({"metadata": {"labels": {"seen": "true"}}}));
        t.try_kubectl("-n $APP create --dry-run=server -f -", &ingress("new")).is_err()
    });
    assert_refused(
        &t,
        &platform,
        &[
            (old.replace("\"port\":80", "\"port\":81") + &service("new", 0), &["nodePort"]),
            (old.clone() + &ingress("new"), &["the host is taken"]),
        ],
    );

    let new = service("new", 0) + &service("giver", 2) + &service("a-taker", 1) + &ingress("new");
    t.source("app", "2.0.0", &(new + &widget("cold", 1)));
    let rule =
        json!({"apiVersion": "$GROUP/v1", "kind": "Widget", "healthy": "false", "failed": "true"});
    let lenient =
        json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "healthy": "true"});
    platform.set([inline("app", "2.0.0").with(json!({"healthRules": [rule, lenient]}))]);
    assert_contains(
        &platform.await_reason("app", "RolledBack"),
        &["did not become healthy", "cold"],
    );
    let port = |name| t.object("Service", name).field("/spec/ports/0/nodePort");
    assert_eq!([port("old"), port("giver")], [30040, 30041]);
    assert!(t.object("Ingress", "old").exists() && !t.object("Ingress", "new").exists());
}

#[test]
#[ignore = "needs a cluster"]
fn an_object_is_admitted_once_the_one_that_its_webhook_needs_is_there() {
    let t = Test::new();
    t.define_widgets();
    let has_seen_it = Arc::new(Mutex::new(false));
    let webhook = Webhook::denying(move |request| {
        let mut has_seen_it = has_seen_it.lock().unwrap();
        *has_seen_it |= request["name"] == "issuer" && request["dryRun"] != true;
        (request["name"] == "user" && !*has_seen_it).then(|| "issuer is missing".to_owned())
    });
    let mut namespaced = rules("*", "*", &["CREATE"]);
    namespaced[0]["scope"] = "Namespaced".into();
    t.apply(&webhook_for("needs", namespaced, &webhook));
    await_refused(&t, &[&config_map("user", "")]);

    t.install_app(&(config_map("user", "admitted") + &widget("issuer", 1)), no_wait());
    assert_eq!(t.value("user"), "admitted");
}

#[test]
#[ignore = "needs a cluster"]
fn a_drifted_object_is_dry_run_although_its_render_is_the_same() {
    let t = Test::new();
    let release = |value| config_map("same", "rendered") + &config_map("app", value);
    let detect = json!({"drift": {"mode": "Report"}});
    let platform = t.install_app(&release("old"), detect.clone());
    t.object("ConfigMap", "same").edit(json!({"data": {"value": "edited"}, "immutable": true}));
    platform.await_reason("app", "DriftDetected");
    let audit = t.audit_from_rest();

    t.source("app", "2.0.0", &release("new"));
    platform.set([inline("app", "2.0.0").with(detect)]);
    assert_contains(&platform.await_reason("app", "PreflightFailed"), &["same", "Recreate"]);
    assert_only_reports(&audit);
}
