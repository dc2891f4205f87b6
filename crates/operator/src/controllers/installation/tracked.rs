//! What the engine holds for one Installation: its object, its watches and its work in progress.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use stanchion_model::{Backoff, GroupKind, Object, ObjectId};
use stanchion_plan::{InstallationKey, ObservedState, PreparationKey};
use stanchion_runtime::{
    clusters::ConnectionId,
    resolve::{ConnectedInstallation, ReferenceVersions},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    inbox::Inbox,
    message::{Message, TaskResult},
    status::StatusWriter,
    watches::SharedTask,
};
use crate::task;

/// After a fault that should pass.
pub(super) const RETRY_SOON: Backoff = Backoff::from_millis(500, 10_000);
/// After a fault that needs a change which no watch reports, such as a granted right.
pub(super) const RETRY_LATER: Backoff = Backoff::from_millis(500, 60_000);

pub(super) struct TrackedInstallation {
    pub object: Arc<Object>,
    /// `None` until it has been resolved.
    pub connected: Option<Arc<ConnectedInstallation>>,
    /// Of the cluster that it is connected to.
    pub probe: Option<SharedTask>,
    pub references: ReferenceVersions,
    pub resolving: ResolveState,
    /// Attempts to resolve, in a row, that left something to try again.
    pub retries: u32,
    pub status: StatusWriter,
    pub components: BTreeMap<String, ComponentTasks>,
    /// The removal of the finalizer, once that has begun.
    pub finalizing: Option<AbortOnDropHandle<()>>,
    inbox: Inbox,
}

pub(super) enum ResolveState {
    Idle,
    AwaitingRetry {
        _timer: AbortOnDropHandle<()>,
    },
    /// What has `changed` meanwhile may turn out to be among the Installation's references.
    Running {
        _task: AbortOnDropHandle<()>,
        changed: BTreeSet<ObjectId>,
    },
}

/// The work in progress for one component.
pub(super) struct ComponentTasks {
    pub step: Option<AbortOnDropHandle<()>>,
    pub preparations: Vec<(Box<PreparationKey>, AbortOnDropHandle<()>)>,
    /// A watch stops once no component on its cluster holds it.
    pub watches: BTreeMap<GroupKind, SharedTask>,
    /// The Secret that holds the component's record.
    pub record_secret: ObjectId,
    /// A watch event for that Secret, with its new version. Until the step has ended, the event
    /// cannot be told from the echo of the step's own commit.
    pub record_event: Option<Option<String>>,
}

impl TrackedInstallation {
    pub fn new(object: Arc<Object>, status: StatusWriter, inbox: Inbox) -> Self {
        Self {
            object,
            connected: None,
            probe: None,
            references: ReferenceVersions::new(),
            resolving: ResolveState::Idle,
            retries: 0,
            status,
            components: BTreeMap::new(),
            finalizing: None,
            inbox,
        }
    }

    pub fn is_on(&self, cluster: ConnectionId) -> bool {
        self.connected.as_ref().is_some_and(|connected| connected.accessor.id == cluster)
    }

    pub fn is_resolving(&self) -> bool {
        matches!(self.resolving, ResolveState::Running { .. })
    }

    /// Runs work whose result goes back to the engine.
    pub fn spawn(
        &self,
        work: impl Future<Output = TaskResult> + Send + 'static,
    ) -> AbortOnDropHandle<()> {
        let (key, uid) = (InstallationKey::of(&self.object), self.object.uid().to_owned());
        let inbox = self.inbox.clone();
        task::spawn(async move { inbox.send(Message::TaskEnded { result: work.await, key, uid }) })
    }

    pub fn resolve_later(&mut self, backoff: Backoff) {
        let delay = backoff.delay(self.retries, self.object.uid());
        self.retries = self.retries.saturating_add(1);
        let timer = self.spawn(async move {
            tokio::time::sleep(delay).await;
            TaskResult::RetryDue
        });
        self.resolving = ResolveState::AwaitingRetry { _timer: timer };
    }
}

impl ComponentTasks {
    pub fn new(record_secret: ObjectId) -> Self {
        Self {
            step: None,
            preparations: Vec::new(),
            watches: BTreeMap::new(),
            record_secret,
            record_event: None,
        }
    }

    /// Keeps the watches of the kinds that are in the component's inventory or renders. During a hop
    /// it keeps all, as a migration's Job may be in neither.
    pub fn drop_unused_watches(&mut self, observed: &ObservedState) {
        let record = observed.record();
        if record.is_some_and(|record| record.hop.is_some()) {
            return;
        }
        let snapshots = observed.snapshots().chain(observed.pending_snapshots());
        let rendered = snapshots.flat_map(|stored| stored.content.objects()).map(|it| it.id());
        let inventory = record.into_iter().flat_map(|record| &record.inventory);
        let in_use: BTreeSet<&GroupKind> = inventory.chain(rendered).map(|id| &id.kind).collect();
        self.watches.retain(|kind, _| in_use.contains(kind));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use stanchion_api::state::Record;
    use stanchion_plan::InstallationState;

    use super::*;

    #[tokio::test]
    async fn a_component_drops_the_watch_of_a_kind_that_has_left_its_inventory() {
        let [kept, pruned] =
            ["Service", "ConfigMap"].map(|kind| ObjectId::new("v1", kind, Some("shop"), "a"));
        let mut tasks = ComponentTasks::new(ObjectId::new("v1", "Secret", None, "record"));
        for id in [&kept, &pruned] {
            tasks.watches.insert(id.kind.clone(), Arc::new(task::spawn(std::future::pending())));
        }
        let placement = json!({"namespace": "shop", "releaseName": "shop"});
        let record =
            json!({"cluster": "", "placement": placement, "lastRevision": 1, "inventory": [kept]});
        let record: Record = serde_json::from_value(record).unwrap();
        let state = InstallationState::from_records(None, vec![("shop".to_owned(), record)]);

        tasks.drop_unused_watches(&state.components["shop"]);
        assert_eq!(Vec::from_iter(tasks.watches.keys()), [&kept.kind]);
    }
}
