//! Follows the list items that `ignore` names by index, when an upgrade moves them.

use serde_json::Value;
use stanchion_model::Object;

use super::fields;

/// `paths`, and where the items that they name in `from` are in `to`. `live` knows the lists' keys.
pub(super) fn follow(paths: &[String], from: &Object, to: &Object, live: &Object) -> Vec<String> {
    let moved = paths.iter().filter_map(|path| moved(path, from, to, live));
    paths.iter().cloned().chain(moved.filter(|path| !paths.contains(path))).collect()
}

fn moved(path: &str, from: &Object, to: &Object, live: &Object) -> Option<String> {
    let mut sets: Vec<&Value> = fields::entries(live).map(|entry| entry.fields()).collect();
    let (mut old, mut new) = (String::new(), String::new());
    for token in path.split('/').skip(1) {
        old = format!("{old}/{token}");
        let mut keys = sets.iter().filter_map(|set| set.as_object()).flat_map(|set| set.keys());
        if let Some(sibling) = keys.find(|key| key.starts_with("k:") || key.starts_with("v:")) {
            let key = fields::key_like(sibling, from.json().pointer(&old)?)?;
            let (index, _) = fields::item(to.json().pointer(&new), &key)?;
            new = format!("{new}/{index}");
            sets = sets.iter().filter_map(|set| set.get(&key)).collect();
        } else {
            new = format!("{new}/{token}");
            sets = sets.iter().filter_map(|set| set.pointer(&format!("/f:{token}"))).collect();
        }
    }
    Some(new)
}
