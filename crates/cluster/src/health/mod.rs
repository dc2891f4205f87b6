//! Whether an object is healthy.
//!
//! The first rule that fits decides: a custom one from `healthRules`, the one for a kind of
//! Kubernetes or of a well-known project, or the generic rules.

mod built_in;
mod custom;
mod generation;
mod generic;
mod kubernetes;
mod status;
#[cfg(test)]
mod tests;

use stanchion_api::{health::CompiledHealthRule, observation::Health};
use stanchion_model::Object;

pub(crate) use self::kubernetes::class_of_unused_claim;

const NOT_SEEN: &str = "its controller has not seen the change yet";

pub(crate) struct JudgedHealth {
    pub health: Health,
    /// The object was healthy at an earlier generation, which is the last that its controller has
    /// reported on.
    pub is_lagging: bool,
}

/// An object's health where no `healthRules` apply.
pub fn of(object: &Object) -> Health {
    judge(object, None).health
}

pub(crate) fn judge(object: &Object, custom: Option<&CompiledHealthRule>) -> JudgedHealth {
    let settled = |health| JudgedHealth { health, is_lagging: false };
    if object.is_terminating() {
        return settled(Health::InProgress("it is being deleted".into()));
    }

    let kind = object.id().kind;
    let verdict = if let Some(rule) = custom {
        custom::judge(rule, object)
    } else if !kind.is_custom() {
        kubernetes::judge(object)
    } else if let Some(rule) = built_in::find(&kind) {
        if rule.exempts(object) {
            return settled(Health::Current);
        }
        rule.judge(object)
    } else {
        generic::judge(object)
    };

    // A status of an earlier generation must neither pass nor fail the hop that changed the object.
    if custom.is_none_or(CompiledHealthRule::reads_status) {
        let is_behind = generation::is_behind(object);
        if is_behind || generation::is_new_workload(object) {
            let is_lagging = is_behind && verdict.is_ok();
            return JudgedHealth { health: Health::InProgress(NOT_SEEN.into()), is_lagging };
        }
    }
    settled(verdict.err().unwrap_or(Health::Current))
}
