//! Requests the dry runs of preflight, and hands what they find to `rules::preflight`.

use stanchion_api::{Action, Fault, ObjectSelector};
use stanchion_model::Manifest;

use super::planner::ComponentPlanner;
use crate::{
    rules::{
        hooks, migrations,
        preflight::{self, PreflightCheck, PreflightResult},
    },
    state::PreparationState,
    step::{PreflightRequest, Preparation, StoredSnapshot},
    view::NextHop,
};

/// Preflight before a hop. `None` while it is pending.
pub(super) fn run(
    planner: &mut ComponentPlanner,
    next: &NextHop,
    snapshot: &StoredSnapshot,
    state: &PreparationState,
) -> Result<Option<PreflightResult>, Fault> {
    let ComponentPlanner { namespace, component, earlier, .. } = *planner;
    let mut check = PreflightCheck {
        namespace,
        component,
        next,
        snapshot: &snapshot.content,
        earlier,
        needs_claims: false,
    };
    preflight::check_render(&check)?;

    let dry_run = |planner: &mut ComponentPlanner| {
        let mut backups = Vec::new();
        for migration in migrations::due(component, next) {
            for step in &migration.steps {
                if let Action::Backup(selection) = step {
                    backups.push((migration.name.to_string(), selection.target.clone()));
                }
            }
        }
        let namespace = &component.placement(next.desired).namespace;
        request_dry_run(planner, Some(state), snapshot, next.baseline, namespace, backups)
    };
    let Some(findings) = &state.findings else {
        dry_run(planner)?;
        return Ok(None);
    };

    let result = preflight::check_findings(&mut check, findings);
    planner.decision.needs_claims |= check.needs_claims;
    // The cause of a refusal, such as a foreign object or a policy, is not watched. So poll for its end.
    if result.is_err() && planner.wait_until(state.next_preflight) {
        _ = dry_run(planner);
    }
    result
}

/// Fails with the fault of the last try, if that could not be made.
pub(super) fn request_dry_run(
    planner: &mut ComponentPlanner,
    state: Option<&PreparationState>,
    snapshot: &StoredSnapshot,
    baseline: Option<&StoredSnapshot>,
    namespace: &str,
    backups: Vec<(String, ObjectSelector)>,
) -> Result<(), Fault> {
    planner.prepare(state, |planner| {
        let objects = snapshot.content.objects();
        let changed = snapshot.content.changed_from(baseline.map(|old| &*old.content));
        let applied = objects.iter().filter(|manifest| planner.observed.has_applied(manifest));
        let inventory = planner.component.record().into_iter().flat_map(|it| &it.inventory);
        let dropped =
            inventory.clone().filter(|id| !snapshot.content.has(id) && !id.kind.holds_data());
        let is_in_hop = planner.component.active_hop().is_some();
        let mut old_and_new = inventory.chain(objects.iter().map(Manifest::id));
        Preparation::Preflight(Box::new(PreflightRequest {
            diff_target: planner.diff_target(snapshot),
            baseline: baseline.cloned(),
            namespace: namespace.to_owned(),
            changed: changed.cloned().collect(),
            applied: applied.map(Manifest::id).cloned().collect(),
            dropped: dropped.cloned().collect(),
            hook_events: (!is_in_hop).then(|| hooks::events(planner.component)),
            has_webhooks: old_and_new.any(|id| id.kind.is_webhook_configuration()),
            may_downgrade_crds: planner.component.may_downgrade_crds(),
            backups,
        }))
    })
}
