//! Refuses a hop that does not go with what is installed.

use serde_json::Value;
use stanchion_api::{Fault, ProviderType, Reason};

use super::check::PreflightCheck;
use crate::{spec::rewrite, view::ComponentView};

/// The Bundle's `immutableValues`. They are compared with the requested values, not this hop's, so
/// that no hop is made on the way to a refusal.
pub(super) fn check_immutable_values(check: &PreflightCheck) -> Result<(), Fault> {
    let desired = check.next.desired;
    let pointers = &desired.bundle.upgrade.immutable_values;
    if pointers.is_empty() {
        return Ok(());
    }
    let Some(mut before) = installed_values(check).cloned() else { return Ok(()) };
    rewrite::apply(&mut before, &desired.bundle.migrations_between(None, &desired.version));

    for pointer in pointers {
        if value_at(&before, pointer) != value_at(&desired.inputs.values, pointer) {
            return Err(Reason::PreflightFailed.terminal(format!(
                "the value {pointer} cannot change once installed (immutableValues); set it back"
            )));
        }
    }
    Ok(())
}

/// The values that Stanchion last applied, or else those of the Helm release that it adopts.
fn installed_values<'a>(check: &PreflightCheck<'a>) -> Option<&'a Value> {
    if let (Some(_), Some(previous)) = (check.component.versions.installed, check.next.previous) {
        return Some(&previous.content.inputs.values);
    }
    check.component.observed.existing.as_ref()?.helm_values.as_ref()
}

/// `false` counts as unset: writing out a switch that was off by default changes nothing.
fn value_at<'a>(values: &'a Value, pointer: &str) -> Option<&'a Value> {
    values.pointer(pointer).filter(|value| !matches!(value, Value::Null | Value::Bool(false)))
}

/// Cluster API's core accepts providers of its own contract, and from v1beta2 also those of v1beta1.
pub(super) fn check_contract(check: &PreflightCheck) -> Result<(), Fault> {
    let component = check.component;
    let Some(own) = check.snapshot.render.contract.as_deref() else { return Ok(()) };
    let is_core =
        |it: &ComponentView| it.provider().is_some_and(|it| it.role == ProviderType::Core);

    for other in check.namespace.peers(component).filter(|it| is_core(it) != is_core(component)) {
        let Some(theirs) = other.healthy_revision().and_then(|it| it.contract.as_deref()) else {
            continue;
        };
        // A provider that is itself about to move gets its own check when it does.
        if is_core(component) && !other.is_in_sync() {
            continue;
        }
        let (core, provider) = if is_core(component) { (own, theirs) } else { (theirs, own) };
        if core != provider && (core, provider) != ("v1beta2", "v1beta1") {
            return Err(Reason::PreflightFailed.terminal(format!(
                "its Cluster API contract {own} does not go with {theirs} of {}; choose versions whose contracts match",
                component.name_for(other)
            )));
        }
    }
    Ok(())
}
