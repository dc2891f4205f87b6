//! The state record: all that Stanchion remembers about one component.
//!
//! What users have stored must open in every later release. Add fields only with a default; any
//! other change of these types needs a new [`FORMAT`] and a migration from the old one.

mod hop;
mod ledger;
mod revision;

use std::collections::{BTreeMap, BTreeSet};

pub use hop::{FailedHop, Hop, Purpose, Task};
pub use ledger::{Ledger, LedgerEntry, StepKey, StepState};
pub use revision::Revision;
use serde::{Deserialize, Serialize};
use stanchion_model::{Digest, ObjectId, Version};

use crate::{DeletionPolicy, Ignore, Reason, meta::Owner, schema::is_default};

/// The newest format that this release reads, and the one that it writes.
///
/// A self-upgrade can be rolled back to the release before, which refuses a newer format. So the
/// release that raises this must also write the old one, and keep to it, for every component, until
/// the record of the component `stanchion` has that release as its healthy revision and no hop.
/// Where no such component is listed, it may write the new one at once.
///
/// A new [`Task`], [`Reason`] or field with a default needs no new format. But the first release
/// (commit 04168c1) refuses a task or reason that it does not know. So for as long as that is the
/// latest release, store no new one.
pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The UID of the target's `kube-system`.
    pub cluster: String,
    pub placement: Placement,
    #[serde(default, skip_serializing_if = "is_default")]
    pub origin: Option<Origin>,
    /// What the component depends on, kept so that uninstalling can go in reverse once the spec is gone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs: BTreeSet<Owner>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pins: Vec<Pin>,
    /// The highest revision number given out.
    pub last_revision: u64,
    /// The version that ran before Stanchion took over.
    #[serde(default, skip_serializing_if = "is_default")]
    pub adopted: Option<Version>,
    /// The revision that last became healthy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub healthy: Option<Revision>,
    /// The ones before it, newest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub history: Vec<Revision>,
    /// The hop under way, or the one that was halted and is not yet replaced.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hop: Option<Hop>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub failure: Option<Failure>,
    #[serde(default, skip_serializing_if = "is_default", rename = "departure")]
    pub plan_start: Option<PlanStart>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub ledger: Ledger,
    /// All objects that the component has made or is about to make. Nothing else is ever deleted on its behalf.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inventory: BTreeSet<ObjectId>,
    /// Whether the inventory still lists objects that the healthy revision has dropped.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unpruned: bool,
    /// The objects that a render dropped and that were not deleted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kept: BTreeSet<ObjectId>,
    /// The CRDs that its chart uses and leaves to others, which no other component may purge.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shared_crds: BTreeSet<ObjectId>,
    /// The component's own `deletionPolicy`, for when its entry is gone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deletion_policy: Option<DeletionPolicy>,
    /// The Namespaces and CRDs that a purge keeps, because another component left objects there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub spared: BTreeSet<ObjectId>,
    /// A hook with the policy `hook-failed`, to delete now that its failure is recorded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed_hook: Option<ObjectId>,
    /// The hooks with the policy `hook-succeeded` that ran before one that failed, to delete next.
    #[serde(default, skip_serializing_if = "is_default")]
    pub succeeded_hooks: Vec<ObjectId>,
    /// The component that this record was copied from, until the original is retired.
    #[serde(default, skip_serializing_if = "is_default")]
    pub predecessor: Option<Owner>,
    /// The component's earlier names, for as long as its objects' owner labels may still have them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub former_names: BTreeSet<Owner>,
    /// The Bundle's `drift.ignore`, for while the Bundle cannot be read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bundle_ignore: Vec<Ignore>,
}

impl Record {
    /// The version that last became healthy, under Stanchion or before it.
    pub fn installed(&self) -> Option<&Version> {
        self.healthy.as_ref().map(|revision| &revision.version).or(self.adopted.as_ref())
    }

    /// The hop in progress: one that is recorded and not halted.
    pub fn active_hop(&self) -> Option<&Hop> {
        self.hop.as_ref().filter(|hop| !hop.halted)
    }

    /// The next of the hooks that a hook's failure has left to delete.
    pub fn hook_to_delete(&self) -> Option<&ObjectId> {
        self.failed_hook.as_ref().or(self.succeeded_hooks.first())
    }

    pub fn pin(&self, location: &str, version: &Version) -> Option<&Pin> {
        self.pins.iter().find(|pin| pin.location == location && pin.version == *version)
    }

    /// The snapshot that live objects are compared with while no hop is under way.
    pub fn running_snapshot(&self) -> Option<Digest> {
        let healthy = self.healthy.as_ref().map(|healthy| healthy.snapshot);
        self.hop.as_ref().and_then(|hop| hop.in_place().or(hop.baseline)).or(healthy)
    }

    /// The snapshots that the next steps may need.
    pub fn snapshots_in_use(&self) -> impl Iterator<Item = Digest> {
        let hop = self.hop.iter().flat_map(|hop| {
            let undone = hop.undoes.as_ref().map(|failed| failed.snapshot);
            hop.baseline.into_iter().chain([hop.to.snapshot]).chain(undone)
        });
        self.healthy.iter().map(|revision| revision.snapshot).chain(hop)
    }

    /// Every snapshot and backup that must stay stored.
    pub fn blobs(&self) -> BTreeSet<Digest> {
        let history = self.history.iter().map(|revision| revision.snapshot);
        let backups = self.ledger.0.iter().flat_map(LedgerEntry::backups);
        self.snapshots_in_use().chain(history).chain(backups).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Placement {
    pub namespace: String,
    pub release_name: String,
}

/// Where a component's Bundle was found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub bundle: String,
    pub place: BundleLocation,
}

/// The places to look for a Bundle, in the order in which they are tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum BundleLocation {
    OwnNamespace,
    OperatorNamespace,
    Catalog,
}

/// The bytes that one source gave for one version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    pub location: String,
    pub version: Version,
    pub digest: Digest,
    /// Of a provider's `metadata.yaml`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub metadata: Option<Digest>,
}

/// Why the last hop failed. No other starts until the inputs change or a retry is requested.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// A digest of the inputs that failed.
    #[serde(rename = "attempt")]
    pub retry_digest: Digest,
    /// The retry annotations, of the Installation and of the component, at the time.
    pub retry: [Option<String>; 2],
    pub reason: Reason,
    pub message: String,
}

/// Where a component stood when it began a plan, so that its own hops do not change the plan's hash.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanStart {
    #[serde(rename = "basis")]
    pub approval_digest: Digest,
    pub revision: u64,
    /// The bytes that were approved, for the versions that nothing else pins.
    #[serde(default, skip_serializing_if = "is_default")]
    pub digests: BTreeMap<Version, Digest>,
}
