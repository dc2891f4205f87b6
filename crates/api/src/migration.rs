//! The language in which a Bundle says what an upgrade must do.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stanchion_model::{Duration, GroupKind, ObjectId, Version};

use crate::{Json, Name, Pointer, schema::is_default};

/// Steps that are due when an upgrade reaches or passes a version; never on a first install.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Migration {
    /// Names it in the ledger, together with the version.
    pub name: Name,
    /// It is due when installed < version <= next.
    pub version: Version,
    /// `Before` (default) the new version is applied, or `After` it is healthy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub when: When,
    /// Promises that applying the old version undoes it, and that it may then run again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reversible: bool,
    /// Wait for the plan to be approved, even under `approval: Automatic`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs_approval: bool,
    /// How long each step may take. Default: the component's timeout.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout: Option<Duration>,
    /// Rewrites of chart values, for every render at or above this version.
    #[serde(default, skip_serializing_if = "is_default")]
    pub values: Vec<Rewrite>,
    /// What to do, in order. A finished step does not run again.
    #[schemars(length(max = 64), with = "Vec<ActionSchema>")]
    #[serde(default, skip_serializing_if = "is_default")]
    pub steps: Vec<Action>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum When {
    #[default]
    Before,
    After,
}

/// Exactly one of `move`, `remove` and `fill`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("minProperties" = 1, "maxProperties" = 1))]
pub struct Rewrite {
    /// Moves a value, unless the new place is already set.
    #[serde(rename = "move")]
    #[serde(default, skip_serializing_if = "is_default")]
    pub relocate: Option<ValueMove>,
    /// Removes the value at this JSON pointer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remove: Option<Pointer>,
    /// Adds the keys that a map lacks, if the map is set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fill: Option<ValueFill>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ValueFill {
    /// The map, as a JSON pointer.
    pub path: Pointer,
    /// The keys that it must have, each with the value to add.
    pub with: Json,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ValueMove {
    /// The old place, as a JSON pointer.
    pub from: Pointer,
    /// The new place, as a JSON pointer.
    pub to: Pointer,
}

/// One step of a migration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Assert(Condition),
    Backup(Selection),
    Job(JobAction),
    Patch(PatchAction),
    Delete(Selection),
    Scale(ScaleAction),
    Wait(Condition),
    MigrateStorage(StorageAction),
}

/// Exactly one action.
// A structural schema cannot be derived from the enum, so it is derived from this twin.
#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase", extend("minProperties" = 1, "maxProperties" = 1))]
#[expect(dead_code, reason = "only its schema is used")]
struct ActionSchema {
    /// Fails unless the expression holds for every object that matches.
    assert: Option<Condition>,
    /// Saves the objects that match, in the operator's namespace.
    backup: Option<Selection>,
    /// Runs a Job in the component's namespace, to its end.
    job: Option<JobAction>,
    /// Patches the objects that match.
    patch: Option<PatchAction>,
    /// Deletes the objects that match, and waits until they are gone.
    delete: Option<Selection>,
    /// Scales the workloads that match, and waits until they have that many pods.
    scale: Option<ScaleAction>,
    /// Waits until an object matches and the expression holds for all that do.
    wait: Option<Condition>,
    /// Rewrites a CRD's objects in its storage version, and trims `storedVersions`.
    migrate_storage: Option<StorageAction>,
}

impl Action {
    pub fn verb(&self) -> &'static str {
        match self {
            Self::Assert(_) => "assert",
            Self::Backup(_) => "backup",
            Self::Job(_) => "job",
            Self::Patch(_) => "patch",
            Self::Delete(_) => "delete",
            Self::Scale(_) => "scale",
            Self::Wait(_) => "wait",
            Self::MigrateStorage(_) => "migrateStorage",
        }
    }

    /// Whether running it can leave the cluster other than it was.
    pub fn has_effect(&self) -> bool {
        !matches!(self, Self::Assert(_) | Self::Backup(_) | Self::Wait(_))
    }

    pub fn condition(&self) -> Option<&Condition> {
        if let Self::Assert(condition) | Self::Wait(condition) = self {
            Some(condition)
        } else {
            None
        }
    }

    pub fn target(&self) -> Option<&ObjectSelector> {
        match self {
            Self::Assert(Condition { target, .. })
            | Self::Wait(Condition { target, .. })
            | Self::Backup(Selection { target })
            | Self::Delete(Selection { target })
            | Self::Patch(PatchAction { target, .. })
            | Self::Scale(ScaleAction { target, .. }) => Some(target),
            Self::Job(_) | Self::MigrateStorage(_) => None,
        }
    }

    /// The objects that it changes, where that can be told.
    pub fn changes(&self) -> Option<&ObjectSelector> {
        if self.has_effect() { self.target() } else { None }
    }
}

/// Objects of one kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ObjectSelector {
    /// The API version.
    #[schemars(length(min = 1))]
    pub api_version: String,
    /// The kind.
    #[schemars(length(min = 1))]
    pub kind: String,
    /// Only the object of this name.
    #[schemars(length(min = 1))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// Only objects whose labels match this selector.
    #[serde(default, skip_serializing_if = "is_default")]
    pub label_selector: Option<String>,
    /// The namespace, or `*` for all. Default: the component's.
    #[schemars(length(min = 1))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: Option<String>,
}

impl ObjectSelector {
    /// The one namespace to look in; `None` for all.
    pub fn namespace_or<'a>(&'a self, default: &'a str) -> Option<&'a str> {
        Some(self.namespace.as_deref().unwrap_or(default)).filter(|name| *name != "*")
    }

    /// Whether the object could be among these, whatever its labels.
    pub fn may_match(&self, id: &ObjectId, default_namespace: &str) -> bool {
        let namespaces = self.namespace_or(default_namespace).zip(id.namespace.as_deref());
        id.kind == GroupKind::new(&self.api_version, &self.kind)
            && self.name.as_ref().is_none_or(|name| *name == id.name)
            && namespaces.is_none_or(|(wanted, actual)| wanted == actual)
    }
}

impl std::fmt::Display for ObjectSelector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.kind)?;
        self.name.iter().try_for_each(|name| write!(f, " {name}"))?;
        self.label_selector.iter().try_for_each(|selector| write!(f, " with {selector}"))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Selection {
    /// The objects.
    pub target: ObjectSelector,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Condition {
    /// The objects.
    pub target: ObjectSelector,
    /// A CEL expression on `self`, which is each object in turn.
    #[schemars(length(min = 1, max = 4096))]
    pub cel: String,
    /// What to tell the user when it does not hold.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JobAction {
    /// A Job's spec. `restartPolicy` defaults to `Never` and `backoffLimit` to 0.
    pub spec: Json,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("minProperties" = 2, "maxProperties" = 2))]
pub struct PatchAction {
    /// The objects.
    pub target: ObjectSelector,
    /// A JSON merge patch. Give this or `json`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub merge: Option<Json>,
    /// A JSON 6902 patch. Give this or `merge`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub json: Option<Vec<Json>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ScaleAction {
    /// The workloads.
    pub target: ObjectSelector,
    /// How many pods each should have.
    pub replicas: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StorageAction {
    /// The CRD's name, such as `orders.shop.example.com`.
    pub crd: String,
}
