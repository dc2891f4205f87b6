//! Tells two clusters' objects apart, but for what docs/helm.md says will differ.

use std::collections::BTreeSet;

use serde_json::Value;

use super::stage::Objects;

/// Labels and annotations that Helm adds to what a chart renders.
const HELMS: [&str; 3] =
    ["app.kubernetes.io/managed-by", "meta.helm.sh/release-name", "meta.helm.sh/release-namespace"];
/// Those that Stanchion adds.
const OURS: [&str; 4] = [
    "stanchion.dev/managed",
    "stanchion.dev/owner",
    "stanchion.dev/run",
    "stanchion.dev/ttl-seconds-after-finished",
];

/// What a cluster chooses by itself, whoever installs: a kind or `*`, and a path. In a path, `*` is
/// any one key.
const ASSIGNED: [(&str, &[&str]); 15] = [
    ("*", &["status"]),
    ("*", &["metadata", "uid"]),
    ("*", &["metadata", "resourceVersion"]),
    ("*", &["metadata", "generation"]),
    ("*", &["metadata", "creationTimestamp"]),
    ("*", &["metadata", "managedFields"]),
    ("Deployment", &["metadata", "annotations", "deployment.kubernetes.io/revision"]),
    ("DaemonSet", &["metadata", "annotations", "deprecated.daemonset.template.generation"]),
    ("Service", &["spec", "clusterIP"]),
    ("Service", &["spec", "clusterIPs", "*"]),
    ("Service", &["spec", "ports", "*", "nodePort"]),
    ("Service", &["spec", "healthCheckNodePort"]),
    ("Job", &["spec", "selector"]),
    ("Job", &["spec", "template", "metadata", "labels", "controller-uid"]),
    ("Job", &["spec", "template", "metadata", "labels", "batch.kubernetes.io/controller-uid"]),
];

/// One line for each difference. Under the `random` keys, any two strings count as the same.
pub(super) fn differences(
    helms: &Objects,
    ours: &Objects,
    random: &BTreeSet<String>,
) -> Vec<String> {
    let mut lines = Vec::new();
    for name in BTreeSet::from_iter(helms.keys().chain(ours.keys())) {
        match (helms.get(name), ours.get(name)) {
            (Some(helms), Some(ours)) => {
                let kind = helms["kind"].as_str().unwrap_or_default();
                let is_aggregated = helms["aggregationRule"].is_object();
                let mut comparison = Comparison { kind, is_aggregated, random, found: Vec::new() };
                comparison.walk(&[], helms, ours);
                lines.extend(comparison.found.iter().map(|found| format!("{name}: {found}")));
            }
            (Some(_), None) => lines.push(format!("{name}: only under Helm")),
            (None, _) => lines.push(format!("{name}: only under Stanchion")),
        }
    }
    lines
}

struct Comparison<'a> {
    kind: &'a str,
    /// A ClusterRole whose `rules` a controller fills in.
    is_aggregated: bool,
    random: &'a BTreeSet<String>,
    found: Vec<String>,
}

impl Comparison<'_> {
    fn walk(&mut self, path: &[&str], helms: &Value, ours: &Value) {
        if helms == ours || self.is_expected(path, helms, ours) {
            return;
        }
        let keys =
            [helms, ours].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys());
        let keys = BTreeSet::from_iter(keys);
        let is_map = |value: &Value| value.is_object() || value.is_null();
        match (helms, ours) {
            (Value::Array(helms), Value::Array(ours)) if helms.len() == ours.len() => {
                for (index, (helms, ours)) in helms.iter().zip(ours).enumerate() {
                    self.walk(&[path, &[&index.to_string()]].concat(), helms, ours);
                }
            }
            _ if is_map(helms) && is_map(ours) && !keys.is_empty() => {
                for key in keys {
                    self.walk(&[path, &[key]].concat(), &helms[key], &ours[key]);
                }
            }
            _ => {
                let [helms, ours] = [helms, ours].map(Value::to_string);
                let path = path.join("/");
                self.found.push(format!("/{path} is {helms:.200} under Helm, but {ours:.200}"));
            }
        }
    }

    fn is_expected(&self, path: &[&str], helms: &Value, ours: &Value) -> bool {
        let is_mark = match path {
            ["metadata", "labels" | "annotations", key] => {
                // Helm also overwrites a chart's own `managed-by`.
                (HELMS.contains(key) && (ours.is_null() || helms == "Helm"))
                    || (OURS.contains(key) && helms.is_null())
            }
            _ => false,
        };
        let is_assigned = ASSIGNED.iter().any(|(kind, pattern)| {
            ["*", self.kind].contains(kind)
                && pattern.len() == path.len()
                && pattern.iter().zip(path).all(|(wanted, key)| ["*", key].contains(wanted))
        });
        let is_random = path.last().is_some_and(|key| self.random.contains(*key));
        // A headless Service has no address to be assigned.
        let is_headless = [helms, ours].iter().any(|value| *value == "None");
        // A controller may not have got to its part yet, but the API server fills in a spec at once.
        let is_lacking = path.first() == Some(&"spec") && (helms.is_null() || ours.is_null());
        // A `caBundle` with no certificate, of which "LS0tLS1CRUdJT" is the start in base64.
        let is_placeholder = path.last() == Some(&"caBundle")
            && ours.is_null()
            && helms.as_str().is_some_and(|bundle| !bundle.starts_with("LS0tLS1CRUdJT"));
        is_mark
            || is_placeholder
            || (self.is_aggregated && path == ["rules"])
            || (is_assigned && !is_headless && !is_lacking)
            || (is_random && helms.is_string() && ours.is_string())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_marks_assigned_fields_and_random_values_may_differ() {
        let service = |metadata: Value, spec: Value| {
            let object = json!({"kind": "Service", "metadata": metadata, "spec": spec});
            Objects::from([("web".to_owned(), object)])
        };
        let helms = service(
            json!({"uid": "1", "annotations": {"meta.helm.sh/release-name": "a", "token": "x"}}),
            json!({"clusterIP": "10.96.0.7", "ports": [{"port": 80, "nodePort": 30001}]}),
        );
        let random = BTreeSet::from(["token".to_owned()]);
        let alike = service(
            json!({"uid": "2", "labels": {"stanchion.dev/managed": "true"}, "annotations": {"token": "y"}}),
            json!({"clusterIP": "10.96.0.9", "ports": [{"port": 80, "nodePort": 30002}]}),
        );
        assert_eq!(differences(&helms, &alike, &random), [""; 0]);

        let unlike = service(
            json!({}),
            json!({"clusterIP": "None", "ports": [{"port": 81}], "selector": {}}),
        );
        assert_eq!(
            differences(&helms, &unlike, &random),
            [
                r#"web: /metadata/annotations/token is "x" under Helm, but null"#,
                r#"web: /spec/clusterIP is "10.96.0.7" under Helm, but "None""#,
                "web: /spec/ports/0/nodePort is 30001 under Helm, but null",
                "web: /spec/ports/0/port is 80 under Helm, but 81",
                "web: /spec/selector is null under Helm, but {}",
            ]
        );
        assert_eq!(differences(&helms, &Objects::new(), &random), ["web: only under Helm"]);
        assert_eq!(differences(&Objects::new(), &alike, &random), ["web: only under Stanchion"]);
    }

    #[test]
    fn the_docs_name_every_mark_that_may_differ() {
        let page = include_str!("../../../docs/helm.md");
        for key in HELMS.iter().chain(&OURS) {
            assert!(page.contains(&format!("`{key}`")), "docs/helm.md does not name {key}");
        }
    }
}
