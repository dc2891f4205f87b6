//! What a set may ask of a cluster, for when its Secrets are not at hand.

use serde_json::Value;
use stanchion_api::{Fault, InstallationSetSpec, Reason};

use super::{labels, template};

const MOST: usize = 1024;

/// The template under overrides that one cluster could match together.
pub struct OverrideCombination {
    /// Their indices, in order.
    pub overrides: Vec<usize>,
    /// An Installation's spec, without `target`.
    pub spec: Value,
}

/// Each form that a component can take is in one of these at least. Overrides that share no
/// component are not combined, since that would bring no new form.
pub fn override_combinations(set: &InstallationSetSpec) -> Result<Vec<OverrideCombination>, Fault> {
    let mut groups = vec![Vec::new()];
    for (index, next) in set.overrides.iter().enumerate() {
        let is_touched =
            |earlier: &Value| next.components.iter().any(|own| own["name"] == earlier["name"]);
        let joins = |group: &&Vec<usize>| {
            let earlier = || group.iter().map(|&each| &set.overrides[each]);
            let selectors = earlier().map(|each| &each.selector);
            (group.is_empty() || earlier().flat_map(|each| &each.components).any(is_touched))
                && labels::can_meet(selectors.chain([&next.selector, &set.cluster_selector]))
        };
        let joined = groups.iter().filter(joins).map(|group| [group, &[index][..]].concat());
        groups.extend(joined.collect::<Vec<_>>());
        if groups.len() > MOST {
            return Err(Reason::InvalidSpec.terminal(format!(
                "its overrides combine in over {MOST} ways; give those that never meet selectors which exclude each other"
            )));
        }
    }
    let combination = |overrides: Vec<usize>| {
        let applying = overrides.iter().map(|&each| &set.overrides[each]);
        OverrideCombination { spec: template::overridden(&set.template, applying), overrides }
    };
    Ok(groups.into_iter().map(combination).collect())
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
