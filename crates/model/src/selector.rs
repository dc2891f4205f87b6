//! Label selectors, as kubectl takes them.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
    str::FromStr,
};

use kube::core::{Expression, SelectorExt};

use crate::Object;

/// A selector such as `app=shop,tier in (web, api),!legacy`. An empty one matches everything.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selector {
    expressions: kube::core::Selector,
    comparisons: Vec<LabelComparison>,
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a label selector such as `app=shop,tier in (web, api),!legacy`")]
pub struct InvalidSelector(pub String);

/// `key>bound` or `key<bound`, for which kube has no [`Expression`].
#[derive(Clone, Debug, PartialEq)]
struct LabelComparison {
    key: String,
    /// How the label's value must compare to `bound`.
    ordering: Ordering,
    bound: i64,
}

impl Selector {
    /// `None` if the API server would refuse one of the keys or values.
    pub fn from_expressions(expressions: Vec<Expression>) -> Option<Self> {
        if !expressions.iter().all(is_valid) {
            return None;
        }
        Some(Self { expressions: expressions.into_iter().collect(), comparisons: Vec::new() })
    }

    pub fn matches(&self, object: &Object) -> bool {
        let mut labels = BTreeMap::new();
        for (key, value) in object["metadata"]["labels"].as_object().into_iter().flatten() {
            if let Some(value) = value.as_str() {
                labels.insert(key.clone(), value.to_owned());
            }
        }
        self.expressions.matches(&labels)
            && self.comparisons.iter().all(|comparison| comparison.matches(&labels))
    }

    fn parse(text: &str) -> Option<Self> {
        if text.trim().is_empty() {
            return Some(Self::default());
        }
        let mut in_set = false;
        let requirements = text.split(|c| {
            in_set = c == '(' || in_set && c != ')';
            c == ',' && !in_set
        });
        let (mut expressions, mut comparisons) = (Vec::new(), Vec::new());
        for requirement in requirements {
            if requirement.contains(['<', '>']) {
                comparisons.push(LabelComparison::parse(requirement)?);
            } else {
                expressions.push(parse_expression(requirement.trim())?);
            }
        }
        Some(Self { comparisons, ..Self::from_expressions(expressions)? })
    }
}

impl FromStr for Selector {
    type Err = InvalidSelector;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text).ok_or_else(|| InvalidSelector(text.to_owned()))
    }
}

impl LabelComparison {
    fn parse(text: &str) -> Option<Self> {
        let (key, bound) = text.split_once(['<', '>'])?;
        let (key, bound) = (key.trim(), bound.trim());
        if !is_key(key) || !is_value(bound) {
            return None;
        }
        let ordering = if text.contains('<') { Ordering::Less } else { Ordering::Greater };
        Some(Self { key: key.to_owned(), ordering, bound: bound.parse().ok()? })
    }

    fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        let number = labels.get(&self.key).and_then(|value| value.parse::<i64>().ok());
        number.is_some_and(|number| number.cmp(&self.bound) == self.ordering)
    }
}

/// Reads the syntax only. [`is_valid`] checks the key and the values.
fn parse_expression(text: &str) -> Option<Expression> {
    if let Some(key) = text.strip_prefix('!') {
        return Some(Expression::DoesNotExist(key.trim_start().to_owned()));
    }
    let Some(end) = text.find(|c: char| c.is_whitespace() || "=!".contains(c)) else {
        return Some(Expression::Exists(text.to_owned()));
    };
    let (key, rest) = (text[..end].to_owned(), text[end..].trim_start());
    let operators = ["==", "=", "!=", "in", "notin"];
    let operator = operators.into_iter().find(|operator| rest.starts_with(operator))?;
    let operand = rest[operator.len()..].trim();
    Some(match operator {
        "==" | "=" => Expression::Equal(key, operand.to_owned()),
        "!=" => Expression::NotEqual(key, operand.to_owned()),
        "in" => Expression::In(key, parse_set(operand)?),
        _ => Expression::NotIn(key, parse_set(operand)?),
    })
}

fn parse_set(text: &str) -> Option<BTreeSet<String>> {
    let values = text.strip_prefix('(')?.strip_suffix(')')?.split(',');
    Some(values.map(|value| value.trim().to_owned()).collect())
}

fn is_valid(expression: &Expression) -> bool {
    match expression {
        Expression::Exists(key) | Expression::DoesNotExist(key) => is_key(key),
        Expression::Equal(key, value) | Expression::NotEqual(key, value) => {
            is_key(key) && is_value(value)
        }
        Expression::In(key, values) | Expression::NotIn(key, values) => {
            is_key(key) && values.iter().all(|value| is_value(value))
        }
    }
}

fn is_key(text: &str) -> bool {
    match text.split_once('/') {
        Some((prefix, name)) => is_name(prefix, 253) && is_name(name, 63),
        None => is_name(text, 63),
    }
}

fn is_value(text: &str) -> bool {
    text.is_empty() || is_name(text, 63)
}

fn is_name(text: &str, max_length: usize) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.len() <= max_length
        && text.starts_with(alphanumeric)
        && text.ends_with(alphanumeric)
        && text.chars().all(|c| alphanumeric(c) || "-_.".contains(c))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn selectors_match_as_in_kubernetes() {
        let labels = json!({"app": "shop", "example.com/rank": "3", "blank": ""});
        let pod =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "labels": labels}});
        let pod = Object::try_from(pod).unwrap();
        for (matching, other) in [
            ("", "app,tier"),
            ("app", "!app"),
            ("! tier", "tier"),
            ("app=shop", "app=web"),
            (" app == shop ", "app != shop"),
            ("tier!=web", "tier="),
            ("blank=", "blank!="),
            ("app in (web, shop),blank", "app in (web),blank"),
            ("tier notin(web)", "app notin (web,shop)"),
            ("example.com/rank>2", "example.com/rank<3"),
            ("example.com/rank < 4", "app>0"),
        ] {
            assert!(matching.parse::<Selector>().unwrap().matches(&pod), "{matching}");
            assert!(!other.parse::<Selector>().unwrap().matches(&pod), "{other}");
        }
    }

    #[test]
    fn nonsense_is_refused() {
        for text in [
            "=a",
            "a,",
            "a b",
            "a=b=c",
            "a in b",
            "a in (b",
            "!a=b",
            "a>b",
            "a/b/c",
            "é",
            "a=*",
            "a>=1",
            "!a>1",
            "a<-1",
            "a>1<2",
            "a in (b,*)",
        ] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }
}
