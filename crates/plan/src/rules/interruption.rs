//! Does a change of the spec stop a hop that is in progress?

use stanchion_api::state::{Hop, Purpose, Task};

use crate::view::{ComponentView, NamespaceView};

/// Whether the spec now requests something else. A request that is refused does not count.
pub(crate) fn has_spec_changed(component: &ComponentView, hop: &Hop) -> bool {
    component.is_removed()
        || component.desired().is_some_and(|desired| desired.target_digest != hop.target_digest)
}

/// Whether to stop the hop at its current task.
pub(crate) fn is_superseded(
    namespace: &NamespaceView,
    component: &ComponentView,
    hop: &Hop,
) -> bool {
    let has_spec_changed = has_spec_changed(component, hop);
    let is_applying = matches!(hop.task(), Some(Task::ScaleDown { .. } | Task::Apply { .. }));
    match hop.purpose {
        Purpose::Advance if !is_applying => has_spec_changed,
        Purpose::DeferredPrune => has_spec_changed,
        // Only the wait for health is left. It goes on if the spec requests the old version again.
        Purpose::Rollback if hop.is_applied() => has_spec_changed && !component.requests(&hop.to),
        // Half an apply or half a rollback would leave a mix of two versions, so they go on for as
        // long as no step fails.
        Purpose::Advance | Purpose::Rollback => {
            component.is_removed() || (has_spec_changed && !component.observed.retries.is_empty())
        }
        Purpose::Uninstall => {
            !component.is_removed() || namespace.renames.iter().any(|it| it.old == component.index)
        }
    }
}
