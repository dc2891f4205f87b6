//! Turns the components' reports into an Installation's status.

use std::cmp::Reverse;

use jiff::Timestamp;
use stanchion_api::{
    Blocker, ComponentHealth, ComponentStatus, Fault, InstallationStatus, MESSAGE_BYTES, Phase,
    PlanStatus, Reason, StatusCondition, conditions,
};
use stanchion_model::abridge;

use crate::{
    decision::{ComponentReport, Decision},
    view::{ComponentView, NamespaceView},
};

/// With [`MESSAGE_BYTES`], keeps the status of 500 failing components within what etcd stores.
const LIST_ITEMS: usize = 10;

/// `decisions` is by component index. `None` while any component has no report yet.
pub(crate) fn from_decisions(
    namespace: &NamespaceView,
    components: &[ComponentView],
    decisions: &[Decision],
    generation: i64,
    plan: Option<PlanStatus>,
    now: Timestamp,
) -> Option<InstallationStatus> {
    let mut reports = Vec::new();
    for component in components {
        reports.push((&component.owner.component, decisions[component.index].report.as_ref()?));
    }
    let ready = reports.iter().filter(|(_, report)| report.ready).count();
    let (reason, message) = match reports.iter().min_by_key(|(_, report)| Relevance::of(report)) {
        Some((name, report)) if Relevance::of(report) != Relevance::Ready => {
            (report.reason, format!("{name}: {}", report.message))
        }
        _ => (Reason::Ready, "every component is ready".to_owned()),
    };

    let statuses =
        components.iter().map(|it| component_status(namespace, it, &decisions[it.index]));
    let statuses: Vec<_> = statuses.collect::<Option<_>>()?;
    let mut conditions = conditions(ready == reports.len(), reason, &message, generation, now);
    conditions.push(healthy_condition(&statuses, &conditions[0]));
    Some(InstallationStatus {
        observed_generation: generation,
        conditions,
        ready: format!("{ready}/{}", reports.len()),
        plan,
        components: statuses,
    })
}

/// The conditions quote the component that comes first in this order: a cause, before the
/// components that wait for it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Relevance {
    Stalled,
    NotReady,
    DeletionBlocked,
    WaitingForDependency,
    /// Ready, with something to tell, such as drift that is only reported.
    ReadyWithReason,
    Ready,
}

impl Relevance {
    fn of(report: &ComponentReport) -> Self {
        match report.reason {
            Reason::Ready if report.ready => Self::Ready,
            _ if report.ready => Self::ReadyWithReason,
            Reason::DependencyNotReady => Self::WaitingForDependency,
            Reason::DeletionBlocked => Self::DeletionBlocked,
            reason if reason.is_stalled() => Self::Stalled,
            _ => Self::NotReady,
        }
    }
}

/// The condition `Healthy`, which is that of the worst component.
fn healthy_condition(components: &[ComponentStatus], ready: &StatusCondition) -> StatusCondition {
    let condition = |status: &str, reason, message| StatusCondition {
        type_: "Healthy".to_owned(),
        status: status.to_owned(),
        reason,
        message,
        ..ready.clone()
    };
    let all_healthy = || condition("True", Reason::Ready, "every component is healthy".to_owned());
    let Some(worst) = components.iter().min_by_key(|it| Reverse(it.health)) else {
        return all_healthy();
    };
    let message = format!("{}: {}", worst.name, worst.health_message);
    match worst.health {
        ComponentHealth::Healthy => all_healthy(),
        ComponentHealth::Unknown => condition("Unknown", worst.reason, message),
        ComponentHealth::Progressing => condition("False", Reason::Progressing, message),
        ComponentHealth::Degraded => condition("False", Reason::Unhealthy, message),
    }
}

/// The status of an Installation that could not be resolved. Its components keep their versions,
/// and all else about them is unknown.
pub fn unreadable(
    previous: Option<&InstallationStatus>,
    fault: &Fault,
    generation: i64,
    now: Timestamp,
) -> InstallationStatus {
    let mut components = previous.map(|status| status.components.clone()).unwrap_or_default();
    let message = abridge(&fault.message, MESSAGE_BYTES / 4);
    for component in &mut components {
        component.phase = Phase::Unknown;
        component.reason = fault.reason;
        component.message.clone_from(&message);
        component.blocked_by = None;
        component.health = ComponentHealth::Unknown;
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

fn component_status(
    namespace: &NamespaceView,
    component: &ComponentView,
    decision: &Decision,
) -> Option<ComponentStatus> {
    let (report, (health, health_message)) = (decision.report.as_ref()?, decision.health.as_ref()?);
    let healthy = component.healthy_revision();
    let rendered = healthy.and_then(|it| component.observed.snapshots.get(&it.snapshot));
    let warnings = (component.requested().into_iter().flat_map(|requested| &requested.warnings))
        .chain(&namespace.graph.node(component.index).warnings)
        .chain(&decision.warning)
        .chain(rendered.into_iter().flat_map(|stored| &stored.content.render.warnings));
    let kept = component.record().into_iter().flat_map(|record| &record.kept);
    Some(ComponentStatus {
        name: component.owner.component.clone(),
        version: component.versions.recorded.cloned(),
        target_version: component.listed.and_then(|listed| listed.spec.version.clone()),
        digest: healthy.map(|healthy| healthy.digest),
        phase: report.phase,
        reason: report.reason,
        message: abridge(&report.message, MESSAGE_BYTES),
        blocked_by: match &report.blocker {
            Some(Blocker::StoredVersion { spoke }) => Some(spoke.installation.clone()),
            _ => None,
        },
        health: *health,
        health_message: abridge(health_message, MESSAGE_BYTES / 4),
        deletion_policy: component.record().and_then(|record| record.deletion_policy),
        kept: kept.take(LIST_ITEMS).map(ToString::to_string).collect(),
        warnings: warnings.take(LIST_ITEMS).map(|it| abridge(it, MESSAGE_BYTES / 4)).collect(),
    })
}
