//! Rewrites what manifests commonly hold and server-side apply handles badly.

use std::collections::HashMap;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde_json::Value;
use stanchion_model::Object;

/// What `kubectl get -o yaml` leaves in a manifest.
const SERVER_FIELDS: [&str; 9] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
    "annotations/kubectl.kubernetes.io~1last-applied-configuration",
];

/// Gives a warning for each change that the author should know of.
pub fn normalize(object: &mut Object) -> Vec<String> {
    let id = object.id();
    for field in SERVER_FIELDS {
        object.remove(&format!("/metadata/{field}"));
    }
    // A CRD's schema may mean its nulls, as in `default: null` or an enum.
    let schemas = if id.kind.is_crd() { object.remove("/spec/versions") } else { None };
    drop_nulls(object.json_mut());
    if let Some(versions) = schemas {
        object.json_mut()["spec"]["versions"] = versions;
    }
    let mut warnings = Vec::new();
    if id.kind.is_custom() {
        return warnings;
    }
    object.remove("/status");
    match id.kind.pair() {
        ("", "Secret") => fold_string_data(object),
        ("", "Service") => {
            dedupe(
                object.json_mut().pointer_mut("/spec/ports"),
                "port",
                |port| port_key(port, "port"),
                &mut warnings,
            );
            // An empty `clusterIP` asks for an address, which the next apply would then try to take back.
            if object["spec"]["clusterIP"] == "" {
                object.remove("/spec/clusterIP");
            }
        }
        ("rbac.authorization.k8s.io", "ClusterRole") if object["aggregationRule"].is_object() => {
            object.remove("/rules");
        }
        ("apiextensions.k8s.io", _) => {
            drop_placeholder(object, "/spec/conversion/webhook/clientConfig/caBundle")
        }
        ("apiregistration.k8s.io", _) => drop_placeholder(object, "/spec/caBundle"),
        _ if id.kind.is_webhook_configuration() => {
            for index in 0..object.list("/webhooks").len() {
                drop_placeholder(object, &format!("/webhooks/{index}/clientConfig/caBundle"));
            }
        }
        _ => dedupe_containers(object, &mut warnings),
    }
    warnings.into_iter().map(|warning| format!("{id}: {warning}")).collect()
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|_, value| !value.is_null());
            for value in map.values_mut() {
                drop_nulls(value);
            }
        }
        Value::Array(items) => {
            for item in items {
                drop_nulls(item);
            }
        }
        _ => {}
    }
}

/// Keys written through `stringData` are neither tracked nor ever removed.
fn fold_string_data(secret: &mut Object) {
    let is_text =
        secret["stringData"].as_object().is_some_and(|map| map.values().all(Value::is_string));
    if !is_text || !matches!(secret["data"], Value::Null | Value::Object(_)) {
        return;
    }
    let Some(Value::Object(plain)) = secret.remove("/stringData") else { return };
    for (key, text) in plain {
        secret.json_mut()["data"][key] =
            BASE64_STANDARD.encode(text.as_str().unwrap_or_default()).into();
    }
}

/// A `caBundle` that holds no certificate is there for an injector to replace.
fn drop_placeholder(object: &mut Object, pointer: &str) {
    let compact = object.text(pointer).map(|text| text.split_whitespace().collect::<String>());
    let decoded = compact.and_then(|text| BASE64_STANDARD.decode(text).ok()).unwrap_or_default();
    if !String::from_utf8_lossy(&decoded).contains("-----BEGIN") {
        object.remove(pointer);
    }
}

fn dedupe_containers(object: &mut Object, warnings: &mut Vec<String>) {
    for pod in ["/spec", "/spec/template/spec", "/spec/jobTemplate/spec/template/spec"] {
        for list in ["containers", "initContainers"] {
            let containers = object
                .json_mut()
                .pointer_mut(&format!("{pod}/{list}"))
                .and_then(Value::as_array_mut);
            for container in containers.into_iter().flatten() {
                dedupe(
                    container.get_mut("env"),
                    "env",
                    |variable| variable["name"].to_string(),
                    warnings,
                );
                dedupe(
                    container.get_mut("ports"),
                    "port",
                    |port| port_key(port, "containerPort"),
                    warnings,
                );
            }
        }
    }
}

fn port_key(port: &Value, number: &str) -> String {
    format!("{}/{}", port[number], port["protocol"].as_str().unwrap_or("TCP"))
}

fn dedupe(
    list: Option<&mut Value>,
    noun: &str,
    key: impl Fn(&Value) -> String,
    warnings: &mut Vec<String>,
) {
    let Some(items) = list.and_then(Value::as_array_mut) else { return };
    let keys: Vec<String> = items.iter().map(key).collect();
    let last: HashMap<&String, usize> =
        keys.iter().enumerate().map(|(index, key)| (key, index)).collect();
    for (index, item) in std::mem::take(items).into_iter().enumerate() {
        let key = &keys[index];
        if last[key] == index {
            items.push(item);
        } else {
            warnings.push(format!("{noun} {key} is listed twice; the last one is used"));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn normalized(api_version: &str, kind: &str, mut body: Value) -> (Object, Vec<String>) {
        stanchion_model::values::merge(
            &mut body,
            json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}}),
        );
        let mut object = Object::try_from(body).unwrap();
        let warnings = normalize(&mut object);
        (object, warnings)
    }

    #[test]
    fn string_data_wins_over_data_as_it_does_on_the_server() {
        let (secret, _) = normalized(
            "v1",
            "Secret",
            json!({"data": {"a": "eA==", "b": "eA=="}, "stringData": {"a": "y"}}),
        );
        assert_eq!(
            (&secret["data"], &secret["stringData"]),
            (&json!({"a": "eQ==", "b": "eA=="}), &Value::Null)
        );
    }

    #[test]
    fn only_a_real_ca_bundle_is_applied() {
        let real = BASE64_STANDARD.encode("-----BEGIN CERTIFICATE-----");
        let hooks: Vec<_> = ["Cg==", "", &real]
            .iter()
            .map(|ca| json!({"clientConfig": {"caBundle": ca}}))
            .collect();
        let (object, _) = normalized(
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
            json!({"webhooks": hooks}),
        );
        assert_eq!(
            object["webhooks"],
            json!([{"clientConfig": {}}, {"clientConfig": {}}, {"clientConfig": {"caBundle": real}}])
        );
    }

    #[test]
    fn the_last_of_two_variables_wins_and_a_port_may_serve_two_protocols() {
        let ports = json!([{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}]);
        let container = json!({"env": [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}], "ports": ports});
        let (pod, warnings) = normalized("v1", "Pod", json!({"spec": {"containers": [container]}}));
        assert_eq!(
            pod["spec"]["containers"],
            json!([{"env": [{"name": "A", "value": "2"}], "ports": ports}])
        );
        assert_eq!(warnings, [r#"Pod a: env "A" is listed twice; the last one is used"#]);
    }
}
