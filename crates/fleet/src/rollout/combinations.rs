//! The specs that a set could give a cluster, for commands that cannot read the set's Secrets.

use serde_json::Value;
use stanchion_api::{Fault, InstallationSetSpec, Override, Reason};

use super::{selectors, template};

const MAX_COMBINATIONS: usize = 1024;

/// The template with overrides that one cluster could match together.
pub struct OverrideCombination {
    /// The indices of those overrides, in order.
    pub overrides: Vec<usize>,
    /// An Installation's spec, without `target`.
    pub spec: Value,
}

/// Every spec that a component can get is in at least one of these. Overrides that share no
/// component are not combined, since that gives no component a new spec.
pub fn override_combinations(set: &InstallationSetSpec) -> Result<Vec<OverrideCombination>, Fault> {
    let mut groups = vec![Vec::new()];
    for (index, next) in set.overrides.iter().enumerate() {
        let mut extended = Vec::new();
        for group in &groups {
            if can_join(set, group, next) {
                extended.push([group, &[index][..]].concat());
            }
        }
        groups.extend(extended);
        if groups.len() > MAX_COMBINATIONS {
            return Err(Reason::InvalidSpec.terminal(format!(
                "its overrides combine in over {MAX_COMBINATIONS} ways; give those that never meet selectors which exclude each other"
            )));
        }
    }
    let combination = |overrides: Vec<usize>| {
        let applying = overrides.iter().map(|&each| &set.overrides[each]);
        OverrideCombination { spec: template::with_overrides(&set.template, applying), overrides }
    };
    Ok(groups.into_iter().map(combination).collect())
}

/// Whether `next` changes a component that the overrides in `group` change, on a cluster that they
/// all select.
fn can_join(set: &InstallationSetSpec, group: &[usize], next: &Override) -> bool {
    let earlier = || group.iter().map(|&index| &set.overrides[index]);
    let is_in_next = |other: &Value| next.components.iter().any(|own| own["name"] == other["name"]);
    if !group.is_empty() && !earlier().flat_map(|each| &each.components).any(is_in_next) {
        return false;
    }
    let selectors = earlier().map(|each| &each.selector);
    selectors::can_match_together(selectors.chain([&next.selector, &set.cluster_selector]))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn groups(overrides: impl IntoIterator<Item = (Value, &'static str)>) -> Result<Value, Fault> {
        let over = |(selector, name)| json!({"selector": selector, "components": [{"name": name}]});
        let set = json!({
            "clusterSelector": {"matchLabels": {"fleet": "edge"}},
            "template": {"components": []},
            "overrides": Value::from_iter(overrides.into_iter().map(over)),
        });
        let found = override_combinations(&serde_json::from_value(set).unwrap())?;
        Ok(found.into_iter().map(|combination| combination.overrides).collect())
    }

    fn label(key: &str, value: &str) -> Value {
        json!({"matchLabels": {key: value}})
    }

    #[test]
    fn overrides_are_combined_only_if_they_can_meet_on_one_component() {
        let not_canary = json!({"key": "ring", "operator": "NotIn", "values": ["canary"]});
        let found = groups([
            (label("ring", "canary"), "app"),
            (json!({"matchExpressions": [not_canary]}), "app"),
            (label("size", "large"), "app"),
            (label("size", "large"), "other"),
            (label("fleet", "core"), "app"),
        ]);
        assert_eq!(found.unwrap(), json!([[], [0], [1], [2], [0, 2], [1, 2], [3]]));
    }

    #[test]
    fn too_many_combinations_are_refused() {
        let own_key = (0..11).map(|n| (label(&format!("key-{n}"), "on"), "app"));
        assert!(groups(own_key).unwrap_err().message.contains("over 1024 ways"));
        let own_value = (0..128).map(|n| (label("name", &n.to_string()), "app"));
        assert_eq!(groups(own_value).unwrap().as_array().unwrap().len(), 129);
    }
}
