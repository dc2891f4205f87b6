use std::{fs, path::Path};

use serde_json::json;

use super::{
    schema::{LIST_KEYS, LIST_TYPE, PRESERVE_UNKNOWN, SchemaNode},
    *,
};

fn crd(spec: &Value) -> Object {
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    let versions = json!([
        {"name": "v0", "served": false, "storage": false},
        {"name": "v1", "served": true, "storage": true, "schema": schema},
    ]);
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "orders.example.com"},
        "spec": {"group": "example.com", "names": {"kind": "Order"}, "scope": "Namespaced", "versions": versions},
    });
    crd.try_into().unwrap()
}

fn having(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn harm(old: &Value, new: &Value, spec: Value) -> Vec<String> {
    let live = json!({"apiVersion": "example.com/v1", "kind": "Order", "metadata": {"name": "a"}, "spec": spec});
    SchemaChange::between(&crd(old), &crd(new), "v1").unwrap().harm(&live)
}

#[test]
fn a_definition_tells_its_kind_and_versions() {
    let crd = crd(&json!({}));
    assert_eq!(defined_kind(&crd).to_string(), "Order.example.com");
    assert!(is_namespaced(&crd));
    assert_eq!(storage_version(&crd), Some("v1"));
    assert_eq!((served_versions(&crd), versions(&crd)), (vec!["v1"], vec!["v0", "v1"]));
}

#[test]
fn a_change_that_can_harm_nothing_is_none() {
    let old =
        having(json!({"a": {"type": "integer", "enum": [1], "maximum": 5, "description": "old"}}));
    let mut new = having(json!({
        "a": {"type": "number", "enum": [1, 2], "maximum": 6, "description": "new"},
        "b": {"type": "string", "default": "x", "minLength": 1},
    }));
    new["required"] = json!(["b"]);
    assert!(SchemaChange::between(&crd(&old), &crd(&new), "v1").is_none());
    assert!(SchemaChange::between(&crd(&new), &crd(&old), "v1").is_some());
    assert!(SchemaChange::between(&crd(&new), &crd(&old), "v2").is_none());
}

#[test]
fn a_new_rule_harms_only_the_objects_that_break_it() {
    let text = json!({"type": "string"});
    let (number, list) = (json!({"type": "number"}), json!({"type": "array", "items": text}));
    let map = having(json!({"a": text}));
    let maps = json!({"type": "array", "items": map});
    for (old, rule, fine, harmed, phrase) in [
        (&map, json!({"required": ["a"]}), json!({"a": ""}), json!({}), "spec.a is now required"),
        (
            &number,
            json!({"type": "integer"}),
            json!(1),
            json!(1.5),
            "spec must now be of type integer",
        ),
        (
            &text,
            json!({"enum": ["a"]}),
            json!("a"),
            json!("b"),
            "spec has a value that is no longer allowed",
        ),
        (
            &text,
            json!({"pattern": "^a"}),
            json!("ab"),
            json!("ba"),
            "spec does not match the new pattern",
        ),
        (
            &text,
            json!({"maxLength": 1}),
            json!("é"),
            json!("ab"),
            "spec breaks the new maxLength of 1",
        ),
        (&number, json!({"minimum": 1}), json!(1), json!(0), "spec breaks the new minimum of 1"),
        (
            &number,
            json!({"maximum": 1, "exclusiveMaximum": true}),
            json!(0),
            json!(1),
            "spec breaks the new maximum of 1",
        ),
        (
            &list,
            json!({"minItems": 1}),
            json!(["a"]),
            json!([]),
            "spec breaks the new minItems of 1",
        ),
        (
            &list,
            json!({LIST_TYPE: "set"}),
            json!(["a", "b"]),
            json!(["a", "a"]),
            "spec may no longer have duplicates",
        ),
        (
            &maps,
            json!({LIST_TYPE: "map", LIST_KEYS: ["a"]}),
            json!([{"a": "x"}, {"a": "y"}]),
            json!([{"a": "x"}, {"a": "x"}]),
            "spec may no longer have duplicates",
        ),
        (
            &maps,
            json!({"items": {"required": ["a"]}}),
            json!([]),
            json!([{"a": ""}, {}]),
            "spec[1].a is now required",
        ),
    ] {
        let mut new = old.clone();
        crate::values::merge(&mut new, rule);
        assert_eq!(harm(old, &new, fine), [""; 0], "{phrase}");
        assert_eq!(harm(old, &new, harmed), [phrase]);
    }
}

#[test]
fn a_dropped_field_is_harm_only_where_it_holds_data() {
    let old = having(json!({"a": {"type": "string", "default": "usual"}, "b": having(json!({}))}));
    let new = having(json!({}));
    assert_eq!(harm(&old, &new, json!({"a": "hush"})), ["spec.a would be dropped"]);
    assert_eq!(harm(&old, &new, json!({"a": "usual", "b": {}})), [""; 0]);
}

#[test]
fn unknown_fields_are_lost_when_they_are_no_longer_preserved() {
    let open = json!({"type": "object", PRESERVE_UNKNOWN: true});
    let closed = having(json!({"a": {"type": "string"}}));
    assert_eq!(harm(&open, &closed, json!({"a": "x", "b": 1})), ["spec.b would be dropped"]);
    assert!(SchemaChange::between(&crd(&closed), &crd(&open), "v1").is_none());
    let map = json!({"type": "object", "additionalProperties": {"type": "string"}});
    assert_eq!(harm(&open, &map, json!({"a": "x", "b": 1})), ["spec.b must now be of type string"]);
}

#[test]
fn what_was_invalid_already_is_not_blamed_on_the_change() {
    let limited = |most| json!({"type": "string", "maxLength": most});
    assert_eq!(harm(&limited(2), &limited(1), json!("abc")), [""; 0]);
}

/// An object with every field that the schema has, each with a plain value.
fn filled(schema: SchemaNode) -> Value {
    let fields =
        || schema.declared().map(|name| (name, filled(SchemaNode(&schema.0["properties"][name]))));
    match schema.types().first().copied() {
        _ if !schema.list("enum").is_empty() => schema.list("enum")[0].clone(),
        Some("object") => fields().collect(),
        Some("array") => json!([filled(schema.items())]),
        Some("integer") => json!(schema.0["minimum"].as_i64().unwrap_or(1).max(1)),
        Some("boolean") => json!(true),
        _ => json!("a"),
    }
}

#[test]
#[ignore = "needs ../shared/upstream"]
fn real_upgrades_are_harmless_and_undoing_them_harms_only_what_uses_new_fields() {
    let upstream = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/upstream");
    let crds = |project: &str, version: &str, file: &str| -> Vec<Object> {
        let text = fs::read_to_string(upstream.join(project).join(version).join(file)).unwrap();
        let documents = text.split("\n---\n").filter(|text| text.contains("openAPIV3Schema"));
        documents.map(|text| crate::yaml::from_str(text).unwrap().try_into().unwrap()).collect()
    };
    let mut found = Vec::new();
    for (project, from, to, file) in [
        ("cert-manager", "v1.19.1", "v1.20.3", "cert-manager.yaml"),
        ("cert-manager", "v1.20.3", "v1.21.1", "cert-manager.yaml"),
        ("cluster-api", "v1.10.10", "v1.13.5", "core-components.yaml"),
        ("cluster-api", "v1.10.10", "v1.13.5", "bootstrap-components.yaml"),
        ("cluster-api", "v1.10.10", "v1.13.5", "control-plane-components.yaml"),
        ("cluster-api", "v1.13.5", "v1.14.0", "core-components.yaml"),
        ("cluster-api-provider-cloudstack", "v0.5.0", "v0.6.1", "infrastructure-components.yaml"),
    ] {
        let (olds, news) = (crds(project, from, file), crds(project, to, file));
        assert!(!olds.is_empty() && !news.is_empty());
        for old in &olds {
            let Some(new) = news.iter().find(|new| new.name() == old.name()) else { continue };
            for version in versions(old) {
                assert!(SchemaChange::between(old, new, version).is_none(), "{new:?} {to}");
                let Some(back) = SchemaChange::between(new, old, version) else { continue };
                let harm = |crd| {
                    let (_, entry) =
                        named_versions(crd).find(|(name, _)| *name == version).unwrap();
                    back.harm(&filled(SchemaNode(&entry["schema"]["openAPIV3Schema"])))
                };
                assert_eq!(harm(old), [""; 0], "{old:?} {from}");
                found.extend(harm(new));
            }
        }
    }
    assert!(found.contains(&"spec.venafi.ngts would be dropped".into()), "{found:?}");
}

#[test]
fn a_group_is_all_of_a_name_after_the_plural() {
    assert_eq!(group_of("orders.shop.example.com"), Some("shop.example.com"));
    assert_eq!(group_of("orders"), None);
}

fn order(spec: Value) -> Object {
    Object::new("example.com/v1", "Order", json!({"name": "a"})).with("spec", spec)
}

#[test]
fn a_round_trip_may_reorder_and_respell_but_not_drop_or_change() {
    let conversion = Conversion::from_version(&crd(&having(json!({"size": {"default": 1}}))), "v1");
    let lost = |before, after| conversion.lost_in_round_trip(&order(before), &order(after));
    let before = json!({"tags": ["a", "b"], "every": "10m", "ratio": 1.0, "size": 1, "empty": {}});
    assert_eq!(lost(before, json!({"tags": ["b", "a"], "every": "10m0s", "ratio": 1})), [""; 0]);
    assert_eq!(
        lost(
            json!({"gift": false, "lines": [{"item": "tea", "note": "x"}], "title": "long"}),
            json!({"lines": [{"item": "tea"}], "title": "lo"})
        ),
        [
            "spec.gift would be dropped",
            "spec.lines[0].note would be dropped",
            "spec.title would be changed"
        ]
    );
}

#[test]
fn one_way_a_value_is_lost_only_if_nothing_new_could_stand_for_it() {
    let conversion = Conversion::from_version(&crd(&json!({})), "v1");
    let original = order(json!({"colour": "red", "timeout": "10s"}));
    let lost = |converted: &Object| conversion.lost_one_way(&original, converted);
    let mut renamed = order(json!({"color": "red"}));
    assert_eq!(lost(&renamed), ["spec.timeout would be dropped"]);
    assert_eq!(lost(&order(json!({"color": "red", "timeoutSeconds": 10}))), [""; 0]);
    renamed.set_annotation("example.com/conversion-data", "{}");
    assert_eq!(lost(&renamed), [""; 0]);
}
