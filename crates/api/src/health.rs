//! `healthRules`: how a component or a Bundle has the objects of a kind judged.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stanchion_model::{
    GroupKind,
    expression::{EvaluationError, Expression},
};

use crate::schema::is_default;

/// When the objects of one kind are healthy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CustomHealthRule {
    /// The kind's API group and version, such as `example.com/v1`. Only the group is compared.
    #[schemars(length(min = 1))]
    pub api_version: String,
    /// The kind.
    #[schemars(length(min = 1))]
    pub kind: String,
    /// A CEL expression about the object, `self`, that is true once it is healthy.
    pub healthy: String,
    /// A CEL expression that is true if the object has failed for good, which fails a hop at once.
    /// It is evaluated first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed: Option<String>,
}

impl CustomHealthRule {
    pub fn compile(&self) -> Result<CompiledHealthRule, String> {
        // A rule that matches no object would let each one pass.
        let (api_version, kind) = (&self.api_version, &self.kind);
        if api_version != "v1" && !api_version.contains('/') {
            return Err(format!(
                "healthRules: the apiVersion for {kind} needs a version, as in {api_version}/v1"
            ));
        }
        if !kind.starts_with(char::is_uppercase) {
            return Err(format!(
                "healthRules: write the kind {kind} as in a manifest, with its capitals"
            ));
        }
        let parse = |field: &str, source: &str| {
            let refused =
                |why: String| format!("healthRules: `{field}` for {} is refused: {why}", self.kind);
            let expression =
                Expression::parse(source).map_err(|error| refused(error.to_string()))?;
            // The parser accepts any name, and `status.ready` is an easy slip for `self.status.ready`.
            if let Err(EvaluationError::Undefined(name)) = expression.holds(&serde_json::json!({}))
            {
                return Err(refused(format!("`{name}` is not defined; the object is `self`")));
            }
            Ok(expression)
        };
        Ok(CompiledHealthRule {
            kind: GroupKind::new(&self.api_version, &self.kind),
            healthy: parse("healthy", &self.healthy)?,
            failed: self.failed.as_deref().map(|source| parse("failed", source)).transpose()?,
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct CompiledHealthRule {
    pub kind: GroupKind,
    pub healthy: Expression,
    pub failed: Option<Expression>,
}

impl CompiledHealthRule {
    /// A rule that does not read the status, such as `true`, need not wait for a current one.
    pub fn reads_status(&self) -> bool {
        self.failed.iter().chain([&self.healthy]).any(|it| it.source().contains("status"))
    }
}

/// A component's rules and then its Bundle's, parsed once and cheap to clone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CompiledHealthRules(Arc<[CompiledHealthRule]>);

impl CompiledHealthRules {
    pub fn new<'a>(rules: impl IntoIterator<Item = &'a CustomHealthRule>) -> Result<Self, String> {
        rules.into_iter().map(CustomHealthRule::compile).collect::<Result<_, _>>().map(Self)
    }

    /// The first rule for a kind.
    pub fn find(&self, kind: &GroupKind) -> Option<&CompiledHealthRule> {
        self.0.iter().find(|rule| rule.kind == *kind)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(api_version: &str, healthy: &str) -> CustomHealthRule {
        let (api_version, healthy) = (api_version.into(), healthy.into());
        CustomHealthRule { api_version, kind: "Shop".into(), healthy, failed: None }
    }

    #[test]
    fn the_first_rule_for_the_group_and_kind_applies() {
        let rules =
            [rule("a.com/v1", "1 == 1"), rule("b.com/v1", "true"), rule("b.com/v2", "false")];
        let rules = CompiledHealthRules::new(&rules).unwrap();
        let found = rules.find(&GroupKind::new("b.com/v2", "Shop")).unwrap();
        assert_eq!(found.healthy.source(), "true");
        assert_eq!(rules.find(&GroupKind::new("b.com/v1", "Till")), None);
    }

    #[test]
    fn a_refusal_names_the_rule_and_the_cause() {
        let refusal = |healthy| rule("a.com/v1", healthy).compile().unwrap_err();
        assert!(
            refusal("self.")
                .contains("`healthy` for Shop is refused: the expression is not valid CEL")
        );
        assert!(refusal("status.ready").ends_with("`status` is not defined; the object is `self`"));
        assert!(rule("a.com", "true").compile().unwrap_err().ends_with("as in a.com/v1"));
        let plural = CustomHealthRule { kind: "shops".into(), ..rule("a.com/v1", "true") };
        assert!(plural.compile().unwrap_err().contains("the kind shops"));
    }
}
