//! The label selectors of a set.

use stanchion_api::{Fault, LabelOperator, LabelSelector, LabelTest, Reason};
use stanchion_model::Selector;

/// A selector in the form that the API server takes. `field` is where it stands in the spec.
pub fn selector(field: &str, selector: &LabelSelector) -> Result<String, Fault> {
    read(field, selector).map(|(text, _)| text)
}

pub(super) fn parse(field: &str, selector: &LabelSelector) -> Result<Selector, Fault> {
    read(field, selector).map(|(_, parsed)| parsed)
}

fn read(field: &str, selector: &LabelSelector) -> Result<(String, Selector), Fault> {
    let invalid = |why: String| Reason::InvalidSpec.terminal(format!("{field}: {why}"));
    let mut terms = Vec::new();
    for LabelTest { key, operator, values } in tests(selector) {
        // Nothing that could be read as part of the selector's own syntax.
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
        if let Some(word) = values.iter().chain([&key]).find(|word| !word.chars().all(is_plain)) {
            return Err(invalid(format!("`{word}` cannot be a label's key or value")));
        }
        terms.push(match (operator, &values[..]) {
            _ if key.is_empty() => return Err(invalid("a label's key is empty".into())),
            (LabelOperator::In, [value]) => format!("{key}={value}"),
            (LabelOperator::In, [_, ..]) => format!("{key} in ({})", values.join(",")),
            (LabelOperator::NotIn, [_, ..]) => format!("{key} notin ({})", values.join(",")),
            (LabelOperator::Exists, []) => key,
            (LabelOperator::DoesNotExist, []) => format!("!{key}"),
            (_, []) => return Err(invalid(format!("{operator:?} needs values for {key}"))),
            _ => return Err(invalid(format!("{operator:?} takes no values for {key}"))),
        });
    }
    let text = terms.join(",");
    let parsed = text.parse().map_err(|error| invalid(format!("{error}")))?;
    Ok((text, parsed))
}

/// Whether some Secret could match them all.
pub(super) fn can_meet<'a>(selectors: impl Iterator<Item = &'a LabelSelector>) -> bool {
    let all: Vec<LabelTest> = selectors.flat_map(tests).collect();
    all.iter().all(|LabelTest { key, .. }| {
        let own = || all.iter().filter(|test| test.key == *key);
        let named = own().flat_map(|test| &test.values).map(|value| Some(value.as_str()));
        // No label has a space, so that stands for every value which no test names.
        named.chain([None, Some(" ")]).any(|label| own().all(|test| passes(test, label)))
    })
}

fn passes(test: &LabelTest, label: Option<&str>) -> bool {
    let is_named = test.values.iter().any(|value| Some(value.as_str()) == label);
    match test.operator {
        LabelOperator::In => is_named,
        LabelOperator::NotIn => !is_named,
        LabelOperator::Exists => label.is_some(),
        LabelOperator::DoesNotExist => label.is_none(),
    }
}

fn tests(selector: &LabelSelector) -> impl Iterator<Item = LabelTest> {
    let equalities = selector.match_labels.iter().map(|(key, value)| LabelTest {
        key: key.clone(),
        operator: LabelOperator::In,
        values: vec![value.clone()],
    });
    equalities.chain(selector.match_expressions.clone())
}
