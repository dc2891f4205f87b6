//! What has failed, and when to try it again.

use jiff::Timestamp;
use stanchion_api::{Fault, Retry};
use stanchion_model::{Backoff, ObjectId};

use crate::step::Step;

const SOON: Backoff = Backoff::from_millis(250, 15_000);
const LATER: Backoff = Backoff::from_millis(4_000, 300_000);

/// What failed. Each object has its own keys, so that a broken one does not hold up the others.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum RetryKey {
    ReadRecord,
    ReadSnapshot,
    DetectExisting,
    Commit,
    Operation,
    Observe(ObjectId),
    Apply(ObjectId),
    Remove(ObjectId),
}

impl RetryKey {
    /// The keys under which a step's failure is noted.
    pub fn of(step: &Step) -> Vec<Self> {
        match step {
            Step::ReadRecord => vec![Self::ReadRecord],
            Step::ReadSnapshot(_) => vec![Self::ReadSnapshot],
            Step::DetectExisting { .. } => vec![Self::DetectExisting],
            Step::Commit { .. }
            | Step::CopyRecord { .. }
            | Step::Relabel { .. }
            | Step::DeleteRecord => vec![Self::Commit],
            Step::DeletePod(pod) => vec![Self::Remove(pod.id.clone())],
            Step::Run { .. } => vec![Self::Operation],
            Step::Observe { ids, .. } => ids.iter().cloned().map(Self::Observe).collect(),
            Step::Apply { writes, .. } => {
                writes.iter().map(|write| Self::Apply(write.manifest.id().clone())).collect()
            }
            Step::Remove(targets) => {
                targets.iter().map(|(id, _)| Self::Remove(id.clone())).collect()
            }
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct RetryState {
    pub fault: Fault,
    pub due: Timestamp,
    /// How many retries have failed too.
    pub count: u32,
}

impl RetryState {
    pub fn after(previous: Option<&Self>, fault: Fault, now: Timestamp) -> Self {
        let count = previous.map_or(0, |previous| previous.count + 1);
        let backoff = if fault.retry == Retry::Soon { SOON } else { LATER };
        // Seeded by the time, the objects of one step are retried together, and other steps apart.
        Self { fault, due: now + backoff.delay(count, now), count }
    }

    /// For a write that is refused in a hop, which tries it a few times, and soon. Faults of
    /// another kind before it do not use up those tries.
    pub fn after_refusal(previous: Option<&Self>, fault: Fault, now: Timestamp) -> Self {
        let previous = previous.filter(|previous| previous.fault.refusal().is_some());
        let count = previous.map_or(0, |previous| previous.count + 1);
        Self { fault, due: now + SOON.delay(count, now), count }
    }
}
