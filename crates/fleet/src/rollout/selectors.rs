//! Validates the label selectors of a set, and converts them to kube's expressions.

use std::collections::BTreeMap;

use kube::core::{Expression, SelectorExt};
use stanchion_api::{Fault, LabelOperator, LabelSelector, LabelSelectorRequirement, Reason};
use stanchion_model::{InvalidSelector, Selector};

/// The `labelSelector` parameter for a list or a watch. `field` names the selector in a fault.
pub fn selector_query(field: &str, selector: &LabelSelector) -> Result<String, Fault> {
    validate(field, selector)?;
    Ok(kube::core::Selector::from_iter(expressions(selector)).to_string())
}

pub(super) fn validate(field: &str, selector: &LabelSelector) -> Result<Selector, Fault> {
    let invalid = |why: String| Reason::InvalidSpec.terminal(format!("{field}: {why}"));
    for requirement in requirements(selector) {
        validate_requirement(&requirement).map_err(invalid)?;
    }
    Selector::from_expressions(expressions(selector).collect())
        .ok_or_else(|| invalid(InvalidSelector(as_written(selector)).to_string()))
}

fn validate_requirement(requirement: &LabelSelectorRequirement) -> Result<(), String> {
    let LabelSelectorRequirement { key, operator, values } = requirement;
    // In a query, any other character could be read as part of the selector's syntax.
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
    if let Some(word) = values.iter().chain([key]).find(|word| !word.chars().all(is_plain)) {
        return Err(format!("`{word}` cannot be a label's key or value"));
    }
    if key.is_empty() {
        return Err("a label's key is empty".into());
    }
    let takes_values = matches!(operator, LabelOperator::In | LabelOperator::NotIn);
    if takes_values && values.is_empty() {
        return Err(format!("{operator:?} needs values for {key}"));
    }
    if !takes_values && !values.is_empty() {
        return Err(format!("{operator:?} takes no values for {key}"));
    }
    Ok(())
}

/// The selector as text, with its values in the order of the spec, whereas kube sorts them. Members
/// store this text, and any other spelling would be taken for an edit of `clusterSelector`.
pub(super) fn as_written(selector: &LabelSelector) -> String {
    let terms = requirements(selector).map(|it| match expression(&it) {
        Expression::In(key, _) => format!("{key} in ({})", it.values.join(",")),
        Expression::NotIn(key, _) => format!("{key} notin ({})", it.values.join(",")),
        other => other.to_string(),
    });
    terms.collect::<Vec<_>>().join(",")
}

/// Whether one Secret could match all of these selectors.
pub(super) fn can_match_together<'a>(selectors: impl Iterator<Item = &'a LabelSelector>) -> bool {
    let mut by_key: BTreeMap<String, Vec<LabelSelectorRequirement>> = BTreeMap::new();
    for requirement in selectors.flat_map(requirements) {
        by_key.entry(requirement.key.clone()).or_default().push(requirement);
    }
    by_key.iter().all(|(key, requirements)| {
        let selector: kube::core::Selector = requirements.iter().map(expression).collect();
        let matches_value = |value: &str| selector.matches(&[(key.clone(), value.into())].into());
        // No label has a space, so a space stands for every value that no requirement names.
        selector.matches(&BTreeMap::new())
            || matches_value(" ")
            || requirements.iter().flat_map(|it| &it.values).any(|value| matches_value(value))
    })
}

fn requirements(selector: &LabelSelector) -> impl Iterator<Item = LabelSelectorRequirement> {
    let equalities = selector.match_labels.iter().map(|(key, value)| LabelSelectorRequirement {
        key: key.clone(),
        operator: LabelOperator::In,
        values: vec![value.clone()],
    });
    equalities.chain(selector.match_expressions.clone())
}

fn expressions(selector: &LabelSelector) -> impl Iterator<Item = Expression> {
    requirements(selector).map(|requirement| expression(&requirement))
}

fn expression(requirement: &LabelSelectorRequirement) -> Expression {
    let key = requirement.key.clone();
    match (requirement.operator, &requirement.values[..]) {
        (LabelOperator::In, [value]) => Expression::Equal(key, value.clone()),
        (LabelOperator::In, values) => Expression::In(key, values.iter().cloned().collect()),
        (LabelOperator::NotIn, values) => Expression::NotIn(key, values.iter().cloned().collect()),
        (LabelOperator::Exists, _) => Expression::Exists(key),
        (LabelOperator::DoesNotExist, _) => Expression::DoesNotExist(key),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn the_stored_text_keeps_the_order_of_the_spec_and_the_query_is_sorted() {
        let selector = from_value(json!({"matchLabels": {"z": "1"}, "matchExpressions": [
            {"key": "a", "operator": "In", "values": ["y", "x"]},
            {"key": "b", "operator": "In", "values": ["x"]},
            {"key": "c", "operator": "NotIn", "values": ["x"]},
            {"key": "d", "operator": "Exists"},
            {"key": "e", "operator": "DoesNotExist"},
        ]}))
        .unwrap();
        assert_eq!(as_written(&selector), "z=1,a in (y,x),b=x,c notin (x),d,!e");
        assert_eq!(selector_query("", &selector).unwrap(), "z=1,a in (x,y),b=x,c notin (x),d,!e");
    }

    #[test]
    fn a_key_that_the_api_server_would_refuse_is_quoted_with_its_selector() {
        let selector = from_value(json!({"matchLabels": {"-ring": "a"}})).unwrap();
        let message = selector_query("clusterSelector", &selector).unwrap_err().message;
        assert!(message.starts_with("clusterSelector: `-ring=a` is not a label selector"));
    }
}
