//! Turns the components' reports into an Installation's status.

use std::ops::Range;

use jiff::Timestamp;
use stanchion_api::{
    Blocker, ComponentHealth, ComponentStatus, Fault, InstallationStatus, MESSAGE_BYTES, Phase,
    PlanStatus, Reason, StatusCondition, conditions,
};
use stanchion_model::abridge;

use crate::{ComponentReport, Decision, scope::Scope};

/// Keeps the status of 500 failing components within what etcd stores.
const LIST_ITEMS: usize = 10;

/// `None` while any component has nothing true to say yet.
pub(crate) fn of(
    scope: &Scope,
    family: Range<usize>,
    decisions: &[Decision],
    generation: i64,
    plan: Option<PlanStatus>,
    now: Timestamp,
) -> Option<InstallationStatus> {
    let reports: Vec<(usize, &ComponentReport)> = family
        .map(|index| Some((index, decisions[index].report.as_ref()?)))
        .collect::<Option<_>>()?;
    let ready = reports.iter().filter(|(_, report)| report.ready).count();
    // The one to name is the cause, not one that waits for it.
    let worst = reports.iter().filter(|(_, report)| !report.ready).min_by_key(|(_, report)| {
        (
            !report.reason.is_stalled(),
            report.reason == Reason::DependencyNotReady,
            report.reason == Reason::DeletionBlocked,
        )
    });
    let noteworthy =
        worst.or_else(|| reports.iter().find(|(_, report)| report.reason != Reason::Ready));
    let (reason, message) = match noteworthy {
        Some((index, report)) => (
            report.reason,
            format!("{}: {}", scope.members[*index].owner.component, report.message),
        ),
        None => (Reason::Ready, "every component is ready".to_owned()),
    };
    let components = reports.iter().map(|(index, _)| component(scope, *index, &decisions[*index]));
    let components: Vec<_> = components.collect::<Option<_>>()?;
    let mut conditions = conditions(worst.is_none(), reason, &message, generation, now);
    conditions.push(healthy(&components, &conditions[0]));
    Some(InstallationStatus {
        observed_generation: generation,
        conditions,
        ready: format!("{ready}/{}", reports.len()),
        plan,
        components,
    })
}

/// The condition `Healthy`, which is that of the worst component.
fn healthy(components: &[ComponentStatus], ready: &StatusCondition) -> StatusCondition {
    let worst = components.iter().min_by_key(|component| std::cmp::Reverse(component.health));
    let worst = worst.filter(|component| component.health != ComponentHealth::Healthy);
    let (status, reason) = match worst.map(|component| component.health) {
        None | Some(ComponentHealth::Healthy) => ("True", Reason::Ready),
        Some(ComponentHealth::Unknown) => ("Unknown", worst.map_or(ready.reason, |it| it.reason)),
        Some(ComponentHealth::Progressing) => ("False", Reason::Progressing),
        Some(ComponentHealth::Degraded) => ("False", Reason::Unhealthy),
    };
    let message = worst.map_or("every component is healthy".to_owned(), |component| {
        format!("{}: {}", component.name, component.health_message)
    });
    let (type_, status) = ("Healthy".to_owned(), status.to_owned());
    StatusCondition { type_, status, reason, message, ..ready.clone() }
}

/// The status of an Installation that could not be read. Its components keep their versions, and all
/// else of them is unknown.
pub fn unreadable(
    previous: Option<&InstallationStatus>,
    fault: &Fault,
    generation: i64,
    now: Timestamp,
) -> InstallationStatus {
    let mut components = previous.map(|status| status.components.clone()).unwrap_or_default();
    let message = abridge(&fault.message, MESSAGE_BYTES / 4);
    for component in &mut components {
        (component.phase, component.health) = (Phase::Unknown, ComponentHealth::Unknown);
        component.reason = fault.reason;
        component.blocked_by = None;
        component.message.clone_from(&message);
        component.health_message.clone_from(&message);
    }
    let mut conditions = conditions(false, fault.reason, &fault.message, generation, now);
    let (type_, status) = ("Healthy".to_owned(), "Unknown".to_owned());
    conditions.push(StatusCondition { type_, status, ..conditions[0].clone() });
    let ready =
        if components.is_empty() { String::new() } else { format!("0/{}", components.len()) };
    InstallationStatus {
        observed_generation: generation,
        conditions,
        ready,
        plan: None,
        components,
    }
}

fn component(scope: &Scope, index: usize, decision: &Decision) -> Option<ComponentStatus> {
    let (report, (health, why)) = decision.report.as_ref().zip(decision.health.as_ref())?;
    let member = &scope.members[index];
    let record = member.record();
    let healthy = record.and_then(|record| record.healthy.as_ref());
    let rendered = healthy.and_then(|healthy| member.seen.snapshots.get(&healthy.snapshot));
    let warnings = member
        .asked()
        .into_iter()
        .flat_map(|asked| &asked.warnings)
        .chain(&scope.graph.warnings[index])
        .chain(&decision.warning)
        .chain(rendered.into_iter().flat_map(|stored| &stored.content.render.warnings));
    Some(ComponentStatus {
        name: member.owner.component.clone(),
        version: record.and_then(|record| record.installed()).cloned(),
        target_version: member.listed.and_then(|listed| listed.spec.version.clone()),
        digest: healthy.map(|healthy| healthy.digest),
        phase: report.phase,
        reason: report.reason,
        message: abridge(&report.message, MESSAGE_BYTES),
        blocked_by: match &report.blocker {
            Some(Blocker::StoredVersion { installation }) => Some(installation.clone()),
            _ => None,
        },
        health: *health,
        health_message: abridge(why, MESSAGE_BYTES / 4),
        kept: record
            .into_iter()
            .flat_map(|record| &record.kept)
            .take(LIST_ITEMS)
            .map(ToString::to_string)
            .collect(),
        warnings: warnings
            .take(LIST_ITEMS)
            .map(|warning| abridge(warning, MESSAGE_BYTES / 4))
            .collect(),
    })
}
