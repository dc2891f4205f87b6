//! Rewrites what manifests commonly hold and server-side apply handles badly.

mod nulls;
mod repeats;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde_json::Value;
use stanchion_model::Object;

pub use self::repeats::{MergeLoss, NormalizeReport};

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

pub fn normalize(object: &mut Object) -> NormalizeReport {
    normalize_with_schema(object, None)
}

/// `schema` is that of a custom resource's version, and says which of its nulls mean something.
pub fn normalize_with_schema(object: &mut Object, schema: Option<&Value>) -> NormalizeReport {
    let id = object.id();
    for field in SERVER_FIELDS {
        object.remove(&format!("/metadata/{field}"));
    }
    nulls::resolve(object, schema);
    if id.kind.is_custom() {
        return NormalizeReport::default();
    }
    object.remove("/status");
    match id.kind.pair() {
        ("", "Secret") => fold_string_data(object),
        // An empty `clusterIP` asks for an address, which the next apply would then try to take back.
        ("", "Service") if object["spec"]["clusterIP"] == "" => {
            object.remove("/spec/clusterIP");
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
        _ => {}
    }
    let mut report = repeats::merge(object);
    let losses = report.losses.iter_mut().map(|loss| &mut loss.message);
    for message in report.warnings.iter_mut().chain(losses) {
        *message = format!("{id}: {message}");
    }
    report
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
        let warnings = normalize(&mut object).warnings;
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
