//! Rewrites chart values from the form of an older version to that of a newer one.
//!
//! The same rewrites meet values in the old form, in the new form, and their own output, so none
//! may harm values that are already new. That is why a list's items are never moved or removed,
//! and a map is never moved into itself.

use serde_json::{Map, Value};
use stanchion_api::{Migration, ValueFill, ValueMove};
use stanchion_model::values::{entry, is_within, remove};

/// Applies the `values` rewrites of `migrations` in order. Returns a warning for each that changed
/// something, which names places and never values.
pub fn apply(values: &mut Value, migrations: &[&Migration]) -> Vec<String> {
    let rewrites: Vec<_> =
        migrations.iter().flat_map(|m| m.values.iter().map(move |rewrite| (m, rewrite))).collect();
    let mut warnings = Vec::new();
    for (index, (migration, rewrite)) in rewrites.iter().enumerate() {
        // A later move may put a place to new use. What is there is then old only for as long as
        // that move has yet to happen.
        let is_reused = |place: &str, values: &Value| {
            let mut later = rewrites[index + 1..].iter().filter_map(|(_, r)| r.relocate.as_ref());
            later.any(|next| is_within(&next.to, place) && values.pointer(&next.from).is_none())
        };
        let change = match (&rewrite.relocate, &rewrite.remove, &rewrite.fill) {
            (Some(places), ..) if !is_reused(&places.from, values) => relocate(values, places),
            (None, Some(place), _) if !is_reused(place, values) => take(values, place)
                .map(|_| format!("the value {place} is no longer used and was dropped; remove it")),
            (None, None, Some(keys)) if !is_reused(&keys.path, values) => fill(values, keys),
            _ => None,
        };
        let (name, version) = (&migration.name, &migration.version);
        warnings.extend(change.map(|change| format!("migration {name} of {version}: {change}")));
    }
    warnings
}

fn relocate(values: &mut Value, ValueMove { from, to }: &ValueMove) -> Option<String> {
    let nested = is_within(to, from) || is_within(from, to);
    if from == to || nested && values.pointer(from)?.is_object() {
        return None;
    }
    // On a copy, so that a value with nowhere to go stays where it is.
    let mut moved = values.clone();
    let value = take(&mut moved, from)?;
    let change = match moved.pointer(to) {
        Some(_) if nested => return None,
        Some(_) => {
            format!("the value {from} was dropped, as {to} replaces it and is set; remove it")
        }
        None => {
            *entry(&mut moved, to)? = value;
            format!("the value {from} was moved to {to}; set it there")
        }
    };
    *values = moved;
    Some(change)
}

fn fill(values: &mut Value, ValueFill { path, with }: &ValueFill) -> Option<String> {
    let map = values.pointer_mut(path)?.as_object_mut()?;
    let mut added = Vec::new();
    for (key, value) in with.0.as_object()? {
        if !map.contains_key(key) {
            map.insert(key.clone(), value.clone());
            added.push(key.as_str());
        }
    }
    if added.is_empty() {
        return None;
    }
    Some(format!("the value {path} lacks {}, so defaults were added; set them", added.join(", ")))
}

/// Takes a key out of its map, along with the maps that this empties, which a chart's schema may
/// refuse.
fn take(values: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, _) = pointer.rsplit_once('/')?;
    values.pointer(parent)?.as_object()?;
    let value = remove(values, pointer)?;
    if values.pointer(parent).and_then(Value::as_object).is_some_and(Map::is_empty) {
        take(values, parent);
    }
    Some(value)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn moving(from: &str, to: &str) -> Value {
        json!({"move": {"from": from, "to": to}})
    }

    /// Also checks that a second pass changes nothing.
    #[track_caller]
    fn rewritten(mut values: Value, rewrites: &[Value]) -> (Value, Vec<String>) {
        let migration = json!({"name": "tidy", "version": "2.0.0", "values": rewrites});
        let migration = serde_json::from_value(migration).unwrap();
        let warnings = apply(&mut values, &[&migration]);
        let mut again = values.clone();
        assert_eq!(apply(&mut again, &[&migration]), [""; 0]);
        assert_eq!(again, values);
        (values, warnings)
    }

    #[test]
    fn rewrites_run_in_order_and_warn_without_the_value() {
        let rewrites = [moving("/a", "/b"), moving("/b", "/c/d"), json!({"remove": "/absent"})];
        let (values, warnings) = rewritten(json!({"a": "hush"}), &rewrites);
        assert_eq!(values, json!({"c": {"d": "hush"}}));
        assert_eq!(warnings.len(), 2);
        assert_eq!(
            warnings[0],
            "migration tidy of 2.0.0: the value /a was moved to /b; set it there"
        );
    }

    #[test]
    fn only_the_maps_that_a_rewrite_empties_are_removed() {
        let values = json!({"a": {"b": {"c": null}}, "empty": {}, "list": [{"x": 1}]});
        let rewrites = [json!({"remove": "/a/b/c"}), json!({"remove": "/list/0/x"})];
        assert_eq!(rewritten(values, &rewrites).0, json!({"empty": {}, "list": [{}]}));
    }

    #[test]
    fn a_new_place_that_is_set_wins() {
        let (values, warnings) = rewritten(json!({"a": 1, "b": 2}), &[moving("/a", "/b")]);
        assert_eq!(values, json!({"b": 2}));
        assert!(warnings[0].contains("/a was dropped"));
    }

    #[test]
    fn a_value_moves_into_and_out_of_a_map_of_its_own_name() {
        let (flat, deep) = (json!({"image": "x"}), json!({"image": {"name": "x"}}));
        assert_eq!(rewritten(flat.clone(), &[moving("/image", "/image/name")]).0, deep);
        assert_eq!(rewritten(deep, &[moving("/image/name", "/image")]).0, flat);
    }

    #[test]
    fn a_place_can_be_put_to_new_use() {
        let rewrites = [moving("/b", "/c"), moving("/a", "/b")];
        assert_eq!(rewritten(json!({"a": 1, "b": 2}), &rewrites).0, json!({"b": 1, "c": 2}));
        assert_eq!(rewritten(json!({"a": 1}), &rewrites).0, json!({"b": 1}));
    }

    #[test]
    fn only_a_map_that_is_set_is_filled() {
        let fill = [json!({"fill": {"path": "/a", "with": {"x": 0, "y": 0}}})];
        let (values, warnings) = rewritten(json!({"a": {"x": 1}}), &fill);
        assert_eq!(values, json!({"a": {"x": 1, "y": 0}}));
        assert!(warnings[0].contains("/a lacks y,"), "{warnings:?}");
        for values in [json!({}), json!({"a": null}), json!({"a": [1]})] {
            assert_eq!(rewritten(values.clone(), &fill), (values, vec![]));
        }
    }

    #[test]
    fn the_catalog_moves_veleros_maintenance_settings_to_its_config_map() {
        let velero = stanchion_api::catalog::find("velero").unwrap();
        let at = |version: &str, job: &Value| {
            let mut values = json!({"configuration": {"repositoryMaintenanceJob": job}});
            apply(&mut values, &velero.migrations_between(None, &version.parse().unwrap()));
            values["configuration"]["repositoryMaintenanceJob"].clone()
        };
        let old = json!({
            "requests": {"cpu": "500m", "memory": "512Mi"}, "limits": {"memory": "1Gi"}, "latestJobsCount": 5,
        });
        let new = json!({"repositoryConfigData": {"global": {
            "keepLatestMaintenanceJobs": 5,
            "podResources": {"cpuRequest": "500m", "memoryRequest": "512Mi", "cpuLimit": "0", "memoryLimit": "1Gi"},
        }}});
        assert_eq!(at("10.1.3", &old), old);
        assert_eq!(at("11.0.0", &old), new);
        assert_eq!(at("12.1.0", &new), new);
        // Chart 10's own values.yaml has these keys with no value, which chart 11 refuses too.
        assert_eq!(at("11.0.0", &json!({"requests": null, "limits": {}})), Value::Null);
    }

    #[test]
    fn what_cannot_be_rewritten_is_left_alone() {
        for (values, rewrite) in [
            (Value::Null, moving("/a", "/b")),
            (json!({"a": 1, "b": 2}), moving("/a", "/b/c")),
            (json!({"a": {"b": 1, "c": 2}}), moving("/a/b", "/a")),
            (json!({"image": {"tag": "1"}}), moving("/image", "/image/name")),
            (json!({"list": [1, 2]}), json!({"remove": "/list/0"})),
        ] {
            assert_eq!(rewritten(values.clone(), &[rewrite]), (values, vec![]));
        }
    }
}
