//! Whether a status is about an object's current `metadata.generation`.

use serde_json::Value;
use stanchion_model::Object;

use super::status::{GOOD_CONDITIONS, NESTED_LISTS, condition, items, type_of};

/// Some controllers, such as Argo Rollouts, write the number as a string.
fn observed(report: &Value) -> Option<i64> {
    let observed = &report["observedGeneration"];
    observed.as_i64().or_else(|| observed.as_str()?.parse().ok())
}

/// Whether a status or a condition says that it is about an earlier generation.
pub(super) fn is_stale(report: &Value, object: &Object) -> bool {
    let Some(observed) = observed(report) else { return false };
    object["metadata"]["generation"].as_i64().is_some_and(|current| observed < current)
}

/// Whether the controller has reported on an earlier generation, and not yet on this one.
pub(super) fn is_behind(object: &Object) -> bool {
    let status = &object["status"];
    if is_stale(status, object) {
        return true;
    }
    // The kubelet need not renew a Pod's conditions for a new generation.
    if object.id().kind.pair() == ("", "Pod") {
        return false;
    }
    let standard = ["Stalled", "Reconciling", "Ready"].map(|type_| condition(object, type_));
    if standard.into_iter().flatten().any(|found| is_stale(found, object)) {
        return true;
    }
    if observed(status).is_some() {
        return false;
    }

    // A controller may leave a condition alone that has not changed, and the entry of a former
    // parent may stay for good. So one current condition is enough.
    let reports = NESTED_LISTS.iter().flat_map(|list| items(&status[list])).chain([status]);
    let mut dated = reports
        .flat_map(|report| items(&report["conditions"]))
        .filter(|found| observed(found).is_some());
    dated.clone().any(|found| GOOD_CONDITIONS.contains(&type_of(found)))
        && dated.all(|found| is_stale(found, object))
}

/// Whether a workload has no status yet, so that its counts of zero mean nothing.
pub(super) fn is_new_workload(object: &Object) -> bool {
    object.id().kind.group == "apps"
        && object.kind() != "ControllerRevision"
        && object["status"]["observedGeneration"].is_null()
}
