//! Edits of JSON trees: chart values, and objects by JSON pointer.

use serde_json::{Map, Value};

/// Lays `over` on `base` as Helm lays one values file on another: maps merge, all else replaces,
/// and a null stays, so that it can remove a chart's default.
pub fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}

/// The pointer to `key` inside what `pointer` names.
pub fn child(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// Whether `pointer` names `ancestor` or something inside it.
pub fn is_within(pointer: &str, ancestor: &str) -> bool {
    pointer.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn unescape(token: &str) -> String {
    token.replace("~1", "/").replace("~0", "~")
}

/// Takes out what is at `pointer`.
pub fn remove(root: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, token) = pointer.rsplit_once('/')?;
    match root.pointer_mut(parent)? {
        Value::Object(map) => map.remove(&unescape(token)),
        Value::Array(items) => {
            let index = token.parse().ok().filter(|&index| index < items.len())?;
            Some(items.remove(index))
        }
        _ => None,
    }
}

/// The value at `pointer`, with maps made on the way; `None` if something else is in the way.
pub fn entry<'a>(root: &'a mut Value, pointer: &str) -> Option<&'a mut Value> {
    pointer.split('/').skip(1).try_fold(root, |node, token| {
        if node.is_null() {
            *node = Value::Object(Map::new());
        }
        match node {
            Value::Object(map) => Some(map.entry(unescape(token)).or_insert(Value::Null)),
            Value::Array(items) => items.get_mut(token.parse::<usize>().ok()?),
            _ => None,
        }
    })
}

/// The pointers to every null that is a map's value.
pub fn nulls(root: &Value) -> Vec<String> {
    let entries = root.as_object().into_iter().flatten();
    entries
        .flat_map(|(key, value)| {
            let here = child("", key);
            let below = if value.is_null() { vec![String::new()] } else { nulls(value) };
            below.into_iter().map(move |rest| format!("{here}{rest}"))
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn maps_merge_lists_replace_and_nulls_stay() {
        let mut values = json!({"a": {"b": 1, "c": 2}, "list": [1, 2]});
        merge(&mut values, json!({"a": {"c": null}, "list": [3], "new": {"gone": null}}));
        assert_eq!(values, json!({"a": {"b": 1, "c": null}, "list": [3], "new": {"gone": null}}));
        assert_eq!(nulls(&values), ["/a/c", "/new/gone"]);
    }

    #[test]
    fn pointers_escape_slashes() {
        let mut values = json!({});
        let pointer = child("/labels", "example.com/a");
        *entry(&mut values, &pointer).unwrap() = json!(1);
        assert_eq!(values, json!({"labels": {"example.com/a": 1}}));
        assert!(entry(&mut values, &format!("{pointer}/deeper")).is_none());
        assert_eq!(remove(&mut values, &pointer), Some(json!(1)));
    }

    #[test]
    fn a_sibling_with_a_longer_name_is_not_within() {
        assert!(is_within("/data/a", "/data") && is_within("/data", "/data"));
        assert!(!is_within("/database", "/data"));
    }
}
