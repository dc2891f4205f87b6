//! The task at a hop's cursor, and where it stands.

use stanchion_api::{
    Fault, Retry,
    observation::VersionDrop,
    snapshot::{Hook, Snapshot},
    state::{Hop, Purpose, Record, Task},
};
use stanchion_model::{Digest, ObjectId};

use crate::{reconcile::planner::ComponentPlanner, step::StoredSnapshot};

/// A hop, at one of its tasks.
#[derive(Clone, Copy)]
pub(super) struct HopCursor<'a> {
    pub record: &'a Record,
    pub hop: &'a Hop,
    pub task: &'a Task,
}

impl<'a> HopCursor<'a> {
    pub fn is_rollback(self) -> bool {
        self.hop.purpose == Purpose::Rollback
    }

    /// Whether the hop applies an object of its render, and waits for it. A rollback restores a
    /// revision whose Jobs have had their run.
    pub fn covers(self, id: &ObjectId) -> bool {
        !self.is_rollback() || !(id.kind.is_job() || self.hop.leaves_unrestored(id))
    }

    /// The hook that the task runs.
    pub fn hook(self, snapshot: &Snapshot) -> Option<&Hook> {
        let Task::Hook { event, id } = self.task else { return None };
        // A chart may have several hooks of one name at one event.
        let earlier = self.hop.tasks.iter().take(self.hop.cursor).filter(|task| *task == self.task);
        let hooks = self.hop.hooks(snapshot, *event).into_iter();
        hooks.filter(|hook| hook.manifest.id() == id).nth(earlier.count())
    }

    /// The Job or Pod that the task runs.
    pub fn job_or_pod(self) -> Option<&'a ObjectId> {
        match self.task {
            Task::Migrate { job, .. } => job.as_ref(),
            Task::Hook { id, .. } if id.kind.is_job_or_pod() => Some(id),
            _ => None,
        }
    }

    /// The hop's own snapshot and its baseline, once they have been read.
    pub fn load_snapshots<'p>(
        self,
        planner: &mut ComponentPlanner<'p>,
    ) -> Option<(&'p StoredSnapshot, Option<&'p StoredSnapshot>)> {
        let baseline = match self.hop.baseline {
            Some(digest) => Some(planner.load_snapshot(digest)?),
            None => None,
        };
        if let Some(previous) = self.previous_snapshot() {
            planner.load_snapshot(previous)?;
        }
        Some((planner.load_snapshot(self.hop.to.snapshot)?, baseline))
    }

    /// The render that the hop's changes count from, even if it is only partly in place.
    pub fn previous_snapshot(self) -> Option<Digest> {
        let undone = self.hop.undoes.as_ref().map(|failed| failed.snapshot);
        let healthy = self.record.healthy.as_ref().map(|healthy| healthy.snapshot);
        [self.hop.baseline, undone, healthy].into_iter().flatten().next()
    }
}

pub(super) enum TaskStatus {
    Done {
        output: String,
        backup: Option<Digest>,
    },
    /// A rollback's task is done for all but these objects, each with why.
    DoneExcept(Vec<(ObjectId, String)>),
    /// What the task is doing or waiting for.
    Waiting(String),
    /// Finalizers or a refusal hold up a removal. Failing the hop would not help.
    Blocked(String),
    /// The task was stopped before it had any effect.
    Withdrawn,
    /// The task's Job or Pod exists, and the record does not say so yet.
    Launched,
    Failed(String),
}

impl TaskStatus {
    pub const DONE: Self = Self::Done { output: String::new(), backup: None };

    /// A transient fault is waited out, until the timeout. Any other fails the task.
    pub fn of(fault: &Fault) -> Self {
        match fault.retry {
            Retry::Soon => Self::Waiting(fault.message.clone()),
            Retry::Later | Retry::Never => Self::Failed(fault.message.clone()),
        }
    }

    pub fn is_failed(&self) -> bool {
        matches!(self, Self::Failed(_))
    }
}

/// What is known of a task that ends without being done.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TaskEffect {
    None,
    Possible,
}

pub(super) fn describe(task: &Task) -> String {
    match task {
        Task::DropVersions(VersionDrop { crd, .. }) => {
            format!("migrating the stored objects of {crd}")
        }
        Task::Migrate { key, .. } => format!("running {key}"),
        Task::Hook { id, .. } => format!("running the hook {id}"),
        Task::ScaleDown { .. } => "stopping the old pods".to_owned(),
        Task::Recheck { .. } => "running preflight again".to_owned(),
        Task::ApplyPrerequisites { .. } | Task::RenderAgain | Task::Apply { .. } => {
            "applying".to_owned()
        }
        Task::AwaitHealth | Task::Verify { .. } => "checking health".to_owned(),
        Task::ReleaseJobs { .. } | Task::ClearHooks { .. } | Task::Prune => {
            "cleaning up".to_owned()
        }
        Task::Remove | Task::RemoveRemaining => "removing objects".to_owned(),
        Task::Unknown(_) => "waiting for a newer Stanchion".to_owned(),
    }
}
