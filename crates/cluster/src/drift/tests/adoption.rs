//! Whose fields an adoption takes.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{check, object};
use crate::drift::{dropped_fields, fields, take_over};

/// A manager, its operation, and the keys of `data` that it has.
type Entry<'a> = (&'a str, &'a str, &'a str);

/// Each letter of `rendered` is a key. The live value is the rendered one, except for capitals.
/// Gives the keys that each manager has afterwards.
fn adopt(kind: &str, rendered: &str, entries: &[Entry], ignore: &[String]) -> Value {
    let (mut data, mut managed_fields) = (json!({}), Vec::new());
    for (manager, operation, keys) in entries {
        let mut set = json!({});
        for key in keys.chars() {
            if key == '.' {
                set["."] = json!({});
            } else {
                set[format!("f:{key}")] = json!({});
                data[key.to_string()] = key.is_lowercase().into();
            }
        }
        managed_fields
            .push(json!({"manager": manager, "operation": operation, "fieldsV1": {"f:data": set}}));
    }
    let live = object(kind, json!({"metadata": {"managedFields": managed_fields}, "data": data}));
    let data: Value = rendered.chars().map(|key| (key.to_string(), true)).collect();
    let adopted = take_over(&object(kind, json!({"data": data})), &live, ignore).unwrap_or(live);
    let mut keys = BTreeMap::new();
    for entry in fields::entries(&adopted) {
        let set = entry.fields()["f:data"].as_object().into_iter().flat_map(|set| set.keys());
        keys.insert(entry.manager(), String::from_iter(set.filter_map(|it| it.strip_prefix("f:"))));
    }
    json!(keys)
}

fn adopt_map(rendered: &str, entries: &[Entry]) -> Value {
    adopt("ConfigMap", rendered, entries, &[])
}

#[test]
fn whoever_set_most_of_the_render_is_the_installer() {
    for operation in ["Apply", "Update"] {
        let entries = [("unheard-of", operation, "abcdefx"), ("tuner", "Apply", "aby")];
        assert_eq!(adopt_map("abcdef", &entries), json!({"stanchion": "abcdefx", "tuner": "aby"}));
    }
    let both = [("first", "Update", "abcdex"), ("second", "Apply", "abcdef")];
    assert_eq!(adopt_map("abcdef", &both), json!({"stanchion": "abcdefx"}));
    assert_eq!(adopt_map("a", &[("maker", "Update", ".ax")]), json!({"stanchion": "ax"}));
}

#[test]
fn a_controller_that_has_all_of_a_small_render_keeps_its_other_fields() {
    let tuner = ("tuner", "Apply", "ay");
    assert_eq!(
        adopt_map("a", &[("flux", "Apply", "a"), tuner]),
        json!({"stanchion": "", "tuner": "y"})
    );
    for known in [("helm", "Apply", "a"), ("stanchion", "Apply", "a")] {
        assert_eq!(adopt_map("a", &[known, tuner]), json!({"stanchion": "a", "tuner": "ay"}));
    }
    // One changed the only value; the other filled in placeholders.
    assert_eq!(adopt_map("a", &[("tuner", "Update", "ay")]), json!({"tuner": "ay"}));
    assert_eq!(adopt_map("ABCDE", &[("filler", "Apply", "ABCDEy")]), json!({"filler": "ABCDEy"}));
}

#[test]
fn a_likely_installer_keeps_the_keys_of_a_secret_that_the_render_lacks() {
    let by = |manager| adopt("Secret", "a", &[(manager, "Update", ".ak")], &[]);
    assert_eq!(by("velero-server"), json!({"stanchion": "a", "velero-server": "k"}));
    assert_eq!(by("helm"), json!({"stanchion": "ak"}));
}

#[test]
fn an_ignored_field_that_differs_from_the_render_stays_the_installers() {
    let adopted = adopt("ConfigMap", "aB", &[("helm", "Apply", "aBx")], &["/data".to_owned()]);
    assert_eq!(adopted, json!({"helm": "Bx", "stanchion": "a"}));
}

#[test]
fn a_restored_claim_stays_bound() {
    let set = json!({"f:spec": {"f:accessModes": {}, "f:volumeName": {}}});
    let entry = json!({"manager": "before-first-apply", "operation": "Update", "fieldsV1": set});
    let spec = json!({"accessModes": [], "volumeName": "disk"});
    let claim = |body| object("PersistentVolumeClaim", body);
    let live = claim(json!({"metadata": {"managedFields": [entry]}, "spec": spec}));
    let adopted = take_over(&claim(json!({"spec": {"accessModes": []}})), &live, &[]).unwrap();
    let ours = fields::entries(&adopted).find(|entry| entry.is_ours()).unwrap();
    assert_eq!(ours.fields()["f:spec"], json!({"f:accessModes": {}}));
}

#[test]
fn an_object_with_no_managers_gets_one_before_it_is_applied() {
    let managed_fields = check("A", json!({}), json!({}), &[], &[]).managed_fields.unwrap();
    assert_eq!(managed_fields[0]["manager"], "stanchion");
    assert!(!fields::is_empty(&managed_fields[0]["fieldsV1"]));
}

#[test]
fn an_adoption_drops_what_only_the_installer_has_and_the_render_lacks() {
    let entry = |manager: &str, operation: &str, set: Value| json!({"manager": manager, "operation": operation, "fieldsV1": {"f:data": set}});
    let entries = [
        entry("helm", "Apply", json!({"f:a": {}, "f:old": {}, "f:shared": {}})),
        entry("controller", "Update", json!({"f:shared": {}})),
    ];
    let data = json!({"a": "1", "old": "2", "shared": "3"});
    let live = object("Secret", json!({"metadata": {"managedFields": entries}, "data": data}));
    let desired = object("Secret", json!({"data": {"a": "1"}}));
    let dropped = dropped_fields(&desired, &take_over(&desired, &live, &[]).unwrap());
    assert_eq!(Vec::from_iter(dropped.iter().map(|it| it.pointer.as_str())), ["/data/old"]);
    assert_eq!(dropped[0].value_in(&live), Some(&json!("2")));
}
