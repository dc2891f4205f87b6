//! Whether an object is healthy, by the kstatus rules.

use serde_json::Value;
use stanchion_api::observation::Health;
use stanchion_model::Object;

/// `Err` is the first thing that is not as it should be.
type Check = Result<(), Health>;

pub fn of(object: &Object) -> Health {
    observed(object).and_then(|()| by_kind(object)).err().unwrap_or(Health::Current)
}

/// Whether an object was healthy at an earlier generation, which is the last that its controller
/// has reported on.
pub fn is_lagging(object: &Object) -> bool {
    let lags = is_behind(&object["status"], object) || conditions_are_behind(object);
    lags && !object.is_terminating() && by_kind(object).is_ok()
}

fn by_kind(object: &Object) -> Check {
    match object.id().kind.pair() {
        ("apps", "Deployment") => deployment(object),
        ("apps", "StatefulSet") => stateful_set(object),
        ("apps", "DaemonSet") => daemon_set(object),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => replica_set(object),
        ("batch", "Job") => job(object),
        ("", "Pod") => pod(object),
        ("", "PersistentVolumeClaim") => {
            require(object["status"]["phase"] == "Bound", || "it is not bound".into())
        }
        ("", "Service") => service(object),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => crd(object),
        ("apiregistration.k8s.io", "APIService") => require_condition(object, "Available"),
        _ => by_conditions(object),
    }
}

fn require(condition: bool, why: impl FnOnce() -> String) -> Check {
    if condition { Ok(()) } else { Err(Health::InProgress(why())) }
}

fn condition<'a>(object: &'a Object, type_: &str) -> Option<&'a Value> {
    object.list("/status/conditions").iter().find(|condition| condition["type"] == type_)
}

fn explain(condition: &Value) -> String {
    let text = |key: &str| condition[key].as_str().filter(|text| !text.is_empty());
    let why = text("message").or(text("reason")).map(|why| format!(": {why}")).unwrap_or_default();
    format!("{} is {}{why}", text("type").unwrap_or_default(), text("status").unwrap_or_default())
}

fn require_condition(object: &Object, type_: &str) -> Check {
    match condition(object, type_) {
        Some(found) => require(found["status"] == "True", || explain(found)),
        None => require(false, || format!("it has no {type_} condition yet")),
    }
}

/// Ends the check with `verdict` if the condition is `True`.
fn reject_condition(object: &Object, type_: &str, verdict: fn(String) -> Health) -> Check {
    match condition(object, type_) {
        Some(found) if found["status"] == "True" => Err(verdict(explain(found))),
        _ => Ok(()),
    }
}

fn count(object: &Object, field: &str) -> i64 {
    object["status"][field].as_i64().unwrap_or(0)
}

fn wanted(object: &Object) -> i64 {
    object["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn require_replicas(object: &Object, field: &str, wanted: i64, state: &str) -> Check {
    let have = count(object, field);
    require(have >= wanted, || format!("{have} of {wanted} pods are {state}"))
}

fn require_no_old_pods(object: &Object) -> Check {
    let surplus = count(object, "replicas") - wanted(object);
    require(surplus <= 0, || format!("{surplus} old pods are still there"))
}

fn is_behind(report: &Value, object: &Object) -> bool {
    let Some(observed) = report["observedGeneration"].as_i64() else { return false };
    object["metadata"]["generation"].as_i64().is_some_and(|current| observed < current)
}

fn observed(object: &Object) -> Check {
    require(!object.is_terminating(), || "it is being deleted".into())?;
    let unseen = object.id().kind.group == "apps"
        && object.kind() != "ControllerRevision"
        && object["status"]["observedGeneration"].is_null();
    let lags = is_behind(&object["status"], object) || conditions_are_behind(object);
    require(!unseen && !lags, || "its controller has not seen the change yet".into())
}

fn deployment(object: &Object) -> Check {
    if let Some(stuck) = condition(object, "Progressing")
        .filter(|found| found["reason"] == "ProgressDeadlineExceeded")
    {
        return Err(Health::Failed(explain(stuck)));
    }
    reject_condition(object, "ReplicaFailure", Health::InProgress)?;
    require_replicas(object, "updatedReplicas", wanted(object), "updated")?;
    require(count(object, "replicas") <= wanted(object), || {
        format!(
            "{} pods are not available, and old ones are still there",
            count(object, "unavailableReplicas")
        )
    })?;
    require_replicas(object, "availableReplicas", wanted(object), "available")
}

fn stateful_set(object: &Object) -> Check {
    let strategy = &object["spec"]["updateStrategy"];
    require_replicas(object, "readyReplicas", wanted(object), "ready")?;
    require_no_old_pods(object)?;
    if strategy["type"] == "OnDelete" {
        return Ok(());
    }
    let partition = strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0);
    require_replicas(object, "updatedReplicas", wanted(object) - partition, "updated")
}

fn daemon_set(object: &Object) -> Check {
    let wanted = count(object, "desiredNumberScheduled");
    if object["spec"]["updateStrategy"]["type"] != "OnDelete" {
        require_replicas(object, "updatedNumberScheduled", wanted, "updated")?;
    }
    require_replicas(object, "numberAvailable", wanted, "available")
}

fn replica_set(object: &Object) -> Check {
    reject_condition(object, "ReplicaFailure", Health::InProgress)?;
    require_replicas(object, "availableReplicas", wanted(object), "available")?;
    require_no_old_pods(object)
}

fn job(object: &Object) -> Check {
    reject_condition(object, "Failed", Health::Failed)?;
    let complete = condition(object, "Complete").is_some_and(|found| found["status"] == "True");
    require(complete || object["spec"]["suspend"] == true, || "it has not finished".into())
}

fn pod(object: &Object) -> Check {
    match object.text("/status/phase") {
        Some("Succeeded") => Ok(()),
        Some("Failed") => Err(Health::Failed("its containers failed".into())),
        _ => require_condition(object, "Ready"),
    }
}

/// As in kstatus, a load balancer's address is not waited for: many clusters never give one.
fn service(object: &Object) -> Check {
    let balanced = object["spec"]["type"] == "LoadBalancer";
    require(!balanced || object.text("/spec/clusterIP").is_some_and(|ip| !ip.is_empty()), || {
        "it has no cluster IP".into()
    })
}

fn crd(object: &Object) -> Check {
    if let Some(clash) =
        condition(object, "NamesAccepted").filter(|found| found["status"] == "False")
    {
        return Err(Health::Failed(explain(clash)));
    }
    require_condition(object, "Established")
}

/// A Pod's conditions are left out: the kubelet need not renew them for a new generation.
fn conditions_are_behind(object: &Object) -> bool {
    let standard = ["Stalled", "Reconciling", "Ready"].map(|type_| condition(object, type_));
    object.id().kind.pair() != ("", "Pod")
        && standard.into_iter().flatten().any(|found| is_behind(found, object))
}

fn by_conditions(object: &Object) -> Check {
    reject_condition(object, "Stalled", Health::Failed)?;
    reject_condition(object, "Reconciling", Health::InProgress)?;
    condition(object, "Ready").map_or(Ok(()), |_| require_condition(object, "Ready"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn health(api_version: &str, kind: &str, spec: Value, status: Value) -> Health {
        let metadata = json!({"name": "a", "generation": 2});
        of(&json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec, "status": status}).try_into().unwrap())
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
        assert!(matches!(
            health("apps/v1", "Deployment", json!({}), status),
            Health::InProgress(_)
        ));
    }

    #[test]
    fn a_partitioned_stateful_set_needs_only_its_share_updated() {
        let spec = |partition| json!({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": partition}}});
        let status = json!({"observedGeneration": 2, "replicas": 3, "readyReplicas": 3, "updatedReplicas": 1});
        assert_eq!(health("apps/v1", "StatefulSet", spec(2), status.clone()), Health::Current);
        assert_eq!(
            health("apps/v1", "StatefulSet", spec(0), status),
            Health::InProgress("1 of 3 pods are updated".into())
        );
    }

    #[test]
    fn any_resource_is_judged_by_its_conditions() {
        let with = |condition| {
            health("example.com/v1", "Shop", json!({}), json!({"conditions": [condition]}))
        };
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
}
