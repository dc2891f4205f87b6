//! Takes secrets out of every text that leaves the executor, on its way to status, Events and logs.

use std::sync::Arc;

use stanchion_api::{
    Fault,
    observation::{FindingKind, Health, LiveStatus, Observation, Progress},
    snapshot::{Inputs, Snapshot},
};
use stanchion_model::Redactor;
use stanchion_plan::{PreparationResult, ResolvedInstallation, StepOutcome};

/// A value that came from no Secret may be a password all the same. Shorter ones are mostly words.
const SHORTEST_PLAIN: usize = 8;

/// Redacts a component's inputs: those of its spec, of its `snapshots`, and of a render in progress.
pub(super) fn redactor(
    resolved: &ResolvedInstallation,
    component: &str,
    snapshots: &[Arc<Snapshot>],
    rendering: Option<&Inputs>,
) -> Redactor {
    let desired =
        resolved.components.get(component).and_then(|listed| listed.desired.as_ref().ok());
    let applied = snapshots.iter().map(|snapshot| &snapshot.inputs);
    let (mut all, mut plain) = (Redactor::default(), Redactor::default());
    for inputs in applied.chain(desired.map(|desired| &desired.inputs)).chain(rendering) {
        all.extend(&inputs.secrets);
        all.spare_keys(&inputs.values);
        plain.add_values(&inputs.values);
        for (_, value) in inputs.variables.iter().flatten() {
            plain.add(value);
        }
    }
    all.extend_plain(plain, |value| {
        value.len() >= SHORTEST_PLAIN && !is_in_a_name(value, component, snapshots)
    });
    all.spare(component);
    for manifest in snapshots.iter().flat_map(|snapshot| snapshot.everything()) {
        all.spare_id(manifest.id());
    }
    all
}

/// Names are no secret, and a message is of no use without them.
fn is_in_a_name(text: &str, component: &str, snapshots: &[Arc<Snapshot>]) -> bool {
    let rendered = snapshots.iter().flat_map(|snapshot| snapshot.everything());
    component.contains(text)
        || rendered.map(|manifest| manifest.id()).any(|id| {
            id.kind.kind == text
                || id.name.contains(text)
                || id.namespace.as_ref().is_some_and(|namespace| namespace.contains(text))
        })
}

/// A Job can print what it mounts, so its log is also cleared of the component's own Secrets.
pub(super) fn job_log(mut secrets: Redactor, snapshots: &[Arc<Snapshot>], log: &str) -> String {
    for manifest in snapshots.iter().flat_map(|snapshot| snapshot.everything()) {
        if manifest.id().kind.is_secret() {
            secrets.add_object(&manifest.unpack());
        }
    }
    secrets.redact(log)
}

pub(super) fn step_result(secrets: &Redactor, result: &mut Result<StepOutcome, Fault>) {
    let texts: Vec<&mut String> = match result {
        Err(fault) => vec![&mut fault.message],
        Ok(StepOutcome::Observed(observations)) => observations
            .iter_mut()
            .filter_map(|(_, observation)| match observation {
                Observation::Absent => None,
                Observation::Present(live_status) => of_live_status(live_status),
                Observation::Unreadable(fault) => Some(&mut fault.message),
            })
            .collect(),
        Ok(StepOutcome::Applied(results)) => results
            .iter_mut()
            .filter_map(|(_, result)| match result {
                Ok(live_status) => of_live_status(live_status),
                Err(fault) => Some(&mut fault.message),
            })
            .collect(),
        Ok(StepOutcome::Removed(results)) => results
            .iter_mut()
            .filter_map(|(_, result)| Some(&mut result.as_mut().err()?.message))
            .collect(),
        Ok(StepOutcome::Progressed(
            Progress::Done { output: text, .. } | Progress::Pending(text),
        )) => {
            vec![text]
        }
        Ok(
            StepOutcome::Progressed(Progress::Withdrawn | Progress::Launched)
            | StepOutcome::RecordRead(_)
            | StepOutcome::SnapshotRead(_)
            | StepOutcome::Detected(_)
            | StepOutcome::Committed,
        ) => Vec::new(),
    };
    for text in texts {
        *text = secrets.redact(text);
    }
}

fn of_live_status(live_status: &mut LiveStatus) -> Option<&mut String> {
    match &mut live_status.health {
        Health::Current => None,
        Health::InProgress(why) | Health::Failed(why) => Some(why),
    }
}

pub(super) fn preparation_result(
    secrets: &Redactor,
    result: &mut Result<PreparationResult, Fault>,
) {
    let texts: Vec<&mut String> = match result {
        Err(fault) => vec![&mut fault.message],
        Ok(PreparationResult::Rendered(_) | PreparationResult::Fetched(_)) => Vec::new(),
        Ok(PreparationResult::Preflighted(findings)) => findings
            .iter_mut()
            .filter_map(|finding| match &mut finding.kind {
                FindingKind::Rejected(Fault { message: text, .. })
                | FindingKind::Immutable(Fault { message: text, .. })
                | FindingKind::Unchecked(text)
                | FindingKind::UnsafeCrdChange(text)
                | FindingKind::NewerCrd(text) => Some(text),
                FindingKind::Exists { .. }
                | FindingKind::DropsVersions(_)
                | FindingKind::ChangesStorage(_) => None,
            })
            .collect(),
    };
    for text in texts {
        *text = secrets.redact(text);
    }
}
