//! Judges an object by an entry of `healthRules`.

use stanchion_api::{health::CompiledHealthRule, observation::Health};
use stanchion_model::{Object, abridge, expression::Expression};

use super::status::{Verdict, require};

pub(super) fn judge(rule: &CompiledHealthRule, object: &Object) -> Verdict {
    let holds = |field: &str, expression: &Expression| {
        expression.holds(object.json()).map_err(|error| {
            Health::InProgress(format!("its health rule's `{field}` cannot be evaluated: {error}"))
        })
    };
    if let Some(failed) = &rule.failed
        && holds("failed", failed)?
    {
        return Err(Health::Failed(format!("{} is true", quote(failed))));
    }
    require(holds("healthy", &rule.healthy)?, || format!("{} is false", quote(&rule.healthy)))
}

/// The expression on one line.
fn quote(expression: &Expression) -> String {
    let words = Vec::from_iter(expression.source().split_whitespace());
    format!("`{}`", abridge(&words.join(" "), 200))
}
