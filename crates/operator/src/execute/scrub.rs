//! Takes secrets out of every text that leaves the executor, on its way to status, Events and logs.

use stanchion_api::{
    Fault,
    observation::{FindingKind, Health, LiveStatus, Observation, Progress},
    snapshot::Inputs,
};
use stanchion_model::Redactor;
use stanchion_plan::{PreparationResult, StepOutcome};

use super::Executor;

/// A value that came from no Secret may be a password all the same. Shorter ones are mostly words.
const SHORTEST_PLAIN: usize = 8;

impl Executor {
    /// What must not be quoted of the inputs that are asked for, or of those that were applied.
    pub(super) fn secrets(&self) -> Redactor {
        self.secrets_with(&Inputs::default())
    }

    pub(super) fn secrets_with(&self, more: &Inputs) -> Redactor {
        let listed = self.session.resolved.components.get(&self.owner.component);
        let asked =
            listed.and_then(|listed| listed.desired.as_ref().ok()).map(|desired| &desired.inputs);
        let applied = self.snapshots.iter().map(|snapshot| &snapshot.inputs);
        let (mut all, mut plain) = (Redactor::default(), Redactor::default());
        for inputs in applied.chain(asked).chain([more]) {
            all.extend(&inputs.secrets);
            all.spare_keys(&inputs.values);
            plain.add_values(&inputs.values);
            inputs.variables.iter().flatten().for_each(|(_, value)| plain.add(value));
        }
        all.extend_plain(plain, |value| value.len() >= SHORTEST_PLAIN && !self.is_in_a_name(value));
        all.spare(&self.owner.component);
        let rendered = self.snapshots.iter().flat_map(|snapshot| snapshot.everything());
        rendered.for_each(|manifest| all.spare_id(manifest.id()));
        all
    }

    /// Names are no secret, and a message is of no use without them.
    fn is_in_a_name(&self, text: &str) -> bool {
        let rendered = self.snapshots.iter().flat_map(|snapshot| snapshot.everything());
        self.owner.component.contains(text)
            || rendered.map(|manifest| manifest.id()).any(|id| {
                id.kind.kind == text
                    || id.name.contains(text)
                    || id.namespace.as_ref().is_some_and(|namespace| namespace.contains(text))
            })
    }

    /// A Job can print what it mounts, so its log is also cleared of the component's own Secrets.
    pub(super) fn scrub_log(&self, log: &str) -> String {
        let mut secrets = self.secrets();
        let rendered = self.snapshots.iter().flat_map(|snapshot| snapshot.everything());
        rendered
            .filter(|manifest| manifest.id().kind.is_secret())
            .for_each(|secret| secrets.add_object(&secret.unpack()));
        secrets.redact(log)
    }
}

pub(super) fn outcome(secrets: &Redactor, result: &mut Result<StepOutcome, Fault>) {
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
    texts.into_iter().for_each(|text| *text = secrets.redact(text));
}

fn of_live_status(live_status: &mut LiveStatus) -> Option<&mut String> {
    match &mut live_status.health {
        Health::Current => None,
        Health::InProgress(why) | Health::Failed(why) => Some(why),
    }
}

pub(super) fn prepared(secrets: &Redactor, result: &mut Result<PreparationResult, Fault>) {
    let texts: Vec<&mut String> = match result {
        Err(fault) => vec![&mut fault.message],
        Ok(PreparationResult::RenderResult(_) | PreparationResult::Fetched(_)) => Vec::new(),
        Ok(PreparationResult::Preflighted(findings)) => findings
            .iter_mut()
            .filter_map(|finding| match &mut finding.kind {
                FindingKind::Rejected(Fault { message: text, .. })
                | FindingKind::Immutable(text)
                | FindingKind::Unchecked(text)
                | FindingKind::UnsafeCrdChange(text) => Some(text),
                FindingKind::Exists { .. }
                | FindingKind::DropsVersions(_)
                | FindingKind::ChangesStorage(_) => None,
            })
            .collect(),
    };
    texts.into_iter().for_each(|text| *text = secrets.redact(text));
}
