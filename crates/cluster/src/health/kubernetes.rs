//! The rules for Kubernetes' own kinds.
//!
//! Only what Kubernetes itself calls a failure is `Failed`, since that ends a hop at once: a Job or
//! Pod that has failed, a Deployment past its progress deadline, and a CRD whose names are taken.

use stanchion_api::observation::Health;
use stanchion_model::Object;

use super::{
    generic,
    status::{Verdict, condition, explain, reject_condition, require, require_condition},
};

pub(super) fn judge(object: &Object) -> Verdict {
    match object.id().kind.pair() {
        ("apps", "Deployment") => deployment(object),
        ("apps", "StatefulSet") => stateful_set(object),
        ("apps", "DaemonSet") => daemon_set(object),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => replica_set(object),
        ("batch", "Job") => job(object),
        ("", "Pod") => pod(object),
        ("", "PersistentVolumeClaim") => claim(object),
        ("", "Service") => service(object),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => crd(object),
        ("apiregistration.k8s.io", "APIService") => require_condition(object, "Available"),
        // The conditions of an autoscaler or a disruption budget tell of load, and not of a hop.
        _ => generic::by_kstatus(object),
    }
}

fn count(object: &Object, field: &str) -> i64 {
    object["status"][field].as_i64().unwrap_or(0)
}

fn wanted(object: &Object) -> i64 {
    object["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn require_replicas(object: &Object, field: &str, wanted: i64, state: &str) -> Verdict {
    let have = count(object, field);
    require(have >= wanted, || format!("{have} of {wanted} pods are {state}"))
}

fn require_no_old_pods(object: &Object) -> Verdict {
    let surplus = count(object, "replicas") - wanted(object);
    require(surplus <= 0, || format!("{surplus} old pods are still there"))
}

fn deployment(object: &Object) -> Verdict {
    // Taken for healthy, a paused Deployment would let a hop end while the old version still runs.
    if object["spec"]["paused"] == true {
        require_replicas(object, "updatedReplicas", wanted(object), "updated, and it is paused")?;
    }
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

fn stateful_set(object: &Object) -> Verdict {
    let strategy = &object["spec"]["updateStrategy"];
    require_replicas(object, "readyReplicas", wanted(object), "ready")?;
    require_no_old_pods(object)?;
    if strategy["type"] == "OnDelete" {
        return Ok(());
    }
    let partition = strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0);
    require_replicas(object, "updatedReplicas", wanted(object) - partition, "updated")
}

fn daemon_set(object: &Object) -> Verdict {
    let wanted = count(object, "desiredNumberScheduled");
    if object["spec"]["updateStrategy"]["type"] != "OnDelete" {
        require_replicas(object, "updatedNumberScheduled", wanted, "updated")?;
    }
    require_replicas(object, "numberAvailable", wanted, "available")
}

fn replica_set(object: &Object) -> Verdict {
    reject_condition(object, "ReplicaFailure", Health::InProgress)?;
    require_replicas(object, "availableReplicas", wanted(object), "available")?;
    require_no_old_pods(object)
}

fn job(object: &Object) -> Verdict {
    reject_condition(object, "Failed", Health::Failed)?;
    let complete = condition(object, "Complete").is_some_and(|found| found["status"] == "True");
    require(complete || object["spec"]["suspend"] == true, || "it has not finished".into())
}

fn pod(object: &Object) -> Verdict {
    match object.text("/status/phase") {
        Some("Succeeded") => Ok(()),
        Some("Failed") => Err(Health::Failed("its containers failed".into())),
        _ => require_condition(object, "Ready"),
    }
}

fn claim(object: &Object) -> Verdict {
    match object.text("/status/phase") {
        Some("Bound") => Ok(()),
        Some("Lost") => Err(Health::InProgress("its volume is lost".into())),
        _ => Err(Health::InProgress("it is not bound".into())),
    }
}

/// The StorageClass of a pending claim for which no pod has been scheduled. If that class binds on
/// first use, the claim is as it should be: its only user may be a CronJob.
pub(crate) fn class_of_unused_claim(object: &Object) -> Option<&str> {
    let is_unused = object.id().kind.pair() == ("", "PersistentVolumeClaim")
        && !object.is_terminating()
        && object["status"]["phase"] == "Pending"
        && object.text("/spec/volumeName").is_none_or(str::is_empty)
        && object.annotation("volume.kubernetes.io/selected-node").is_none();
    if !is_unused {
        return None;
    }
    object.text("/spec/storageClassName").filter(|name| !name.is_empty())
}

/// As in kstatus, a load balancer's address is not waited for: many clusters never give one.
fn service(object: &Object) -> Verdict {
    let balanced = object["spec"]["type"] == "LoadBalancer";
    require(!balanced || object.text("/spec/clusterIP").is_some_and(|ip| !ip.is_empty()), || {
        "it has no cluster IP".into()
    })
}

fn crd(object: &Object) -> Verdict {
    if let Some(clash) =
        condition(object, "NamesAccepted").filter(|found| found["status"] == "False")
    {
        return Err(Health::Failed(explain(clash)));
    }
    require_condition(object, "Established")
}
