use serde_json::{Value, json};
use stanchion_api::health::CustomHealthRule;

use super::*;

fn object(api_version: &str, kind: &str, spec: Value, status: Value) -> Object {
    Object::new(api_version, kind, json!({"name": "a", "generation": 2}))
        .with("spec", spec)
        .with("status", status)
}

fn health(api_version: &str, kind: &str, spec: Value, status: Value) -> Health {
    of(&object(api_version, kind, spec, status))
}

fn shop(status: Value) -> Object {
    object("example.com/v1", "Shop", json!({}), status)
}

/// A status with conditions, from `Type=Status` words.
fn conditions(words: &str) -> Value {
    let pairs = words.split(' ').map(|word| word.split_once('=').unwrap());
    let list = pairs.map(|(type_, status)| json!({"type": type_, "status": status}));
    json!({"conditions": Vec::from_iter(list)})
}

fn waits(why: &str) -> Health {
    Health::InProgress(why.into())
}

#[test]
fn the_old_generations_readiness_does_not_count() {
    let at = |seen| {
        health(
            "apps/v1",
            "Deployment",
            json!({}),
            json!({"observedGeneration": seen, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1}),
        )
    };
    assert!(matches!(at(1), Health::InProgress(_)));
    assert_eq!(at(2), Health::Current);
}

#[test]
fn an_old_pod_that_is_available_does_not_make_a_rollout_healthy() {
    let status = json!({"observedGeneration": 2, "replicas": 2, "updatedReplicas": 1, "availableReplicas": 1});
    assert!(matches!(health("apps/v1", "Deployment", json!({}), status), Health::InProgress(_)));
}

#[test]
fn a_partitioned_stateful_set_needs_only_its_share_updated() {
    let spec = |partition| json!({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": partition}}});
    let status =
        json!({"observedGeneration": 2, "replicas": 3, "readyReplicas": 3, "updatedReplicas": 1});
    assert_eq!(health("apps/v1", "StatefulSet", spec(2), status.clone()), Health::Current);
    assert_eq!(
        health("apps/v1", "StatefulSet", spec(0), status),
        Health::InProgress("1 of 3 pods are updated".into())
    );
}

#[test]
fn any_resource_is_judged_by_its_conditions() {
    let with =
        |condition| health("example.com/v1", "Shop", json!({}), json!({"conditions": [condition]}));
    assert_eq!(with(json!({"type": "Other", "status": "False"})), Health::Current);
    assert_eq!(
        with(json!({"type": "Ready", "status": "False", "message": "shut"})),
        Health::InProgress("Ready is False: shut".into())
    );
    assert!(matches!(
        with(json!({"type": "Ready", "status": "True", "observedGeneration": 1})),
        Health::InProgress(_)
    ));
    assert!(matches!(with(json!({"type": "Stalled", "status": "True"})), Health::Failed(_)));
}

#[test]
fn a_paused_deployment_is_healthy_only_if_it_runs_its_template() {
    let paused = |updated| {
        let status = json!({"observedGeneration": 2, "replicas": 2, "availableReplicas": 2, "updatedReplicas": updated});
        health("apps/v1", "Deployment", json!({"paused": true, "replicas": 2}), status)
    };
    assert_eq!(paused(2), Health::Current);
    assert_eq!(paused(0), waits("0 of 2 pods are updated, and it is paused"));
}

#[test]
fn a_claim_is_unused_until_a_pod_is_scheduled_for_it() {
    let (spec, status) = (json!({"storageClassName": "late"}), json!({"phase": "Pending"}));
    let mut claim = object("v1", "PersistentVolumeClaim", spec, status);
    assert_eq!(class_of_unused_claim(&claim), Some("late"));
    claim.set_annotation("volume.kubernetes.io/selected-node", "one");
    assert_eq!(class_of_unused_claim(&claim), None);
}

#[test]
fn common_conventions_are_waited_for_by_name_and_fail_no_hop() {
    for (status, why) in [
        (conditions("Available=False"), "Available is False"),
        (conditions("Ready=True Synced=False"), "Synced is False"),
        (conditions("Available=True Degraded=True"), "Degraded is True"),
        (conditions("InstallFailed=True"), "InstallFailed is True"),
        (conditions("DatabaseReady=False"), "DatabaseReady is False"),
        (conditions("Progressing=True"), "Progressing is True"),
        (json!({"phase": "Failed", "message": "no disk"}), "status.phase is Failed: no disk"),
        (json!({"state": "CONFIG_ERROR"}), "status.state is CONFIG_ERROR"),
        (json!({"status": "NotReady"}), "status.status is NotReady"),
        (json!({"ready": false}), "status.ready is false"),
        (json!({"replicas": 3, "readyReplicas": 1}), "1 of 3 replicas are ready"),
        (
            json!({"ancestors": [conditions("Accepted=False")]}),
            "status.ancestors[0]: Accepted is False",
        ),
    ] {
        assert_eq!(of(&shop(status)), waits(why));
    }
}

#[test]
fn what_only_resembles_a_problem_is_healthy() {
    let rolled_out =
        json!({"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"});
    let old_error = json!({"type": "SyncError", "status": "True", "observedGeneration": 1});
    for status in [
        Value::Null,
        json!({"phase": "Running"}),
        json!({"state": "No error"}),
        json!({"phase": "Configured"}),
        json!({"observedGeneration": "7bcdbf7bd9"}),
        json!({"conditions": [rolled_out]}),
        json!({"observedGeneration": 2, "conditions": [old_error]}),
        conditions("Ready=True BackupReady=False LastBackupFailed=True"),
        conditions("NotReady=False UpdateAvailable=False Degraded=False NoError=True"),
        conditions("Ready=False Ready=True"),
    ] {
        assert_eq!(of(&shop(status.clone())), Health::Current, "{status}");
    }
}

#[test]
fn a_status_of_an_earlier_generation_neither_passes_nor_fails() {
    let old =
        |type_| json!({"conditions": [{"type": type_, "status": "True", "observedGeneration": 1}]});
    for (status, is_lagging) in [
        (old("Available"), true),
        (old("Stalled"), false),
        (json!({"observedGeneration": "1"}), true),
        (json!({"parents": [old("Accepted")]}), true),
    ] {
        let judged = judge(&shop(status), None);
        assert_eq!((judged.health, judged.is_lagging), (waits(NOT_SEEN), is_lagging));
    }
}

#[test]
fn a_known_kind_waits_for_its_controller() {
    let issuer = |status| health("cert-manager.io/v1", "Issuer", json!({}), status);
    assert_eq!(issuer(Value::Null), waits("it has no Ready condition yet"));
    assert_eq!(issuer(conditions("Ready=True")), Health::Current);

    let machine =
        |phase| health("cluster.x-k8s.io/v1beta1", "Machine", json!({}), json!({"phase": phase}));
    assert_eq!(machine("Provisioned"), waits("status.phase is Provisioned"));
    assert_eq!(machine("Failed"), Health::Failed("status.phase is Failed".into()));

    let collector = |pods| {
        let status = json!({"scale": {"statusReplicas": pods}});
        health("opentelemetry.io/v1beta1", "OpenTelemetryCollector", json!({}), status)
    };
    assert_eq!(collector("1/2"), waits("not all of its pods are ready"));
    assert_eq!(collector("2/2"), Health::Current);
}

#[test]
fn an_object_that_no_controller_reports_on_is_not_waited_for() {
    let repository = |spec| {
        let status = json!({"observedGeneration": -1});
        health("source.toolkit.fluxcd.io/v1", "HelmRepository", spec, status)
    };
    assert_eq!(repository(json!({"type": "oci"})), Health::Current);
    assert_eq!(repository(json!({})), waits(NOT_SEEN));

    let route = |parents| {
        let spec = json!({"rules": [{}], "parentRefs": parents});
        health("gateway.networking.k8s.io/v1", "HTTPRoute", spec, Value::Null)
    };
    assert_eq!(route(json!([])), Health::Current);
    assert_ne!(route(json!([{"name": "edge"}])), Health::Current);
}

#[test]
fn a_route_needs_every_parent_that_reports_on_this_generation() {
    let route = |parents: Value| {
        health("gateway.networking.k8s.io/v1", "HTTPRoute", json!({}), json!({"parents": parents}))
    };
    let parent = |status, seen| json!({"conditions": [{"type": "Accepted", "status": status, "observedGeneration": seen}]});
    assert_eq!(route(json!([])), waits("status.parents has no Accepted condition yet"));
    assert_eq!(route(json!([parent("False", 1), parent("True", 2)])), Health::Current);
    assert_eq!(
        route(json!([parent("True", 2), parent("False", 2)])),
        waits("status.parents[1]: Accepted is False")
    );
}

#[test]
fn a_custom_rule_replaces_the_others() {
    let by_rule = |healthy: &str, failed: Option<&str>, status| {
        let rule = CustomHealthRule {
            api_version: "example.com/v1".into(),
            kind: "Shop".into(),
            healthy: healthy.into(),
            failed: failed.map(Into::into),
        };
        judge(&shop(status), Some(&rule.compile().unwrap())).health
    };
    let door =
        |status| by_rule("self.status.door == 'open'", Some("self.status.door == 'gone'"), status);
    assert_eq!(door(json!({"door": "open", "phase": "Failed"})), Health::Current);
    assert_eq!(door(json!({"door": "shut"})), waits("`self.status.door == 'open'` is false"));
    assert_eq!(
        door(json!({"door": "gone"})),
        Health::Failed("`self.status.door == 'gone'` is true".into())
    );
    assert_eq!(door(json!({"door": "gone", "observedGeneration": 1})), waits(NOT_SEEN));
    assert_eq!(
        door(json!({})),
        waits(
            "its health rule's `failed` cannot be evaluated: the expression reads `door`, which the object lacks; test for it with has()"
        )
    );
    assert_eq!(by_rule("true", None, json!({"observedGeneration": 1})), Health::Current);
}

/// Prints the figures of docs/health.md.
#[test]
#[ignore = "needs ../shared/upstream"]
fn labelled_statuses_are_judged_within_the_targets() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/upstream/health/cases.jsonl");
    let mut judged = Vec::new();
    for line in std::fs::read_to_string(path).unwrap().lines() {
        let mut case: Value = serde_json::from_str(line).unwrap();
        case["metadata"] = json!({"name": "a", "generation": 1});
        let case = Object::try_from(case).unwrap();
        let has_rule = built_in::find(&case.id().kind).is_some();
        assert!(case["platform"] == true || !has_rule, "{case:?} has a built-in rule");
        judged.push((of(&case), case));
    }

    let percent_ready = |platform: bool, label: &str| {
        let cases =
            judged.iter().filter(|(_, it)| it["platform"] == platform && it["health"] == label);
        let (mut all, mut ready, mut failed, mut wrong) = (0, 0, 0, Vec::new());
        for (health, case) in cases {
            all += 1;
            ready += u32::from(*health == Health::Current);
            failed += u32::from(matches!(health, Health::Failed(_)));
            if (*health == Health::Current) != (label == "Healthy") {
                wrong.push(case.kind());
            }
        }
        println!(
            "platform={platform} {label}: {ready} of {all} ready, {failed} failed; wrong: {wrong:?}"
        );
        assert!(label == "Degraded" || failed == 0, "a case that is {label} would fail a hop");
        100.0 * f64::from(ready) / f64::from(all)
    };
    let labels = ["Degraded", "Progressing", "Healthy"];
    let platform = labels.map(|label| percent_ready(true, label));
    let others = labels.map(|label| percent_ready(false, label));
    assert!(platform[0] <= 10.0 && platform[1] <= 20.0 && platform[2] >= 95.0, "{platform:?}");
    assert!(others[0] <= 50.0 && others[2] >= 95.0, "{others:?}");
}
