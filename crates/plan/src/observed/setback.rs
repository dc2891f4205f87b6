//! Failures that are waiting to be tried again.

use jiff::{SignedDuration, Timestamp};
use stanchion_api::{Fault, Retry};
use stanchion_model::ObjectId;

use crate::Step;

/// What failed. Objects fail one by one, so that a broken one does not hold up the others.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Slot {
    ReadRecord,
    ReadSnapshot,
    DetectExisting,
    Commit,
    Operation,
    Read(ObjectId),
    Write(ObjectId),
    Remove(ObjectId),
}

/// Where a step's failure is noted.
pub(crate) fn slots(step: &Step) -> Vec<Slot> {
    match step {
        Step::ReadRecord => vec![Slot::ReadRecord],
        Step::ReadSnapshot(_) => vec![Slot::ReadSnapshot],
        Step::DetectExisting { .. } => vec![Slot::DetectExisting],
        Step::Commit { .. }
        | Step::CopyRecord { .. }
        | Step::Relabel { .. }
        | Step::DeleteRecord => {
            vec![Slot::Commit]
        }
        Step::DeletePod(pod) => vec![Slot::Remove(pod.id.clone())],
        Step::Run { .. } => vec![Slot::Operation],
        Step::Observe { ids, .. } => ids.iter().cloned().map(Slot::Read).collect(),
        Step::Apply { writes, .. } => {
            writes.iter().map(|write| Slot::Write(write.manifest.id().clone())).collect()
        }
        Step::Remove(targets) => targets.iter().map(|(id, _)| Slot::Remove(id.clone())).collect(),
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Setback {
    pub fault: Fault,
    pub due: Timestamp,
    /// How often it has been tried again.
    pub count: u32,
}

impl Setback {
    pub fn after(previous: Option<&Self>, fault: Fault, now: Timestamp) -> Self {
        let count = previous.map_or(0, |previous| previous.count + 1);
        let (first, longest) = match fault.retry {
            Retry::Soon => (250, 15_000),
            Retry::Later | Retry::Never => (4_000, 300_000),
        };
        let delay = SignedDuration::from_millis((first << count.min(16)).min(longest));
        Self { fault, due: now + delay, count }
    }

    pub fn hurry(&mut self) {
        self.due = Timestamp::MIN;
    }
}
