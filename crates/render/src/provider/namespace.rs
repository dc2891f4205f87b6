//! Moves an object, and the references to its provider's namespace that it holds.

use serde_json::Value;
use stanchion_model::Object;

const INJECT_CA_FROM: &str = "cert-manager.io/inject-ca-from";

/// An object that names no namespace is left so: only the cluster knows whether its kind has one.
pub fn move_into(object: &mut Object, namespace: &str) {
    let id = object.id();
    if id.namespace.is_some() {
        object.set_namespace(Some(namespace));
    }
    if (id.kind.is_crd() || id.kind.is_webhook_configuration())
        && let Some((_, name)) = object.annotation(INJECT_CA_FROM).and_then(|to| to.split_once('/'))
    {
        object.set_annotation(INJECT_CA_FROM, &format!("{namespace}/{name}"));
    }
    let json = object.json_mut();
    match id.kind.pair() {
        ("", "Namespace") => replace(json, "/metadata/name", namespace),
        ("rbac.authorization.k8s.io", "RoleBinding" | "ClusterRoleBinding") => {
            for subject in items(json, "/subjects") {
                replace(subject, "/namespace", namespace);
            }
        }
        _ if id.kind.is_webhook_configuration() => {
            for webhook in items(json, "/webhooks") {
                replace(webhook, "/clientConfig/service/namespace", namespace);
            }
        }
        _ if id.kind.is_crd() => {
            replace(json, "/spec/conversion/webhook/clientConfig/service/namespace", namespace);
        }
        ("cert-manager.io", "Certificate") => {
            let Some(original) = id.namespace.as_deref() else { return };
            for name in items(json, "/spec/dnsNames") {
                if let Value::String(name) = name {
                    *name = name.replacen(&format!(".{original}."), &format!(".{namespace}."), 1);
                }
            }
        }
        _ => {}
    }
}

fn items<'a>(json: &'a mut Value, pointer: &str) -> impl Iterator<Item = &'a mut Value> {
    json.pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().flatten()
}

fn replace(json: &mut Value, pointer: &str, namespace: &str) {
    if let Some(Value::String(named)) = json.pointer_mut(pointer)
        && !named.is_empty()
    {
        namespace.clone_into(named);
    }
}
