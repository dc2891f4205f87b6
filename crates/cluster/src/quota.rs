//! What an object takes of its namespace's ResourceQuotas.

use std::collections::BTreeMap;

use serde_json::Value;
use stanchion_model::Object;

/// By the names that a quota's `hard` uses.
type QuotaUsage = BTreeMap<String, f64>;

/// Whether `desired` fits once `live` no longer counts. If the `quotas` cannot be read, it must ask
/// for no more than `live` has.
pub(crate) fn replacement_fits(
    desired: &Object,
    live: &Object,
    plural: &str,
    quotas: Option<&[Object]>,
) -> bool {
    let (new, old) = (usage(desired, plural), usage(live, plural));
    // A LimitRange may fill in what the render leaves out, with an amount that is not known here.
    if desired.kind() == "Pod" && old.keys().any(|name| !new.contains_key(name)) {
        return false;
    }
    new.iter().filter(|(_, wanted)| **wanted > 0.0).all(|(name, wanted)| {
        let freed = old.get(name).copied().unwrap_or_default();
        let Some(quotas) = quotas else { return *wanted <= freed };
        quotas.iter().all(|quota| {
            let Some(hard) = quantity(&quota["status"]["hard"][name]) else { return true };
            let used = quantity(&quota["status"]["used"][name]).unwrap_or_default();
            // A millionth is below what any quantity is written in, and above a rounding error.
            (used - freed).max(0.0) + wanted <= hard + 1e-6
        })
    })
}

/// Whether `new` takes less than `old` of something that quotas count.
pub(crate) fn shrinks(new: &Object, old: &Object) -> bool {
    let new = usage(new, "");
    usage(old, "").iter().any(|(name, was)| new.get(name).copied().unwrap_or_default() < *was)
}

fn usage(object: &Object, plural: &str) -> QuotaUsage {
    let kind = object.id().kind;
    let resource = format!("{plural}.{}", kind.group);
    let mut usage = QuotaUsage::from([(format!("count/{}", resource.trim_end_matches('.')), 1.0)]);
    let has_ended = matches!(object.text("/status/phase"), Some("Succeeded" | "Failed"));
    if !kind.group.is_empty() || (kind.kind == "Pod" && has_ended) {
        return usage;
    }
    usage.insert(plural.to_owned(), 1.0);
    match kind.kind.as_str() {
        "Service" => add_service(&mut usage, object),
        "Pod" => add_pod(&mut usage, object),
        _ => {}
    }
    usage
}

fn add_service(usage: &mut QuotaUsage, service: &Object) {
    let (spec, ports) = (&service["spec"], service.list("/spec/ports"));
    let is_balanced = spec["type"] == "LoadBalancer";
    if is_balanced {
        usage.insert("services.loadbalancers".to_owned(), 1.0);
    }
    if is_balanced || spec["type"] == "NodePort" {
        let allocates = spec["allocateLoadBalancerNodePorts"] != false;
        let count = ports.iter().filter(|port| allocates || port["nodePort"].is_number()).count();
        usage.insert("services.nodeports".to_owned(), count as f64);
    }
}

/// Containers and sidecars add up. The other init containers run one at a time, before them.
fn add_pod(usage: &mut QuotaUsage, pod: &Object) {
    let (sidecars, init): (Vec<_>, Vec<_>) =
        pod.list("/spec/initContainers").iter().partition(|it| it["restartPolicy"] == "Always");
    for container in pod.list("/spec/containers").iter().chain(sidecars) {
        for (name, amount) in container_usage(container) {
            *usage.entry(name).or_default() += amount;
        }
    }
    for (name, amount) in init.into_iter().flat_map(container_usage) {
        let total = usage.entry(name).or_default();
        *total = total.max(amount);
    }
}

fn container_usage(container: &Value) -> QuotaUsage {
    let mut usage = QuotaUsage::new();
    // A limit is also the request, unless there is one.
    for section in ["limits", "requests"] {
        for (name, amount) in container["resources"][section].as_object().into_iter().flatten() {
            let amount = quantity(amount).unwrap_or_default();
            let names = [format!("{section}.{name}"), format!("requests.{name}"), name.clone()];
            usage.extend(names.map(|name| (name, amount)));
        }
    }
    usage
}

fn quantity(value: &Value) -> Option<f64> {
    let Some(text) = value.as_str() else { return value.as_f64() };
    if let Ok(number) = text.parse() {
        return Some(number);
    }
    let (number, suffix) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic())?);
    let (base, power) = match suffix.strip_suffix('i') {
        Some(prefix) => (1024_f64, "KMGTPE".find(prefix)? as i32 + 1),
        None => (1000_f64, "num_kMGTPE".find(suffix)? as i32 - 3),
    };
    Some(number.parse::<f64>().ok()? * base.powi(power))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(kind: &str, field: &str, value: Value) -> Object {
        Object::new("v1", kind, json!({"name": "a"})).with(field, value)
    }

    fn quota(name: &str, used: &str, hard: &str) -> [Object; 1] {
        [object("ResourceQuota", "status", json!({"used": {name: used}, "hard": {name: hard}}))]
    }

    #[test]
    fn a_replacement_takes_the_place_of_the_old_object_and_no_more() {
        let service = |kind| object("Service", "spec", json!({"type": kind, "ports": [{}]}));
        let (plain, balanced) = (service("ClusterIP"), service("LoadBalancer"));
        let fits = |new, quotas: &[Object]| replacement_fits(new, &plain, "services", Some(quotas));
        assert!(fits(&plain, &quota("count/services", "1k", "1000")));
        assert!(!fits(&plain, &quota("services", "3", "2")));
        assert!(!fits(&balanced, &quota("services.loadbalancers", "1", "1")));
        assert!(replacement_fits(&plain, &balanced, "services", None));
        assert!(!replacement_fits(&balanced, &plain, "services", None));
        assert!(shrinks(&plain, &balanced) && !shrinks(&balanced, &plain));
    }

    #[test]
    fn a_pod_frees_what_it_requests_unless_it_has_ended() {
        let pod = |memory| {
            let container = json!({"resources": {"limits": {"memory": memory}}});
            object("Pod", "spec", json!({"containers": [container, container]}))
        };
        let quotas = quota("requests.memory", "768Mi", "1Gi");
        let fits = |new, old: &Object| replacement_fits(&pod(new), old, "pods", Some(&quotas));
        assert!(fits("256Mi", &pod("128Mi")) && !fits("257Mi", &pod("128Mi")));
        let unbounded = object("Pod", "spec", json!({"containers": [{}]}));
        assert!(!replacement_fits(&unbounded, &pod("128Mi"), "pods", Some(&quotas)));
        assert!(!fits("256Mi", &pod("128Mi").with("status", json!({"phase": "Succeeded"}))));
    }
}
