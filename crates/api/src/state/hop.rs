//! A change under way: its tasks, written down before the first one starts, and how far it got.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use stanchion_model::{Digest, Duration, ObjectId, Version};

use super::{Revision, StepKey};
use crate::{
    Action, HealthRule,
    observation::VersionDrop,
    schema::is_default,
    snapshot::{Hook, HookEvent, Snapshot},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hop {
    pub purpose: Purpose,
    #[serde(default, skip_serializing_if = "is_default")]
    pub from: Option<Version>,
    pub to: Revision,
    /// A digest of what the spec requested. When that changes, the hop is interrupted.
    #[serde(rename = "goal")]
    pub target_digest: Digest,
    /// The snapshot that was wholly in place at the start, if one was.
    #[serde(default, skip_serializing_if = "is_default")]
    pub baseline: Option<Digest>,
    /// The existing objects that preflight allowed the hop to take over. If the hop fails, they are
    /// released, not deleted.
    #[serde(default, skip_serializing_if = "is_default", rename = "takes")]
    pub taken_over: BTreeSet<ObjectId>,
    pub tasks: Vec<Task>,
    /// The task that is under way. All before it are done.
    pub cursor: usize,
    /// The hop failed or was interrupted at `cursor`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub halted: bool,
    /// Why an earlier hop, which this one replaced, can no longer be undone.
    #[serde(default, skip_serializing_if = "is_default", rename = "crossed")]
    pub rollback_barrier: Option<String>,
    /// A version below the healthy one that such an earlier hop applied.
    #[serde(default, skip_serializing_if = "is_default")]
    pub floor: Option<Version>,
    /// The Job or Pod of the task at `cursor` has been created. If it is gone, it may have run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub launched: bool,
    /// What an earlier hop dropped and could not prune yet. A rollback did not bring these, and
    /// leaves them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub leftovers: BTreeSet<ObjectId>,
    /// The Bundle said `upgrade.rollback: Never`, which holds even if it cannot be read later.
    #[serde(default, skip_serializing_if = "is_default")]
    pub never_rolls_back: bool,
    /// For a rollback.
    #[serde(default, skip_serializing_if = "is_default")]
    pub undoes: Option<FailedHop>,
}

/// The hop that a rollback undoes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedHop {
    pub snapshot: Digest,
    /// Why it failed.
    pub cause: String,
    /// What cannot be put back, each with why.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unrestored: Vec<(ObjectId, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    Advance,
    Rollback,
    /// A prune that was put off.
    #[serde(rename = "Tidy")]
    DeferredPrune,
    Uninstall,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Task {
    /// Clears versions that a CRD is about to lose out of its objects.
    DropVersions(VersionDrop),
    /// A step that has an entry in the ledger. `job` is the Job that it runs, if it runs one.
    Migrate {
        key: StepKey,
        action: Action,
        reversible: bool,
        timeout: Option<Duration>,
        job: Option<ObjectId>,
    },
    /// Preflight again, now that migrations have run, and unless `crds_only` hooks too.
    Recheck {
        crds_only: bool,
    },
    /// The component's namespace, the render's Namespaces, and a chart's `crds/`.
    /// `changes`: some of them differ from the baseline.
    #[serde(rename = "layFoundations")]
    ApplyPrerequisites {
        changes: bool,
        irreversible: Option<String>,
    },
    /// Ends the hop here, so that the next renders with the CRDs that this one brought.
    RenderAgain,
    /// In a rollback, the events of an upgrade stand for those of a rollback.
    Hook {
        event: HookEvent,
        id: ObjectId,
    },
    /// Deletes the hooks of one event that ask for that once all have succeeded.
    ClearHooks {
        event: HookEvent,
    },
    /// Stops a provider's old pods, which would break its conversion webhooks.
    ScaleDown {
        action: Action,
    },
    /// `irreversible` says why there is no way back once this has started.
    Apply {
        irreversible: Option<String>,
    },
    AwaitHealth,
    Verify {
        rules: Vec<HealthRule>,
    },
    /// Gives Jobs the time to live that was held back until their results were recorded.
    ReleaseJobs {
        ids: Vec<ObjectId>,
    },
    /// Removes what the inventory lists and the render does not, but for this hop's own Jobs.
    Prune,
    /// Removes everything but hooks and Namespaces.
    Remove,
    /// Removes what is left.
    #[serde(rename = "vacate")]
    RemoveRemaining,
    /// One that a later release wrote. It is kept as it is, and holds the component.
    #[serde(untagged)]
    Unknown(serde_json::Value),
}

impl Hop {
    /// A hop that is yet to start, and takes nothing over.
    pub fn new(purpose: Purpose, to: Revision, target_digest: Digest, tasks: Vec<Task>) -> Self {
        let (from, baseline) = (Some(to.version.clone()), Some(to.snapshot));
        Self {
            purpose,
            from,
            to,
            target_digest,
            baseline,
            taken_over: BTreeSet::new(),
            tasks,
            cursor: 0,
            halted: false,
            rollback_barrier: None,
            floor: None,
            launched: false,
            leftovers: BTreeSet::new(),
            never_rolls_back: false,
            undoes: None,
        }
    }

    pub fn task(&self) -> Option<&Task> {
        self.tasks.get(self.cursor)
    }

    /// Whether the hop only brings a chart's CRDs, and another with a new render is to follow.
    pub fn renders_again(&self) -> bool {
        self.tasks.last() == Some(&Task::RenderAgain)
    }

    /// Whether the hop has brought those CRDs, and waits for the new render.
    pub fn is_between_renders(&self) -> bool {
        self.task() == Some(&Task::RenderAgain)
    }

    /// Whether a rollback has given up on restoring an object.
    pub fn leaves_unrestored(&self, id: &ObjectId) -> bool {
        self.undoes.iter().flat_map(|failed| &failed.unrestored).any(|(left, _)| left == id)
    }

    /// The hooks of `snapshot` that this hop runs for an event.
    pub fn hooks<'a>(&self, snapshot: &'a Snapshot, event: HookEvent) -> Vec<&'a Hook> {
        let runs = |hook: &&Hook| match self.purpose {
            Purpose::Rollback => hook.runs_in_rollback(event),
            _ => hook.events.contains(&event),
        };
        snapshot.render.hooks.iter().filter(runs).collect()
    }

    /// The Jobs that its migration steps run.
    pub fn jobs(&self) -> impl Iterator<Item = &ObjectId> {
        self.tasks.iter().filter_map(Task::job)
    }

    /// The name of a task that this release cannot carry out, if the hop has one.
    pub fn unknown_task(&self) -> Option<&str> {
        self.tasks.iter().find_map(|task| {
            let Task::Unknown(stored) = task else { return None };
            let tag = stored.as_object().and_then(|fields| fields.keys().next());
            Some(tag.map(String::as_str).or(stored.as_str()).unwrap_or_default())
        })
    }

    /// The tasks that are done, and the one under way.
    pub fn started(&self) -> impl Iterator<Item = &Task> {
        self.tasks.iter().take(self.cursor + 1)
    }

    /// Whether all of `to` has been applied.
    pub fn is_applied(&self) -> bool {
        self.tasks.iter().take(self.cursor).any(|task| matches!(task, Task::Apply { .. }))
    }

    /// Whether any object may be other than the baseline has it, migrations aside.
    pub fn has_begun_applying(&self) -> bool {
        self.started().any(|task| {
            matches!(
                task,
                Task::ApplyPrerequisites { changes: true, .. } | Task::Apply { .. } | Task::Remove
            )
        })
    }

    /// The snapshot that is wholly in place, if one is.
    pub fn in_place(&self) -> Option<Digest> {
        match (self.is_applied(), self.has_begun_applying()) {
            (true, _) => Some(self.to.snapshot),
            (false, true) => None,
            (false, false) => self.baseline,
        }
    }
}

impl Task {
    /// The Job of a migration step.
    pub fn job(&self) -> Option<&ObjectId> {
        if let Self::Migrate { job, .. } = self { job.as_ref() } else { None }
    }

    /// The migration step or scale-down that this task carries out.
    pub fn action(&self) -> Option<&Action> {
        match self {
            Self::Migrate { action, .. } | Self::ScaleDown { action } => Some(action),
            _ => None,
        }
    }
}
