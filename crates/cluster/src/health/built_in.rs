//! The rules for the kinds of well-known projects. `built_in.yaml` has them, and their format.

use std::sync::{LazyLock, OnceLock};

use serde::Deserialize;
use serde_json::Value;
use stanchion_api::observation::Health;
use stanchion_model::{GroupKind, Object, expression::Expression, yaml};

use super::{
    generic,
    status::{Verdict, condition, explain_condition, explain_field, items, require},
};

static RULES: LazyLock<Vec<BuiltInRule>> = LazyLock::new(|| {
    let rules = yaml::from_str(include_str!("built_in.yaml")).expect("the built-in rules are YAML");
    serde_json::from_value(rules).expect("the built-in rules have their format")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct BuiltInRule {
    group: String,
    #[serde(default)]
    kinds: Vec<String>,
    #[serde(default)]
    exempt: Vec<ObjectTest>,
    #[serde(default)]
    failed: Vec<ObjectTest>,
    #[serde(default)]
    waiting: Vec<ObjectTest>,
    #[serde(default)]
    healthy: Vec<ObjectTest>,
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields)]
enum ObjectTest {
    Condition(String),
    Reason {
        condition: String,
        reason: Vec<String>,
    },
    Field {
        field: String,
        is: Vec<Value>,
    },
    NestedCondition {
        list: String,
        has: String,
    },
    Cel {
        cel: String,
        message: String,
        /// Parsed on first use, so that a cluster without the kind does not pay for the parser.
        #[serde(skip)]
        parsed: OnceLock<Option<Expression>>,
    },
}

pub(super) fn find(kind: &GroupKind) -> Option<&'static BuiltInRule> {
    let (group, kind) = kind.pair();
    RULES.iter().find(|rule| {
        let has_group = match rule.group.strip_prefix('*') {
            Some(suffix) => group.ends_with(suffix),
            None => rule.group == group,
        };
        has_group && (rule.kinds.is_empty() || rule.kinds.iter().any(|listed| listed == kind))
    })
}

impl BuiltInRule {
    /// Whether no controller is expected to report on the object.
    pub fn exempts(&self, object: &Object) -> bool {
        self.exempt.iter().any(|test| test.holds(object))
    }

    pub fn judge(&self, object: &Object) -> Verdict {
        if let Some(test) = self.failed.iter().find(|test| test.holds(object)) {
            return Err(Health::Failed(test.explain(object)));
        }
        for test in &self.waiting {
            require(!test.holds(object), || test.explain(object))?;
        }
        if self.healthy.is_empty() {
            return generic::judge(object);
        }
        for test in &self.healthy {
            require(test.holds(object), || test.explain(object))?;
        }
        generic::by_nested_conditions(object)
    }
}

impl ObjectTest {
    fn holds(&self, object: &Object) -> bool {
        match self {
            Self::Condition(type_) => {
                condition(object, type_).is_some_and(|found| found["status"] == "True")
            }
            Self::Reason { condition: type_, reason } => condition(object, type_)
                .is_some_and(|found| reason.iter().any(|listed| found["reason"] == *listed)),
            Self::Field { field, is } => {
                is.contains(object.json().pointer(field).unwrap_or(&Value::Null))
            }
            Self::NestedCondition { list, has } => items(&object["status"][list])
                .iter()
                .flat_map(|entry| items(&entry["conditions"]))
                .any(|found| found["type"] == *has),
            Self::Cel { cel, parsed, .. } => parsed
                .get_or_init(|| Expression::parse(cel).ok())
                .as_ref()
                .is_some_and(|expression| expression.holds(object.json()) == Ok(true)),
        }
    }

    /// What the object has where the test looks.
    fn explain(&self, object: &Object) -> String {
        match self {
            Self::Condition(type_) | Self::Reason { condition: type_, .. } => {
                explain_condition(object, type_)
            }
            Self::Field { field, .. } => explain_field(object, field),
            Self::NestedCondition { list, has } => {
                format!("status.{list} has no {has} condition yet")
            }
            Self::Cel { message, .. } => message.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_can_apply_and_its_expressions_parse() {
        for rule in RULES.iter() {
            for kind in &rule.kinds {
                let kind = GroupKind::new(&format!("{}/v1", rule.group), kind);
                assert!(kind.is_custom(), "{kind:?}");
                assert!(std::ptr::eq(find(&kind).unwrap(), rule), "{kind:?} has two rules");
            }
            let lists = [&rule.exempt, &rule.failed, &rule.waiting, &rule.healthy];
            for test in lists.into_iter().flatten() {
                if let ObjectTest::Cel { cel, .. } = test {
                    assert_eq!(Expression::parse(cel).err(), None, "{cel}");
                }
            }
        }
    }
}
