//! Tells the user: an Installation's status, which its metrics follow, and its Events.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use stanchion_api::{InstallationStatus, Reason, keep_transition_times};
use stanchion_cluster::{Cluster, Patch};
use stanchion_model::{Object, abridge};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use crate::{metrics::Tally, task::Task};

/// The least time between two writes of one status.
const PACE: Duration = Duration::from_millis(100);
/// The same, while all that they tell is how far things have got.
const PACE_OF_PROGRESS: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(1);

/// Keeps one Installation's status as the engine wants it, writing only when it differs.
pub(crate) struct Reporter {
    state: watch::Sender<State>,
    pub tally: Arc<Tally>,
    _writer: Task,
}

#[derive(Clone)]
struct State {
    installation: Arc<Object>,
    wanted: Option<InstallationStatus>,
}

impl Reporter {
    pub fn new(hub: Cluster, installation: Arc<Object>, tally: Arc<Tally>) -> Self {
        let (state, changes) = watch::channel(State { installation, wanted: None });
        Self { state, tally, _writer: Task::spawn(write(hub, changes)) }
    }

    pub fn observe(&self, installation: Arc<Object>) {
        self.state.send_modify(|state| state.installation = installation);
    }

    pub fn publish(&self, mut status: InstallationStatus) {
        self.state.send_if_modified(|state| {
            if let Some(previous) = &state.wanted {
                keep_transition_times(&previous.conditions, &mut status.conditions);
            }
            let differs = state.wanted.as_ref() != Some(&status);
            if differs {
                self.tally.show(state.wanted.insert(status));
            }
            differs
        });
    }
}

pub(crate) fn status_of(installation: &Object) -> Option<InstallationStatus> {
    InstallationStatus::deserialize(&installation["status"]).ok()
}

async fn write(hub: Cluster, mut changes: watch::Receiver<State>) {
    let number = |object: &Object| object.resource_version().parse::<u64>().ok();
    let mut written: Option<Arc<Object>> = None;
    while changes.changed().await.is_ok() {
        let State { installation, wanted: Some(mut wanted) } = changes.borrow_and_update().clone()
        else {
            continue;
        };
        // The watch may still be behind our own last write.
        let installation = written
            .take()
            .filter(|own| number(own) > number(&installation))
            .unwrap_or(installation);
        written = Some(installation.clone());
        let current = status_of(&installation);
        if let Some(current) = &current {
            keep_transition_times(&current.conditions, &mut wanted.conditions);
        }
        if current.as_ref() == Some(&wanted) {
            continue;
        }
        let operations = json!([
            {"op": "test", "path": "/metadata/uid", "value": installation.uid()},
            {"op": "add", "path": "/status", "value": wanted},
        ]);
        match hub.patch_object(&installation, Patch::json(operations).on("/status")).await {
            Ok(stored) => {
                written = Some(Arc::new(stored));
                announce(&hub, &installation, current.as_ref(), &wanted).await;
                pause_after(&wanted, &changes).await;
            }
            Err(error) if error.is_absence() => {}
            Err(error) => {
                tracing::warn!(installation = %installation.id(), %error, "cannot write the status");
                sleep(RETRY).await;
                changes.mark_changed();
            }
        }
    }
}

async fn pause_after(written: &InstallationStatus, changes: &watch::Receiver<State>) {
    sleep(PACE).await;
    let is_progress = |status: &InstallationStatus| {
        status.observed_generation == written.observed_generation
            && status.conditions.first().is_some_and(|ready| ready.reason == Reason::Progressing)
    };
    if is_progress(written) {
        let mut changes = changes.clone();
        let news = changes.wait_for(|state| !state.wanted.as_ref().is_some_and(is_progress));
        timeout(PACE_OF_PROGRESS - PACE, news).await.ok();
    }
}

/// Publishes an Event for each component that has a new reason worth a look.
async fn announce(
    hub: &Cluster,
    installation: &Object,
    before: Option<&InstallationStatus>,
    after: &InstallationStatus,
) {
    for component in &after.components {
        let mut earlier = before.into_iter().flat_map(|status| &status.components);
        let severity = match component.reason {
            _ if earlier
                .any(|old| old.name == component.name && old.reason == component.reason) =>
            {
                continue;
            }
            Reason::Ready | Reason::Progressing | Reason::DependencyNotReady => continue,
            Reason::AwaitingApproval | Reason::OutsideWindow | Reason::Suspended => {
                Severity::Normal
            }
            _ => Severity::Warning,
        };
        event(
            hub,
            installation,
            severity,
            &component.reason.to_string(),
            &format!("{}: {}", component.name, component.message),
        )
        .await;
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Severity {
    Normal,
    Warning,
}

/// Logs it too. An Event that cannot be written is not worth holding anything up for.
pub(crate) async fn event(
    hub: &Cluster,
    installation: &Object,
    severity: Severity,
    reason: &str,
    message: &str,
) {
    let (namespace, name) = (installation.namespace().unwrap_or_default(), installation.name());
    match severity {
        Severity::Normal => tracing::info!(namespace, installation = name, reason, "{message}"),
        Severity::Warning => tracing::warn!(namespace, installation = name, reason, "{message}"),
    }
    let now = Timestamp::now();
    let stem = name[..name.len().min(200)].trim_end_matches(['.', '-']);
    let metadata =
        json!({"name": format!("{stem}.{:x}", now.as_nanosecond()), "namespace": namespace});
    let subject = json!({"apiVersion": installation.api_version(), "kind": installation.kind(), "namespace": namespace, "name": name, "uid": installation.uid()});
    let event = Object::new("v1", "Event", metadata)
        .with("involvedObject", subject)
        .with("type", json!(format!("{severity:?}")))
        .with("reason", json!(reason))
        .with("message", json!(abridge(message, 1024)))
        .with("source", json!({"component": "stanchion"}))
        .with("count", json!(1))
        .with("firstTimestamp", json!(now))
        .with("lastTimestamp", json!(now));
    if let Err(error) = hub.create(&event).await {
        tracing::debug!(%error, "cannot publish an Event");
    }
}
