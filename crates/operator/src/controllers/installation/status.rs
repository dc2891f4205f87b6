//! Writes an Installation's status, which its metrics follow, and Events for what is new in it.

use std::{sync::Arc, time::Duration};

use stanchion_api::{InstallationStatus, Reason, keep_transition_times};
use stanchion_cluster::Cluster;
use stanchion_model::{Backoff, Object};
use stanchion_runtime::{EventSink, events::EventType};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use crate::{metrics::InstallationMetrics, status, task};

/// The least time between two writes of one status.
const MIN_INTERVAL: Duration = Duration::from_millis(100);
/// The same, while the writes only report progress.
const MIN_PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
const RETRY: Backoff = Backoff::from_millis(500, 2_000);

/// Keeps one Installation's status as the engine wants it, writing only when it differs.
pub(super) struct StatusWriter {
    desired: watch::Sender<DesiredStatus>,
    pub metrics: Arc<InstallationMetrics>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Clone)]
struct DesiredStatus {
    installation: Arc<Object>,
    status: Option<InstallationStatus>,
}

impl StatusWriter {
    pub fn new(
        hub: Cluster,
        events: Arc<dyn EventSink>,
        installation: Arc<Object>,
        metrics: Arc<InstallationMetrics>,
    ) -> Self {
        let (desired, changes) = watch::channel(DesiredStatus { installation, status: None });
        Self { desired, metrics, _task: task::spawn(keep_writing(hub, events, changes)) }
    }

    /// Takes the Installation as the watch last showed it.
    pub fn observe(&self, installation: Arc<Object>) {
        self.desired.send_modify(|desired| desired.installation = installation);
    }

    pub fn set(&self, mut status: InstallationStatus) {
        self.desired.send_if_modified(|desired| {
            if let Some(previous) = &desired.status {
                keep_transition_times(&previous.conditions, &mut status.conditions);
            }
            let differs = desired.status.as_ref() != Some(&status);
            if differs {
                self.metrics.set_status(desired.status.insert(status));
            }
            differs
        });
    }
}

async fn keep_writing(
    hub: Cluster,
    events: Arc<dyn EventSink>,
    mut changes: watch::Receiver<DesiredStatus>,
) {
    let version = |object: &Object| object.resource_version().parse::<u64>().ok();
    let (mut newest, mut retries) = (changes.borrow().installation.clone(), 0_u32);
    while changes.changed().await.is_ok() {
        let DesiredStatus { installation, status } = changes.borrow_and_update().clone();
        let Some(mut desired) = status else { continue };
        // The watch may still be behind our own last write.
        if version(&installation) >= version(&newest) {
            newest = installation;
        }
        match status::write(&hub, &newest, &mut desired).await {
            Ok(None) => {}
            Ok(Some(stored)) => {
                publish_events(&*events, &newest, &desired);
                (newest, retries) = (Arc::new(stored), 0);
                pause_after(&desired, &changes).await;
            }
            Err(error) if error.is_absence() => {}
            Err(error) => {
                tracing::warn!(installation = %newest.id(), %error, "cannot write the status");
                sleep(RETRY.delay(retries, newest.uid())).await;
                retries = retries.saturating_add(1);
                changes.mark_changed();
            }
        }
    }
}

async fn pause_after(written: &InstallationStatus, changes: &watch::Receiver<DesiredStatus>) {
    sleep(MIN_INTERVAL).await;
    let is_progress = |status: &InstallationStatus| {
        status.observed_generation == written.observed_generation
            && status.conditions.first().is_some_and(|ready| ready.reason == Reason::Progressing)
    };
    if is_progress(written) {
        let mut changes = changes.clone();
        let outcome = changes.wait_for(|desired| !desired.status.as_ref().is_some_and(is_progress));
        timeout(MIN_PROGRESS_INTERVAL - MIN_INTERVAL, outcome).await.ok();
    }
}

/// Publishes an Event for each component whose reason is new, and needs the user's attention.
/// `installation` still has the status from before.
fn publish_events(events: &dyn EventSink, installation: &Object, written: &InstallationStatus) {
    let before: InstallationStatus = status::stored(installation).unwrap_or_default();
    for component in &written.components {
        if before
            .components
            .iter()
            .any(|old| old.name == component.name && old.reason == component.reason)
        {
            continue;
        }
        let type_ = match component.reason {
            Reason::Ready | Reason::Progressing | Reason::DependencyNotReady => continue,
            Reason::AwaitingApproval | Reason::OutsideWindow | Reason::Suspended => {
                EventType::Normal
            }
            _ => EventType::Warning,
        };
        let message = format!("{}: {}", component.name, component.message);
        events.publish(installation, type_, &component.reason.to_string(), &message);
    }
}
