//! What a step adds to the metrics once it has succeeded.
//!
//! Times come from the record, so they span restarts and changes of leader.

use jiff::Timestamp;
use stanchion_api::state::{Hop, Purpose, Record, StepState, Task};
use stanchion_plan::{Event, EventReason, Step};

use super::{InstallationMetrics, Metrics};

pub(crate) enum StepMetric {
    Hop { began: Timestamp, outcome: &'static str },
    MigrationStep { began: Timestamp, action: &'static str, outcome: &'static str },
    Repair { objects: u64 },
}

impl StepMetric {
    pub fn of(step: &Step, events: &[Event], before: Option<&Record>) -> Vec<Self> {
        let is_repair = || events.iter().any(|event| event.reason == EventReason::DriftCorrected);
        match (step, before) {
            (Step::Apply { writes, .. }, _) if is_repair() => {
                vec![Self::Repair { objects: writes.len() as u64 }]
            }
            (Step::Commit { record: after, .. }, Some(before)) => {
                let Some(hop) = advancing(before) else { return Vec::new() };
                end_of_step(hop, before, after).into_iter().chain(end_of_hop(hop, after)).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn record(
        self,
        metrics: &Metrics,
        installation_metrics: &InstallationMetrics,
        component: &str,
    ) {
        // Another node's clock may have set `began`.
        let since = |began| Timestamp::now().duration_since(began).as_secs_f64().max(0.0);
        match self {
            Self::Hop { began, outcome } => {
                metrics.hops.get_or_create(&[("outcome", outcome.into())]).observe(since(began));
            }
            Self::MigrationStep { began, action, outcome } => {
                let labels = [("action", action.into()), ("outcome", outcome.into())];
                metrics.migration_steps.get_or_create(&labels).observe(since(began));
            }
            Self::Repair { objects } => installation_metrics.record_repairs(component, objects),
        }
    }
}

fn advancing(record: &Record) -> Option<&Hop> {
    record.hop.as_ref().filter(|hop| hop.purpose == Purpose::Advance && !hop.halted)
}

fn outcome(succeeded: bool, after: &Record) -> &'static str {
    match (succeeded, &after.failure) {
        (true, _) => "succeeded",
        (false, Some(_)) => "failed",
        (false, None) => "interrupted",
    }
}

fn end_of_hop(hop: &Hop, after: &Record) -> Option<StepMetric> {
    let goes_on = advancing(after).is_some_and(|next| next.to.number == hop.to.number);
    let arrived = after.healthy.as_ref().is_some_and(|healthy| healthy.number == hop.to.number);
    (!goes_on).then(|| StepMetric::Hop { began: hop.to.started, outcome: outcome(arrived, after) })
}

fn end_of_step(hop: &Hop, before: &Record, after: &Record) -> Option<StepMetric> {
    let Task::Migrate { key, action, .. } = hop.task()? else { return None };
    let (began, state) = (before.ledger.get(key)?.at, after.ledger.get(key)?.state);
    let outcome = outcome(state == StepState::Done, after);
    let has_ended = state != StepState::Started || advancing(after).is_none();
    has_ended.then(|| StepMetric::MigrationStep { began, action: action.verb(), outcome })
}
