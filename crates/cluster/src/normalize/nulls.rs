//! Turns each `null` into what the API server would make of it.
//!
//! Applied as it is, a null would own its field and fight whoever fills that in, and a custom
//! resource would be refused for most of them.

use serde_json::Value;
use stanchion_model::{GroupKind, Object};

/// The fields of built-in kinds that are maps of strings, wherever they are.
const STRING_MAPS: [&str; 6] =
    ["annotations", "labels", "matchLabels", "nodeSelector", "options", "volumeAttributes"];
/// Those that are maps of quantities.
const QUANTITY_MAPS: [&str; 11] = [
    "capacity",
    "default",
    "defaultRequest",
    "hard",
    "limits",
    "max",
    "maxLimitRequestRatio",
    "min",
    "overhead",
    "podFixed",
    "requests",
];

/// `schema` is that of a custom resource's version. Without it, no null of the resource is kept.
pub(super) fn resolve(object: &mut Object, schema: Option<&Value>) {
    let kind = object.id().kind;
    for (name, value) in object.json_mut().as_object_mut().into_iter().flatten() {
        match name.as_str() {
            "metadata" => in_built_in(value),
            _ if kind.is_custom() => {
                in_custom(value, schema.map_or(&Value::Null, |it| field(it, name)))
            }
            // A CRD's schema may mean its nulls, as in `default: null` or an enum.
            "spec" if kind.is_crd() => {
                let versions = value.get_mut("versions").map(Value::take);
                in_built_in(value);
                if let Some(versions) = versions {
                    value["versions"] = versions;
                }
            }
            _ => {
                fill_map_of_kind(&kind, name, value);
                in_built_in(value);
            }
        }
    }
    drop_null_fields(object.json_mut());
}

/// The maps of strings whose names mean something else in other kinds.
fn fill_map_of_kind(kind: &GroupKind, name: &str, value: &mut Value) {
    match (kind.kind.as_str(), name) {
        ("ConfigMap" | "Secret", "data" | "binaryData" | "stringData")
        | ("StorageClass" | "VolumeAttributesClass", "parameters") => fill(value, ""),
        ("Service" | "ReplicationController", "spec") => {
            value.get_mut("selector").into_iter().for_each(|selector| fill(selector, ""));
        }
        _ => {}
    }
}

/// A field that is null is as good as absent, but a map's key stays, with an empty value.
fn in_built_in(value: &mut Value) {
    drop_limits_below_requests(value);
    drop_null_fields(value);
    match value {
        Value::Object(fields) => {
            for (name, value) in fields {
                if STRING_MAPS.contains(&name.as_str()) {
                    fill(value, "");
                } else if QUANTITY_MAPS.contains(&name.as_str()) {
                    fill(value, "0");
                }
                in_built_in(value);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(in_built_in),
        _ => {}
    }
}

/// A limit of 0 beside a request would be refused, so this null can only mean "no limit".
fn drop_limits_below_requests(resources: &mut Value) {
    let Some(requests) = resources.get("requests").cloned() else { return };
    if let Some(Value::Object(limits)) = resources.get_mut("limits") {
        limits.retain(|name, limit| !limit.is_null() || requests[name].is_null());
    }
}

fn fill(map: &mut Value, empty: &str) {
    let values = map.as_object_mut().into_iter().flat_map(|map| map.values_mut());
    values.filter(|value| value.is_null()).for_each(|value| *value = empty.into());
}

fn drop_null_fields(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, value| !value.is_null());
    }
}

/// The schema of a field: `true` if it may be anything, and null if it is unknown.
fn field<'a>(schema: &'a Value, name: &str) -> &'a Value {
    match (&schema["properties"][name], &schema["additionalProperties"]) {
        (Value::Null, Value::Null) if is_free(schema) => &Value::Bool(true),
        (Value::Null, any_key) => any_key,
        (own, _) => own,
    }
}

fn is_free(schema: &Value) -> bool {
    *schema == true || schema["x-kubernetes-preserve-unknown-fields"] == true
}

/// A null stays where the API server would store it. There it may mean something, as in Helm values.
fn in_custom(value: &mut Value, schema: &Value) {
    match value {
        Value::Object(fields) => fields.retain(|name, value| {
            let schema = field(schema, name);
            in_custom(value, schema);
            !value.is_null() || *schema == true || schema["nullable"] == true
        }),
        Value::Array(items) => {
            let schema = match &schema["items"] {
                Value::Null if is_free(schema) => &Value::Bool(true),
                items => items,
            };
            items.iter_mut().for_each(|item| in_custom(item, schema));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn resolved(api_version: &str, kind: &str, spec: Value, schema: Option<&Value>) -> Value {
        let metadata = json!({"name": "a", "labels": {"tier": null}, "annotations": null});
        let mut object = Object::new(api_version, kind, metadata).with("spec", spec);
        resolve(&mut object, schema);
        assert_eq!(object["metadata"], json!({"name": "a", "labels": {"tier": ""}}));
        object["spec"].clone()
    }

    #[test]
    fn a_key_of_a_built_in_map_stays_and_a_field_goes() {
        let resources = json!({"limits": {"cpu": null, "memory": null}, "requests": {"cpu": 1}});
        let container = json!({"args": [null], "env": null, "resources": resources});
        let pod = json!({"nodeSelector": {"zone": null}, "containers": [container]});
        let resources = json!({"limits": {"memory": "0"}, "requests": {"cpu": 1}});
        assert_eq!(
            resolved("v1", "Pod", pod, None),
            json!({"nodeSelector": {"zone": ""}, "containers": [{"args": [null], "resources": resources}]})
        );
        let selector = |value| json!({"selector": {"matchLabels": value}});
        assert_eq!(resolved("v1", "Service", selector(Value::Null), None), selector("".into()));
        assert_eq!(
            resolved("apps/v1", "Deployment", selector(Value::Null), None),
            json!({"selector": {}})
        );
    }

    #[test]
    fn a_custom_resource_keeps_the_nulls_that_its_schema_stores() {
        let spec = json!({"size": null, "limit": null, "labels": {"a": null}, "values": {"a": [{"b": null}]}});
        let schema = json!({"properties": {"spec": {"properties": {
            "size": {"type": "integer"},
            "limit": {"type": "integer", "nullable": true},
            "labels": {"additionalProperties": {"type": "string"}},
            "values": {"x-kubernetes-preserve-unknown-fields": true},
        }}}});
        assert_eq!(
            resolved("a.example/v1", "Widget", spec.clone(), Some(&schema)),
            json!({"limit": null, "labels": {}, "values": {"a": [{"b": null}]}})
        );
        assert_eq!(
            resolved("a.example/v1", "Widget", spec, None),
            json!({"labels": {}, "values": {"a": [{}]}})
        );
    }

    #[test]
    fn a_crds_schema_is_left_alone() {
        let versions =
            json!([{"schema": {"default": null, "properties": {"labels": {"default": null}}}}]);
        let spec = json!({"conversion": null, "versions": versions});
        let kind = "CustomResourceDefinition";
        assert_eq!(
            resolved("apiextensions.k8s.io/v1", kind, spec, None),
            json!({"versions": versions})
        );
    }
}
