//! Many small objects, of kinds that no controller acts on.

use stanchion_e2e::{Test, Value, With, config_map, downloaded, json, manifest};

/// The value that a component's first ConfigMap, `first`, holds unless it is changed.
pub const COLOUR: &str = "blue";

/// Publishes `size` objects as the source of [`component`], and returns its digest.
pub fn publish(t: &Test, size: usize) -> String {
    let mut objects = config_map("first", "${COLOUR}");
    objects.extend((1..size).map(|index| object("object", index)));
    t.files.put("bulk-1.0.0.yaml", objects)
}

/// One small object. Its kind is one of five, chosen by `index`.
pub fn object(stem: &str, index: usize) -> String {
    let (name, filler) = (format!("{stem}-small-{}", index / 5), "x".repeat(512));
    let rbac = "rbac.authorization.k8s.io/v1";
    match index % 5 {
        0 => config_map(&name, &filler),
        1 => manifest("v1", "Secret", &name, json!({"stringData": {"value": filler}})),
        2 => manifest("v1", "ServiceAccount", &name, json!({})),
        3 => {
            let rule = json!({"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list"]});
            manifest(rbac, "Role", &name, json!({"rules": [rule]}))
        }
        _ => {
            let role =
                json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name});
            let subjects = json!([{"kind": "ServiceAccount", "name": name}]);
            manifest(rbac, "RoleBinding", &name, json!({"roleRef": role, "subjects": subjects}))
        }
    }
}

pub fn component(digest: &str, namespace: &str, colour: &str) -> Value {
    downloaded("bulk", "1.0.0", digest)
        .with(json!({"namespace": namespace, "variables": {"COLOUR": colour}}))
}
