//! Reads a chart's rendered templates as Helm does.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use stanchion_model::{ObjectId, values};

use super::hooks::is_hook;
use crate::output::{HOOK, RenderOutput};

/// Helm reads the hook annotations of whole documents only. So those of a `List` are copied to its
/// items. Gives whether the document is a hook.
pub fn mark_list_items(document: &mut Value) -> bool {
    let all = document["metadata"]["annotations"].as_object();
    let Some(all) = all.filter(|all| all.contains_key(HOOK)) else { return false };
    let of_hook = Vec::from_iter(all.clone().into_iter().filter(|(key, _)| key.starts_with(HOOK)));
    let is_list = document["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
    if is_list && let Some(Value::Array(items)) = document.get_mut("items") {
        let annotations = Value::from_iter(of_hook);
        for item in items {
            values::merge(item, json!({"metadata": {"annotations": annotations}}));
        }
    }
    true
}

/// Helm applies every copy of an object in turn, so the last one stays.
pub fn keep_last_copies(output: &mut RenderOutput, namespace: &str) {
    let mut last = BTreeMap::new();
    let mut is_replaced = vec![false; output.objects.len()];
    let mut differing = Vec::new();
    for (index, manifest) in output.objects.iter().enumerate() {
        let id = manifest.id();
        if output.from_chart_crds.contains(id) || is_hook(output, manifest) {
            continue;
        }
        let namespace = Some(id.namespace.as_deref().unwrap_or(namespace).to_owned());
        if let Some(earlier) = last.insert(ObjectId { namespace, ..id.clone() }, index) {
            is_replaced[earlier] = true;
            if output.objects[earlier] != *manifest {
                differing.push(id.clone());
            }
        }
    }
    for id in differing {
        output.warn(format!("{id} is rendered twice; the last one is used"));
    }
    let mut is_replaced = is_replaced.into_iter();
    output.objects.retain(|_| is_replaced.next() == Some(false));
}
